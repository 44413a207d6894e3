// The settings of the cluster, a node, a topic or a group.

import { changeSetting } from "../actions/settings.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { bytes, seconds } from "../core/format.js";
import { remember, remembered } from "../core/place.js";
import { button, checkbox, searchBox } from "../parts/controls.js";
import { heading, sheet, tabs } from "../parts/layout.js";
import { badge } from "../parts/marks.js";
import { empty, loaded, prose } from "../parts/states.js";
import { table } from "../parts/table.js";

/** @import { Owner } from "../actions/settings.js" */
/** @import { Query } from "../core/api.js" */
/** @import { Scope } from "../core/feed.js" */
/** @import { Choices } from "../parts/controls.js" */
/** @import { Context, Page } from "./table.js" */

/** @param {Context} context @param {string} [node] @returns {Page} */
export function clusterSettingsPage(context, node = "") {
  const owner = node
    ? { path: ["nodes", node], source: "node", label: `Node ${node}` }
    : { path: ["cluster"], source: "cluster", label: "Every node" };
  const list = settingsList(context, owner);
  const view = () => {
    /** @type {Choices} */
    const nodes =
      context.cluster.data?.nodes.map((it) => [`${it.node_id}`, `Node ${it.node_id}`]) ?? [];
    return [
      heading({ title: "Settings" }),
      tabs(["settings"], node, [["", "Cluster"], ...nodes]),
      list(),
    ];
  };
  return { title: "Settings", view };
}

/** @param {Scope} scope @param {Owner} owner */
export function settingsList(scope, owner) {
  /** @type {Feed<Api.Settings>} */
  const feed = new Feed(scope, 0, (signal) => get([...owner.path, "settings"], {}, signal));
  const narrow = (/** @type {Query} */ filter) => {
    remember(filter);
    scope.redraw();
  };
  return () => {
    const controls = [
      searchBox("Search settings", remembered("search"), (search) => narrow({ search })),
      checkbox("Only those that are set", !!remembered("set"), (on) => narrow({ set: on || null })),
    ];
    return sheet(
      controls,
      loaded(feed, ({ settings }) => settingTable(owner, settings.filter(isWanted))),
    );
  };
}

/** @param {Api.Setting} setting */
function isWanted({ name, source }) {
  return (
    name.includes(remembered("search").trim().toLowerCase()) &&
    !(remembered("set") && source === "default")
  );
}

/** @param {Owner} owner @param {Api.Setting[]} settings */
function settingTable(owner, settings) {
  if (!settings.length) return empty("No setting matches");
  /** @param {Api.Setting} it */
  const name = (it) => [h("code.name", null, it.name), h("p.help", null, prose(it.documentation))];
  /** @param {Api.Setting} it */
  const change = (it) =>
    it.read_only
      ? h("span.nothing", null, "at start")
      : button("Change…", () => changeSetting(owner, it), "quiet", {
          "aria-label": `Change ${it.name}`,
        });
  return table(settings, (it) => it.name, [
    ["Setting", name, "wide wraps"],
    ["Value", value, "value"],
    [
      "From",
      (it) =>
        it.source === "default" ? h("span.nothing", null, "default") : badge(it.source, "info"),
      "minor",
    ],
    ["Change", change, "number"],
  ]);
}

/** @param {Api.Setting} setting */
function value({ name, value, secret }) {
  if (!value)
    return h("span.nothing", null, secret ? "secret" : value === null ? "not set" : "empty");
  return [h("code", null, value), h("p.help", null, plainly(name, Number(value)))];
}

/** `604800000` is 7 days. @param {string} name @param {number} value */
function plainly(name, value) {
  if (!(value >= 1000 && Number.isSafeInteger(value))) return null;
  if (name.endsWith(".ms")) return seconds(value / 1000);
  return name.endsWith(".bytes") && bytes(value);
}
