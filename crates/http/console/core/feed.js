// Asks the node again and again, while a page is open and its tab is visible.

import { asRefusal, events } from "./api.js";

/** @import { Refusal } from "./api.js" */
/** What belongs to a scope ends with its signal. @typedef {{signal: AbortSignal, redraw(): void}} Scope */

export const OFTEN = 2000;
export const SELDOM = 5000;
// An answer costs the node time for each partition, so a large cluster is asked less often.
const PARTITIONS_PER_STEP = 2500;
const MAX_SLOWDOWN = 6;
let slowdown = 1;

/** @param {number} partitions */
export function paceFor(partitions) {
  slowdown = Math.min(1 + partitions / PARTITIONS_PER_STEP, MAX_SLOWDOWN);
}

/** @template T */
export class Feed {
  /** The last answer, which outlasts a passing failure. @type {T | undefined} */
  data;
  /** @type {Refusal | undefined} */
  error;
  #scope;
  #load;
  #round = new AbortController();

  /**
   * @param {Scope} scope @param {number} interval 0 asks only once, and after each change.
   * @param {(signal: AbortSignal) => Promise<T>} load @param {(data: T) => void} [onData]
   */
  constructor(scope, interval, load, onData) {
    this.#scope = scope;
    this.#load = load;
    this.interval = interval;
    this.onData = onData;
    events.addEventListener("change", () => this.refresh(), { signal: scope.signal });
    this.refresh();
  }

  /** Asks now. An answer that is still on its way is dropped. */
  refresh() {
    this.#round.abort();
    this.#round = new AbortController();
    void this.#run(AbortSignal.any([this.#scope.signal, this.#round.signal]));
  }

  /** @param {AbortSignal} signal */
  async #run(signal) {
    do {
      await this.#ask(signal);
      // The node logs every denial, and would only deny it again.
      if (this.error ? isFinal(this.error) : !this.interval) return;
      await sleep((this.interval || SELDOM) * slowdown, signal);
      await untilVisible(signal);
    } while (!signal.aborted);
  }

  /** @param {AbortSignal} signal */
  async #ask(signal) {
    try {
      const data = await this.#load(signal);
      if (signal.aborted) return;
      [this.data, this.error] = [data, undefined];
      this.onData?.(data);
    } catch (thrown) {
      if (signal.aborted) return;
      this.error = asRefusal(thrown);
      if (isFinal(this.error) || this.error.status === 404) this.data = undefined;
    }
    this.#scope.redraw();
  }
}

/** @param {Refusal} refusal */
export function isFinal(refusal) {
  return [400, 401, 403].includes(refusal.status);
}

/** @param {number} ms @param {AbortSignal} signal */
export function sleep(ms, signal) {
  return until(signal, (done) => setTimeout(done, ms));
}

/** @param {AbortSignal} signal */
export async function untilVisible(signal) {
  while (document.hidden && !signal.aborted) {
    const once = { signal, once: true };
    await until(signal, (done) => document.addEventListener("visibilitychange", done, once));
  }
}

/** @param {AbortSignal} signal @param {(done: () => void) => void} begin @returns {Promise<void>} */
function until(signal, begin) {
  return new Promise((resolve) => {
    const done = () => {
      signal.removeEventListener("abort", done);
      resolve();
    };
    signal.addEventListener("abort", done);
    if (signal.aborted) done();
    else begin(done);
  });
}
