// Records as rows that open to show their key, value and headers.

import { asRefusal, get } from "../core/api.js";
import { bytesOf, hex, hexDump, isBinary, isJson, jsonTokens, textOf } from "../core/bytes.js";
import { h } from "../core/dom.js";
import { bytes, count, instant } from "../core/format.js";
import { remember, remembered } from "../core/place.js";
import { button, segments } from "./controls.js";
import { notice } from "./states.js";
import { grid } from "./table.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Scope } from "../core/feed.js" */
/** @import { Choices } from "./controls.js" */
/** @import { Column } from "./table.js" */

const PREVIEW_BASE64 = 320;
const MAX_FIELD_BYTES = 1 << 20;
const MAX_COLOURED_TOKENS = 5000;
/** @type {Choices} */
const FORMATS = [
  ["auto", "Auto"],
  ["text", "Text"],
  ["json", "JSON"],
  ["hex", "Hex"],
];

export class RecordList {
  /** The open rows, by partition and offset. @type {Map<string, {record: Api.Record, isWhole?: boolean, problem?: string}>} */
  #open = new Map();

  /** @param {Scope} scope @param {string} topic @param {() => void} onOpen */
  constructor(scope, topic, onOpen) {
    this.scope = scope;
    this.topic = topic;
    this.onOpen = onOpen;
  }

  formats() {
    return segments("Show as", FORMATS, format(), (as) => {
      remember({ as });
      this.scope.redraw();
    });
  }

  /** @param {Api.Record[]} records */
  view(records) {
    /** @type {Column<Api.Record>[]} */
    const columns = [
      ["Offset", (it) => this.#opener(it)],
      ["Partition", (it) => it.partition, "number"],
      ["Time", (it) => h("time", null, instant(it.time_ms)), "minor"],
      ["Key", (it) => preview(it.key), "key"],
      ["Value", (it) => preview(it.value), "wide"],
      ["Size", (it) => bytes(it.value?.size_bytes), "number minor"],
    ];
    const rows = records.map((record) => {
      const cells = columns.map(([, cell, classes]) => h("td", { class: classes }, cell(record)));
      const onclick = () => getSelection()?.type === "Range" || this.#toggle(record);
      const [key, detail] = [idOf(record), this.#detail(record)];
      const more = detail && h("td", { colspan: columns.length }, detail);
      return [
        h("tr.record", { key, onclick }, cells),
        more && h("tr.opened", { key: `${key}+` }, more),
      ];
    });
    return grid(columns, rows);
  }

  /** @param {Api.Record} record */
  #opener(record) {
    const onclick = (/** @type {Event} */ event) => {
      event.stopPropagation();
      this.#toggle(record);
    };
    const isOpen = String(this.#open.has(idOf(record)));
    return h("button.opener", { type: "button", "aria-expanded": isOpen, onclick }, record.offset);
  }

  /** @param {Api.Record} record */
  #toggle(record) {
    if (!this.#open.delete(idOf(record))) {
      this.#open.set(idOf(record), { record });
      this.onOpen();
    }
    this.scope.redraw();
  }

  /** @param {Api.Record} row */
  #detail(row) {
    const open = this.#open.get(idOf(row));
    if (!open) return null;
    const { key, value, headers, unlisted_headers, time_ms } = open.record;
    const isCut = [key, value, ...headers.map((it) => it.value)].some((it) => it?.truncated);
    const pairs = headers.map((it) => [
      h("dt", null, line(it.name)),
      h("dd", null, line(it.value)),
    ]);
    const more = unlisted_headers > 0 && h("p", null, `And ${count(unlisted_headers)} more.`);
    return h(
      "div.fields",
      null,
      h(
        "div",
        null,
        whole("Value", value),
        isCut && !open.isWhole && button("Load up to 1 MiB", () => this.#loadMore(row)),
      ),
      h(
        "div",
        null,
        whole("Key", key),
        headers.length > 0 && [h("h3", null, "Headers"), h("dl.facts", null, pairs), more],
        [h("h3", null, "Time"), h("p", null, `${instant(time_ms)} (${time_ms})`)],
      ),
      open.problem && notice("critical", open.problem),
    );
  }

  /** @param {Api.Record} record */
  async #loadMore(record) {
    const { partition, offset } = record;
    const query = { partitions: partition, offset, limit: 1, max_field_bytes: MAX_FIELD_BYTES };
    try {
      /** @type {Api.Records} */
      const { records } = await get(["topics", this.topic, "records"], query, this.scope.signal);
      const gone = { record, problem: "The record can no longer be read." };
      this.#open.set(
        idOf(record),
        records[0]?.offset === offset ? { record: records[0], isWhole: true } : gone,
      );
    } catch (thrown) {
      this.#open.set(idOf(record), { record, problem: asRefusal(thrown).message });
    }
    this.scope.redraw();
  }
}

/** @param {Api.Record} record */
function idOf({ partition, offset }) {
  return `${partition}.${offset}`;
}

function format() {
  return remembered("as") || "auto";
}

/** @param {string} text */
function isForHex(text) {
  return format() === "hex" || (format() === "auto" && isBinary(text));
}

/** @param {Api.Field | null} field */
function preview(field) {
  const base64 = field?.base64.slice(0, PREVIEW_BASE64) ?? "";
  return line(field && { ...field, base64, truncated: field.truncated || base64 !== field.base64 });
}

/** @param {Api.Field | null} field */
function line(field) {
  if (!field?.size_bytes) return h("span.nothing", null, field ? "empty" : "null");
  const text = textOf(field);
  return h("code", null, isForHex(text) ? hex(bytesOf(field)) : text, field.truncated && "…");
}

/** @param {string} label @param {Api.Field | null} field */
function whole(label, field) {
  if (!field?.size_bytes) return [h("h3", null, label), h("p", null, line(field))];
  const [kind, content] = laidOut(field);
  const cut = field.truncated ? `the first ${bytes(bytesOf(field).length)} of ` : "";
  const about = h("small", null, `${kind}, ${cut}${bytes(field.size_bytes)}`);
  return [
    h("h3", null, label, about),
    h("pre", { class: kind === "Hex" && "hex", tabindex: 0, "aria-label": label }, content),
  ];
}

/** @param {Api.Field} field @returns {[kind: string, content: Child]} */
function laidOut(field) {
  const text = textOf(field);
  if (isForHex(text)) return ["Hex", hexDump(bytesOf(field))];
  if (format() === "text") return ["Text", text];
  if (field.truncated || !isJson(text)) return [format() === "json" ? "Not JSON" : "Text", text];
  const tokens = jsonTokens(text);
  if (tokens.length > MAX_COLOURED_TOKENS) return ["JSON", tokens.map((it) => it.text).join("")];
  return [
    "JSON",
    tokens.map((it) => (it.kind ? h(`span.json-${it.kind}`, null, it.text) : it.text)),
  ];
}
