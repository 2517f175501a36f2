// Shows the view that the URL's fragment names, and keeps the frame around it current.
//
// A view is `{element, update(status), enter(), showAway()}`. It lives as long as the page, so edits survive a visit to
// another. `enter` is called when it comes into sight or the instance returns. While it is in sight, `update` is called
// with each status, and `showAway` for each that does not come.

import { fill, h, redrawer, setText } from "./dom.js";
import { compact, moment } from "./format.js";
import { lettersView } from "./letters/view.js";
import { Monitor } from "./monitor.js";
import { pipelineView } from "./pipeline/view.js";
import { playgroundView } from "./playground/view.js";
import { rowsView } from "./rows.js";
import { offerThemes } from "./theme.js";
import { badge, notice } from "./widgets.js";

const PHASES = { ready: ["good", "Ready"], leaving: ["warning", "Leaving"], stopping: ["warning", "Stopping"] };

const part = (id) => document.getElementById(id);
const monitor = new Monitor();
const playground = playgroundView();
const views = new Map([
  ["#pipeline", pipelineView(monitor.history)],
  ["#playground", playground],
  ["#dead-letters", lettersView(tryLetter)],
  ["#rows", rowsView()],
]);
let current;

function tryLetter(letter) {
  playground.takeLetter(letter, monitor.status);
  location.hash = "#playground";
}

function showView() {
  const fragment = views.has(location.hash) ? location.hash : "#pipeline";
  current = views.get(fragment);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === fragment ? "page" : null;
  fill(document.querySelector("main"), current.element);
  document.title = `${current.element.querySelector("h1").textContent} · millrace`;
  current.enter?.();
  if (monitor.status) current.update(monitor.status);
}

const drawPhase = redrawer(part("phase"), ([tone, text]) => badge(tone, text));

const drawAway = redrawer(part("away"), ({ isAway, lastAnswer }) => {
  const since = lastAnswer && `It last answered at ${moment(lastAnswer)}, and the figures below are from then. `;
  const advice = "Check that it runs, and that your port-forward does. The console reconnects by itself.";
  return isAway && notice("error", "The instance is away", h("p", since, advice));
});

function showStatus() {
  const { status, isAway, hasReturned } = monitor;
  document.body.classList.toggle("is-away", isAway);
  drawAway({ isAway, lastAnswer: isAway ? status?.now : undefined });
  drawPhase(isAway ? ["error", "Away"] : PHASES[status.phase]);
  if (isAway) return current.showAway?.();
  setText(part("letter-count"), compact(status.spool.deadLetters));
  part("letter-count").hidden = status.spool.deadLetters === 0;
  if (hasReturned) current.enter?.();
  current.update(status);
}

addEventListener("hashchange", () => {
  showView();
  current.element.querySelector("h1").focus();
});
offerThemes(part("theme"));
showView();
monitor.start(showStatus);
