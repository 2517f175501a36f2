// The first page: what needs attention, the main figures, the picture and the ledger.

import { fill, h, redrawer, setText } from "../dom.js";
import { compact, count, duration, moment, plural, rate } from "../format.js";
import { letterNotices, letterTroubles, restartNotice, strandedNotice } from "../notices.js";
import { heading, notice, panel } from "../widgets.js";
import { chart } from "./chart.js";
import { ledgerPanel } from "./ledger.js";
import { picture } from "./picture.js";

const FIRST_EVENT = `curl -H 'Content-Type: application/json' -d '[{"body": "hello"}]' localhost:5140`;

export function pipelineView(history) {
  const [lead, notices, frame, inForce] = [h("span", "Connecting…"), h("div.stack"), h("div"), h("span.muted")];
  const span = h("span.muted");
  const tiles = [
    rateTile("Received", "accent", history, (status) => status.ledger.sources.received),
    rateTile("Written", "good", history, (status) => status.ledger.sinks.written),
    levelTile("Backlog", "warning", history, (status) => status.ledger.pending, describeBacklog),
    levelTile(
      "Dead letters",
      "error",
      history,
      (status) => status.spool.deadLetters,
      (status) => describeLetters(status, history),
    ),
  ];
  const ledger = ledgerPanel(history);
  const live = h(
    "div.stack.live",
    { hidden: true },
    h(
      "div.tiles",
      tiles.map((tile) => tile.element),
    ),
    panel("Flow", inForce, frame),
    ledger.element,
  );
  const drawNotices = redrawer(notices, noticesFor);
  let drawn;

  function update(status) {
    const { config, version, now, startedAt } = status;
    const layout = `${startedAt} ${config.appliedAt}`;
    if (drawn?.layout !== layout) {
      drawn?.discard();
      drawn = { layout, ...picture(status, history) };
      fill(frame, drawn.element);
    }
    live.hidden = false;
    setText(lead, `Version ${version}, running for ${duration((now - startedAt) / 1000)}`);
    setText(span, history.seconds < 2 ? "" : `Charts show the last ${duration(Math.round(history.seconds))}`);
    setText(inForce, `Configuration ${config.hash}, in force since ${moment(config.appliedAt)}`);
    drawNotices({
      ...config,
      letters: letterTroubles(status),
      stranded: status.strandedVolumes,
      paused: status.sinks.filter((sink) => sink.paused).map((sink) => sink.name),
      isUnused: status.ledger.sources.received + status.ledger.carriedOver === 0,
      takesHttp: status.sources.some((source) => source.type === "http"),
    });
    for (const part of [...tiles, drawn, ledger]) part.update(status);
  }

  return { element: h("div.stack", heading("Pipeline", lead, span), notices, live), update };
}

function noticesFor({ reloadFailure, needingRestart, warnings, letters, stranded, paused, isUnused, takesHttp }) {
  const kept = h("p", "The last good configuration stays in force.");
  const example = [h("p", "POST them to a source. With the default port and handler:"), h("pre", FIRST_EVENT)];
  return [
    reloadFailure && notice("error", "The new configuration was refused", kept, h("pre", reloadFailure)),
    restartNotice(needingRestart),
    letterNotices(letters),
    strandedNotice(stranded),
    paused.map((name) =>
      notice("warning", `The sink ${name} is paused`, "Its events wait in the spool until it is resumed."),
    ),
    warnings.length > 0 &&
      h(
        "details.notice.warning",
        h("summary", `${plural(warnings.length, "remark")} on the configuration`),
        h("pre", warnings.join("\n")),
      ),
    isUnused && notice("accent", "No events since the start", takesHttp && example),
  ];
}

function describeBacklog({ sinks }) {
  const waited = Math.max(...sinks.map((sink) => sink.oldestPendingSeconds));
  const isPaused = sinks.some((sink) => sink.paused);
  return waited < 2 ? (isPaused ? "paused" : "keeping up") : `oldest ${duration(waited)}`;
}

function describeLetters({ spool }, history) {
  if (spool.deadLettersFull) return "full";
  const growth = history.rate(({ ledger }) => ledger.sources.deadLettered + ledger.sinks.deadLettered);
  return growth > 0 ? `+${rate(growth)}` : "none arriving";
}

const rateTile = (title, tone, history, total) =>
  tile(title, tone, (status) => [rate(history.rate(total)), `${count(total(status))} in all`, history.rates(total)]);

const levelTile = (title, tone, history, level, describe) =>
  tile(title, tone, (status) => [compact(level(status)), describe(status), history.levels(level)]);

/** `read` takes a status to a figure, a remark and the chart's points. */
function tile(title, tone, read) {
  const [figure, remark, graph] = [h("strong"), h("span.muted"), chart()];

  function update(status) {
    const [number, words, points] = read(status);
    setText(figure, number);
    setText(remark, words);
    graph.draw(points);
  }

  return { element: h(`div.panel.tile.${tone}`, h("h2", title), h("p", figure, remark), graph.element), update };
}
