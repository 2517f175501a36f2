// How the text of the input is read, and which way it most likely means.

export const FORMATS = { lines: "One body a line", json: "Events in JSON", request: "A request’s body" };

const EVENT_KEYS = ["headers", "body", "body_base64", "body_charset"];

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

const linesOf = (text) => text.split("\n").filter((line) => line.trim() !== "");

function parsed(text) {
  try {
    return JSON.parse(text.trim());
  } catch {
    return undefined;
  }
}

/** "json" or "lines" if the text can only mean that. One JSON object a line is a log, as the `records` handler has it. */
export function evidentFormat(text) {
  const [value, lines] = [parsed(text), linesOf(text)];
  if (Array.isArray(value) && value.length > 0 && value.every(isObject)) return "json";
  const keys = isObject(value) ? Object.keys(value) : [];
  if (keys.length > 0 && (lines.length > 1 || keys.every((key) => EVENT_KEYS.includes(key)))) return "json";
  return lines.length > 1 && lines.every((line) => isObject(parsed(line))) ? "lines" : undefined;
}

/** A list of events, as JSON text. Throws if `text` is not what it is said to be. */
export function eventsJson(format, text) {
  if (format === "lines") return JSON.stringify(linesOf(text).map((body) => ({ body })));
  return Array.isArray(JSON.parse(text.trim())) ? text.trim() : `[${text.trim()}]`;
}
