// Every partition of a large topic as one cell of a canvas.

import { LEVELS } from "../core/heat.js";
import { colour, onTheme } from "../core/theme.js";

/** @import { Scope } from "../core/feed.js" */

const TARGET_HEIGHT = 220;
const [MIN_CELL, MAX_CELL] = [4, 22];
const LABEL = "Heat map of all partitions. The arrow keys choose one.";

export class HeatGrid {
  /** The partition that was clicked, or reached by the arrow keys. @type {number | null} */
  chosen = null;
  /** @type {number | null} */
  pointed = null;
  #canvas = document.createElement("canvas");
  /** The name of each cell's colour. @type {string[]} */
  #cells = [];
  #side = MAX_CELL;
  #across = 1;

  /** @param {Scope} scope */
  constructor({ signal, redraw }) {
    const canvas = Object.assign(this.#canvas, { tabIndex: 0, role: "img", ariaLabel: LABEL });
    /** @param {"chosen" | "pointed"} which @param {number | null} partition */
    const mark = (which, partition) => {
      if (this[which] === partition) return;
      this[which] = partition;
      if (which === "chosen") this.#paint();
      redraw();
    };
    canvas.onpointermove = (event) => mark("pointed", this.#under(event));
    canvas.onpointerleave = () => mark("pointed", null);
    canvas.onclick = (event) => mark("chosen", this.#under(event));
    canvas.onkeydown = (event) => mark("chosen", this.#stepped(event));
    const sizes = new ResizeObserver(() => requestAnimationFrame(() => this.#paint()));
    sizes.observe(canvas);
    signal.addEventListener("abort", () => sizes.disconnect());
    onTheme(() => this.#paint(), signal);
  }

  get element() {
    return this.#canvas;
  }

  /** @param {string[]} cells */
  show(cells) {
    this.#cells = cells;
    this.#paint();
  }

  /** @param {MouseEvent} event */
  #under({ offsetX, offsetY }) {
    const [column, row] = [offsetX, offsetY].map((at) => Math.max(Math.floor(at / this.#side), 0));
    const partition = row * this.#across + column;
    return column < this.#across && partition < this.#cells.length ? partition : null;
  }

  /** @param {KeyboardEvent} event */
  #stepped(event) {
    const all = this.#cells.length;
    /** @type {Record<string, number>} */
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -this.#across,
      ArrowDown: this.#across,
      Home: -all,
      End: all,
    };
    if (!(event.key in steps)) return event.key === "Escape" ? null : this.chosen;
    event.preventDefault();
    return Math.min(Math.max((this.chosen ?? -1) + steps[event.key], 0), all - 1);
  }

  #paint() {
    const [canvas, width, all] = [this.#canvas, this.#canvas.clientWidth, this.#cells.length];
    const pen = canvas.getContext("2d");
    if (!pen || !width || !all) return;
    const side = Math.floor(
      Math.min(Math.max(Math.sqrt((width * TARGET_HEIGHT) / all), MIN_CELL), MAX_CELL),
    );
    [this.#side, this.#across] = [side, Math.max(Math.floor(width / side), 1)];
    const height = Math.ceil(all / this.#across) * side;
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    const inks = palette();
    this.#cells.forEach((name, partition) => {
      pen.fillStyle = inks.get(name) ?? "";
      pen.fillRect(...this.#box(partition));
    });
    [pen.strokeStyle, pen.lineWidth] = [colour("--ink"), 2];
    if (this.chosen !== null) pen.strokeRect(...this.#box(this.chosen));
  }

  /** @param {number} partition @returns {[number, number, number, number]} */
  #box(partition) {
    const [side, across] = [this.#side, this.#across];
    const inner = side - (side > 10 ? 2 : 1);
    return [(partition % across) * side, Math.floor(partition / across) * side, inner, inner];
  }
}

function palette() {
  const levels = Array.from({ length: LEVELS }, (_, level) => `heat-${level}`);
  return new Map(
    [...levels, "heat-unknown", "critical"].map((name) => [name, colour(`--${name}`)]),
  );
}
