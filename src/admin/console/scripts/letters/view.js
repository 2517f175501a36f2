// The dead letters, by stage and reason.

import * as api from "../api.js";
import { fill, h, redrawer } from "../dom.js";
import { plural } from "../format.js";
import { letterNotices, letterTroubles } from "../notices.js";
import { button, empty, heading, notice } from "../widgets.js";
import { letterActions } from "./actions.js";
import { groupView } from "./group.js";

/** Counting reads every letter, so the console rests for this many times as long as a count took. */
const REST_FACTOR = 20;

export function lettersView(tryLetter) {
  const [list, remark, shown] = [h("div.stack.live"), h("div"), new Map()];
  const troubles = h("div.stack");
  const drawTroubles = redrawer(troubles, letterNotices);
  const actions = letterActions(() => {
    isAfterAction = true;
    load();
  });
  let isAfterAction = false;
  /** The status's counts when the groups were last asked for. */
  let counted;
  let restUntil = 0;
  let latest;
  const forAll = h(
    "div.actions",
    { hidden: true },
    button("Dry run all", () => actions.dryRun({})),
    button("Replay all", () => actions.replay({}), { class: "primary" }),
    button("Purge all", () => actions.purge({})),
  );

  async function load() {
    const startedAt = performance.now();
    restUntil = Infinity;
    const request = (latest = api.letterGroups().catch((error) => ({ error })));
    const answer = await request;
    if (request !== latest) return;
    restUntil = performance.now() + REST_FACTOR * (performance.now() - startedAt);
    if (!answer.error) return draw(answer);
    counted = undefined;
    fill(remark, notice("error", "Cannot load the dead letters", answer.error.message));
  }

  /** Groups keep their places and elements, so that nothing moves under the pointer or loses the focus. */
  function draw({ total, groups }) {
    const isFirst = shown.size === 0;
    const present = new Set(groups.map(({ id }) => id));
    for (const [id, view] of shown) {
      if (present.has(id)) continue;
      view.element.remove();
      shown.delete(id);
    }
    for (const group of groups) {
      if (!shown.has(group.id)) {
        shown.set(group.id, groupView(group, actions, tryLetter));
        list.append(shown.get(group.id).element);
      }
      shown.get(group.id).update(group, isAfterAction);
    }
    isAfterAction = false;
    if (isFirst && groups.length === 1) shown.get(groups[0].id).open();
    forAll.hidden = total === 0;
    const unlisted = groups.reduce((rest, group) => rest - group.count, total);
    fill(
      remark,
      total === 0 && h("div.panel", noLetters()),
      unlisted > 0 && notice("plain", `There are too many reasons to list those of ${plural(unlisted, "more letter")}`),
    );
  }

  function update(status) {
    const { spool, ledger } = status;
    actions.update(status);
    drawTroubles(letterTroubles(status));
    const counts = [spool.deadLetters, ledger.sources.deadLettered, ledger.sinks.deadLettered].join();
    if (counts === counted || performance.now() < restUntil) return;
    counted = counts;
    load();
  }

  function enter() {
    [counted, restUntil] = [undefined, 0];
  }

  const lead =
    "Events that a stage could not take. Correct the cause, reload, then replay: each resumes where it failed.";
  return {
    element: h("div.stack", heading("Dead letters", lead, forAll), troubles, actions.report, remark, list),
    update,
    enter,
  };
}

const noLetters = () =>
  empty(
    "No dead letters",
    h("p", "An event that a stage cannot take is kept here with the reason, and harms no other."),
  );
