// The panel in which the draft is edited, with its problems and its tests' verdicts.

import { fill, h, redrawer } from "../dom.js";
import { plural } from "../format.js";
import { restartNotice } from "../notices.js";
import { badge, button, confirmed, copy, field, notice, openDialog } from "../widgets.js";
import { HIDDEN, MAIN } from "./draft.js";
import { editor } from "./editor.js";

const TONES = { error: "error", warning: "warning", notice: "plain" };

export function filesPanel(draft, onchange) {
  let [path, problems] = [MAIN, []];
  /** The status's `config`. */
  let running = {};
  const text = editor({ label: "File contents", oninput: (contents) => change(() => draft.edit(path, contents)) });
  const [tabs, remarks, variables, findings] = [h("div.tabs"), h("div.stack"), h("div.actions"), h("div.findings")];
  const summary = h("span", { role: "status" });

  const drawTabs = redrawer(tabs, (paths) =>
    paths.map((it) => button(draft.nameOf(it), () => open(it), { "data-path": it })),
  );
  const drawVariables = redrawer(variables, (names) =>
    names.map(([name, fallback]) => {
      const oninput = ({ target }) => change(() => draft.values.set(name, target.value));
      return field(
        `\${env:${name}}`,
        h("input", { value: draft.values.get(name), placeholder: fallback ?? "not read here", oninput }),
      );
    }),
  );
  const drawRemarks = redrawer(remarks, remarksOn);
  const drawSummary = redrawer(summary, ([tone, words]) => badge(tone, words));

  function draw() {
    if (!draft.paths.includes(path)) path = MAIN;
    drawTabs(draft.paths);
    for (const tab of tabs.children) {
      tab.ariaPressed = tab.dataset.path === path;
      tab.classList.toggle("is-edited", draft.isEdited(tab.dataset.path));
    }
    drawVariables([...draft.variables]);
    remark();
    text.show(draft.text(path));
    text.mark(problems.filter((problem) => draft.pathOf(problem) === path));
  }

  function remark() {
    const { needingRestart, reloadFailure } = running;
    const [outdated, hiddenLines] = [draft.outdated.map(draft.nameOf), draft.hiddenLines(path)];
    drawRemarks({ outdated, hiddenLines, needingRestart, hasNewer: Boolean(reloadFailure) });
  }

  function change(action) {
    action();
    draw();
    onchange();
  }

  function open(chosen, line) {
    path = chosen;
    draw();
    if (line) text.goTo(line);
  }

  async function reset() {
    const isSure =
      !draft.hasEdits ||
      (await confirmed("Discard your edits?", "Discard", h("p", "The copy becomes the running configuration again.")));
    if (isSure) change(() => draft.reset());
  }

  async function copyFile() {
    const lines = draft.hiddenLines(path);
    const advice = h("p", whatIsHidden(lines), " Put each back before you use the file, or it is refused.");
    if (lines.length > 0 && !(await confirmed("This copy lacks its secrets", "Copy without them", advice))) return;
    await copy(draft.contents(path));
  }

  function addFile() {
    const name = h("input", { required: true, pattern: ".*\\S.*", placeholder: "clean.conf" });
    const onsubmit = (event) => {
      event.preventDefault();
      dialog.close();
      path = name.value.trim() === draft.mainName ? MAIN : name.value.trim();
      change(() => draft.edit(path, draft.text(path)));
      text.goTo(1);
    };
    const help = h(
      "p",
      "For a file that your copy names and the running configuration does not, such as a new morphline.",
    );
    const dialog = openDialog(
      "Add a file",
      help,
      h("form.actions", { onsubmit }, field("Name", name), h("button.primary", "Add")),
    );
  }

  function problemLine(problem) {
    const { severity, line, key, message } = problem;
    const place = draft.nameOf(draft.pathOf(problem)) + (line ? `:${line}` : "");
    const link = button(place, () => open(draft.pathOf(problem), line ?? 1), { class: "link" });
    return h(
      "li",
      badge(TONES[severity], severity),
      h("div", link, " ", key && [h("code.muted", key), " "], h("p", message)),
    );
  }

  function showFindings(result) {
    const failures = result.tests.filter((test) => !test.passed);
    problems = result.problems;
    drawSummary(verdict(result));
    fill(
      findings,
      problems.length + failures.length > 0 && h("ul", problems.map(problemLine), failures.map(failureLine)),
    );
    draw();
  }

  const actions = [button("Add file", addFile), button("Reset", reset), button("Copy file", copyFile)];
  const element = h(
    "section.panel.files",
    { "aria-label": "Configuration" },
    h("header", h("div.actions", h("h2", "Configuration"), summary), h("div.actions", actions)),
    remarks,
    tabs,
    text.element,
    findings,
    variables,
  );
  return {
    element,
    draw,
    showFindings,
    showUnchecked: () => showFindings({ problems: [], tests: [] }),
    showRunning(config) {
      running = config;
      remark();
    },
  };
}

/** `[tone, words]`. Without `isValid`, the instance gave no answer. */
function verdict({ isValid, wouldReload, problems, tests }) {
  const number = (severity) => problems.filter((problem) => problem.severity === severity).length;
  const failures = tests.filter((test) => !test.passed).length;
  if (isValid === undefined) return ["plain", "Not checked"];
  if (!isValid) return ["error", plural(number("error"), "error")];
  if (failures > 0) return ["error", plural(failures, "failing test")];
  if (!wouldReload) return ["error", "This instance would refuse it"];
  const passing = tests.length > 0 && `${plural(tests.length, "test")} passing`;
  const warnings = number("warning") > 0 && plural(number("warning"), "warning");
  return [warnings ? "warning" : "good", ["Valid", passing, warnings].filter(Boolean).join(", ")];
}

const whatIsHidden = (lines) => `Secrets read “${HIDDEN}” on line${lines.length > 1 ? "s" : ""} ${lines.join(", ")}.`;

const remarksOn = ({ outdated, hiddenLines, needingRestart, hasNewer }) => [
  outdated.length > 0 &&
    notice(
      "warning",
      "The running configuration has changed since you began",
      `Saving your copy of ${outdated.join(" or ")} would undo that. Reset takes the new one.`,
    ),
  hasNewer && notice("warning", "A newer configuration was refused", "This is a copy of the one in force."),
  restartNotice(needingRestart),
  hiddenLines.length > 0 && h("p.muted", whatIsHidden(hiddenLines)),
];

function failureLine({ name, differences }) {
  const lines = differences.map(({ subject, expected, actual }) =>
    h("p", `${subject}: expected ${expected}, found ${actual}`),
  );
  return h("li", badge("error", "test"), h("div", h("strong", name), lines));
}
