// Tries the input against the draft whenever either changes.

import * as api from "../api.js";
import { bytesSwitch } from "../cell.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { badge, button, empty, heading, notice, panel } from "../widgets.js";
import { Draft } from "./draft.js";
import { filesPanel } from "./files.js";
import { inputPanel } from "./input.js";
import { explanationView, givenEvent, outcomeOf } from "./explanation.js";
import { offerTest } from "./test-maker.js";

const PAUSE_IN_TYPING_MS = 300;

export function playgroundView() {
  const draft = new Draft();
  const [files, input] = [filesPanel(draft, schedule), inputPanel(schedule)];
  const [outcome, outcomeBadge, chooser] = [h("div.padded.stack"), h("span", { role: "status" }), h("div.chooser")];
  const testButton = button("Make a test", makeTest);
  const tools = h("div.actions", { hidden: true }, bytesSwitch(showBytes), testButton);
  const result = panel("Result", [outcomeBadge, tools], chooser, outcome);
  let asBytes = false;
  /** The sinks that had a backlog in the last status. */
  let backlogs;
  /** Of the last trial: its source, its events' explanations and the one that is shown. */
  let [source, explanations, chosen] = [undefined, [], 0];
  let timer;
  let isTrying = false;
  /** Whether something has changed since the last trial began. */
  let isStale = false;
  let isLoading = false;

  function schedule() {
    isStale = true;
    result.ariaBusy = true;
    clearTimeout(timer);
    timer = setTimeout(tryOut, PAUSE_IN_TYPING_MS);
  }

  /** The instance runs one trial at a time, so changes made during one wait for its end. */
  async function tryOut() {
    if (isTrying || !draft.hash) return;
    [isTrying, isStale] = [true, false];
    const { trial, inputError } = readInput();
    const findings = await api.tryOut({ ...draft.asTrial(), ...trial }).catch((error) => ({ failure: error.message }));
    isTrying = false;
    if (isStale || (findings.isValid && input.offerSources(findings.sources))) return tryOut();
    if (findings.failure) files.showUnchecked();
    else files.showFindings(findings);
    [explanations, source] = [findings.events ?? [], trial?.source];
    showExplanations(findings.received, whyNoExplanation(findings, inputError));
    result.ariaBusy = false;
  }

  function readInput() {
    try {
      return { trial: input.asTrial() };
    } catch (error) {
      return { inputError: error.message };
    }
  }

  function showExplanations(received, otherwise) {
    const choices = explanations.map((explanation, index) => {
      const [tone, word] = outcomeOf(explanation);
      return button(index + 1, () => choose(index), {
        class: tone,
        "aria-label": `Event ${index + 1}: ${word}`,
        title: word,
      });
    });
    const rest = received > explanations.length && h("span.muted", `of ${count(received)}`);
    fill(chooser, explanations.length > 1 && [choices, rest]);
    tools.hidden = explanations.length === 0;
    if (explanations.length > 0) return choose(chosen < explanations.length ? chosen : 0);
    fill(outcomeBadge);
    fill(outcome, otherwise);
  }

  function choose(index) {
    chosen = index;
    chooser.querySelectorAll("button").forEach((choice, place) => (choice.ariaPressed = place === index));
    fill(outcomeBadge, badge(...outcomeOf(explanations[index])));
    fill(outcome, explanationView(explanations[index], asBytes));
  }

  function showBytes(isWanted) {
    asBytes = isWanted;
    choose(chosen);
  }

  async function makeTest() {
    if (testButton.ariaDisabled) return;
    testButton.ariaDisabled = true;
    await offerTest({ draft, source, event: givenEvent(explanations[chosen]), onadd: redraw });
    testButton.ariaDisabled = null;
  }

  function redraw() {
    files.draw();
    schedule();
  }

  async function loadConfiguration() {
    isLoading = true;
    try {
      draft.rebase(await api.configuration());
      columns.hidden = false;
      fill(trouble);
      redraw();
    } catch (error) {
      fill(trouble, notice("error", "Cannot load the configuration", error.message));
    }
    isLoading = false;
  }

  function update(status) {
    files.showRunning(status.config);
    // Whether a reload may remove or rename a sink depends on its backlog.
    const before = backlogs;
    backlogs = status.sinks.map((sink) => sink.pending > 0).join();
    if (backlogs !== before && draft.hasEdits) schedule();
    if (status.config.hash !== draft.hash && !isLoading) loadConfiguration();
  }

  addEventListener("beforeunload", (event) => draft.hasEdits && event.preventDefault());
  const trouble = h("div");
  const columns = h("div.playground", { hidden: true }, input.element, files.element, result);
  const lead = "Try events against a copy of the configuration. Nothing here changes the running instance.";
  return {
    element: h("div.stack", heading("Playground", lead), trouble, columns),
    update,
    enter: schedule,
    showAway: files.showUnchecked,
    takeLetter: (letter, status) => input.takeLetter(letter, status.sources),
  };
}

function whyNoExplanation({ failure, isValid, error }, inputError) {
  if (failure) return notice("error", "The trial did not run", failure);
  if (inputError ?? error) return notice("error", "The input cannot be tried", inputError ?? error);
  if (!isValid) return empty("The configuration has errors", h("p", "They are listed below it, with their lines."));
  const letters = h("a", { href: "#dead-letters" }, "dead letter");
  const help = h(
    "p",
    "Paste one, take one from the tap, or open a ",
    letters,
    ". Each stage’s change and the row appear here.",
  );
  return empty("No event to try yet", help);
}
