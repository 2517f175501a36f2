// Offers a test that expects what happens to an event now. The instance writes it.

import * as api from "../api.js";
import { h } from "../dom.js";
import { announce, button, copy, notice, openDialog } from "../widgets.js";
import { MAIN } from "./draft.js";

const ABOUT =
  "It expects what happens from the first interceptor on, less what depends on the time, an id, the host or a " +
  "variable. It holds the whole event, so check it for secrets.";

/** `onadd` is called when the draft has gained the test. */
export async function offerTest({ draft, source, event, onadd }) {
  const trial = { ...draft.asTrial(), source, eventsJson: JSON.stringify([event]), makeTest: true };
  const { newTest, error } = await api.tryOut(trial).catch((error) => ({ error: error.message }));
  const close = button("Close", () => dialog.close());

  function add() {
    dialog.close();
    draft.edit(MAIN, newTest.config);
    onadd();
    announce("The test is in your copy of the configuration.");
  }

  function offer({ yaml, config }) {
    // The editor stays open to typing while the test is made.
    const canAdd = config !== null && draft.text(MAIN) === trial.config;
    return [
      h("p.muted", ABOUT),
      h("pre.listing", { tabindex: 0, role: "region", "aria-label": "Test" }, yaml),
      config === null && h("p.muted", "Your copy’s tests are not written as a list of their own, so add it by hand."),
      h(
        "div.actions",
        close,
        button("Copy test", () => copy(yaml)),
        canAdd && button("Add to my copy", add, { class: "primary" }),
      ),
    ];
  }

  const refusal = notice("error", "No test can be made", error ?? "the configuration has errors");
  const dialog = openDialog("A test for this event", newTest ? offer(newTest) : [refusal, h("div.actions", close)]);
  dialog.classList.add("wide");
}
