// Shows what users sent: events, and any text that came from one.

import { decode, fromBinary, hex, spell } from "./bytes.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { button } from "./widgets.js";

const SHOWN_CHARACTERS = 2000;
const SHOWN_HEADERS = 200;
/** Characters that draw nothing, or that reorder the text around them. */
const INVISIBLE = /([^\P{Cc}\t\n]|[\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff])/u;

const visibly = (text) =>
  text.split(INVISIBLE).map((part, index) => (index % 2 ? h("span.escape", `U+${hex(part.charCodeAt(0), 4)}`) : part));

/** Invisible characters are spelled out, and a long text waits behind a button. */
export function userText(text) {
  const element = h("span.code", visibly(text.slice(0, SHOWN_CHARACTERS)));
  let shown = SHOWN_CHARACTERS;
  // Doubling keeps a text of megabytes from stalling the page at one click.
  const showMore = () => {
    more.before(h("span", visibly(text.slice(shown, (shown *= 2)))));
    more.hidden = shown >= text.length;
  };
  const more =
    text.length > shown && button(`… more of ${plural(text.length, "character")}`, showMore, { class: "link" });
  if (more) element.append(more);
  return element;
}

/** The start of a text, for a label. */
export const excerpt = (text) => h("span.code.excerpt", visibly(text.slice(0, 300)));

/** The body of an event or a step, if it has one. Bytes that are no text in its charset are spelled out. */
export function bodyOf({ body, body_base64, body_charset }) {
  if (body_base64 === undefined && !body_charset) return body;
  const bytes = body_base64 === undefined ? new TextEncoder().encode(body) : fromBinary(atob(body_base64));
  return decode(bytes, body_charset) ?? spell(bytes);
}

/** A line of an event: a header, or with no name the body. `change` is "added", "removed" or nothing. */
export function eventLine(name, text, change) {
  const sign = { added: "+", removed: "−" }[change];
  return h(
    "div",
    { class: change },
    h(
      "dt",
      sign && h("span.sign", { role: "img", "aria-label": change }, sign),
      name === null ? h("i", "body") : userText(name),
    ),
    h("dd", text === "" ? h("i.muted", "empty") : userText(text)),
  );
}

export function eventView(event) {
  const headers = Object.entries(event.headers);
  return h(
    "dl.event",
    headers.slice(0, SHOWN_HEADERS).map(([name, value]) => eventLine(name, value)),
    headers.length > SHOWN_HEADERS && eventLine("…", plural(headers.length - SHOWN_HEADERS, "more header")),
    eventLine(null, bodyOf(event) ?? ""),
    event.body_charset && h("div", h("dt", h("i", "charset")), h("dd", event.body_charset)),
  );
}
