// One group: its lag over time, who owns what, and what has happened to it.

import { deleteGroup, resetOffsets } from "../actions/groups.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, OFTEN, SELDOM } from "../core/feed.js";
import {
  count,
  moment,
  plural,
  rate,
  seconds,
  sentence,
  short,
  shortIds,
  UNKNOWN,
  words,
} from "../core/format.js";
import { href } from "../core/place.js";
import { Chart, SECOND_STEPS } from "../parts/chart.js";
import { button } from "../parts/controls.js";
import { columns, heading, panel, sheet, stats, tabs } from "../parts/layout.js";
import { badge, isLate, lateness, link, meter, recordsLink, status } from "../parts/marks.js";
import { empty, loaded } from "../parts/states.js";
import { Pager, table } from "../parts/table.js";
import { settingsList } from "./settings.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Scope } from "../core/feed.js" */
/** @import { Choices } from "../parts/controls.js" */
/** @import { Page } from "./table.js" */

const PARTITION_ROWS = 100;
const PARTITIONS_MAPPED = 1000;
const MEMBER_ROWS = 25;
const REBALANCE_ROWS = 8;
const CHIPS = 24;
/** @type {Choices} */
const TABS = [
  ["", "Members"],
  ["partitions", "Partitions"],
  ["settings", "Settings"],
];

/** @param {Scope} scope @param {string} id @param {string} tab @returns {Page} */
export function groupPage(scope, id, tab) {
  const pager = new Pager(tab ? PARTITION_ROWS : PARTITIONS_MAPPED, () => group.refresh());
  /** @type {Feed<Api.Group>} */
  const group = new Feed(scope, OFTEN, (signal) => get(["groups", id], pager.query, signal));
  /** @type {((data: Api.Group) => Child) | undefined} */
  let content;
  const open = () => {
    if (tab === "partitions") return (/** @type {Api.Group} */ data) => partitionList(data, pager);
    const owner = { path: ["groups", id], source: "group", label: `The group ${id}` };
    return tab === "settings" ? settingsList(scope, owner) : membersTab(scope, id);
  };
  const view = () => [
    heading({ title: id, under: "groups", ...(group.data && about(group.data)) }),
    loaded(group, (data) => {
      content ??= open();
      return [tabs(["groups", id], tab, TABS), content(data)];
    }),
  ];
  return { title: id, view };
}

/** @param {Api.Group} group */
function about({ summary, assignor, coordinator }) {
  const facts = [
    `${words(summary.protocol)} protocol`,
    assignor,
    `coordinated by node ${coordinator}`,
  ];
  return {
    marks: status(summary.state),
    detail: facts.filter(Boolean).join(" · "),
    actions: [
      button("Reset offsets…", () => resetOffsets(summary)),
      button("Delete…", () => deleteGroup(summary)),
    ],
  };
}

/** @param {Scope} scope @param {string} id */
function membersTab(scope, id) {
  /** @type {Feed<Api.GroupHistory>} */
  const history = new Feed(scope, SELDOM, (signal) => get(["groups", id, "history"], {}, signal));
  const [inRecords, inSeconds] = [new Chart(scope, short), new Chart(scope, seconds, SECOND_STEPS)];
  const [members, rebalances] = [MEMBER_ROWS, REBALANCE_ROWS].map(
    (rows) => new Pager(rows, scope.redraw),
  );
  /** @param {Chart} chart @param {"lag_records" | "lag_seconds"} figure @param {string} label */
  const lag = (chart, figure, label) =>
    loaded(history, ({ lag, rebalances }) => {
      if (!lag.length)
        return empty("No samples yet", "Lag is sampled every 5 s while the group is in use.");
      const [times, marks] = [lag, rebalances].map((all) => all.map((it) => it.time_ms / 1000));
      return chart.view(times, [{ label, values: lag.map((it) => it[figure]) }], marks);
    });
  const decisions = h("a", { href: href(["balancer"], { group: id }) }, "The balancer's decisions");
  return (/** @type {Api.Group} */ group) => [
    figures(group),
    columns(
      panel("Lag in records", "Dashes mark rebalances", lag(inRecords, "lag_records", "Waiting")),
      panel("Lag in seconds", null, lag(inSeconds, "lag_seconds", "The oldest has waited")),
    ),
    panel("Who owns what", null, memberList(group, members)),
    panel(
      "Rebalances",
      decisions,
      loaded(history, (it) => rebalanceList(it.rebalances, rebalances)),
    ),
  ];
}

/** @param {Api.Group} group */
function figures({ summary, members, total_partitions }) {
  const { lag_records, lag_seconds, consumed_per_s } = summary;
  const arrivals = members.reduce((sum, it) => sum + it.arrivals_per_s, 0);
  return stats([
    { label: "Lag", value: count(lag_records), note: "Records that wait" },
    {
      label: "Behind",
      value: seconds(lag_seconds),
      note: "The oldest of them",
      tone: isLate(lag_seconds) && "warning",
    },
    {
      label: "Handles",
      value: rate(consumed_per_s),
      note: members.length > 0 && `${rate(arrivals)} arrive`,
    },
    { label: "Members", value: count(members.length), note: plural(total_partitions, "partition") },
  ]);
}

