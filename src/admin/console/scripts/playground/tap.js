// A dialog that lists live events as they arrive, before any interceptor, to pick one from.

import * as api from "../api.js";
import { fill, h, setText } from "../dom.js";
import { bodyOf, excerpt } from "../event.js";
import { moment } from "../format.js";
import { button, field, openDialog } from "../widgets.js";

/** The tap then closes, so the list holds still and a forgotten dialog costs the instance nothing. */
const SAMPLES = 12;
const SAMPLES_A_SECOND = 6;
const CLOSED = "The tap is closed. Pick an event, or listen again.";

export function pickFromTap(onpick) {
  const [contains, list, state] = [h("input", { type: "search" }), h("ul.samples"), h("p.muted", { role: "status" })];
  let listening;

  function entry(sample) {
    const pick = () => {
      dialog.close();
      onpick(sample);
    };
    const origin = h("span.muted", moment(sample.at), ` ${sample.source}`);
    return h("li", button([origin, excerpt(bodyOf(sample.event) || JSON.stringify(sample.event.headers))], pick));
  }

  async function listen() {
    listening?.abort();
    const { signal } = (listening = new AbortController());
    fill(list);
    setText(state, "Opening the tap…");
    try {
      const samples = await api.tap(
        { stage: "handler", contains: contains.value, rate: SAMPLES_A_SECOND, limit: SAMPLES },
        signal,
      );
      setText(state, "Listening. Events appear here as they arrive.");
      for await (const sample of samples) list.append(entry(sample));
      setText(state, CLOSED);
    } catch (error) {
      if (!signal.aborted) setText(state, `The tap stopped: ${error.message}.`);
    }
  }

  function stop() {
    listening.abort();
    setText(state, CLOSED);
  }

  const onsubmit = (event) => {
    event.preventDefault();
    listen();
  };
  const form = h("form.actions", { onsubmit }, field("Containing", contains), h("button", "Listen again"));
  const dialog = openDialog(
    "Take an event from the tap",
    form,
    state,
    list,
    h(
      "div.actions",
      button("Close", () => dialog.close()),
    ),
  );
  dialog.classList.add("wide");
  document.addEventListener("visibilitychange", stop);
  dialog.addEventListener("close", () => {
    document.removeEventListener("visibilitychange", stop);
    stop();
  });
  listen();
}
