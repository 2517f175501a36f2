// The panel with the events to try.

import { fill, h, redrawer } from "../dom.js";
import { plural } from "../format.js";
import { button, field, notice, options, panel } from "../widgets.js";
import { FORMATS, eventsJson, evidentFormat } from "./formats.js";
import { pickFromTap } from "./tap.js";

export function inputPanel(onchange) {
  const placeholder = 'Paste log lines, or an event such as {"headers": {"app": "shop"}, "body": "hello"}';
  const area = h("textarea.code", { "aria-label": "Events to try", rows: 6, spellcheck: "false", placeholder });
  const format = h(
    "select",
    { oninput: () => (isFormatChosen = true) },
    Object.entries(FORMATS).map(([value, label]) => h("option", { value }, label)),
  );
  const source = h("select", { oninput: () => (wanted = { source: source.value }) });
  const start = h("select", { oninput: () => (wanted = { source: source.value, start: start.value }) });
  const contentType = h("input", { value: "application/json" });
  const fields = {
    source: field("Source", source),
    start: field("Start at", start),
    type: field("Content-Type", contentType),
  };
  const [remark, skipping] = [h("div"), h("div")];
  /** The sources of the last copy that was valid, each with the names of its interceptors. */
  let chains = [];
  /** The names of a `source` and a `start`. They outlast an edit in the middle of which they are not there. */
  let wanted = {};
  let isFormatChosen = false;
  let isReplacing = false;

  const drawSources = redrawer(source, options);
  const drawStarts = redrawer(start, (names) => [h("option", { value: "" }, "the beginning"), options(names)]);
  const drawSkipping = redrawer(skipping, skippingNotice);

  function draw() {
    const chain = chains.find(({ name }) => name === wanted.source) ?? chains[0];
    const interceptors = chain?.interceptors ?? [];
    const [place, isRequest] = [interceptors.indexOf(wanted.start), format.value === "request"];
    drawSources(chains.map(({ name }) => name));
    drawStarts(interceptors);
    source.selectedIndex = chains.indexOf(chain);
    start.selectedIndex = place + 1;
    fields.source.hidden = chains.length < 2;
    fields.start.hidden = isRequest || interceptors.length === 0;
    fields.type.hidden = !isRequest;
    const missing = chain && place < 0 && wanted.start;
    drawSkipping(isRequest ? {} : { skipped: interceptors.slice(0, Math.max(place, 0)), missing });
  }

  function take(event, place, words) {
    [area.value, format.value, isFormatChosen, wanted] = [JSON.stringify(event, null, 2), "json", false, place];
    fill(remark, words);
    draw();
    onchange();
  }

  function takeSample({ source, event, isCut }) {
    take(event, { source }, isCut && notice("warning", "The tap cut this event short"));
  }

  /** A letter holds the event as it reached the failing stage, so it starts there, as its replay would. */
  function takeLetter({ stage, event }, runningSources) {
    const origin = runningSources.find(({ name }) => stage.startsWith(`sources.${name}.`)) ?? runningSources[0];
    const link = origin.interceptors.find((interceptor) => interceptor.stage === stage);
    const isRepeated = !link && !stage.endsWith(".handler") && origin.interceptors.length > 0;
    const caution = notice(
      "plain",
      "This dead letter has already passed interceptors",
      "Here they run again. Its replay skips them.",
    );
    take(event, { source: origin.name, start: link?.name }, isRepeated && caution);
  }

  area.addEventListener("beforeinput", () => {
    const old = area.value.trim();
    isReplacing = old !== "" && area.value.slice(area.selectionStart, area.selectionEnd).trim() === old;
  });
  area.addEventListener("input", () => {
    // Where the last input began, and how it was read, say nothing about one that takes its place.
    const isNew = isReplacing || area.value.trim() === "";
    if (isNew) [wanted, isFormatChosen] = [{ source: wanted.source }, format.value === "request"];
    if (!isFormatChosen) format.value = evidentFormat(area.value) ?? (isNew ? "lines" : format.value);
    fill(remark);
  });
  const oninput = () => {
    draw();
    onchange();
  };
  const controls = h("div.actions", field("Read as", format), Object.values(fields));
  const tapButton = button("Take from the tap", () => pickFromTap(takeSample));
  draw();

  return {
    element: panel("Input", tapButton, h("div.stack.padded.input", { oninput }, area, controls, skipping, remark)),
    takeLetter,

    /** Returns whether that changed where the input goes. */
    offerSources(edited) {
      const before = [source.value, start.value].join("\n");
      chains = edited;
      draw();
      return before !== [source.value, start.value].join("\n");
    },

    /** The input's part of a request to the playground. Throws if the text is not what it is said to be. */
    asTrial() {
      const trial = { source: source.value || undefined };
      if (area.value.trim() === "") return trial;
      if (format.value === "request")
        return { ...trial, request: { body: area.value, contentType: contentType.value || undefined } };
      return { ...trial, eventsJson: eventsJson(format.value, area.value), startAt: start.value || undefined };
    },
  };
}

function skippingNotice({ skipped = [], missing }) {
  if (missing)
    return notice("warning", `Your copy has no interceptor ${missing}`, "The input starts at the beginning.");
  return (
    skipped.length > 0 &&
    notice("warning", `This input skips ${plural(skipped.length, "interceptor")}`, skipped.join(", "))
  );
}
