// What surrounds every page: the sections, the cluster's health and the visitor's account.

import { hasToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural, words } from "../core/format.js";
import { href } from "../core/place.js";
import { isDark, toggleTheme } from "../core/theme.js";
import { button } from "./controls.js";
import { toneOf } from "./marks.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Feed } from "../core/feed.js" */
/** @typedef {{who: Api.Whoami, logIn: () => void, logOut: () => void}} Account */

const ICON = new URL("../icon.svg", import.meta.url).href;
const SECTIONS = ["", "topics", "groups", "balancer", "routes", "settings"];

/** @param {string[]} path @param {Feed<Api.Cluster>} cluster @param {Account} account @param {Child} page */
export function shell(path, cluster, account, page) {
  /** @param {string} section @param {number} index */
  const item = (section, index) => {
    const current = section === (path[0] ?? "") && "page";
    const props = { href: href([section]), "aria-current": current, "--icon": index };
    return h("a", props, words(section || "overview"));
  };
  const skip = () => document.querySelector("main")?.focus();
  const side = h(
    "header.side",
    null,
    h("button.skip", { type: "button", onclick: skip }, "Skip to the page"),
    brand(),
    health(cluster),
    h("nav", { "aria-label": "Sections" }, SECTIONS.map(item)),
    h("div.account", null, visitor(account), theme()),
  );
  return h("div.shell", { key: "shell" }, side, h("main", { key: href(path), tabindex: -1 }, page));
}

/** What there is before a visitor is let in. @param {Child} content */
export function entrance(content) {
  return h("main.entrance", null, brand(), h("div.panel", null, content));
}

function brand() {
  return h("a.brand", { href: "#/" }, h("img", { src: ICON, alt: "" }), "Carril");
}

/** A node that cannot be asked is never shown as healthy. @param {Feed<Api.Cluster>} cluster */
function health({ data, error }) {
  /** @param {string} tone @param {string} word @param {string} detail */
  const pill = (tone, word, detail) =>
    h("a.health", { href: "#/", class: tone }, h("strong", null, word), h("small", null, detail));
  if (error?.status === 401 || error?.status === 403) return null;
  if (error) return pill("critical", error.status ? "Unavailable" : "No answer", "Trying again");
  if (!data) return pill("", "Connecting", "Asking the node");
  const problems = data.attention.filter((item) => item.severity !== "notice").length;
  if (!problems && data.silent_nodes.length) return pill("", "Unknown", "Figures are missing");
  const detail = problems ? plural(problems, "problem") : plural(data.nodes.length, "node");
  return pill(toneOf(data.health), words(data.health), detail);
}

/** @param {Account} account */
function visitor({ who, logIn, logOut }) {
  if (!who.acls_enforced) return null;
  const name = who.authenticated_by ? who.principal.replace(/^User:/, "") : "Anonymous";
  const way = hasToken() ? button("Sign out", logOut, "quiet") : button("Sign in", logIn, "quiet");
  return [h("span.user", { title: who.principal }, name), way];
}

function theme() {
  return button(isDark() ? "Light theme" : "Dark theme", toggleTheme, "quiet");
}
