// The panel with the events to try.

import { fill, h, redrawer } from "../dom.js";
import { button, field, notice, options, panel } from "../widgets.js";
import { pickFromTap } from "./tap.js";

const FORMATS = { lines: "One body a line", json: "Events in JSON", request: "A request’s body" };
const EVENT_KEYS = ["headers", "body", "body_base64"];

export function inputPanel(onchange) {
  const placeholder = 'Paste log lines, or an event such as {"headers": {"app": "shop"}, "body": "hello"}';
  const area = h("textarea.code", { "aria-label": "Events to try", rows: 6, spellcheck: "false", placeholder });
  const format = h(
    "select",
    Object.entries(FORMATS).map(([value, label]) => h("option", { value }, label)),
  );
  const [source, start, contentType] = [h("select"), h("select"), h("input", { value: "application/json" })];
  const fields = {
    source: field("Source", source),
    start: field("Start at", start),
    type: field("Content-Type", contentType),
  };
  const remark = h("div");
  let sources = [];

  const drawSources = redrawer(source, options);
  const drawStarts = redrawer(start, (names) => [h("option", { value: "" }, "the beginning"), options(names)]);

  /** Redraws a list, and keeps what was chosen if it is still there. */
  function offer(select, draw, names, chosen = select.value) {
    draw(names);
    select.selectedIndex = Math.max(
      [...select.options].findIndex((option) => option.value === chosen),
      0,
    );
  }

  function draw(chosen = {}) {
    offer(
      source,
      drawSources,
      sources.map(({ name }) => name),
      chosen.source,
    );
    const interceptors = sources.find(({ name }) => name === source.value)?.interceptors ?? [];
    offer(
      start,
      drawStarts,
      interceptors.map(({ name }) => name),
      chosen.start,
    );
    fields.source.hidden = sources.length < 2;
    fields.start.hidden = format.value === "request" || interceptors.length === 0;
    fields.type.hidden = format.value !== "request";
  }

  function take(event, chosen, words) {
    area.value = JSON.stringify(event, null, 2);
    format.value = "json";
    fill(remark, words);
    draw(chosen);
    onchange();
  }

  function takeSample({ source, event, isCut }) {
    take(event, { source, start: "" }, isCut && notice("warning", "The tap cut this event short"));
  }

  /** A letter holds the event as it reached the failing stage, so it starts there, as its replay would. */
  function takeLetter({ stage, event }) {
    const origin = sources.find(({ name }) => stage.startsWith(`sources.${name}.`)) ?? sources[0];
    const link = origin.interceptors.find((interceptor) => interceptor.stage === stage);
    const isRepeated = !link && !stage.endsWith(".handler") && origin.interceptors.length > 0;
    const caution = notice(
      "plain",
      "This dead letter has already passed interceptors",
      "Here they run again. Its replay skips them.",
    );
    take(event, { source: origin.name, start: link?.name ?? "" }, isRepeated && caution);
  }

  area.addEventListener("input", ({ inputType }) => {
    // Log lines that replace an event in JSON are a new beginning.
    const isPastedText = inputType === "insertFromPaste" && !/^\s*(\{|\[\s*\{)/.test(area.value);
    if (format.value === "json" && (area.value === "" || isPastedText)) [format.value, start.value] = ["lines", ""];
    if (format.value === "lines" && looksLikeEvents(area.value)) format.value = "json";
    fill(remark);
  });
  const oninput = () => {
    draw();
    onchange();
  };
  const controls = h("div.actions", field("Read as", format), Object.values(fields));
  const tapButton = button("Take from the tap", () => pickFromTap(sources, takeSample));
  draw();

  return {
    element: panel("Input", tapButton, h("div.stack.padded.input", { oninput }, area, controls, remark)),
    takeLetter,

    offerSources(running) {
      sources = running;
      draw();
    },

    /** The input's part of a request to the playground. Throws if the text is not what it is said to be. */
    asTrial() {
      const trial = { source: sources.length > 1 ? source.value : undefined };
      if (area.value.trim() === "") return trial;
      if (format.value === "request")
        return { ...trial, request: { body: area.value, contentType: contentType.value || undefined } };
      const lines = () =>
        area.value
          .split("\n")
          .filter((line) => line.trim() !== "")
          .map((body) => ({ body }));
      return {
        ...trial,
        events: format.value === "json" ? parseEvents(area.value) : lines(),
        startAt: start.value || undefined,
      };
    },
  };
}

function parseEvents(text) {
  const events = [JSON.parse(text.trim())].flat();
  const isEvent = (it) => it?.constructor === Object && Object.keys(it).every((key) => EVENT_KEYS.includes(key));
  if (!events.every(isEvent))
    throw new Error("an event in JSON is an object with “headers” and “body”, and nothing else");
  return events;
}

function looksLikeEvents(text) {
  try {
    return parseEvents(text).some((event) => Object.keys(event).length > 0);
  } catch {
    return false;
  }
}
