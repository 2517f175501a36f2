// One event's way: what each stage did to it, and the rows that it becomes.

import { cellValue, stored } from "../cell.js";
import { h } from "../dom.js";
import { bodyOf, eventLine, eventView, userText } from "../event.js";
import { badge, table } from "../widgets.js";

const OUTCOMES = {
  passed: ["good", "Becomes a row"],
  dropped: ["warning", "Dropped"],
  skipped: ["plain", "Skipped"],
  failed: ["error", "Dead letter"],
};

/** `[tone, word]` for what becomes of the event as a whole. */
export function outcomeOf({ error, cells, counters = [], steps }) {
  if (error) return OUTCOMES.failed;
  if (cells.length + counters.length > 0) return OUTCOMES.passed;
  const isTaken = steps.some(({ stage, outcome }) => stage.startsWith("sinks.") && outcome === "passed");
  return isTaken ? ["good", "Goes to a sink"] : OUTCOMES[steps.at(-1).outcome];
}

/** The event as the handler gave it, which the first step describes as a change from nothing. */
export function givenEvent({ steps: [{ set = {}, body, body_base64, body_charset }] }) {
  return { headers: set, body, body_base64, body_charset };
}

export function explanationView(explanation, asBytes) {
  const given = givenEvent(explanation);
  const event = { headers: new Map(Object.entries(given.headers)), body: bodyOf(given) ?? "" };
  const steps = explanation.steps.map((step, index) => {
    const [name, kind] = titleOf(step.stage);
    const content = index === 0 ? eventView(given) : (changes(step, event) ?? rowsOf(explanation, step, asBytes));
    const [tone, word] = OUTCOMES[step.outcome];
    const remark = step.sinks
      ? `to ${step.sinks.join(", ")}`
      : !content && (kind === "sink" ? "takes it" : "no change");
    return h(
      `li.${step.outcome === "passed" && !content ? "plain" : tone}`,
      h(
        "header",
        h("h3", name),
        h("span.muted", kind),
        step.outcome === "passed" ? remark && h("span.muted", `· ${remark}`) : badge(tone, word),
      ),
      step.reason && h("p.reason", userText(step.reason)),
      content,
    );
  });
  return h("ol.explanation", steps);
}

function titleOf(stage) {
  const [, interceptor] = stage.match(/^sources\..*?\.interceptors\.(.*)$/) ?? [];
  const [, sink] = stage.match(/^sinks\.(.*)\.serializer$/) ?? [];
  if (interceptor) return [interceptor, "interceptor"];
  if (sink) return [sink, "sink"];
  return [stage.endsWith(".selector") ? "Selector" : "Received", ""];
}

/** Applies a step to `event`, and shows the difference if there is one. */
function changes(step, event) {
  const lines = [];
  for (const name of step.removed ?? []) {
    lines.push(eventLine(name, event.headers.get(name), "removed"));
    event.headers.delete(name);
  }
  for (const [name, value] of Object.entries(step.set ?? {})) {
    if (event.headers.has(name)) lines.push(eventLine(name, event.headers.get(name), "removed"));
    lines.push(eventLine(name, value, "added"));
    event.headers.set(name, value);
  }
  const body = bodyOf(step);
  if (body !== undefined) {
    lines.push(eventLine(null, event.body, "removed"), eventLine(null, body, "added"));
    event.body = body;
  }
  return lines.length > 0 ? h("dl.event", lines) : undefined;
}

/** The rows that a serializer's step wrote. */
function rowsOf({ cells, counters = [] }, step, asBytes) {
  const own = [...cells, ...counters].filter(({ sink }) => step.stage === `sinks.${sink}.serializer`);
  if (own.length === 0) return undefined;
  const rows = Map.groupBy(own, (cell) => JSON.stringify([cell.table, cell.row]));
  return [...rows.values()].map((row) => {
    const lines = row.map((cell) => {
      const value = cell.by === undefined ? cellValue(cell, asBytes) : h("i", `a counter, plus ${cell.by}`);
      return h("tr", h("td", stored(cell.column, asBytes)), h("td", value));
    });
    const caption = h(
      "p",
      h("span.muted", "Row "),
      h("strong", stored(row[0].row, asBytes)),
      h("span.muted", " in "),
      userText(row[0].table),
    );
    return h("div.row", caption, table(["Column", "Value"], lines));
  });
}
