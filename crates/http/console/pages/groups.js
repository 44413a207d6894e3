// The list of groups.

import { h } from "../core/dom.js";
import { count, plural, rate } from "../core/format.js";
import { heading, sheet } from "../parts/layout.js";
import { Listing } from "../parts/listing.js";
import { isLate, lateness, link, meter, status } from "../parts/marks.js";
import { empty, loaded, silence } from "../parts/states.js";
import { table } from "../parts/table.js";

/** @import { Choices } from "../parts/controls.js" */
/** @import { Context, Page } from "./table.js" */

const TOPICS_NAMED = 3;
/** @type {Choices} */
const ORDERS = [
  ["name", "Name"],
  ["lag_seconds", "Behind"],
  ["lag_records", "Lag"],
  ["members", "Members"],
];

/** @param {Context} context @returns {Page} */
export function groupsPage(context) {
  /** @type {Listing<Api.Groups>} */
  const list = new Listing(context, "groups", ORDERS);
  /** @param {Api.Groups} page */
  const rows = ({ groups, total, silent_nodes }) => [
    silence(silent_nodes),
    total ? groupTable(groups) : !silent_nodes.length && nothing(list.search),
    list.pager.view(total),
  ];
  const view = () => [
    heading({
      title: "Groups",
      marks: list.feed.data && h("span.total", null, plural(list.feed.data.total, "group")),
    }),
    sheet(list.controls(), loaded(list.feed, rows)),
  ];
  return { title: "Groups", view };
}

/** @param {string} search */
function nothing(search) {
  if (search) return empty(`No group has “${search}” in its id`);
  return empty(
    "No groups to show",
    "A group appears when a consumer joins it or commits an offset.",
  );
}

/** @param {Api.GroupSummary[]} groups */
function groupTable(groups) {
  const most = Math.max(...groups.map((it) => it.lag_records ?? 0));
  /** @param {Api.GroupSummary} it */
  const reads = ({ topics }) => {
    const named = topics.slice(0, TOPICS_NAMED).map((topic) => link("topics", topic));
    return h(
      "span.line.plain",
      null,
      named,
      topics.length > TOPICS_NAMED && `+${topics.length - TOPICS_NAMED}`,
    );
  };
  /** @param {Api.GroupSummary} it */
  const lag = (it) =>
    meter((it.lag_records ?? 0) / most, count(it.lag_records), isLate(it.lag_seconds) && "hot");
  return table(groups, (it) => it.group, [
    ["Group", (it) => link("groups", it.group)],
    ["Topics", reads, "wide minor"],
    ["State", (it) => status(it.state)],
    ["Members", (it) => count(it.members), "number minor"],
    ["Handles", (it) => rate(it.consumed_per_s), "number minor"],
    ["Lag", lag],
    ["Behind", (it) => lateness(it.lag_seconds), "number"],
  ]);
}