/** @param {Api.Group} group @param {Pager} pager */
function memberList({ members, partitions }, pager) {
  if (!members.length)
    return empty("No members", "No consumer is connected, so its offsets can be reset.");
  const owned = Map.groupBy(partitions, (it) => it.member_id);
  const most = Math.max(...members.map((it) => it.lag_records ?? 0));
  const late = (/** @type {Api.GroupMember} */ it) => Number(isLate(it.lag_seconds));
  const sorted = members.toSorted(
    (a, b) => late(b) - late(a) || a.member_id.localeCompare(b.member_id),
  );
  /** @param {Api.GroupMember} it */
  const name = ({ client_id, member_id, instance_id }) =>
    h(
      "span.line",
      { title: member_id },
      h("span.name", null, client_id),
      instance_id && badge(instance_id),
    );
  const rows = table(pager.slice(sorted), (it) => it.member_id, [
    ["Client", name],
    ["Host", (it) => h("code", null, it.host), "minor"],
    ["Partitions", (it) => holdings(owned.get(it.member_id) ?? [], it.partitions), "wide wraps"],
    ["Gets", (it) => rate(it.arrivals_per_s), "number minor"],
    ["Handles", (it) => rate(it.consumed_per_s), "number minor"],
    [
      "Lag",
      (it) => meter((it.lag_records ?? 0) / most, count(it.lag_records), late(it) > 0 && "hot"),
      "minor",
    ],
    ["Behind", (it) => lateness(it.lag_seconds), "number"],
  ]);
  return [rows, pager.view(members.length)];
}

/** @param {Api.GroupPartition[]} known @param {number} total */
function holdings(known, total) {
  const shown = known.slice(0, CHIPS);
  /** @param {Api.GroupPartition} it */
  const chip = ({ topic, partition, lag_records, lag_seconds }) => {
    const title = `${topic}-${partition}: ${count(lag_records)} waiting, ${seconds(lag_seconds)} behind`;
    return h("span.chip", { title, class: isLate(lag_seconds) && "late" }, partition);
  };
  const runs = [...Map.groupBy(shown, (it) => it.topic)].map(([topic, all]) => [
    link("topics", topic),
    all.map(chip),
  ]);
  return h(
    "span.chips.plain",
    null,
    runs,
    total > shown.length && `+${count(total - shown.length)}`,
    !total && "None",
  );
}

/** @param {Api.Rebalance[]} all @param {Pager} pager */
function rebalanceList(all, pager) {
  if (!all.length) return empty("None since its coordinator took over");
  const latest = all.toSorted((a, b) => b.time_ms - a.time_ms);
  const rows = table(pager.slice(latest), (it) => it.time_ms, [
    ["Began", (it) => h("time", null, moment(it.time_ms))],
    ["Cause", (it) => badge(words(it.cause), it.cause === "balancer" ? "info" : "")],
    ["Reason", (it) => sentence(shortIds(it.reason)), "wide wraps minor"],
    ["Members", (it) => count(it.members), "number"],
    ["Took", (it) => seconds(it.duration_ms === null ? null : it.duration_ms / 1000), "number"],
  ]);
  return [rows, pager.view(all.length)];
}

/** @param {Api.Group} group @param {Pager} pager */
function partitionList({ partitions, members, total_partitions }, pager) {
  if (!total_partitions)
    return sheet(null, empty("No partitions", "It owns none, and has committed no offset."));
  const clients = new Map(members.map((it) => [it.member_id, it.client_id]));
  const most = Math.max(...partitions.map((it) => it.lag_records ?? 0));
  /** @param {Api.GroupPartition} it */
  const committed = ({ topic, partition, committed_offset: offset }) =>
    offset === null
      ? UNKNOWN
      : recordsLink(topic, { partitions: partition, from: "offset", offset }, offset);
  const rows = table(partitions, (it) => `${it.topic} ${it.partition}`, [
    ["Partition", (it) => h("span.line", null, link("topics", it.topic), badge(it.partition))],
    ["Owner", (it) => clients.get(it.member_id ?? "") ?? UNKNOWN, "wide"],
    ["Committed", committed, "number"],
    ["End", (it) => it.end_offset ?? UNKNOWN, "number minor"],
    ["Gets", (it) => rate(it.arrivals_per_s), "number minor"],
    ["Handles", (it) => rate(it.consumed_per_s), "number minor"],
    [
      "Lag",
      (it) =>
        meter((it.lag_records ?? 0) / most, count(it.lag_records), isLate(it.lag_seconds) && "hot"),
    ],
    ["Behind", (it) => lateness(it.lag_seconds), "number minor"],
  ]);
  return sheet(null, rows, pager.view(total_partitions));
}
