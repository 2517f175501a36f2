// Dry run, replay and purge, and the report of each.

import * as api from "../api.js";
import { fill, h } from "../dom.js";
import { userText } from "../event.js";
import { count, plural } from "../format.js";
import { button, confirmed, notice } from "../widgets.js";

const SHOWN_REASONS = 5;

/** `ondone` is called when the letters may have changed. */
export function letterActions(ondone) {
  const report = h("div", { role: "status", tabindex: -1 });
  let isBusy = false;

  /** The report takes the focus, because the button that had it may go with its letters. */
  async function run(doing, work) {
    if (isBusy) return;
    isBusy = true;
    fill(report, notice("plain", `${doing}…`));
    fill(report, await work().catch((error) => notice("error", `${doing} failed`, error.message)));
    isBusy = false;
    report.focus();
    ondone();
  }

  function replay(filter, { dryRun = false, fromStart = false } = {}) {
    return run(dryRun ? "The dry run" : "The replay", async () => {
      const result = await api.replay({ filter, dryRun, fromStart });
      const offers = [
        dryRun &&
          result.queued + result.dropped > 0 &&
          button("Replay now", () => replay({ ...filter, upTo: result.upTo }, { fromStart }), { class: "primary" }),
        !fromStart &&
          result.kept.total > 0 &&
          button("Dry run from the start", () => replay(filter, { dryRun: true, fromStart: true })),
      ];
      return replayReport(result, dryRun, offers.filter(Boolean));
    });
  }

  /** Takes only the letters that were counted, so that none goes that arrived while the visitor was deciding. */
  async function purge(filter) {
    const counted = await api.purge({ filter, all: true, dryRun: true }).catch((error) => ({ error }));
    if (counted.error) return run("The purge", () => Promise.reject(counted.error));
    const order = { filter: { ...filter, upTo: counted.upTo }, all: true };
    const consequence = "Their events are deleted for good, and never reach HBase.";
    if (!(await confirmed(`Purge ${plural(counted.purged, "dead letter")}?`, consequence, "Purge"))) return;
    await run("The purge", async () =>
      notice("good", `Purged ${plural((await api.purge(order)).purged, "dead letter")}`),
    );
  }

  return { report, replay, purge };
}

function replayReport({ queued, dropped, failedAgain, kept, interruption }, isDryRun, offers) {
  const total = queued + dropped + failedAgain.total + kept.total;
  const line = (number, would, did, groups = []) =>
    number > 0 &&
    h("li", h("strong", count(number)), ` ${isDryRun ? would : did}`, groups.slice(0, SHOWN_REASONS).map(reasonLine));
  const isClean = failedAgain.total + kept.total === 0 && !interruption;
  return notice(
    isClean ? "good" : "warning",
    isDryRun
      ? `Dry run of ${plural(total, "dead letter")}: nothing was changed`
      : `Replayed ${plural(total, "dead letter")}`,
    h(
      "ul",
      line(queued, "would go on to HBase", "went on to HBase"),
      line(dropped, "would be dropped or skipped", "dropped or skipped"),
      line(failedAgain.total, "would fail again", "failed again", failedAgain.groups),
      line(kept.total, "would stay where they are", "stayed where they are", kept.groups),
    ),
    interruption && h("p", `It ended early: ${interruption}. The letters that it did not reach are still here.`),
    offers.length > 0 && h("div.actions", offers),
  );
}

const reasonLine = ({ count: number, stage, reason }) =>
  h("p.cause", `${count(number)} at `, h("code", stage), ": ", userText(reason));
