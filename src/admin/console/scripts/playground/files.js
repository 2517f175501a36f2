// The panel in which the draft is edited, with its problems and its tests' verdicts.

import { fill, h, redrawer } from "../dom.js";
import { plural } from "../format.js";
import { badge, button, confirmed, copyButton, field, notice, openDialog } from "../widgets.js";
import { MAIN } from "./draft.js";
import { editor } from "./editor.js";

const TONES = { error: "error", warning: "warning", notice: "plain" };

export function filesPanel(draft, onchange) {
  let [path, problems] = [MAIN, []];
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
  const drawRemarks = redrawer(remarks, ({ isBehind, hasSecrets }) => [
    isBehind && notice("warning", "The running configuration has changed since you began", "Reset takes the new one."),
    hasSecrets && notice("plain", "Secrets read “(hidden)” here", "Put them back if you use a copy of this file."),
  ]);
  const drawSummary = redrawer(summary, ([tone, words]) => badge(tone, words));

  function draw() {
    if (!draft.paths.includes(path)) path = MAIN;
    drawTabs(draft.paths);
    for (const tab of tabs.children) {
      tab.ariaPressed = tab.dataset.path === path;
      tab.classList.toggle("is-edited", draft.isEdited(tab.dataset.path));
    }
    drawVariables([...draft.variables]);
    drawRemarks({ isBehind: draft.isBehind, hasSecrets: draft.text(path).includes("(hidden)") });
    text.show(draft.text(path));
    text.mark(problems.filter((problem) => draft.pathOf(problem) === path));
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
      (await confirmed("Discard your edits?", "The copy becomes the running configuration again.", "Discard"));
    if (isSure) change(() => draft.reset());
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

  function showFindings({ isValid, problems: found, tests }) {
    problems = found;
    const [errors, failures] = [found.filter((it) => it.severity === "error"), tests.filter((it) => !it.passed)];
    if (!isValid) drawSummary(["error", plural(errors.length, "error")]);
    else if (failures.length > 0) drawSummary(["error", plural(failures.length, "failing test")]);
    else drawSummary(["good", tests.length > 0 ? `Valid, ${plural(tests.length, "test")} passing` : "Valid"]);
    fill(
      findings,
      problems.length + failures.length > 0 && h("ul", problems.map(problemLine), failures.map(failureLine)),
    );
    draw();
  }

  const actions = [
    button("Add file", addFile),
    button("Reset", reset),
    copyButton("Copy file", () => draft.text(path)),
  ];
  const element = h(
    "section.panel.files",
    { "aria-label": "Configuration" },
    h("header", h("div.actions", h("h2", "Configuration"), summary), h("div.actions", actions)),
    tabs,
    text.element,
    findings,
    variables,
    remarks,
  );
  return { element, draw, showFindings };
}

function failureLine({ name, differences }) {
  const lines = differences.map(({ subject, expected, actual }) =>
    h("p", `${subject}: expected ${expected}, found ${actual}`),
  );
  return h("li", badge("error", "test"), h("div", h("strong", name), lines));
}
