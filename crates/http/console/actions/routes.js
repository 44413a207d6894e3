// Creating, pausing, resuming and deleting a route.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { go } from "../core/place.js";
import { choice, field } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { facts } from "../parts/layout.js";
import { notice } from "../parts/states.js";

/** @import { Choices } from "../parts/controls.js" */
/** @import { Values } from "../parts/dialog.js" */

/** @type {Choices} */
const MODES = [
  ["spread", "Spread hot keys over several partitions"],
  ["fanout", "Fan out, keeping each key in order"],
];
/** @type {Choices} */
const STARTS = [
  ["earliest", "The earliest record"],
  ["latest", "What arrives from now on"],
];
const COST = "Storage doubles, and consumers gain only once they read the target.";
const DISORDER = " A spread key loses its order, so do not join or aggregate the target by key.";

/** The form of the command that the balancer proposes. @param {Api.Advice} advice */
export function spreadKey({ topic, command }) {
  const flag = (/** @type {string} */ name) => command.match(`--${name} (\\S+)`)?.[1] ?? "";
  createRoute({
    source: topic,
    target: flag("to"),
    partitions: flag("partitions"),
    hot_rate: flag("hot-rate"),
  });
}

/** @param {Values} [given] */
export function createRoute(given = {}) {
  ask({
    title: "Create a route",
    verb: "Create route",
    fields: ({ mode }) => routeFields(given, mode),
    review: async (values) => [
      facts([
        ["Name", values.name],
        [
          "Copies",
          `${values.source} to ${values.target}, a new topic of ${values.partitions} partitions`,
        ],
        ["Begins with", new Map(STARTS).get(values.start)],
        ["Spreads", values.hot_rate ? `Keys above ${values.hot_rate} records a second` : "No key"],
      ]),
      notice("warning", COST, values.mode === "spread" && DISORDER),
    ],
    async run(values) {
      const numbers = {
        partitions: Number(values.partitions),
        hot_rate: Number(values.hot_rate) || null,
      };
      await send("POST", ["routes"], { ...values, ...numbers });
      go(["routes", values.name]);
      return `Created ${values.name}.`;
    },
  });
}

/** @param {Values} given @param {string | undefined} mode */
function routeFields({ source, target, partitions, hot_rate }, mode) {
  const text = (/** @type {string} */ value) => ({ required: true, value });
  const amount = (/** @type {string} */ value) => ({ ...text(value), type: "number", min: 1 });
  const ends = [
    field("From topic", "source", text(source)),
    field("To new topic", "target", text(target)),
  ];
  const sizes = [
    field("Partitions", "partitions", { ...amount(partitions || "64"), max: 1024 }),
    mode !== "fanout" && field("Hot above, records/s", "hot_rate", amount(hot_rate || "1000")),
  ];
  return [
    field("Name", "name", text(target)),
    h("div.pair", null, ends),
    choice("Mode", "mode", MODES),
    h("div.pair", null, sizes),
    choice("Begin with", "start", STARTS),
  ];
}

/** @param {Api.Route} route */
export function toggleRoute({ name, pause, target }) {
  const [verb, effect] = pause
    ? ["Resume", "Copying goes on where it stopped."]
    : ["Pause", `Nothing more reaches ${target} until the route is resumed.`];
  ask({
    title: `${verb} ${name}`,
    verb: `${verb} route`,
    fields: () => h("p", null, effect),
    async run() {
      await send("POST", ["routes", name, verb.toLowerCase()]);
      return `${verb}d ${name}.`;
    },
  });
}

/** @param {Api.Route} route */
export function deleteRoute({ name, target }) {
  ask({
    title: `Delete ${name}`,
    verb: "Delete route",
    destroys: true,
    fields: () =>
      h(
        "p",
        null,
        `Copying ends for good. Both topics stay, and ${target} becomes an ordinary one.`,
      ),
    async run() {
      await send("DELETE", ["routes", name]);
      go(["routes"]);
      return `Deleted ${name}.`;
    },
  });
}
