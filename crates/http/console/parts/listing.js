// A list that the node searches, sorts and pages.

import { get } from "../core/api.js";
import { Feed, SELDOM } from "../core/feed.js";
import { remember, remembered } from "../core/place.js";
import { searchBox, segments } from "./controls.js";
import { Pager } from "./table.js";

/** @import { Query } from "../core/api.js" */
/** @import { Scope } from "../core/feed.js" */
/** @import { Choices } from "./controls.js" */

const ROWS = 50;
const TYPING_MS = 150;

/** @template T */
export class Listing {
  #typing = 0;

  /** @param {Scope} scope @param {string} what @param {Choices} orders @param {() => Query} [more] */
  constructor(scope, what, orders, more) {
    this.what = what;
    this.orders = orders;
    this.pager = new Pager(ROWS, () => this.feed.refresh());
    const query = () => ({
      search: this.search,
      sort: this.sort,
      ...this.pager.query,
      ...more?.(),
    });
    /** @type {Feed<T>} */
    this.feed = new Feed(scope, SELDOM, (signal) => get([what], query(), signal));
  }

  get search() {
    return remembered("search");
  }

  get sort() {
    return remembered("sort") || this.orders[0][0];
  }

  /** @param {Query} filter */
  narrow(filter) {
    remember(filter);
    clearTimeout(this.#typing);
    this.#typing = setTimeout(() => this.pager.turnTo(0), filter.search ? TYPING_MS : 0);
  }

  controls() {
    return [
      searchBox(`Search ${this.what}`, this.search, (search) => this.narrow({ search })),
      segments("Sort by", this.orders, this.sort, (sort) => this.narrow({ sort })),
    ];
  }
}
