// Creating, growing and deleting a topic.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, count, plural } from "../core/format.js";
import { go } from "../core/place.js";
import { choice, field } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { facts } from "../parts/layout.js";
import { notice } from "../parts/states.js";

/** @import { Choices } from "../parts/controls.js" */
/** @import { Values } from "../parts/dialog.js" */

const AMOUNT = { type: "number", min: 1, placeholder: "The cluster's default" };
/** @type {Choices} */
const POLICIES = [
  ["", "The cluster's default"],
  ["delete", "Delete old records"],
  ["compact", "Keep the latest of each key"],
];
const KEYS_MOVE =
  "Keys will move to other partitions, which breaks each key's order. A fanout route adds " +
  "partitions without that.";

export function createTopic() {
  /** @param {Values} values @param {boolean} dry_run @returns {Promise<Api.CreatedTopic>} */
  const create = ({ topic, partitions, replicas, policy }, dry_run) =>
    send("POST", ["topics"], {
      topic,
      partitions: Number(partitions) || null,
      replication_factor: Number(replicas) || null,
      settings: policy ? { "cleanup.policy": policy } : {},
      dry_run,
    });
  ask({
    title: "Create a topic",
    verb: "Create topic",
    fields: () => [
      field("Name", "topic", { required: true }),
      h(
        "div.pair",
        null,
        field("Partitions", "partitions", AMOUNT),
        field("Replicas", "replicas", AMOUNT),
      ),
      choice("Cleanup", "policy", POLICIES),
    ],
    async review(values) {
      const { topic, partitions, replication_factor } = await create(values, true);
      return facts([
        ["Name", topic],
        ["Partitions", count(partitions)],
        ["Replicas", replication_factor],
        ["Cleanup", new Map(POLICIES).get(values.policy)],
      ]);
    },
    async run(values) {
      const { topic } = await create(values, false);
      go(["topics", topic]);
      return `Created ${topic}.`;
    },
  });
}

/** @param {Api.TopicSummary} summary */
export function growTopic({ topic, partitions }) {
  /** @param {Values} values @param {boolean} dry_run @returns {Promise<Api.GrownTopic>} */
  const grow = ({ total }, dry_run) =>
    send("POST", ["topics", topic, "partitions"], { total: Number(total), dry_run });
  const total = { type: "number", required: true, min: partitions.total + 1 };
  ask({
    title: `Add partitions to ${topic}`,
    verb: "Add partitions",
    fields: () => field("New total", "total", total, `It has ${count(partitions.total)} now.`),
    async review(values) {
      const { previous_total, total, keyed } = await grow(values, true);
      const doubt = keyed === null ? "Its records may have keys. " : "";
      return [
        h(
          "p",
          null,
          `From ${previous_total} to ${total} partitions. They cannot be taken away again.`,
        ),
        keyed !== false && notice("warning", doubt, KEYS_MOVE),
      ];
    },
    run: async (values) => `${topic} has ${(await grow(values, false)).total} partitions.`,
  });
}

/** @param {Api.TopicSummary} summary */
export function deleteTopic({ topic, partitions, size_bytes }) {
  const loss = `${plural(partitions.total, "partition")} and ${bytes(size_bytes)} of records`;
  const pattern = topic.replaceAll(".", "\\.");
  ask({
    title: `Delete ${topic}`,
    verb: "Delete topic",
    destroys: true,
    fields: () => [
      h("p", null, `This deletes ${loss}, and cannot be undone.`),
      field("Type its name to confirm", "name", { required: true, pattern, title: topic }),
    ],
    async run() {
      await send("DELETE", ["topics", topic]);
      go(["topics"]);
      return `Deleted ${topic}.`;
    },
  });
}
