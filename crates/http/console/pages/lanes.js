// A topic as lanes: one for each partition, coloured by its traffic as time passes.

import { spreadKey } from "../actions/routes.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, OFTEN, SELDOM } from "../core/feed.js";
import { bytes, count, percent, rate, seconds, words } from "../core/format.js";
import { Heat, LEVELS } from "../core/heat.js";
import { remember, remembered } from "../core/place.js";
import { button, segments } from "../parts/controls.js";
import { HeatGrid } from "../parts/heat-grid.js";
import { columns, panel } from "../parts/layout.js";
import { lateness, link, meter, recordsLink, replicaChips, status } from "../parts/marks.js";
import { loaded, noneFound, notice, silence } from "../parts/states.js";
import { Pager, table } from "../parts/table.js";

/** @import { Scope } from "../core/feed.js" */
/** @import { Choices } from "../parts/controls.js" */

/** A topic with more has a map of all its partitions, and lanes for a page of them. */
const LANES = 16;
const ROWS = 6;
const WORST_FIRST = ["offline", "under_min_in_sync", "under_replicated", "healthy"];
/** @type {Choices} */
const ORDERS = [
  ["index", "Number"],
  ["heat", "Hottest"],
  ["leader", "Leader"],
];

/** @param {Scope} scope @param {string} topic */
export function lanesTab(scope, topic) {
  const lanes = new Lanes(scope, topic);
  /** @type {Feed<Api.Hot>} */
  const hot = new Feed(scope, SELDOM, (signal) => get(["hot"], { topic, limit: ROWS }, signal));
  const reading = { topic, sort: "lag_seconds", limit: ROWS };
  /** @type {Feed<Api.Groups>} */
  const groups = new Feed(scope, SELDOM, (signal) => get(["groups"], reading, signal));
  return () => [
    hot.data?.advice.slice(0, 1).map(remedy),
    loaded(lanes.feed, (data) => lanes.view(data, hot.data?.keys ?? [])),
    columns(
      panel("Hot keys", "Share of the topic's records", loaded(hot, hotKeys)),
      panel("Groups", null, loaded(groups, readers)),
    ),
  ];
}

class Lanes {
  #heat = new Heat();
  /** The partitions in the order in which they are shown. @type {number[]} */
  #sorted = [];

  /** @param {Scope} scope @param {string} topic */
  constructor(scope, topic) {
    this.grid = new HeatGrid(scope);
    this.pager = new Pager(LANES, scope.redraw);
    /** @param {AbortSignal} signal */
    const load = (signal) => get(["topics", topic, "lanes"], {}, signal);
    /** @type {Feed<Api.Lanes>} */
    this.feed = new Feed(scope, OFTEN, load, (data) => this.#note(data));
  }

  /** @param {Api.Lanes} data */
  #note(data) {
    const { records_in_per_s: rates, health } = data;
    this.#heat.add(rates);
    this.#sorted = sorted(data);
    this.grid.show(
      rates.map((it, at) =>
        health[at] === "offline" ? "critical" : `heat-${this.#heat.level(it)}`,
      ),
    );
  }

