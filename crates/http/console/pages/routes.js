// The list of routes, and one route with its spread keys.

import { createRoute, deleteRoute, toggleRoute } from "../actions/routes.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, OFTEN, SELDOM } from "../core/feed.js";
import { count, plural, rate, sentence, UNKNOWN, words } from "../core/format.js";
import { button } from "../parts/controls.js";
import { heading, panel, sheet, stats } from "../parts/layout.js";
import { link, meter, status } from "../parts/marks.js";
import { empty, loaded, notice, prose, silence } from "../parts/states.js";
import { Pager, table } from "../parts/table.js";

/** @import { Scope } from "../core/feed.js" */
/** @import { Page } from "./table.js" */

const ROWS = 16;

/** @param {Scope} scope @returns {Page} */
export function routesPage(scope) {
  /** @type {Feed<Api.Routes>} */
  const feed = new Feed(scope, SELDOM, (signal) => get(["routes"], {}, signal));
  const view = () => [
    heading({
      title: "Routes",
      detail: "A route copies a topic into one with more partitions, and can spread its hot keys.",
      actions: button("Create route…", createRoute, "primary"),
    }),
    sheet(null, loaded(feed, routeTable)),
  ];
  return { title: "Routes", view };
}

/** @param {Api.Routes} page */
function routeTable({ routes }) {
  if (!routes.length)
    return empty("No routes", "Create one when a single key is more than a consumer can handle.");
  return table(routes, (it) => it.name, [
    ["Route", (it) => link("routes", it.name)],
    ["State", (it) => status(it.state)],
    ["Copies", (it) => h("span.line.plain", null, ends(it)), "wide minor"],
    ["Mode", (it) => words(it.mode), "minor"],
    ["Spread keys", (it) => count(it.spread_keys.length), "number minor"],
    ["Records", (it) => rate(it.records_per_s), "number"],
    ["Lag", (it) => count(it.lag_records), "number"],
  ]);
}

/** @param {Api.Route} route */
function ends({ source, target }) {
  return [link("topics", source), " → ", link("topics", target)];
}

/** @param {Scope} scope @param {string} name @returns {Page} */
export function routePage(scope, name) {
  /** @type {Feed<Api.Route>} */
  const feed = new Feed(scope, OFTEN, (signal) => get(["routes", name], {}, signal));
  const [keys, sources] = [0, 1].map(() => new Pager(ROWS, scope.redraw));
  /** @param {Api.Route} route */
  const content = (route) => [
    route.pause && notice("warning", h("span", null, prose(sentence(route.pause.reason)))),
    silence(route.silent_nodes),
    figures(route),
    route.mode === "spread" && panel("Spread keys", null, spreadKeys(route, keys)),
    panel("Progress", "By partition of the source", progress(route.progress, sources)),
  ];
  const view = () => [
    heading({ title: name, under: "routes", ...(feed.data && about(feed.data)) }),
    loaded(feed, content),
  ];
  return { title: name, view };
}

/** @param {Api.Route} route */
function about(route) {
  const toggle = button(route.pause ? "Resume…" : "Pause…", () => toggleRoute(route));
  const actions = [toggle, button("Delete…", () => deleteRoute(route))];
  return { marks: status(route.state), detail: ends(route), actions };
}

/** @param {Api.Route} route */
function figures({ records_per_s, lag_records, partitions, progress, mode, hot_rate }) {
  return stats([
    { label: "Copies", value: rate(records_per_s), note: "Records" },
    { label: "Lag", value: count(lag_records), note: "Records not yet copied" },
    { label: "Partitions", value: count(partitions), note: `From ${count(progress.length)}` },
    {
      label: "Mode",
      value: words(mode),
      note: hot_rate === null ? "Keys keep their order" : `Keys above ${rate(hot_rate)}`,
    },
  ]);
}

/** @param {Api.Route} route @param {Pager} pager */
function spreadKeys({ spread_keys, hot_rate, partitions }, pager) {
  if (!spread_keys.length)
    return empty("No key is spread", `None has brought more than ${rate(hot_rate)} for 3 s.`);
  const rows = table(pager.slice(spread_keys), (it) => `${it.partition} ${it.key}`, [
    [
      "Key",
      (it) => (it.key === null ? h("span.nothing", null, "hidden") : h("code", null, it.key)),
      "wide",
    ],
    ["Source partition", (it) => it.partition, "number minor"],
    ["Records", (it) => rate(it.records_per_s), "number"],
    ["Spread over", (it) => meter(it.width / partitions, plural(it.width, "partition"))],
  ]);
  return [rows, pager.view(spread_keys.length)];
}

/** Those that are held up come first, then the busiest. @param {Api.Progress[]} all @param {Pager} pager */
function progress(all, pager) {
  const pace = (/** @type {Api.Progress} */ it) => it.records_per_s ?? 0;
  const most = Math.max(...all.map(pace));
  const sorted = all.toSorted(
    (a, b) => Number(!a.hindrance) - Number(!b.hindrance) || pace(b) - pace(a),
  );
  const rows = table(pager.slice(sorted), (it) => it.partition, [
    ["Partition", (it) => it.partition],
    ["Records", (it) => meter(pace(it) / most, rate(it.records_per_s)), "minor"],
    ["Held up by", (it) => it.hindrance && status("warning", sentence(it.hindrance)), "wide"],
    ["Copied to", (it) => it.offset ?? UNKNOWN, "number"],
    ["End", (it) => it.end_offset ?? UNKNOWN, "number minor"],
    ["Lag", (it) => count(it.lag_records), "number"],
  ]);
  return [rows, pager.view(all.length)];
}
