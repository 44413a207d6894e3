// Resetting a group's offsets, and deleting it.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, plural, UNKNOWN } from "../core/format.js";
import { go } from "../core/place.js";
import { choice, field, OFFSET, PARTITIONS, TIME } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { notice } from "../parts/states.js";
import { table } from "../parts/table.js";

/** @import { Choices } from "../parts/controls.js" */
/** @import { Values } from "../parts/dialog.js" */

const ROWS_SHOWN = 100;
const SHIFT = { required: true, pattern: "-?[1-9][0-9]{0,18}" };
/** @type {Choices} */
const TARGETS = [
  ["earliest", "The earliest record"],
  ["latest", "The end, skipping what waits"],
  ["time", "A time"],
  ["offset", "An offset"],
  ["shift", "A shift from where it is"],
];

/** @param {Api.GroupSummary} summary */
export function resetOffsets({ group, topics, members }) {
  /** @param {Values} values @param {boolean} dry_run @returns {Promise<Api.ResetOffsets>} */
  const reset = (values, dry_run) =>
    send("POST", ["groups", group, "reset-offsets"], { ...resetOf(values), dry_run });
  /** @type {Choices} */
  const choices = topics.map((topic) => [topic, topic]);
  ask({
    title: `Reset the offsets of ${group}`,
    verb: "Reset offsets",
    destroys: true,
    fields: ({ topic, to }) => [
      busy(members),
      choice("Topic", "topic", [["", "All that it has read"], ...choices]),
      topic && field("Partitions", "partitions", PARTITIONS, "Such as 0, 3, 4."),
      choice("Move to", "to", TARGETS),
      to === "time" && field("Time", "time", TIME, "In this browser's time zone."),
      to === "offset" && field("Offset", "offset", OFFSET),
      to === "shift" && field("Shift", "shift", SHIFT, "Negative to read records again."),
    ],
    review: async (values) => preview((await reset(values, true)).offsets),
    run: async (values) =>
      `Reset ${plural((await reset(values, false)).offsets.length, "offset")}.`,
  });
}

/** @param {Values} values */
function resetOf({ to, topic, partitions, time, offset, shift }) {
  const indexes = partitions ? partitions.split(",").map(Number) : null;
  const topics = topic ? [{ topic, partitions: indexes }] : null;
  return { to, topics, offset, shift, time_ms: time && Date.parse(time) };
}

/** @param {Api.ResetOffset[]} offsets */
function preview(offsets) {
  const waiting = plural(
    offsets.reduce((sum, it) => sum + it.lag_records, 0),
    "record",
  );
  const rest = offsets.length - ROWS_SHOWN;
  return [
    h(
      "p",
      null,
      `The group will have ${waiting} to read in ${plural(offsets.length, "partition")}.`,
    ),
    table(offsets.slice(0, ROWS_SHOWN), (it) => `${it.topic} ${it.partition}`, [
      ["Partition", (it) => `${it.topic}-${it.partition}`],
      ["From", (it) => it.previous_offset ?? UNKNOWN, "number"],
      ["To", (it) => h("b", null, it.offset), "number"],
      ["Lag", (it) => count(it.lag_records), "number"],
    ]),
    rest > 0 && h("p", null, `And ${count(rest)} more.`),
  ];
}

/** @param {Api.GroupSummary} summary */
export function deleteGroup({ group, members }) {
  ask({
    title: `Delete ${group}`,
    verb: "Delete group",
    destroys: true,
    fields: () => [busy(members), h("p", null, "Its committed offsets are lost for good.")],
    async run() {
      await send("DELETE", ["groups", group]);
      go(["groups"]);
      return `Deleted ${group}.`;
    },
  });
}

/** @param {number} members */
function busy(members) {
  const advice = `The group has ${plural(members, "member")}. Stop its consumers first.`;
  return members > 0 && notice("warning", advice);
}
