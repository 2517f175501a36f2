// Asks for the status once a second while the tab is visible. Nothing else in the console runs on a clock.

import * as api from "./api.js";
import { History } from "./history.js";

const EVERY_MS = 1000;

export class Monitor {
  history = new History();
  /** The last that arrived. */
  status;
  isAway = false;
  /** Whether this status is the first since the instance was away. */
  hasReturned = false;
  #timer;
  #isAsking = false;
  #onchange;

  start(onchange) {
    this.#onchange = onchange;
    document.addEventListener("visibilitychange", () => this.#ask());
    this.#ask();
  }

  async #ask() {
    clearTimeout(this.#timer);
    if (document.hidden || this.#isAsking) return;
    this.#isAsking = true;
    const status = await api.status().catch(() => undefined);
    this.#isAsking = false;
    this.#timer = setTimeout(() => this.#ask(), EVERY_MS);

    this.hasReturned = this.isAway && Boolean(status);
    this.isAway = !status;
    if (status) {
      this.status = status;
      this.history.add(status);
    }
    this.#onchange();
  }
}
