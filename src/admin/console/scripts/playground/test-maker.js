// Turns what happened to an event into a test. A failing test blocks a reload, so the test must expect nothing that
// depends on the clock, on chance or on the machine.

import * as api from "../api.js";
import { h } from "../dom.js";
import { announce, button, copyButton, notice, openDialog } from "../widgets.js";
import { MAIN } from "./draft.js";
import { givenEvent } from "./explanation.js";
import { testEntry, testsSection, withTests } from "./test-yaml.js";

const MAX_HEADERS = 12;
const MAX_CELLS = 12;
const NEEDS_YAML =
  "Tests go in a YAML configuration, one below another. “millrace import” makes YAML of Flume’s properties.";

/** `sources` are the running ones, and `onadd` is called when the draft has gained the test. */
export async function offerTest({ draft, source, explanation, sources, onadd }) {
  const close = button("Close", () => dialog.close());
  let content;
  try {
    const lines = await makeTest(draft, source, givenEvent(explanation), sources);
    const add = () => {
      dialog.close();
      draft.edit(MAIN, withTests(draft.text(MAIN), lines));
      onadd();
      announce("The test is in your copy of the configuration.");
    };
    content = [
      h(
        "p.muted",
        "It expects what happens now, less what depends on the time, an id, the host or a variable.",
        " It holds the whole event, so check it for secrets.",
      ),
      h("pre.listing", { tabindex: 0, role: "region", "aria-label": "Test" }, testsSection(lines)),
      h(
        "div.actions",
        close,
        copyButton("Copy test", () => testsSection(lines)),
        button("Add to my copy", add, { class: "primary" }),
      ),
    ];
  } catch (error) {
    content = [notice("error", "No test can be made", error.message), h("div.actions", close)];
  }
  const dialog = openDialog("A test for this event", content);
  dialog.classList.add("wide");
}

async function makeTest(draft, source, event, sources) {
  if (event.body_base64) throw new Error("A test’s event is text, and this body is not UTF-8.");
  // A test starts at the first interceptor, wherever the trial did.
  const {
    events: [explanation],
    error,
  } = await api.tryOut({ ...draft.asTrial(), source, events: [event] });
  if (!explanation) throw new Error(error ?? "The configuration has errors.");

  const outcome = outcomeOf(explanation);
  const name = outcome.dropped ? "drops the event" : outcome.deadLetter ? "makes a dead letter" : "stores the event";
  const entry = (expected) => testEntry({ name, source, event }, { ...outcome, ...expected });
  const { headers, body, cells } = candidates(explanation, event, portability(draft, explanation, event, sources));

  // Tests run at a fixed time and with fixed ids, so each candidate is first tried as a test of its own.
  const probes = new Map([
    ["outcome", {}],
    ["body", { body }],
  ]);
  headers.forEach((header, index) => probes.set(`header ${index}`, { headers: [header] }));
  cells.forEach(({ sink, column, row, value }, index) => {
    probes.set(`cell ${index}`, { cells: [{ sink, column }] });
    probes.set(`row ${index}`, { cells: [{ sink, column, row }] });
    probes.set(`value ${index}`, { cells: [{ sink, column, value }] });
  });
  const config = withTests(draft.text(MAIN), [...probes.values()].flatMap(entry));
  const { isValid, tests } = await api.tryOut({ ...draft.asTrial(), config });
  if (!isValid || tests.length < probes.size) throw new Error(NEEDS_YAML);
  const held = new Set([...probes.keys()].filter((_, index) => tests[index].passed));
  if (!held.has("outcome")) throw new Error("What becomes of this event depends on the time or on chance.");

  const ifHeld = (probe, text) => (held.has(probe) ? text : undefined);
  const steady = (cell, index) => ({
    ...cell,
    row: ifHeld(`row ${index}`, cell.row),
    value: ifHeld(`value ${index}`, cell.value),
  });
  return entry({
    body: ifHeld("body", body),
    headers: headers.filter((_, index) => held.has(`header ${index}`)),
    cells: cells.map(steady).filter((_, index) => held.has(`cell ${index}`)),
  });
}

/** What the interceptors changed, and the cells. A part that is not portable is left out. */
function candidates(explanation, given, isPortable) {
  const ifPortable = (text) => (isPortable(text) ? text : undefined);
  const { headers = {}, body } = explanation.event ?? {};
  const changed = Object.entries(headers).filter(([name, value]) => given.headers[name] !== value);
  const hasSeveralSinks = new Set(explanation.cells.map(({ sink }) => sink)).size > 1;
  const cells = explanation.cells.filter(({ column }) => isPortable(column)).slice(0, MAX_CELLS);
  return {
    headers: changed.filter((header) => header.every(isPortable)).slice(0, MAX_HEADERS),
    body: body === (given.body ?? "") ? undefined : ifPortable(body),
    cells: cells.map(({ sink, column, row, value }) => ({
      sink: hasSeveralSinks ? sink : undefined,
      column,
      row: ifPortable(row),
      value: ifPortable(value),
    })),
  };
}

function outcomeOf({ steps }) {
  const failed = steps.find(({ outcome }) => outcome === "failed");
  return failed ? { deadLetter: failed.stage } : { dropped: steps.some(({ outcome }) => outcome === "dropped") };
}

/** Gives a function that says whether a text would be the same on another pod. Trying it here cannot show that. */
function portability(draft, explanation, event, sources) {
  const hostStages = sources.flatMap(({ interceptors }) => interceptors).filter(({ type }) => type === "host");
  const isAboutHost = (name) => /host/i.test(name) || hostStages.some(({ stage }) => stage === name);
  const setHeaders = explanation.steps.flatMap(({ stage, set = {} }) =>
    Object.entries(set).map(([name, text]) => [stage, name, text]),
  );
  const hosts = [
    ...setHeaders.filter(([stage, name]) => isAboutHost(stage) || isAboutHost(name)).map(([, , text]) => text),
    ...explanation.cells.filter(({ column }) => isAboutHost(column)).map(({ value }) => value),
  ];
  const sent = [event.body ?? "", ...Object.values(event.headers)];
  const variables = [...draft.variables].map(([name, fallback]) => draft.values.get(name) || (fallback ?? name));
  const local = [...hosts.filter((host) => !sent.some((text) => text.includes(host))), ...variables].filter(Boolean);
  return (text = "") => !local.some((part) => text.includes(part));
}
