// What the balancer makes of the load now, and the timeline of its decisions.

import { toggleBalancer } from "../actions/balancer.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, SELDOM } from "../core/feed.js";
import { words } from "../core/format.js";
import { remember, remembered } from "../core/place.js";
import { button, segments } from "../parts/controls.js";
import { reasonOf, subjectOf, timelineEntry } from "../parts/decision.js";
import { heading, panel } from "../parts/layout.js";
import { badge, link, status } from "../parts/marks.js";
import { empty, loaded, notice, silence } from "../parts/states.js";
import { Pager, table } from "../parts/table.js";

/** @import { Choices } from "../parts/controls.js" */
/** @import { Context, Page } from "./table.js" */

const DECISIONS = 100;
const ROWS = 8;
const ENTRIES = 20;
const AT_EASE = ["balanced", "low_traffic", "single_node", "keeping_up"];
/** @type {Choices} */
const KINDS = [
  ["", "All"],
  ["move", "Moves"],
  ["advise", "Advice"],
  ["abstain", "No move"],
];

/** @param {Context} context @returns {Page} */
export function balancerPage(context) {
  const group = remembered("group");
  /** @type {Feed<Api.BalanceStatus>} */
  const now = new Feed(context, SELDOM, (signal) => get(["balance"], {}, signal));
  /** @param {AbortSignal} signal */
  const load = (signal) => get(["balance", "history"], { limit: DECISIONS, group }, signal);
  /** @type {Feed<Api.History>} */
  const history = new Feed(context, SELDOM, load);
  const [verdicts, copies, entries] = [ROWS, ROWS, ENTRIES].map(
    (it) => new Pager(it, context.redraw),
  );
  const narrow = (/** @type {string} */ verdict) => {
    remember({ verdict });
    entries.turnTo(0);
  };
  const view = () => [
    heading({
      title: "Balancer",
      detail:
        "Moves partitions between consumers, and leaders and replicas between nodes, when load is uneven.",
      ...(now.data && controls(now.data)),
    }),
    panel(
      "Now",
      null,
      loaded(now, (data) => present(data, verdicts)),
    ),
    now.data && inFlight(now.data.moving, copies),
    panel(
      group ? `Timeline of ${group}` : "Timeline",
      [
        group && h("a", { href: "#/balancer" }, "Show all"),
        segments("Show", KINDS, remembered("verdict"), narrow),
      ],
      loaded(history, ({ decisions }) => timeline(decisions, entries)),
    ),
  ];
  return { title: "Balancer", view };
}

/** @param {Api.BalanceStatus} status */
function controls({ paused, mode }) {
  const toggle = () => toggleBalancer(paused);
  return {
    marks: [status(paused ? "paused" : "running"), mode !== "auto" && badge(`for nodes: ${mode}`)],
    actions: paused ? button("Resume…", toggle, "primary") : button("Pause…", toggle),
  };
}

/** @param {Api.BalanceStatus} status @param {Pager} pager */
function present({ decision, groups, silent_nodes }, pager) {
  const all = [decision ?? [], groups.map((it) => it.decision)].flat();
  /** @param {Api.Decision} it */
  const verdict = ({ cause }) =>
    status(AT_EASE.includes(cause) ? "healthy" : "notice", words(cause));
  const rows = table(pager.slice(all), (it) => it.group ?? "", [
    ["For", subjectOf],
    ["Finding", verdict],
    ["Why", reasonOf, "wide wraps minor"],
  ]);
  const missing =
    !decision && notice("critical", "No controller answered, so nodes are not being balanced.");
  return [missing, silence(silent_nodes), rows, pager.view(all.length)];
}

/** @param {Api.Moving[]} moving @param {Pager} pager */
function inFlight(moving, pager) {
  if (!moving.length) return null;
  const rows = table(pager.slice(moving), (it) => `${it.topic} ${it.partition}`, [
    [
      "Partition",
      (it) => h("span.line", null, link("topics", it.topic), badge(it.partition)),
      "wide",
    ],
    ["From node", (it) => it.removing.join(", "), "number"],
    ["To node", (it) => it.adding.join(", "), "number"],
    ["Decision", (it) => `#${it.decision}`, "number"],
  ]);
  return panel("Replicas in flight", null, rows, pager.view(moving.length));
}

/** @param {Api.Decision[]} decisions @param {Pager} pager */
function timeline(decisions, pager) {
  const verdict = remembered("verdict");
  const shown = decisions.filter((it) => !verdict || it.verdict === verdict).reverse();
  if (!shown.length) {
    return empty(
      "No decisions",
      "Moves and advice appear here when a consumer or a node is overloaded.",
    );
  }
  return [h("ol.timeline", null, pager.slice(shown).map(timelineEntry)), pager.view(shown.length)];
}