  /** @param {Api.Lanes} data @param {Api.HotKey[]} keys */
  view(data, keys) {
    const reorder = (/** @type {string} */ order) => {
      remember({ order });
      this.#sorted = sorted(data);
      this.pager.turnTo(0);
    };
    const { chosen, pointed, element } = this.grid;
    const page = this.pager.slice(this.#sorted);
    const shown = chosen === null ? page : [chosen, ...page.filter((it) => it !== chosen)];
    const readout = h(
      "p",
      { role: pointed === null && "status" },
      describe(data, pointed ?? chosen),
    );
    return panel(
      "Lanes",
      [scale(), segments("Order", ORDERS, orderOf(data), reorder)],
      silence(data.silent_nodes),
      data.leader.length > LANES && h("div.map", null, element, readout),
      h("div.lanes", null, this.#table(data, shown, keys)),
      this.pager.view(data.leader.length),
    );
  }

  /** @param {Api.Lanes} data @param {number[]} shown @param {Api.HotKey[]} keys */
  #table(data, shown, keys) {
    const { topic, health, records_in_per_s: rates, size_bytes } = data;
    const heat = this.#heat;
    /** @param {number} at */
    const lane = (at) => {
      const key = keys.find((it) => it.partition === at)?.key;
      const label = health[at] === "healthy" ? key && h("code", null, key) : status(health[at]);
      return h(
        "div.lane",
        { "--stripe": heat.stripe(at), class: at === this.grid.chosen && "chosen" },
        label,
      );
    };
    const past = heat.seconds >= 1 ? `${seconds(Math.round(heat.seconds))} ago` : "";
    return table(shown, (at) => at, [
      ["#", (at) => recordsLink(topic, { partitions: at }, at), "number"],
      ["Nodes", (at) => nodesOf(data, at)],
      [h("span.ends", null, h("span", null, past), "now"), lane, "wide"],
      ["Records", (at) => h("b", null, rate(rates[at])), "number"],
      ["Share", (at) => percent(heat.share(at)), "number minor"],
      ["Size", (at) => bytes(size_bytes[at]), "number minor"],
    ]);
  }
}

/** @param {Api.Lanes} data @param {number} at */
function nodesOf({ leader, replicas, out_of_sync }, at) {
  const in_sync = replicas[at].filter((node) => !out_of_sync[at].includes(node));
  return replicaChips({ leader: leader[at], replicas: replicas[at], in_sync });
}

/** @param {Api.Lanes} data */
function orderOf(data) {
  return remembered("order") || (data.leader.length > LANES ? "heat" : "index");
}

/** Partitions that ail come before the hottest. @param {Api.Lanes} data */
function sorted(data) {
  const { leader, health, records_in_per_s: rates } = data;
  const all = leader.map((_, partition) => partition);
  const ranks = health.map((it) => WORST_FIRST.indexOf(it));
  const order = orderOf(data);
  if (order === "leader") return all.sort((a, b) => (leader[a] ?? -1) - (leader[b] ?? -1));
  if (order !== "heat") return all;
  return all.sort((a, b) => ranks[a] - ranks[b] || (rates[b] ?? 0) - (rates[a] ?? 0));
}

/** @param {Api.Lanes} data @param {number | null} at */
function describe({ leader, health, records_in_per_s }, at) {
  if (at === null)
    return `All ${count(leader.length)} partitions, in order. Choose one to see its lane.`;
  const led = leader[at] === null ? "no leader" : `led by node ${leader[at]}`;
  return `Partition ${at}: ${rate(records_in_per_s[at])}, ${led}. ${words(health[at] ?? "")}.`;
}

function scale() {
  const steps = Array.from({ length: LEVELS }, (_, it) =>
    h("i", { "--swatch": `var(--heat-${it})` }),
  );
  return h("span.scale", null, "Idle", h("span", null, steps), "5× an even share");
}

/** @param {Api.Advice} advice */
function remedy(advice) {
  const { partition, records_per_s, group, handled_per_s } = advice;
  const text = [
    `One key in partition ${partition} brings ${rate(records_per_s)}, and a member of `,
    link("groups", group),
    ` handles ${rate(handled_per_s)}. Only spreading the key will help.`,
  ];
  return notice(
    "warning",
    h("span", null, text),
    button("Spread the key…", () => spreadKey(advice)),
  );
}

/** @param {Api.Hot} hot */
function hotKeys({ keys, silent_nodes }) {
  if (!keys.length) return noneFound(silent_nodes, "No key stands out");
  return table(keys, (it) => it.key, [
    ["Key", (it) => h("code", { title: it.key }, it.key), "wide"],
    [
      "Partition",
      (it) => recordsLink(it.topic, { partitions: it.partition }, it.partition),
      "number",
    ],
    ["Records", (it) => rate(it.records_per_s), "number"],
    ["Share", (it) => meter(it.share, percent(it.share)), "minor"],
  ]);
}

/** @param {Api.Groups} page */
function readers({ groups, silent_nodes }) {
  if (!groups.length) return noneFound(silent_nodes, "No group has committed an offset here");
  return table(groups, (it) => it.group, [
    ["Group", (it) => link("groups", it.group), "wide"],
    ["Members", (it) => count(it.members), "number minor"],
    ["Lag", (it) => count(it.lag_records), "number"],
    ["Behind", (it) => lateness(it.lag_seconds), "number"],
  ]);
}
