// The recent rates of a topic's partitions, and how hot each is beside an even share.

const SAMPLES = 60;
/** A rate is of the first level whose bound, in even shares, it does not exceed. */
const BOUNDS = [0, 0.25, 0.6, 1.4, 2, 3, 5, Number.POSITIVE_INFINITY];
export const LEVELS = BOUNDS.length;

export class Heat {
  /** @type {{time: number, rates: (number | null)[], total: number}[]} */
  #samples = [];
  #evenShare = 0;

  /** @param {(number | null)[]} rates By partition. */
  add(rates) {
    const total = rates.reduce((/** @type {number} */ sum, rate) => sum + (rate ?? 0), 0);
    this.#samples = [...this.#samples.slice(1 - SAMPLES), { time: Date.now(), rates, total }];
    // By the busiest sample, so that a topic whose traffic ends is seen to cool.
    this.#evenShare = Math.max(...this.#samples.map((it) => it.total / it.rates.length));
  }

  /** Not known while any partition's rate is missing. @param {number} partition */
  share(partition) {
    const last = this.#samples.at(-1);
    if (!last?.total || last.rates.includes(null)) return null;
    return (last.rates[partition] ?? 0) / last.total;
  }

  get seconds() {
    return ((this.#samples.at(-1)?.time ?? 0) - (this.#samples[0]?.time ?? 0)) / 1000;
  }

  /** @param {number | null | undefined} rate @returns {number | "unknown"} */
  level(rate) {
    if (typeof rate !== "number") return "unknown";
    return BOUNDS.findIndex((bound) => rate <= bound * (this.#evenShare || 1));
  }

  /** A partition's past as a CSS image, the oldest to the left. @param {number} partition */
  stripe(partition) {
    const step = 100 / this.#samples.length;
    const stops = this.#samples.map(
      ({ rates }, at) => `var(--heat-${this.level(rates[partition])}) 0 ${(at + 1) * step}%`,
    );
    return `linear-gradient(90deg, ${stops.join()})`;
  }
}
