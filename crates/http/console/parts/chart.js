// Figures over time, drawn by uPlot.

import { h, render } from "../core/dom.js";
import { clock } from "../core/format.js";
import { colour, onTheme } from "../core/theme.js";

/** @import { Scope } from "../core/feed.js" */
/** @import { Figure } from "../core/format.js" */
/** @typedef {{label: string, values: (number | null)[]}} Line */

const HEIGHT = 168;
const COLOURS = 6;
const MIN_SPAN_S = 20;
const TIME_STEPS = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const DECIMAL_STEPS = Array.from({ length: 19 }, (_, n) =>
  [1, 2, 5].map((it) => it * 10 ** (n - 1)),
);
export const BINARY_STEPS = Array.from({ length: 50 }, (_, n) => 2 ** n);
export const SECOND_STEPS = [0.2, 0.5, 1, 2, ...TIME_STEPS, ...DECIMAL_STEPS.flat().slice(15)];

export class Chart {
  #host = document.createElement("div");
  #legend = document.createElement("div");
  /** @type {uPlot | undefined} */
  #plot;
  /** @type {number[]} */
  #times = [];
  /** @type {Line[]} */
  #lines = [];
  /** @type {number[]} */
  #marks = [];

  /** @param {Scope} scope @param {(value: Figure) => string} format */
  constructor({ signal }, format, steps = DECIMAL_STEPS.flat()) {
    this.format = format;
    this.steps = steps;
    this.#host.className = "plot";
    this.#legend.className = "legend";
    const sizes = new ResizeObserver(() => this.#plot?.setSize(this.#size()));
    sizes.observe(this.#host);
    onTheme(() => this.#discard(), signal);
    signal.addEventListener("abort", () => {
      sizes.disconnect();
      this.#discard();
    });
  }

  /** @param {number[]} times In seconds. @param {Line[]} lines @param {number[]} [marks] Times to point out. */
  view(times, lines, marks = []) {
    if (lines.length !== this.#lines.length) this.#discard();
    [this.#times, this.#lines, this.#marks] = [times, lines, marks];
    this.#plot ??= new uPlot(this.#options(), [[]], this.#host);
    this.#plot.setData([times, ...lines.map((line) => line.values)]);
    this.#explain();
    return h("div.chart", { key: "chart" }, this.#legend, this.#host);
  }

  #discard() {
    this.#plot?.destroy();
    this.#plot = undefined;
  }

  #size() {
    return { width: this.#host.clientWidth || 300, height: HEIGHT };
  }

  /** The values under the pointer, or else the latest. */
  #explain() {
    const pointed = this.#plot?.cursor.idx ?? null;
    const at = pointed ?? this.#times.length - 1;
    const entries = this.#lines.map(({ label, values }, index) => {
      const swatch = { "--swatch": `var(--line-${index % COLOURS})` };
      return h("span.entry", swatch, label, h("b", null, this.format(values[at])));
    });
    const when = pointed !== null && h("time", null, clock(this.#times[at] * 1000));
    render(this.#legend, [entries, when]);
  }

  /** @returns {uPlot.Options} */
  #options() {
    const series = this.#lines.map((_, index) => {
      const stroke = colour(`--line-${index % COLOURS}`);
      const fill = index === 0 && this.#lines.length < 3 ? colour("--line-fill") : undefined;
      const points = { show: () => this.#times.length === 1, size: 5, fill: stroke };
      return { stroke, fill, width: 1.5, points };
    });
    return {
      ...this.#size(),
      series: [{}, ...series],
      axes: this.#axes(),
      padding: [8, 4, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      scales: {
        x: { time: false, range: (_, min, max) => [Math.min(min, max - MIN_SPAN_S), max] },
        y: { range: (_, _min, max) => [0, Math.max(max * 1.15, 1)] },
      },
      hooks: { setCursor: [() => this.#explain()], drawAxes: [(plot) => this.#drawMarks(plot)] },
    };
  }

  /** @returns {uPlot.Axis[]} */
  #axes() {
    const font = `11px ${getComputedStyle(document.body).fontFamily}`;
    const both = { font, stroke: colour("--faint"), ticks: { show: false } };
    /** @type {uPlot.Axis.Values} */
    const times = (_, ticks) => ticks.map((tick) => clock(tick * 1000));
    /** @type {uPlot.Axis.Values} */
    const values = (_, ticks) => ticks.map((tick) => (tick ? this.format(tick) : "0"));
    const grid = { stroke: colour("--rule-soft"), width: 1 };
    return [
      { ...both, size: 24, space: 96, incrs: TIME_STEPS, values: times, grid: { show: false } },
      { ...both, size: 68, space: 28, incrs: this.steps, values, grid },
    ];
  }

  /** @param {uPlot} plot */
  #drawMarks({ ctx, bbox, valToPos }) {
    ctx.save();
    ctx.strokeStyle = colour("--faint");
    ctx.lineWidth = devicePixelRatio;
    ctx.setLineDash([3 * devicePixelRatio]);
    ctx.beginPath();
    for (const x of this.#marks.map((time) => Math.round(valToPos(time, "x", true)))) {
      if (x < bbox.left || x > bbox.left + bbox.width) continue;
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x, bbox.top + bbox.height);
    }
    ctx.stroke();
    ctx.restore();
  }
}
