// Writes an entry of `tests:`, and puts entries into a configuration's text.

const UNPRINTABLE = /[\p{Cc}\u2028\u2029\ufeff\ufffe\uffff]/gu;

/** Text as a YAML key. */
function key(text) {
  if (/^[a-z_][\w.-]*$/i.test(text) && !/^(null|true|false)$/i.test(text)) return text;
  if (text.search(UNPRINTABLE) < 0) return `'${text.replaceAll("'", "''")}'`;
  return JSON.stringify(text).replace(UNPRINTABLE, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Text as a value, where the configuration would otherwise expand variables. */
const value = (text) => key(text.replace(/\$\{env:[^}]*\}/g, (variable) => `$${variable}`));

const indented = (lines) => lines.map((line) => `  ${line}`);

const item = ([first = "{}", ...rest]) => [`- ${first}`, ...indented(rest)];

const section = (name, lines) => (lines.length > 0 ? [`${name}:`, ...indented(lines)] : []);

const pairs = (entries) =>
  entries.filter(([, text]) => text !== undefined).map(([name, text]) => `${key(name)}: ${value(text)}`);

/** The lines of one entry. `expected` has `headers` as pairs, `body`, `cells`, `dropped` and `deadLetter`, or some. */
export function testEntry({ name, source, event }, { headers = [], body, cells = [], dropped, deadLetter }) {
  const given = [...section("headers", pairs(Object.entries(event.headers))), ...pairs([["body", event.body ?? ""]])];
  const expected = [
    ...(dropped ? ["dropped: true"] : []),
    ...section("headers", pairs(headers)),
    ...pairs([
      ["body", body],
      ["deadLetter", deadLetter],
    ]),
    ...section(
      "cells",
      cells.flatMap((cell) => item(pairs(Object.entries(cell)))),
    ),
  ];
  return item([
    ...pairs([
      ["name", name],
      ["source", source],
    ]),
    ...section("events", item(given)),
    ...section("expect", item(expected)),
  ]);
}

export const testsSection = (lines) => `${section("tests", lines).join("\n")}\n`;

/** `config` with `lines` as its first tests. */
export function withTests(config, lines) {
  const found = /^tests:[ \t]*(?:\[[ \t]*\][ \t]*)?(#.*)?$/m.exec(config);
  if (!found) return `${config.replace(/\n?$/, "\n")}${testsSection(lines)}`;
  const rest = config.slice(found.index + found[0].length);
  const firstEntry = rest.split("\n").find((line) => !/^\s*(#|$)/.test(line));
  const indent = firstEntry?.match(/^( *)-(\s|$)/)?.[1] ?? "  ";
  const head = found[1] ? `tests: ${found[1]}` : "tests:";
  return `${config.slice(0, found.index)}${[head, ...lines.map((line) => indent + line)].join("\n")}${rest}`;
}
