// Where every event of this run is.

import { fill, h, redrawer } from "../dom.js";
import { count } from "../format.js";
import { badge, panel } from "../widgets.js";
import { factList } from "./stage.js";

/** A status can catch a request half counted. A difference that stays the same for this many is real. */
const STEADY_SAMPLES = 5;

export function ledgerPanel(history) {
  const [summary, atSources, atSinks] = [h("span"), account("At the sources"), account("At the sinks")];
  const drawSummary = redrawer(summary, ([tone, text]) => badge(tone, text));

  function update({ ledger: { sources, sinks, pending, carriedOver, unaccounted } }) {
    atSources.show(
      [["Received", sources.received]],
      [
        ["Accepted", sources.accepted, "accent"],
        ["Filtered", sources.filtered, "warning"],
        ["Skipped", sources.skipped, "plain"],
        ["Dead-lettered", sources.deadLettered, "error"],
      ],
    );
    atSinks.show([["Queued", sinks.queued], carriedOver > 0 && ["Carried over", carriedOver]].filter(Boolean), [
      ["Written", sinks.written, "good"],
      ["Pending", pending, "warning"],
      ["Skipped", sinks.skipped, "plain"],
      ["Dead-lettered", sinks.deadLettered, "error"],
      ["Lost", sinks.lost, "error"],
    ]);
    const recent = history.levels((status) => status.ledger.unaccounted).slice(-STEADY_SAMPLES);
    const isSteady = recent.length === STEADY_SAMPLES && recent.every(({ value }) => value === unaccounted);
    if (unaccounted === 0) drawSummary(["good", "Balanced"]);
    else drawSummary(isSteady ? ["error", `${count(unaccounted)} unaccounted for`] : ["plain", "Counting"]);
  }

  return { element: panel("Ledger", summary, h("div.ledger.padded", atSources.element, atSinks.element)), update };
}

/** What came in, and a bar of what became of it. */
function account(title) {
  const [bar, list] = [h("div.bar", { "aria-hidden": "true" }), h("dl")];
  const drawFacts = factList(list);

  function show(incoming, outcomes) {
    const segments = outcomes
      .filter(([, number]) => number > 0)
      .map(([, number, tone]) => {
        const segment = h(`span.${tone}`);
        segment.style.flexGrow = number;
        return segment;
      });
    fill(bar, segments);
    drawFacts([...incoming, ...outcomes].map(([label, number, tone]) => [label, count(number), tone]));
  }

  return { element: h("div", { role: "group", "aria-label": title }, h("h3", title), bar, list), show };
}
