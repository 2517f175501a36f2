// One box of the picture.

import { h, redrawer, setText } from "../dom.js";
import { notice } from "../widgets.js";
import { chart } from "./chart.js";

/**
 * `show` takes `{figure, facts, points, trouble}`: the number beside the title, `[label, value, tone]` for each line
 * below it (or something false, for none), the chart's points, and `{isOngoing, title, message}` if there is any.
 */
export function stage({ name, kind, href, subtitle, tone }) {
  const [figure, facts, troubles, graph] = [h("strong"), h("dl"), h("div"), chart()];
  const title = h("h4", href ? h("a", { href }, name) : name, kind && kind !== name && [" ", h("small", kind)]);
  const element = h(
    `div.stage.${tone}`,
    { role: "group", "aria-label": name },
    h("header", title, figure),
    subtitle && h("p", subtitle),
    facts,
    troubles,
    graph.element,
  );
  const drawFacts = factList(facts);
  const drawTrouble = redrawer(troubles, (it) => it && notice(it.isOngoing ? "error" : "plain", it.title, it.message));

  function show(reading) {
    setText(figure, reading.figure);
    drawFacts(reading.facts);
    drawTrouble(reading.trouble);
    element.classList.toggle("is-troubled", Boolean(reading.trouble?.isOngoing));
    graph.draw(reading.points);
  }

  return { element, show };
}

/** Gives a function that fills a `dl` with `[label, value, tone]`. */
export const factList = (element) =>
  redrawer(element, (facts) =>
    facts
      .filter(Boolean)
      .map(([label, value, tone]) => h("div", { class: tone || null }, h("dt", label), h("dd", value))),
  );
