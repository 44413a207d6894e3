// The node keeps no history of rates, so the page collects one while it is open.

const SPAN_S = 900;
const GAP_S = 45;

export class Trace {
  /** @type {{time: number, values: Record<string, number | null>}[]} */
  #points = [];

  /** @param {Record<string, number | null>} values */
  add(values) {
    const time = Date.now() / 1000;
    const last = this.#points.at(-1)?.time ?? time;
    // No line is drawn through the time in which nothing was asked.
    if (time - last > GAP_S) this.#points.push({ time: last + 1, values: {} });
    this.#points = [...this.#points.filter((it) => it.time > time - SPAN_S), { time, values }];
  }

  get times() {
    return this.#points.map((point) => point.time);
  }

  /** @param {string} name */
  column(name) {
    return this.#points.map((point) => point.values[name] ?? null);
  }
}
