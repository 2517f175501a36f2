// Pages through something whose API says where the next page begins.

import { fill, h, setText } from "./dom.js";
import { button, notice } from "./widgets.js";

/** `load` takes a page's start to `{draw, next, isEmpty}`, where `next` is null on the last page. */
export function pager(what, load) {
  const [body, place] = [h("div"), h("span.muted", { role: "status" })];
  /** Where each page up to this one begins, and where the next does. */
  let [starts, next] = [[], null];
  /** The last request, and its `starts`. */
  let [latest, asked] = [undefined, []];
  // Not `disabled`, which would take the focus away from a button at the last page.
  const back = button("Previous", () => starts.length > 1 && go(starts.slice(0, -1)));
  const forward = button("Next", () => next !== null && go([...starts, next]));
  const footer = h("div.pager", { hidden: true }, place, h("div.actions", back, forward));

  async function go(wanted) {
    const failed = (error) => ({
      draw: () => h("div.padded", notice("error", `Cannot load the ${what}`, error.message)),
    });
    asked = wanted;
    const request = (latest = load(wanted.at(-1)).catch(failed));
    const page = await request;
    if (request !== latest) return;
    if (page.isEmpty && wanted.length > 1) return go(wanted.slice(0, -1));
    [starts, next] = [wanted, page.next ?? null];
    const focused = document.activeElement;
    fill(body, page.draw());
    // An element that the new page shares with the old one has lost the focus by moving.
    focused.focus({ preventScroll: true });
    setText(place, `Page ${starts.length}`);
    back.ariaDisabled = starts.length === 1;
    forward.ariaDisabled = next === null;
    footer.hidden = starts.length === 1 && next === null;
  }

  return {
    element: h("div", body, footer),
    start: (first) => go([first]),
    /** Loads the page again, or the last one before it that still has something. Gives false before the first. */
    refresh: () => asked.length > 0 && go(asked),
    isAtEnd: () => next === null,
  };
}
