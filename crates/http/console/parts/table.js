// Tables, and moving through long ones a page at a time.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { button } from "./controls.js";

/** @import { Child } from "../core/dom.js" */
/**
 * A column's classes: `number` stands to the right, `minor` gives way on a narrow screen, and `wide`
 * takes the room that is left.
 * @template T @typedef {[label: Child, cell: (row: T) => Child, classes?: string]} Column
 */

/** @template T @param {T[]} rows @param {(row: T) => string | number} keyOf @param {Column<T>[]} columns */
export function table(rows, keyOf, columns) {
  const line = (/** @type {T} */ row) =>
    columns.map(([, cell, classes]) => h("td", { class: classes }, cell(row)));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, line(row)));
  return grid(columns, body);
}

/** @template T @param {Column<T>[]} columns @param {Child} body */
export function grid(columns, body) {
  const labels = columns.map(([label, , classes]) =>
    h("th", { scope: "col", class: classes }, label),
  );
  const parts = [h("thead", null, h("tr", null, labels)), h("tbody", null, body)];
  return h("div.scroll", { key: "table" }, h("table", null, parts));
}

export class Pager {
  skip = 0;

  /** @param {number} limit @param {() => void} onTurn */
  constructor(limit, onTurn) {
    this.limit = limit;
    this.onTurn = onTurn;
  }

  get query() {
    return { skip: this.skip, limit: this.limit };
  }

  /** @template T @param {T[]} all */
  slice(all) {
    if (this.skip >= all.length) this.skip = 0;
    return all.slice(this.skip, this.skip + this.limit);
  }

  /** @param {number} skip */
  turnTo(skip) {
    this.skip = skip;
    this.onTurn();
  }

  /** @param {number} total */
  view(total) {
    const { skip, limit } = this;
    if (total <= limit && skip === 0) return null;
    const end = Math.min(skip + limit, total);
    return h(
      "footer.pager",
      null,
      h("span", null, `${count(Math.min(skip + 1, total))}–${count(end)} of ${count(total)}`),
      button("Previous", () => this.turnTo(Math.max(skip - limit, 0)), "", { disabled: !skip }),
      button("Next", () => this.turnTo(end), "", { disabled: end >= total }),
    );
  }
}
