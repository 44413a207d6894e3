// Small things that stand in a line or a cell.

import { h } from "../core/dom.js";
import { seconds, words } from "../core/format.js";
import { href } from "../core/place.js";

/** @import { Query } from "../core/api.js" */
/** @import { Child } from "../core/dom.js" */

/** From here on, the node says that a group needs attention. */
const LATE_SECONDS = 15;
const TONES = {
  good: ["healthy", "active", "stable", "running"],
  warning: ["degraded", "warning", "under_replicated", "paused", "stopping", "silent"],
  critical: ["critical", "offline", "under_min_in_sync", "down"],
  info: ["notice", "preparing_rebalance", "completing_rebalance", "assigning", "reconciling"],
};

/** @param {string} state */
export function toneOf(state) {
  return Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? "";
}

/** Always a word, and not only a colour. @param {string} state */
export function status(state, label = words(state)) {
  return h("span.status", { class: toneOf(state) }, label);
}

/** @param {Child} label */
export function badge(label, tone = "") {
  return h("span.badge", { class: tone }, label);
}

/** @param {string} section @param {string} name */
export function link(section, name) {
  return h("a.name", { href: href([section, name]), title: name }, name);
}

/** @param {string} topic @param {Query} query @param {Child} label */
export function recordsLink(topic, query, label) {
  return h("a", { href: href(["topics", topic, "records"], query) }, label);
}

/** @param {number | null} share From 0 to 1. @param {Child} label @param {string | false} [tone] */
export function meter(share, label, tone) {
  const bar = h("i", { "--share": Math.min(share || 0, 1) });
  return h("span.meter", { class: tone }, bar, h("span", null, label));
}

/** @param {number | null} lag */
export function isLate(lag) {
  return (lag ?? 0) >= LATE_SECONDS;
}

/** @param {number | null} lag */
export function lateness(lag) {
  return h("span", { class: isLate(lag) && "late" }, seconds(lag));
}

/** @param {{leader: number | null, replicas: number[], in_sync: number[]}} partition */
export function replicaChips({ leader, replicas, in_sync }) {
  const chips = replicas.map((node) => {
    const follows = in_sync.includes(node) ? "follower" : "behind";
    const role = node === leader ? "leader" : follows;
    const label = `Node ${node}, ${role}`;
    return h("span.chip", { class: role, role: "img", title: label, "aria-label": label }, node);
  });
  return h("span.chips", null, chips);
}

/** The worst that is true of some partitions. @param {Api.PartitionCounts} counts */
export function partitionHealth({ offline, under_min_in_sync, under_replicated }) {
  if (offline) return status("offline", `${offline} offline`);
  if (under_min_in_sync)
    return status("under_min_in_sync", `${under_min_in_sync} below min. in sync`);
  if (under_replicated) return status("under_replicated", `${under_replicated} under-replicated`);
  return status("healthy");
}
