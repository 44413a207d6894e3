// One decision of the balancer: what, why, and what came of it.

import { h } from "../core/dom.js";
import { count, moment, plural, sentence, shortIds, words } from "../core/format.js";
import { badge, link } from "./marks.js";
import { prose } from "./states.js";
import { table } from "./table.js";

const FIGURE = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/** @param {Api.Decision} decision */
export function verdictOf({ verdict, moves, unlisted_moves }) {
  if (verdict === "move") return badge(plural(moves.length + unlisted_moves, "move"), "info");
  return verdict === "advise" ? badge("Advice", "warning") : badge("No move");
}

/** @param {Api.Decision} decision */
export function subjectOf({ group }) {
  return group === null ? h("span.name", null, "Nodes") : link("groups", group);
}

/** @param {{reason: string}} decision */
export function reasonOf({ reason }) {
  return prose(shortIds(reason));
}

/** @param {Api.Decision} decision */
export function timelineEntry(decision) {
  const { id, time_ms, verdict, cause, effect } = decision;
  const title = h(
    "h3",
    null,
    subjectOf(decision),
    h("span", null, words(cause)),
    verdictOf(decision),
  );
  return h(
    "li",
    { key: id, class: verdict },
    h("div.when", null, h("time", null, moment(time_ms)), h("small", null, `#${id}`)),
    h("div.what", null, title, h("p", null, reasonOf(decision))),
    outcome(effect),
    moveList(decision),
  );
}

/** @param {Api.Effect} effect */
function outcome({ measure, before, predicted, measured }) {
  const most = Math.max(before, predicted, measured ?? 0) || 1;
  /** @param {string} label @param {number | null} value @param {string} kind */
  const bar = (label, value, kind) => [
    h("dt", null, label),
    h(
      "dd",
      { class: kind },
      h("i", { "--share": (value ?? 0) / most }),
      value === null ? "not yet" : FIGURE.format(value),
    ),
  ];
  const after = measured ?? before;
  const change = after < before ? "better" : after > before ? "worse" : "";
  const bars = [
    bar("Before", before, ""),
    bar("Predicted", predicted, "guess"),
    bar("After", measured, change),
  ];
  return h("figure.effect", null, h("figcaption", null, sentence(measure)), h("dl", null, bars));
}

/** @param {Api.Decision} decision */
function moveList({ verdict, moves, unlisted_moves }) {
  if (!moves.length) return null;
  const rows = table(moves, (it) => `${it.kind} ${it.topic} ${it.partition}`, [
    ["Partition", (it) => h("span.line", null, link("topics", it.topic), badge(it.partition))],
    ["Moves", (it) => words(it.kind), "minor"],
    ["From", (it) => shortIds(it.from)],
    ["To", (it) => shortIds(it.to)],
    ["Why", reasonOf, "wide wraps minor"],
  ]);
  const label = verdict === "move" ? "What moved" : "What would move";
  const more = unlisted_moves > 0 && h("p", null, `And ${count(unlisted_moves)} more.`);
  return h("details", null, h("summary", null, label), rows, more);
}
