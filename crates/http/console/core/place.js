// Where the visitor is. It is all in the address's fragment, so every view can be linked to.

import { queryText } from "./api.js";

/** @import { Query } from "./api.js" */

/** @param {string[]} path @param {Query} [query] */
export function href(path, query = {}) {
  return `#/${path.map(encodeURIComponent).join("/")}${queryText(query)}`;
}

/** @param {string[]} path */
export function go(path) {
  location.hash = href(path);
}

export function here() {
  const [path, query] = location.hash.slice(2).split(/\?(.*)/);
  const parts = path ? path.split("/").map(decoded) : [];
  return { path: parts, query: new URLSearchParams(query) };
}

/** Notes a filter in the address without opening the page anew. @param {Query} changes */
export function remember(changes) {
  const { path, query } = here();
  history.replaceState(null, "", href(path, { ...Object.fromEntries(query), ...changes }));
}

/** @param {string} name */
export function remembered(name) {
  return here().query.get(name) ?? "";
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
