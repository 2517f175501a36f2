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

  const pages = pager("events", async (offset) => {
    const { letters, next } = await api.letters({ ...filter, offset, limit: LETTERS_A_PAGE });
    return {
      next,
      content: letters.length > 0 ? h("ul.letters", letters.map(letterView)) : empty("These letters are gone"),
    };
  });

  function letterView(letter) {
    const buttons = [
      button("Try in the playground", () => tryLetter(letter), { class: "link" }),
      button("Replay this one", () => actions.replay({ id: letter.id }), { class: "link" }),
    ];
    const title = h("span.muted", moment(letter.acceptedAt), " · ", h("code", letter.id));
    return h("li", h("header", title, h("div.actions", buttons)), eventView(letter.event));
  }

  const events = h("details", { ontoggle: () => events.open && pages.start(0) }, h("summary", "Events"), pages.element);
  const element = h(
    "section.panel.group",
    { "aria-label": `Failed at ${group.stage}` },
    h(
      "div.padded",
      total,
      h("div.cause", h("h2", userText(group.reason)), h("p.muted", h("code", group.stage), " · ", period)),
      h(
        "div.actions",
        button("Dry run", () => actions.replay(filter, { dryRun: true })),
        button("Replay", () => actions.replay(filter)),
        button("Purge", () => actions.purge(filter)),
      ),
    ),
    events,
  );

  function update(now) {
    // Letters are listed oldest first, so only their going changes the page that is open.
    if (events.open && (now.count < latest.count || now.firstAt !== latest.firstAt)) pages.start(0);
    latest = now;
    setText(total, count(now.count));
    setText(period, [...new Set([now.firstAt, now.lastAt].map(moment))].join(" to "));
  }

  return { element, update, open: () => (events.open = true) };
}
