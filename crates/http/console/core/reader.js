// A page of a topic's records, which can follow the topic's end.

import { asRefusal, get } from "./api.js";
import { isFinal, OFTEN, sleep, untilVisible } from "./feed.js";

/** @import { Query, Refusal } from "./api.js" */
/** @import { Scope } from "./feed.js" */

const PAGE = 50;
const TAIL_RECORDS = 100;
const TAIL_WAIT_MS = 15_000;
const TAIL_PAUSE_MS = 1000;

export class Reader {
  /** @type {Api.Records | undefined} */
  page;
  /** @type {Refusal | undefined} */
  error;
  isLive = false;
  /** Whether the tail has left records out to keep up. */
  hasSkipped = false;
  #round = new AbortController();

  /** @param {Scope} scope @param {string} topic */
  constructor(scope, topic) {
    this.scope = scope;
    this.topic = topic;
  }

  /** @param {Query} query */
  async read(query) {
    const signal = this.#restart();
    this.page = undefined;
    await this.#attempt(signal, async () => {
      this.page = await this.#get(query, signal);
    });
  }

  /** @param {string} partitions */
  async follow(partitions) {
    const signal = this.#restart();
    [this.page, this.isLive] = [undefined, true];
    while (!signal.aborted) {
      await this.#attempt(signal, () => this.#advance(partitions, signal));
      if (this.error && isFinal(this.error)) return this.#giveUp();
      await sleep(this.error ? OFTEN : TAIL_PAUSE_MS, signal);
      await untilVisible(signal);
    }
  }

  /** Keeps what is shown. */
  stop() {
    this.#round.abort();
    this.isLive = false;
    this.scope.redraw();
  }

  #giveUp() {
    this.page = undefined;
    this.stop();
  }

  /** @param {string} partitions @param {AbortSignal} signal */
  async #advance(partitions, signal) {
    const { page } = this;
    const next = page && (await this.#get({ cursor: page.after, wait_ms: TAIL_WAIT_MS }, signal));
    this.hasSkipped = next?.has_after ?? false;
    if (page && next && !next.has_after) {
      // No cursor marks where these begin.
      const records = [...page.records, ...next.records].slice(-TAIL_RECORDS);
      this.page = { ...next, records, has_before: false };
    } else {
      this.page = await this.#get({ partitions, direction: "backward" }, signal);
    }
  }

  #restart() {
    this.stop();
    [this.#round, this.error, this.hasSkipped] = [new AbortController(), undefined, false];
    return AbortSignal.any([this.scope.signal, this.#round.signal]);
  }

  /** @param {AbortSignal} signal @param {() => Promise<void>} work */
  async #attempt(signal, work) {
    try {
      await work();
      this.error = undefined;
    } catch (thrown) {
      if (!signal.aborted) this.error = asRefusal(thrown);
    }
    this.scope.redraw();
  }

  /** @param {Query} query @param {AbortSignal} signal @returns {Promise<Api.Records>} */
  #get(query, signal) {
    return get(["topics", this.topic, "records"], { ...query, limit: PAGE }, signal);
  }
}
