// The small parts that every view uses.

import { h } from "./dom.js";

/** `tone` is good, warning, error or plain. */
export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export const notice = (tone, title, ...details) => h(`div.notice.${tone}`, h("strong", title), details);

export const empty = (title, ...help) => h("div.empty", h("h3", title), help);

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const field = (label, control) => h("label.field", h("span", label), control);

export const options = (values) => values.map((value) => h("option", { value }, value));

export const heading = (title, lead, ...actions) =>
  h("div.heading", h("div", h("h1", { tabindex: -1 }, title), h("p", lead)), h("div.actions", actions));

export const panel = (title, actions, ...content) =>
  h("section.panel", { "aria-label": title }, h("header", h("h2", title), h("div.actions", actions)), content);

export const table = (columns, rows) =>
  h(
    "table",
    h(
      "thead",
      h(
        "tr",
        columns.map((column) => h("th", { scope: "col" }, column)),
      ),
    ),
    h("tbody", rows),
  );

/** Tells sighted users and screen readers that something was done. */
export function announce(text) {
  const toast = h("div.toast", text);
  document.getElementById("announcements").replaceChildren(toast);
  setTimeout(() => toast.remove(), 5000);
}

export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    announce("Copied.");
  } catch {
    // Browsers keep the clipboard from pages that are on neither HTTPS nor localhost.
    const area = h("textarea.code", { readonly: true, rows: 14, "aria-label": "Text to copy" }, text);
    const close = button("Close", () => dialog.close());
    const dialog = openDialog("Copy this text", area, h("div.actions", close));
    area.select();
  }
}

/** A modal dialog. Escape closes it, and the focus returns to where it was. */
export function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Asks before something that may do harm. Cancel has the focus. */
export function confirmed(title, verb, ...explanation) {
  const answer = (value) => () => dialog.close(value);
  const buttons = [button("Cancel", answer(""), { autofocus: true }), button(verb, answer("yes"), { class: "danger" })];
  const dialog = openDialog(title, explanation, h("div.actions", buttons));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
