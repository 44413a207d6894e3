// One topic: its heading, and the tab that is open.

import { createRoute } from "../actions/routes.js";
import { deleteTopic, growTopic } from "../actions/topics.js";
import { get } from "../core/api.js";
import { Feed, OFTEN, SELDOM } from "../core/feed.js";
import { bytes, plural, rate, UNKNOWN } from "../core/format.js";
import { button } from "../parts/controls.js";
import { heading, sheet, tabs } from "../parts/layout.js";
import { link, partitionHealth, recordsLink, replicaChips, status } from "../parts/marks.js";
import { loaded, silence } from "../parts/states.js";
import { Pager, table } from "../parts/table.js";
import { lanesTab } from "./lanes.js";
import { recordsTab } from "./records.js";
import { settingsList } from "./settings.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Choices } from "../parts/controls.js" */
/** @import { Context, Page } from "./table.js" */

const ROWS = 100;
/** @type {Choices} */
const TABS = [
  ["", "Lanes"],
  ["partitions", "Partitions"],
  ["records", "Records"],
  ["settings", "Settings"],
];

/** @param {Context} context @param {string} name @param {string} tab @returns {Page} */
export function topicPage(context, name, tab) {
  const isListing = tab === "partitions";
  const pager = new Pager(isListing ? ROWS : 1, () => topic.refresh());
  /** @param {AbortSignal} signal */
  const load = (signal) => get(["topics", name], pager.query, signal);
  /** @type {Feed<Api.Topic>} */
  const topic = new Feed(context, isListing ? OFTEN : 2 * SELDOM, load);
  /** @type {((data: Api.Topic) => Child) | undefined} */
  let content;
  // A tab opens once the topic is known to exist.
  const open = (/** @type {Api.Topic} */ { summary }) => {
    if (isListing) return (/** @type {Api.Topic} */ data) => partitionList(data, pager);
    if (tab === "records") return recordsTab(context, name, summary.partitions.total);
    const owner = { path: ["topics", name], source: "topic", label: `The topic ${name}` };
    return tab === "settings" ? settingsList(context, owner) : lanesTab(context, name);
  };
  const view = () => [
    heading({ title: name, under: "topics", ...(topic.data && about(topic.data.summary)) }),
    loaded(topic, (data) => {
      content ??= open(data);
      return [tabs(["topics", name], tab, TABS), content(data)];
    }),
  ];
  return { title: name, view };
}

/** @param {Api.TopicSummary} summary */
function about(summary) {
  const { topic, partitions, replication_factor, size_bytes, internal, route } = summary;
  const sizes = [
    plural(partitions.total, "partition"),
    plural(replication_factor, "replica"),
    bytes(size_bytes),
  ];
  const actions = [
    button("Create route…", () => createRoute({ source: topic })),
    !route && button("Add partitions…", () => growTopic(summary)),
    button("Delete…", () => deleteTopic(summary)),
  ];
  return {
    marks: partitionHealth(partitions),
    detail: [sizes.join(" · "), route && [" · written by the route ", link("routes", route)]],
    actions: !internal && actions,
  };
}

/** @param {Api.Topic} topic @param {Pager} pager */
function partitionList({ partitions, summary, silent_nodes }, pager) {
  /** @param {Api.Partition} it */
  const health = ({ health, adding, removing }) =>
    health === "healthy" && adding.length + removing.length
      ? status("notice", "Moving")
      : status(health);
  const rows = table(partitions, (it) => it.partition, [
    ["Partition", (it) => recordsLink(summary.topic, { partitions: it.partition }, it.partition)],
    ["Health", health],
    ["Leader and replicas", replicaChips],
    ["Epoch", (it) => it.leader_epoch, "number minor"],
    ["Start", (it) => it.start_offset ?? UNKNOWN, "number minor"],
    ["Stable", (it) => it.stable_offset ?? UNKNOWN, "number minor"],
    ["End", (it) => it.end_offset ?? UNKNOWN, "number"],
    ["Records in", (it) => rate(it.traffic?.records_in_per_s), "number"],
    ["Size", (it) => bytes(it.size_bytes), "number minor"],
  ]);
  return sheet(null, silence(silent_nodes), rows, pager.view(summary.partitions.total));
}
