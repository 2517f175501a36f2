// The pipeline as a picture. It is built for one configuration, and then fed that configuration's statuses.

import { h } from "../dom.js";
import { rate } from "../format.js";
import { Edges } from "./edges.js";
import { readInterceptor, readLetters, readSink, readSource, readSpool } from "./readings.js";
import { stage } from "./stage.js";

const named = (list, name) => list?.find((item) => item.name === name);

export function picture(layout, history) {
  const edges = new Edges();
  const updates = [];

  /** `find` takes a status to the stage's part of it. From that, `counter` gives the total and `read` the rest. */
  function place(description, find, counter, read) {
    const { element, show } = stage(description);
    const total = (status) => find(status) && counter(find(status));
    updates.push((status) =>
      show({ figure: rate(history.rate(total)), points: history.rates(total), ...read(find(status)) }),
    );
    return element;
  }

  function join(from, to, tone, total) {
    const setFlowing = edges.add(from, to, tone);
    updates.push(() => setFlowing(history.rate(total) > 0));
  }

  function placeGauge(description, level, read) {
    const { element, show } = stage(description);
    updates.push((status) => show({ points: history.levels(level), ...read(status.spool) }));
    return element;
  }

  const spool = placeGauge({ name: "Spool", tone: "warning" }, (status) => status.spool.pending, readSpool);
  const lettersBox = { name: "Dead letters", href: "#dead-letters", tone: "error" };
  const letters = placeGauge(lettersBox, (status) => status.spool.deadLetters, readLetters);

  const chains = layout.sources.map(({ name, type, interceptors }) => {
    const find = (status) => named(status.sources, name);
    const source = place(
      { name, kind: type, tone: "accent" },
      find,
      (it) => it.events.received,
      (it) => readSource(it, layout.sinks),
    );
    const links = interceptors.map(({ name, type }) => {
      const findLink = (status) => named(find(status)?.interceptors, name);
      const rateOf = (outcome) => history.rate((status) => findLink(status)?.[outcome]);
      const read = (link) => readInterceptor(link, rateOf);
      return h(
        "li",
        place({ name, kind: type, tone: "accent" }, findLink, (link) => link.passed, read),
      );
    });
    const chain = h("ol.cluster.chain", links.length > 0 ? links : h("li.vacant", "No interceptors"));
    join(source, chain, "accent", (status) => find(status)?.events.received);
    join(chain, spool, "accent", (status) => find(status)?.events.accepted);
    join(chain, letters, "error", (status) => find(status)?.events.deadLettered);
    return [source, chain];
  });

  const sinks = h(
    "ul.cluster",
    layout.sinks.map(({ name, type }) => {
      const description = { name, kind: type, tone: "good" };
      return h(
        "li",
        place(
          description,
          (status) => named(status.sinks, name),
          (sink) => sink.events.written,
          readSink,
        ),
      );
    }),
  );
  join(spool, sinks, "accent", (status) => status.ledger.sinks.written);
  join(sinks, letters, "error", (status) => status.ledger.sinks.deadLettered);

  const titles = ["Sources", "Interceptors", "On disk", "Sinks"].map((title) => h("h3", title));
  return {
    element: h("div.picture", edges.element, titles, h("div.chains", chains), h("div.stores", spool, letters), sinks),
    update: (status) => updates.forEach((update) => update(status)),
    discard: () => edges.disconnect(),
  };
}
