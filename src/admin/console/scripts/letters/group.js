// The dead letters that share a stage and a reason.

import * as api from "../api.js";
import { h, setText } from "../dom.js";
import { eventView, userText } from "../event.js";
import { count, moment } from "../format.js";
import { pager } from "../pager.js";
import { button, empty } from "../widgets.js";

const LETTERS_A_PAGE = 5;

export function groupView(group, actions, tryLetter) {
  const filter = { group: group.id };
  const [total, period] = [h("strong.total"), h("span")];
  let latest = group;
  /** Those on the page, by id. A letter keeps its element, and with it the focus. */
  let views = new Map();

  const pages = pager("events", async (offset) => {
    const { letters, next } = await api.letters({ ...filter, offset, limit: LETTERS_A_PAGE });
    views = new Map(letters.map((letter) => [letter.id, views.get(letter.id) ?? letterView(letter)]));
    const isEmpty = letters.length === 0;
    return {
      next,
      isEmpty,
      draw: () => (isEmpty ? empty("These letters are gone") : h("ul.letters", [...views.values()])),
    };
  });

  function letterView(letter) {
    const buttons = [
      button("Try in the playground", () => tryLetter(letter), { class: "link" }),
      button("Replay this one", () => actions.replay({ id: letter.id }), { class: "link" }),
    ];
    // The group's reason leaves out where in the event it was.
    const position = letter.reason.slice(group.reason.length);
    const title = h("span.muted", moment(letter.acceptedAt), " · ", h("code", letter.id), position && ` ·${position}`);
    return h("li", h("header", title, h("div.actions", buttons)), eventView(letter.event));
  }

  const ontoggle = () => events.open && (pages.refresh() || pages.start(0));
  const events = h("details", { ontoggle }, h("summary", "Events"), pages.element);
  const element = h(
    "section.panel.group",
    { "aria-label": `Failed at ${group.stage}` },
    h(
      "div.padded",
      total,
      h("div.cause", h("h2", userText(group.reason)), h("p.muted", h("code", group.stage), " · ", period)),
      h(
        "div.actions",
        button("Dry run", () => actions.dryRun(filter)),
        button("Replay", () => actions.replay(filter)),
        button("Purge", () => actions.purge(filter)),
      ),
    ),
    events,
  );

  /** After an action, letters may have been replaced with no change in the counts. */
  function update(now, isAfterAction) {
    // Letters are listed oldest first, so new ones change only the last page.
    const hasLost = now.count < latest.count || now.firstAt !== latest.firstAt;
    if (isAfterAction) views.clear();
    if (events.open && (isAfterAction || hasLost || (now.count > latest.count && pages.isAtEnd()))) pages.refresh();
    latest = now;
    setText(total, count(now.count));
    setText(period, [...new Set([now.firstAt, now.lastAt].map(moment))].join(" to "));
  }

  return { element, update, open: () => (events.open = true) };
}
