// The blocks that pages are built from.

import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { href } from "../core/place.js";

/** @import { Child } from "../core/dom.js" */

/** @param {{title: string, under?: string, marks?: Child, detail?: Child, actions?: Child}} parts */
export function heading({ title, under, marks, detail, actions }) {
  const crumb = under && h("a.crumb", { href: href([under]) }, words(under));
  const line = h("div.title", null, crumb, h("h1", null, title), marks);
  const text = h("div", null, line, detail && h("p.detail", null, detail));
  return h("header.heading", null, text, h("div.actions", null, actions));
}

/** @param {string[]} base @param {string} current @param {[part: string, label: string][]} all */
export function tabs(base, current, all) {
  const links = all.map(([part, label]) => {
    const path = part ? [...base, part] : base;
    return h("a", { href: href(path), "aria-current": part === current && "page" }, label);
  });
  return h("nav.tabs", { "aria-label": "Views" }, links);
}

/** @param {string} title @param {Child} aside @param {...Child} content */
export function panel(title, aside, ...content) {
  const head = h("header", null, h("h2", null, title), h("div.aside", null, aside));
  return h("section.panel", { key: title, "aria-label": title }, head, content);
}

/** A page's one list, which needs no title. @param {Child} controls @param {...Child} content */
export function sheet(controls, ...content) {
  return h("section.panel", null, controls && h("div.toolbar", null, controls), content);
}

/** Side by side where there is room. @param {...Child} panels */
export function columns(...panels) {
  return h("div.columns", { key: "columns" }, panels);
}

/** @param {{label: string, value: string, note?: Child, tone?: string | false}[]} figures */
export function stats(figures) {
  const cells = figures.map(({ label, value, note, tone }) => {
    const [, number, unit] = value.match(/^([\d.,]+[KMBT]?)(.*)$/) ?? ["", value, ""];
    const figure = h("dd.figure", { class: tone }, number, h("small", null, unit));
    return h("div", null, h("dt", null, label), figure, h("dd.note", null, note));
  });
  return h("dl.stats", null, cells);
}

/** @param {[label: string, value: Child][]} pairs */
export function facts(pairs) {
  const rows = pairs.map(([label, value]) => [h("dt", null, label), h("dd", null, value)]);
  return h("dl.facts", null, rows);
}
