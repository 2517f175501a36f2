// One box of the picture.

import { h, redrawer, setText } from "../dom.js";
import { button, notice } from "../widgets.js";
import { chart } from "./chart.js";

/**
 * `show` takes `{figure, subtitle, facts, points, trouble, action}`: the number beside the title, a line below it,
 * `[label, value, tone]` for each line after that (or something false, for none), the chart's points,
 * `{tone, title, message}` if there is any trouble, and `{label, run}` if there is a button.
 */
export function stage({ name, kind, href, tone }) {
  const [figure, subtitle, facts, troubles, graph] = [h("strong"), h("span"), h("dl"), h("div"), chart()];
  const title = h("h4", href ? h("a", { href }, name) : name, kind && kind !== name && [" ", h("small", kind)]);
  let action;
  const trigger = button("", () => action.run(), { class: "link", hidden: true });
  const element = h(
    `div.stage.${tone}`,
    { role: "group", "aria-label": name },
    h("header", title, figure),
    h("p", subtitle, trigger),
    facts,
    troubles,
    graph.element,
  );
  const drawFacts = factList(facts);
  const drawTrouble = redrawer(troubles, (it) => it && notice(it.tone, it.title, it.message));

  function show(reading) {
    action = reading.action;
    trigger.hidden = !action;
    setText(trigger, action?.label ?? "");
    setText(figure, reading.figure);
    setText(subtitle, reading.subtitle ?? "");
    drawFacts(reading.facts);
    drawTrouble(reading.trouble);
    element.classList.toggle("is-troubled", reading.trouble?.tone === "error");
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
