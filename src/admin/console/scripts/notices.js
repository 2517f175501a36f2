// What a status says needs attention. Each function gives a notice, or something false.

import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { notice } from "./widgets.js";

export const restartNotice = (settings = []) =>
  settings.length > 0 &&
  notice(
    "warning",
    "Some settings wait for a restart",
    h("p", "Until then, these stay as they were at the start: ", h("code", settings.join(", "))),
  );

/** The part of a status that `letterNotices` takes. It changes only when they do. */
export const letterTroubles = ({ spool: { deadLettersFull, whenLettersFull, deadLetterTable: table } }) => ({
  whenFull: deadLettersFull && whenLettersFull,
  tableTrouble: table?.lastTrouble?.isOngoing && { name: table.name, cause: table.lastTrouble.message },
});

export function letterNotices({ whenFull, tableTrouble }) {
  const consequence =
    whenFull === "dropOldest"
      ? "The oldest are deleted to make room for new ones."
      : "A request with a bad event is refused, and a sink that meets one waits.";
  const advice = " Replay or purge some, or raise spool.maxBytes.";
  return [
    whenFull && notice("error", "Dead letters are full", h("p", consequence, advice)),
    tableTrouble &&
      notice(
        "error",
        `The dead letters’ table ${tableTrouble.name} cannot be used`,
        h("p", tableTrouble.cause),
        h("p", "New letters wait on this instance’s disk."),
      ),
  ];
}

export function strandedNotice(volumes = []) {
  const holds = (contents) =>
    contents
      ? `${count(contents.pending)} pending, ${plural(contents.deadLetters, "dead letter")}`
      : "what it holds is not known";
  const lines = volumes.map(({ claim, contents }) => h("li", h("code", claim), `: ${holds(contents)}`));
  return lines.length > 0 && notice("warning", "Volumes that no pod delivers", h("ul", lines));
}
