// The list of topics.

import { createTopic } from "../actions/topics.js";
import { h } from "../core/dom.js";
import { byteRate, bytes, count, plural, rate } from "../core/format.js";
import { remembered } from "../core/place.js";
import { button, checkbox } from "../parts/controls.js";
import { heading, sheet } from "../parts/layout.js";
import { Listing } from "../parts/listing.js";
import { badge, link, meter, partitionHealth } from "../parts/marks.js";
import { empty, loaded, silence } from "../parts/states.js";
import { table } from "../parts/table.js";

/** @import { Choices } from "../parts/controls.js" */
/** @import { Context, Page } from "./table.js" */

/** @type {Choices} */
const ORDERS = [
  ["name", "Name"],
  ["traffic", "Traffic"],
  ["size", "Size"],
  ["partitions", "Partitions"],
];

/** @param {Context} context @returns {Page} */
export function topicsPage(context) {
  const internal = () => remembered("internal") === "true";
  /** @type {Listing<Api.Topics>} */
  const list = new Listing(context, "topics", ORDERS, () => ({ internal: internal() }));
  /** @param {Api.Topics} page */
  const rows = ({ topics, total, silent_nodes }) => [
    silence(silent_nodes),
    total ? topicTable(topics) : nothing(list.search),
    list.pager.view(total),
  ];
  const view = () => [
    heading({
      title: "Topics",
      marks: list.feed.data && h("span.total", null, plural(list.feed.data.total, "topic")),
      actions: button("Create topic…", createTopic, "primary"),
    }),
    sheet(
      [
        list.controls(),
        checkbox("Internal", internal(), (on) => list.narrow({ internal: on || null })),
      ],
      loaded(list.feed, rows),
    ),
  ];
  return { title: "Topics", view };
}

/** @param {string} search */
function nothing(search) {
  if (search) return empty(`No topic has “${search}” in its name`);
  return empty("No topics to show", "Create one, or point a producer at this cluster.");
}

/** @param {Api.TopicSummary[]} topics */
function topicTable(topics) {
  const most = Math.max(...topics.map((it) => it.traffic.records_in_per_s));
  /** @param {Api.TopicSummary} it */
  const name = ({ topic, internal, route }) =>
    h(
      "span.line",
      null,
      link("topics", topic),
      internal && badge("internal"),
      route && badge("routed"),
    );
  /** @param {Api.TopicSummary} it */
  const arrivals = ({ traffic: { records_in_per_s: it } }) => meter(it / most, rate(it));
  return table(topics, (it) => it.topic, [
    ["Topic", name, "wide"],
    ["Health", (it) => partitionHealth(it.partitions)],
    ["Partitions", (it) => count(it.partitions.total), "number minor"],
    ["Replicas", (it) => it.replication_factor, "number minor"],
    ["Records in", arrivals],
    ["In", (it) => byteRate(it.traffic.bytes_in_per_s), "number minor"],
    ["Out", (it) => byteRate(it.traffic.bytes_out_per_s), "number minor"],
    ["Size", (it) => `${it.complete ? "" : "≥ "}${bytes(it.size_bytes)}`, "number minor"],
  ]);
}
