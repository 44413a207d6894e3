// The cluster at a glance, with what needs attention first.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, SELDOM } from "../core/feed.js";
import { byteRate, bytes, count, percent, plural, rate, ratio, UNKNOWN } from "../core/format.js";
import { href } from "../core/place.js";
import { attention } from "../parts/attention.js";
import { BINARY_STEPS, Chart } from "../parts/chart.js";
import { columns, heading, panel, stats } from "../parts/layout.js";
import { badge, lateness, link, meter, status } from "../parts/marks.js";
import { loaded, noneFound } from "../parts/states.js";
import { table } from "../parts/table.js";

/** @import { Context, Page } from "./table.js" */

const ROWS = 5;
const CHARTED_NODES = 6;
/** From here on, the node calls its load uneven and its disk full. */
const UNEVEN = 1.5;
const FULL = 0.9;

/** @param {Context} context @returns {Page} */
export function overviewPage(context) {
  const { cluster, trace } = context;
  /** @type {Feed<Api.Hot>} */
  const hot = new Feed(context, SELDOM, (signal) => get(["hot"], { limit: ROWS }, signal));
  const latest = { sort: "lag_seconds", limit: ROWS };
  /** @type {Feed<Api.Groups>} */
  const groups = new Feed(context, SELDOM, (signal) => get(["groups"], latest, signal));
  const [traffic, load] = [0, 1].map(() => new Chart(context, byteRate, BINARY_STEPS));

  /** @param {Api.Cluster} data */
  const charts = ({ nodes }) => {
    const flows = [
      { label: "In", values: trace.column("bytes_in_per_s") },
      { label: "Out", values: trace.column("bytes_out_per_s") },
    ];
    const loads = busiest(nodes).map((id) => ({
      label: `Node ${id}`,
      values: trace.column(`${id}`),
    }));
    const which =
      nodes.length > CHARTED_NODES ? `The ${CHARTED_NODES} busiest` : "Bytes in and out";
    return columns(
      panel("Throughput", "Since the console was opened", traffic.view(trace.times, flows)),
      panel("Load by node", which, load.view(trace.times, loads)),
    );
  };
  const view = () => [
    heading({ title: "Overview", detail: cluster.data && origin(cluster.data) }),
    loaded(cluster, (data) => [
      attention(data, hot.data?.advice ?? []),
      figures(data),
      charts(data),
      panel("Nodes", null, nodeTable(data)),
    ]),
    columns(
      panel("Hottest partitions", "Share of the topic's records", loaded(hot, hotSpots)),
      panel(
        "Groups furthest behind",
        h("a", { href: "#/groups" }, "All groups"),
        loaded(groups, laggards),
      ),
    ),
  ];
  return { title: "Overview", view };
}

/** @param {Api.Cluster} cluster */
function origin({ cluster_id, node_id }) {
  return ["Cluster ", h("code", null, cluster_id ?? UNKNOWN), `, as node ${node_id} sees it`];
}

/** @param {Api.Node[]} nodes */
function busiest(nodes) {
  const ranked = nodes.toSorted((a, b) => (b.load_ratio ?? 0) - (a.load_ratio ?? 0));
  return ranked
    .slice(0, CHARTED_NODES)
    .map((node) => node.node_id)
    .sort((a, b) => a - b);
}

/** @param {Api.Cluster} cluster */
function figures({ nodes, controller, traffic, partitions, topics, imbalance }) {
  const up = nodes.filter((node) => node.state !== "fenced").length;
  const { offline, under_min_in_sync, under_replicated } = partitions;
  const ailing =
    (offline && `${count(offline)} offline`) ||
    (under_min_in_sync && `${count(under_min_in_sync)} below min. in sync`) ||
    (under_replicated && `${count(under_replicated)} under-replicated`);
  return stats([
    {
      label: "Nodes up",
      value: `${up} of ${nodes.length}`,
      note: controller === null ? "No controller" : `Node ${controller} is the controller`,
      tone: controller === null ? "critical" : up < nodes.length && "warning",
    },
    {
      label: "Partitions",
      value: count(partitions.total),
      note: ailing || `All in sync, ${plural(topics, "topic")}`,
      tone: offline || under_min_in_sync ? "critical" : under_replicated > 0 && "warning",
    },
    {
      label: "Records in",
      value: rate(traffic.records_in_per_s),
      note: byteRate(traffic.bytes_in_per_s),
    },
    {
      label: "Records out",
      value: rate(traffic.records_out_per_s),
      note: byteRate(traffic.bytes_out_per_s),
    },
    { label: "Imbalance", value: ratio(imbalance), note: "Busiest node over the mean" },
  ]);
}

/** @param {Api.Cluster} cluster */
function nodeTable({ nodes }) {
  const full = Math.max(2, ...nodes.map((node) => node.load_ratio ?? 0));
  /** @param {Api.Node} node */
  const state = ({ state, traffic }) =>
    status(state === "fenced" ? "down" : traffic ? state : "silent");
  /** @param {Api.Node} node */
  const share = ({ load_ratio: it }) =>
    meter((it ?? 0) / full, ratio(it), (it ?? 0) >= UNEVEN && "hot");
  return table(nodes, (node) => node.node_id, [
    ["Node", nodeName],
    ["State", state],
    ["Address", (node) => h("code", { title: node.version }, node.listeners[0]?.address), "minor"],
    ["Leaders", (node) => count(node.leaders), "number minor"],
    ["Replicas", (node) => count(node.replicas), "number minor"],
    ["In", (node) => byteRate(node.traffic?.bytes_in_per_s), "number minor"],
    ["Out", (node) => byteRate(node.traffic?.bytes_out_per_s), "number minor"],
    ["Load", share],
    ["Disk", disk, "minor"],
  ]);
}

/** @param {Api.Node} node */
function nodeName({ node_id, controller, duty, rack }) {
  const name = h("a.name", { href: href(["settings", `${node_id}`]) }, `Node ${node_id}`);
  const work = duty && badge(duty === "drain" ? "draining" : "filling", "info");
  return h("span.line", null, name, controller && badge("controller"), rack && badge(rack), work);
}

/** @param {Api.Node} node */
function disk({ disk_free_bytes: free, disk_total_bytes: total }) {
  if (free === null || !total) return UNKNOWN;
  const used = 1 - free / total;
  return h(
    "span",
    { title: `${bytes(free)} free` },
    meter(used, percent(used), used >= FULL && "critical"),
  );
}

/** @param {Api.Hot} hot */
function hotSpots({ partitions, keys, silent_nodes }) {
  if (!partitions.length) return noneFound(silent_nodes, "Nothing is being written");
  /** @param {Api.Writes} it */
  const key = (it) =>
    keys.find((key) => key.topic === it.topic && key.partition === it.partition)?.key;
  return table(partitions, (it) => `${it.topic} ${it.partition}`, [
    ["Partition", (it) => h("span.line", null, link("topics", it.topic), badge(it.partition))],
    ["Hot key", (it) => h("code", null, key(it)), "wide"],
    ["Records", (it) => rate(it.records_per_s), "number"],
    ["Share", (it) => meter(it.share, percent(it.share)), "minor"],
  ]);
}

/** @param {Api.Groups} page */
function laggards({ groups, silent_nodes }) {
  if (!groups.length) return noneFound(silent_nodes, "No groups yet");
  return table(groups, (it) => it.group, [
    ["Group", (it) => link("groups", it.group), "wide"],
    ["State", (it) => status(it.state), "minor"],
    ["Lag", (it) => count(it.lag_records), "number"],
    ["Behind", (it) => lateness(it.lag_seconds), "number"],
  ]);
}
