// Shows what HBase holds: text as text and typed cells as values, or on request the bytes of all.

import { fromSpelled, readable } from "./bytes.js";
import { h } from "./dom.js";
import { userText } from "./event.js";

export const bytesSwitch = (onchange) =>
  h(
    "label.field",
    h("input", { type: "checkbox", onchange: ({ target }) => onchange(target.checked) }),
    h("span", "Show bytes"),
  );

/** A row key, a column or a value with no type. */
export function stored(spelled, asBytes, isCut) {
  const text = asBytes ? undefined : readable(fromSpelled(spelled), isCut);
  return text === undefined ? h("span.bytes", userText(spelled)) : userText(text);
}

export function cellValue({ value, typed, isCut }, asBytes) {
  if (asBytes) return stored(value, asBytes);
  if (typed) return [userText(typed.value), " ", h("small.muted", typed.type)];
  // A script's cells have no declared type, and most of them that are eight bytes and no text are longs.
  const bytes = fromSpelled(value);
  const long = bytes.length === 8 && readable(bytes) === undefined && new DataView(bytes.buffer).getBigInt64(0);
  return [stored(value, asBytes, isCut), long !== false && [" ", h("small.muted", `as a long, ${long}`)]];
}
