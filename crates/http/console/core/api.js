// Calls the node's JSON API.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

const TOKEN = "carril.token";
// The node closes a connection after 30 s.
const PATIENCE_MS = 32_000;

/** Tells of an `unauthenticated` answer, and of a `change` that was made. */
export const events = new EventTarget();

export class Refusal extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** It lasts as long as the tab. @param {string | null} token */
export function keepToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/**
 * @template T @param {string[]} path @param {Query} [query] @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function get(path, query, signal) {
  return exchange(address(path, query), { signal });
}

/**
 * @template T @param {string} method @param {string[]} path @param {object} [body]
 * @param {string} [authorization] @returns {Promise<T>}
 */
export async function send(method, path, body, authorization) {
  // Offsets are text in the page, since a number has only 53 bits.
  const text = body && JSON.stringify(body).replace(/"(offset|shift)":"(-?\d+)"/g, '"$1":$2');
  return exchange(address(path), { method, body: text }, authorization);
}

/** Leaves out what is not given. @param {Query} query */
export function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/** Relative, so that a proxy may serve the node under a path. @param {string[]} path */
function address(path, query = {}) {
  if (path.some((part) => /^\.{0,2}$/.test(part))) {
    throw new Refusal(400, "A browser cannot put this name in a path. Use Kafka's tools for it.");
  }
  return `api/v1/${path.map(encodeURIComponent).join("/")}${queryText(query)}`;
}

/** @param {string} url @param {RequestInit} request @param {string} [authorization] */
async function exchange(url, request, authorization) {
  const headers = new Headers({ "X-Requested-With": "console" });
  const credentials = authorization ?? (hasToken() && `Bearer ${sessionStorage.getItem(TOKEN)}`);
  if (credentials) headers.set("Authorization", credentials);
  if (request.body) headers.set("Content-Type", "application/json");
  const { status, text } = await receive(url, { ...request, headers });
  if (status === 200) return JSON.parse(text.replace(/"(\w*offset)":(-?\d+)/g, '"$1":"$2"'));
  if (status === 401 && !url.endsWith("v1/session")) {
    events.dispatchEvent(new Event("unauthenticated"));
  }
  throw new Refusal(status, messageIn(text) ?? `The answer has the status ${status}.`);
}

/** @param {string} url @param {RequestInit} request */
async function receive(url, request) {
  const signals = [AbortSignal.timeout(PATIENCE_MS), request.signal ?? []].flat();
  try {
    const response = await fetch(url, { ...request, signal: AbortSignal.any(signals) });
    return { status: response.status, text: await response.text() };
  } catch {
    const doubt = request.method ? " It may have done what was asked all the same." : "";
    throw new Refusal(0, `The node does not answer.${doubt}`);
  }
}

/** A proxy's error is not JSON. @param {string} text @returns {string | undefined} */
function messageIn(text) {
  try {
    return JSON.parse(text).error.message;
  } catch {
    return undefined;
  }
}

/** @param {unknown} thrown */
export function asRefusal(thrown) {
  return thrown instanceof Refusal ? thrown : new Refusal(0, String(thrown));
}
