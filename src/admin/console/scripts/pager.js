// Pages through something whose API says where the next page begins.

import { fill, h, setText } from "./dom.js";
import { button, notice } from "./widgets.js";

/** `load` takes a page's start to `{content, next}`, where `next` is null on the last page. */
export function pager(what, load) {
  const [body, place] = [h("div"), h("span.muted", { role: "status" })];
  /** Where each page up to this one begins, and where the next does. */
  let [starts, next] = [[], null];
  let latest;
  // Not `disabled`, which would take the focus away from a button at the last page.
  const back = button("Previous", () => starts.length > 1 && go(starts.slice(0, -1)));
  const forward = button("Next", () => next !== null && go([...starts, next]));
  const footer = h("div.pager", { hidden: true }, place, h("div.actions", back, forward));

  async function go(wanted) {
    const failed = (error) => ({ content: h("div.padded", notice("error", `Cannot load the ${what}`, error.message)) });
    const request = (latest = load(wanted.at(-1)).catch(failed));
    const page = await request;
    if (request !== latest) return;
    [starts, next] = [wanted, page.next ?? null];
    fill(body, page.content);
    setText(place, `Page ${starts.length}`);
    back.ariaDisabled = starts.length === 1;
    forward.ariaDisabled = next === null;
    footer.hidden = starts.length === 1 && next === null;
  }

  return { element: h("div", body, footer), start: (first) => go([first]) };
}
