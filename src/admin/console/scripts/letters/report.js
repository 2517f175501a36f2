// What a replay did, or would do.

import { h } from "../dom.js";
import { userText } from "../event.js";
import { count, plural } from "../format.js";
import { notice } from "../widgets.js";

const SHOWN_REASONS = 5;

/** `offers` are buttons, or something false. */
export function replayReport({ queued, dropped, failedAgain, kept, claimed = 0, interruption }, isDryRun, offers) {
  const letters = plural(queued + dropped + failedAgain.total + kept.total + claimed, "dead letter");
  const line = (number, would, did, groups) =>
    number > 0 && h("li", h("strong", count(number)), ` ${isDryRun ? would : did}`, groups && reasonLines(groups));
  const isClean = failedAgain.total + kept.total === 0 && !interruption;
  return notice(
    isClean ? "good" : "warning",
    isDryRun ? `Dry run of ${letters}: nothing was changed` : `Replayed ${letters}`,
    h(
      "ul",
      line(queued, "would be queued for a sink", "queued for a sink"),
      line(dropped, "would be dropped or skipped", "dropped or skipped"),
      line(failedAgain.total, "would fail again", "failed again", failedAgain),
      line(kept.total, "would stay where they are", "stayed where they are", kept),
      line(claimed, "would be left to another instance’s replay", "left to another instance’s replay"),
    ),
    interruption && h("p", `It ended early: ${interruption}. The letters that it did not reach are still here.`),
    offers.some(Boolean) && h("div.actions", offers),
  );
}

/** The largest of the API's groups, and how many letters that leaves. */
export function reasonLines({ total, groups }) {
  const shown = groups.slice(0, SHOWN_REASONS);
  const rest = shown.reduce((rest, group) => rest - group.count, total);
  return [
    shown.map((it) => h("p.cause", `${count(it.count)} at `, h("code", it.stage), ": ", userText(it.reason))),
    rest > 0 && h("p.cause", `${count(rest)} for other reasons`),
  ];
}
