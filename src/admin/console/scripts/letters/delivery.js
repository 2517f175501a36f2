// Says when the events of a replay are written. They join the end of their sinks' backlogs, so that is once each sink
// has finished all that it had pending after the replay.

import { h, redrawer } from "../dom.js";
import { plural } from "../format.js";
import { notice } from "../widgets.js";

const finished = ({ events }) => events.written + events.skipped + events.deadLettered + events.lost;

/** `before` and `after` are the statuses on either side of the replay. */
export function delivery(before, after) {
  const element = h("div");
  const draw = redrawer(element, describe);
  let isDone = false;
  const queued = ({ sinks }, name) => sinks.find((sink) => sink.name === name)?.events.queued;
  const spared = after.sinks.map(({ name }) => name).filter((name) => queued(before, name) === queued(after, name));

  function update(status) {
    const isSameRun = status.startedAt === after.startedAt;
    if (isDone || (isSameRun && status.now < after.now)) return;
    const behind = status.sinks
      .filter(({ name }) => !spared.includes(name))
      .map((sink) => remainder(sink, isSameRun ? after.sinks : []))
      .filter(({ left }) => left > 0);
    isDone = behind.length === 0;
    draw({
      behind,
      hasRejections: status.ledger.sinks.deadLettered > (isSameRun ? before.ledger.sinks.deadLettered : 0),
    });
  }

  update(after);
  return { element, update };
}

function remainder(sink, earlierSinks) {
  const { name, pending, waiting, paused, lastTrouble } = sink;
  const earlier = earlierSinks.find((it) => it.name === name);
  // Later events overtake those that wait for a table or a region.
  const left = earlier && waiting === 0 ? earlier.pending - (finished(sink) - finished(earlier)) : pending;
  const obstacle = paused ? "it is paused" : lastTrouble?.isOngoing && lastTrouble.message;
  return { name, left: Math.min(left, pending), obstacle };
}

function describe({ behind, hasRejections }) {
  const line = ({ name, left, obstacle }) =>
    h("li", h("code", name), ` has ${plural(left, "event")} to go`, obstacle && `: ${obstacle}`);
  if (behind.length > 0) return notice("warning", "Pending, and not yet written", h("ul", behind.map(line)));
  if (!hasRejections) return notice("good", "The queued events are written");
  return notice("warning", "The sinks have finished, and made new dead letters meanwhile");
}
