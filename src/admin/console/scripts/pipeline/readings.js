// What each kind of stage shows of its part of a status.

import * as api from "../api.js";
import { bytes, count, duration, moment, rate } from "../format.js";
import { announce } from "../widgets.js";

/** A sink that is this far behind is worth a look. */
const LATE_SECONDS = 10;

/** A count that matters only once it is above zero. */
const ifAny = (label, number, tone) => number > 0 && [label, count(number), tone];

/** Past this share of its room, a store will soon refuse requests. */
const room = (used, limit) => ["Disk", `${bytes(used)} of ${bytes(limit)}`, used > 0.8 * limit && "error"];

function troubleOf(lastTrouble, title) {
  if (!lastTrouble) return undefined;
  const { isOngoing, at, message } = lastTrouble;
  return isOngoing
    ? { tone: "error", title, message }
    : { tone: "plain", title: `Recovered from trouble at ${moment(at)}`, message };
}

export function readSource(source, allSinks) {
  const { type, ack, events, requests, refusedRequests, sinks, dropped, lastTrouble } = source;
  const [answer, batches] = type === "http" ? ["200", "Requests"] : ["Taken", "Batches"];
  const facts = [
    ["Received", count(events.received)],
    ["Size", bytes(source.bytes)],
    [batches, count(requests)],
    sinks.length < allSinks.length && ["Sinks", sinks.join(", ")],
    ifAny(`Refused ${batches.toLowerCase()}`, refusedRequests, "warning"),
    ifAny("Skipped by the selector", events.skipped),
    ifAny("Dropped", dropped, "error"),
  ];
  const subtitle = `${answer} means ${ack === "disk" ? "on disk" : "written"}`;
  return { subtitle, facts, trouble: troubleOf(lastTrouble, "Cannot read") };
}

export function readInterceptor(link, rateOf) {
  const loss = (label, outcome, tone) => {
    const now = rateOf(outcome) > 0 ? ` (${rate(rateOf(outcome))})` : "";
    return link[outcome] > 0 && [label, count(link[outcome]) + now, tone];
  };
  return {
    facts: [["Passed", count(link.passed)], loss("Dropped", "dropped", "warning"), loss("Failed", "failed", "error")],
  };
}

export function readSpool(spool) {
  const facts = [room(spool.bytes, spool.limitBytes), ifAny("Damaged places", spool.damage, "error")];
  return { figure: `${count(spool.pending)} waiting`, facts };
}

export function readLetters(spool) {
  const table = spool.deadLetterTable;
  return {
    figure: count(spool.deadLetters) + (table?.hasMore ? "+" : ""),
    subtitle: table && `Table ${table.name} · ${table.hbase}`,
    facts: [
      room(spool.deadLetterBytes, spool.deadLetterLimitBytes),
      ifAny("Not yet in the table", table?.waiting, "warning"),
      ifAny("Dropped for room", spool.droppedDeadLetters, "error"),
    ],
    trouble: spool.deadLettersFull
      ? { tone: "error", title: "Full" }
      : troubleOf(table?.lastTrouble, "Cannot use the table"),
  };
}

export function readSink(sink) {
  const { name, type, hbase, table, destinations, serializer, events, pending, oldestPendingSeconds, paused } = sink;
  const isLate = oldestPendingSeconds > LATE_SECONDS;
  const facts = [
    serializer && ["Serializer", serializer],
    destinations.length > 1 && ["Also", destinations.toSpliced(destinations.indexOf(hbase), 1).join(", ")],
    ["Written", count(events.written)],
    ["Backlog", count(pending), isLate && "warning"],
    ifAny("Waiting for a table or region", sink.waiting, "warning"),
    isLate && ["Oldest has waited", duration(oldestPendingSeconds), "warning"],
    ifAny("Skipped", events.skipped),
    ifAny("Dead-lettered", events.deadLettered, "error"),
    ifAny("Lost", events.lost, "error"),
  ];
  const run = () => api.setPaused(name, !paused).catch((error) => announce(`That failed: ${error.message}.`));
  return {
    subtitle: hbase && `${type === "kafka" ? "Topic" : "Table"} ${table} · ${hbase}`,
    facts,
    trouble: paused
      ? { tone: "warning", title: "Paused; events wait" }
      : troubleOf(sink.lastTrouble, "Cannot write; events wait"),
    action: { label: paused ? "Resume" : "Pause", run },
  };
}
