// What stands in for figures that are missing, late or refused.

import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { button } from "./controls.js";

/** @import { Refusal } from "../core/api.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Feed } from "../core/feed.js" */

const TITLES = new Map([
  [0, "No answer"],
  [401, "Sign in to see this"],
  [403, "You may not see this"],
  [404, "Not found"],
  [503, "Not available just now"],
]);

/** @template T @param {Feed<T>} feed @param {(data: T) => Child} view @returns {Child} */
export function loaded(feed, view) {
  const { data, error } = feed;
  if (data === undefined) return error ? failure(error, () => feed.refresh()) : loading();
  const stale = error && `${sentence(error.message)} These figures are from before.`;
  return [stale && notice("critical", stale), view(data)];
}

export function loading() {
  return h("div.loading", { key: "loading", role: "status" }, "Loading…");
}

/** @param {string} title @param {...Child} hint */
export function empty(title, ...hint) {
  return h("div.state", { key: "empty" }, h("strong", null, title), h("p", null, hint));
}

/** @param {Refusal} refusal @param {() => void} retry */
export function failure(refusal, retry) {
  return h(
    "div.state.failed",
    { key: "failed", role: "alert" },
    h("strong", null, TITLES.get(refusal.status) ?? "That did not work"),
    h("p", null, prose(sentence(refusal.message))),
    button("Try again", retry),
  );
}

/** @param {string} tone @param {...Child} content */
export function notice(tone, ...content) {
  return h("p.notice", { key: tone, class: tone, role: tone === "critical" && "alert" }, content);
}

/** @param {number[]} nodes */
export function silence(nodes) {
  const who = `${nodes.length > 1 ? "Nodes" : "Node"} ${nodes.join(", ")}`;
  return (
    nodes.length > 0 && notice("warning", `${who} did not answer, so some figures are missing.`)
  );
}

/** A list that lacks some nodes' part is not called empty. @param {number[]} silent @param {string} title @param {...Child} hint */
export function noneFound(silent, title, ...hint) {
  return silence(silent) || empty(title, hint);
}

/** The node's sentences have commands between backticks. @param {string} text */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));
}
