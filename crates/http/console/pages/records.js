// The record browser: seeking, turning pages and the live tail.

import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { here, remember } from "../core/place.js";
import { Reader } from "../core/reader.js";
import { button, choice, field, OFFSET, PARTITIONS, TIME, valuesOf } from "../parts/controls.js";
import { sheet } from "../parts/layout.js";
import { status } from "../parts/marks.js";
import { RecordList } from "../parts/record-list.js";
import { empty, failure, loading, notice } from "../parts/states.js";

/** @import { Scope } from "../core/feed.js" */
/** @import { Choices } from "../parts/controls.js" */

/** The node reads no more at once. */
const MAX_PARTITIONS = 1024;
/** @type {Choices} */
const STARTS = [
  ["newest", "Newest"],
  ["oldest", "Oldest"],
  ["offset", "An offset"],
  ["time", "A time"],
];

/** @param {Scope} scope @param {string} topic @param {number} partitions */
export function recordsTab(scope, topic, partitions) {
  const browser = new Browser(scope, topic, partitions > MAX_PARTITIONS ? "0" : "");
  return () => browser.view();
}

class Browser {
  /** What the form holds. @type {Record<string, string>} */
  #form;
  #isNewestFirst = true;

  /** @param {Scope} scope @param {string} topic @param {string} partitions */
  constructor(scope, topic, partitions) {
    this.scope = scope;
    this.reader = new Reader(scope, topic);
    this.list = new RecordList(scope, topic, () => this.reader.stop());
    this.#form = { from: "newest", partitions, ...Object.fromEntries(here().query) };
    this.#seek();
  }

  #seek() {
    const { from, partitions, offset, time } = this.#form;
    remember({ from, partitions, offset, time });
    this.#isNewestFirst = from === "newest";
    const direction = this.#isNewestFirst ? "backward" : "forward";
    void this.reader.read({ partitions, offset, time_ms: time && Date.parse(time), direction });
  }

  #toggleTail() {
    if (this.reader.isLive) return this.reader.stop();
    this.#isNewestFirst = true;
    void this.reader.follow(this.#form.partitions);
  }

  view() {
    const { page, error, isLive } = this.reader;
    const tail = button(
      isLive ? "Stop tail" : "Live tail",
      () => this.#toggleTail(),
      isLive ? "live" : "",
    );
    const controls = [this.#seekForm(), h("div.actions", null, this.list.formats(), tail)];
    if (!page) return sheet(controls, error ? failure(error, () => this.#seek()) : loading());
    const records = this.#isNewestFirst ? page.records.toReversed() : page.records;
    return sheet(
      controls,
      error && notice("critical", error.message),
      unread(page.unread),
      records.length ? this.list.view(records) : this.#nothing(page),
      this.#footer(page),
    );
  }

  #seekForm() {
    const { from, partitions, offset, time } = this.#form;
    const oninput = (/** @type {Event} */ event) => {
      this.#form = valuesOf(event.currentTarget);
      this.scope.redraw();
    };
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      oninput(event);
      this.#seek();
    };
    return h(
      "form.seek",
      { oninput, onsubmit },
      field("Partitions", "partitions", { ...PARTITIONS, value: partitions, size: 8 }),
      choice("From", "from", STARTS, from),
      from === "offset" && field("Offset", "offset", { ...OFFSET, value: offset, size: 14 }),
      from === "time" && field("Time", "time", { ...TIME, value: time }),
      h("button", null, "Seek"),
    );
  }

  /** @param {Api.Records} page */
  #nothing({ has_before, has_after }) {
    if (this.reader.isLive) return empty("Waiting for records");
    if (has_before || has_after)
      return empty("No records here", "There are more in another place.");
    return empty(
      "No records",
      "Only committed records are shown. Start the live tail to see them arrive.",
    );
  }

  /** @param {Api.Records} page */
  #footer({ records, before, after, has_before, has_after }) {
    const { reader } = this;
    const pace = reader.hasSkipped ? "Live, and showing only the newest of what arrives" : "Live";
    if (reader.isLive) return h("footer.pager", null, status("running", pace));
    const older = () => reader.read({ cursor: before, direction: "backward" });
    const turns = [
      button("Older", older, "", { disabled: !has_before }),
      button("Newer", () => reader.read({ cursor: after }), "", { disabled: !has_after }),
    ];
    const order = this.#isNewestFirst ? "newest" : "oldest";
    const count = h("span", null, `${plural(records.length, "record")}, the ${order} first`);
    return h("footer.pager", null, count, this.#isNewestFirst ? turns.reverse() : turns);
  }
}

/** @param {Api.Unread[]} all */
function unread(all) {
  if (!all.length) return null;
  const which = `${plural(all.length, "partition")} could not be read`;
  return notice("warning", `${which}, such as ${all[0].partition}: ${all[0].reason}`);
}
