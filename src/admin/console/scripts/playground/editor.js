// A text area with line numbers, which marks the lines that have problems. Tab leaves it, as in any form.

import { h, redrawer } from "../dom.js";

export function editor({ label, oninput }) {
  const area = h("textarea", { "aria-label": label, spellcheck: "false", autocapitalize: "off", wrap: "off" });
  const gutter = h("div.gutter", { "aria-hidden": "true" });
  let severities = {};

  const drawGutter = redrawer(gutter, ({ lines, severities }) =>
    Array.from({ length: lines }, (_, index) => h("div", { class: severities[index + 1] }, index + 1)),
  );
  const number = () => drawGutter({ lines: area.value.split("\n").length, severities });

  area.addEventListener("input", () => {
    number();
    oninput(area.value);
  });
  area.addEventListener("scroll", () => (gutter.scrollTop = area.scrollTop));

  return {
    element: h("div.editor", gutter, area),

    show(text) {
      if (area.value !== text) area.value = text;
      number();
    },

    /** Of several problems on a line, an error shows. */
    mark(problems) {
      severities = {};
      for (const { line, severity } of problems.filter((problem) => problem.severity !== "notice")) {
        if (severities[line] !== "error") severities[line] = severity;
      }
      number();
    },

    /** Puts the caret where the text of a line begins. */
    goTo(line) {
      const lines = area.value.split("\n");
      const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
      const caret = start + Math.max((lines[line - 1] ?? "").search(/\S/), 0);
      area.focus();
      area.setSelectionRange(caret, caret);
      area.scrollTop = (line - 1) * parseFloat(getComputedStyle(area).lineHeight) - area.clientHeight / 2;
    },
  };
}
