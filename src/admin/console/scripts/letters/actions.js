// Dry run, replay and purge, one at a time, and the report of the last.

import * as api from "../api.js";
import { fill, h } from "../dom.js";
import { plural } from "../format.js";
import { button, confirmed, notice } from "../widgets.js";
import { delivery } from "./delivery.js";
import { reasonLines, replayReport } from "./report.js";

/** `ondone` is called when the letters may have changed. */
export function letterActions(ondone) {
  const report = h("div.stack", { role: "status", tabindex: -1 });
  let isBusy = false;
  /** Keeps the report true, if a later status can make it false. */
  let follow;

  async function exclusively(work) {
    if (isBusy) return;
    isBusy = true;
    await work().finally(() => (isBusy = false));
  }

  /** The report takes the focus, because the button that had it may go with its letters. */
  async function show(doing, work) {
    follow = undefined;
    fill(report, notice("plain", `${doing}…`));
    fill(report, await work().catch((error) => notice("error", `${doing} failed`, error.message)));
    report.focus();
    ondone();
  }

  const act = (doing, work) => exclusively(() => show(doing, work));

  const fromStartOffer = (filter, { kept }, fromStart) =>
    !fromStart && kept.total > 0 && button("Dry run from the start", () => dryRun(filter, true));

  function dryRun(filter, fromStart = false) {
    return act("The dry run", async () => {
      const whyOutdated = outdating(await api.status());
      const result = await api.replay({ filter, dryRun: true, fromStart });
      const outdated = (why) => {
        const again = button("Dry run again", () => dryRun(filter, fromStart));
        follow = undefined;
        return notice("warning", "The dry run is out of date", h("p", why), h("div.actions", again));
      };
      follow = (status) => whyOutdated(status) && fill(report, outdated(whyOutdated(status)));
      // The last status may be a second old.
      const replayNow = () =>
        act("The replay", async () => {
          const why = whyOutdated(await api.status());
          return why ? outdated(why) : replayed({ ...filter, upTo: result.upTo }, fromStart);
        });
      const offer = result.queued + result.dropped > 0 && button("Replay now", replayNow, { class: "primary" });
      return replayReport(result, true, [offer, fromStartOffer(filter, result, fromStart)]);
    });
  }

  async function replayed(filter, fromStart) {
    const before = await api.status();
    const result = await api.replay({ filter, fromStart });
    const after = await api.status().catch(() => undefined);
    const progress = result.queued > 0 && after ? delivery(before, after) : {};
    follow = progress.update;
    return [replayReport(result, false, [fromStartOffer(filter, result, fromStart)]), progress.element];
  }

  /** Takes only the letters that were counted, so that none goes that arrived while the visitor was deciding. */
  async function purge(filter) {
    const counted = await countForPurge(filter).catch((error) => ({ error }));
    if (counted.error) return show("The purge", () => Promise.reject(counted.error));
    const { purged, foreign, upTo, groups } = counted;
    const explanation = [
      h("div.causes", reasonLines(groups)),
      foreign > 0 && h("p", `Of these, ${plural(foreign, "letter")} of other applications will stay.`),
      h("p", "Their events are deleted for good, and reach no sink."),
    ];
    if (!(await confirmed(`Purge ${plural(purged, "dead letter")}?`, "Purge", explanation))) return;
    await show("The purge", async () => {
      const result = await api.purge({ filter: { ...filter, upTo }, all: true });
      return notice("good", `Purged ${plural(result.purged, "dead letter")}`);
    });
  }

  return {
    report,
    dryRun,
    replay: (filter) => act("The replay", () => replayed(filter, false)),
    purge: (filter) => exclusively(() => purge(filter)),
    update: (status) => isBusy || follow?.(status),
  };
}

async function countForPurge(filter) {
  const counted = await api.purge({ filter, all: true, dryRun: true });
  return { ...counted, groups: await api.letterGroups({ ...filter, upTo: counted.upTo }) };
}

/** Gives a function that says why a dry run from the time of `before` no longer holds. New letters are not part of it. */
function outdating(before) {
  let most = before.spool.deadLetters;
  return ({ now, startedAt, config, spool }) => {
    if (startedAt !== before.startedAt) return "The instance has restarted since.";
    if (now < before.now) return undefined;
    if (config.appliedAt !== before.config.appliedAt) return "Another configuration is in force now.";
    most = Math.max(most, spool.deadLetters);
    return spool.deadLetters < most && "Some letters have gone since.";
  };
}
