// What is wrong now, each with a way to its cause.

import { spreadKey } from "../actions/routes.js";
import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { href } from "../core/place.js";
import { button } from "./controls.js";
import { toneOf } from "./marks.js";
import { prose, silence } from "./states.js";

const ABOUT_THE_BALANCER = ["balancer_paused", "replicas_moving", "uneven_load", "node_draining"];
const ABOUT_PARTITIONS = ["partitions_offline", "under_min_in_sync", "under_replicated"];

/** @param {Api.Cluster} cluster @param {Api.Advice[]} advice */
export function attention({ attention: items, silent_nodes }, advice) {
  // A coordinator that has not told of its groups may have a jam to report.
  if (!items.length && silent_nodes.length) return silence(silent_nodes);
  const calm = h(
    "li.good",
    null,
    h("strong", null, "All clear"),
    h("p", null, "Nothing needs attention."),
  );
  const rows = items.length ? items.map((item) => row(item, advice)) : calm;
  return h("ul.attention", { "aria-label": "Needs attention" }, rows);
}

/** @param {Api.Attention} item @param {Api.Advice[]} advice */
function row(item, advice) {
  const { severity, cause, message, topic, group, route, node_id } = item;
  const remedy =
    cause === "hot_key" && advice.find((it) => it.topic === topic && it.group === group);
  const place = placeOf(item);
  const open = place && h("a.button", { href: href(place) }, `Open ${subject(place)}`);
  return h(
    "li",
    { key: [cause, topic, group, route, node_id].join(), class: toneOf(severity) },
    h("strong", null, words(cause), h("small", null, severity)),
    h("p", null, prose(message)),
    h("div.actions", null, remedy && button("Spread the key…", () => spreadKey(remedy)), open),
  );
}

/** @param {Api.Attention} item */
function placeOf({ cause, topic, group, route }) {
  if (route !== null) return ["routes", route];
  if (topic !== null) return ["topics", topic];
  if (group !== null) return ["groups", group];
  if (ABOUT_PARTITIONS.includes(cause)) return ["topics"];
  return ABOUT_THE_BALANCER.includes(cause) ? ["balancer"] : null;
}

/** @param {string[]} place */
function subject([section, name]) {
  return name === undefined ? section : section.slice(0, -1);
}
