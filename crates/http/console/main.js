// Finds out who the visitor is, and then keeps the page that the address names on the screen.

import { asRefusal, events, get, keepToken, send } from "./core/api.js";
import { render } from "./core/dom.js";
import { Feed, OFTEN, paceFor, SELDOM } from "./core/feed.js";
import { here } from "./core/place.js";
import { onTheme } from "./core/theme.js";
import { Trace } from "./core/trace.js";
import { loginPage } from "./pages/login.js";
import { openPage } from "./pages/table.js";
import { entrance, shell } from "./parts/shell.js";
import { failure, loading } from "./parts/states.js";

/** @import { Child } from "./core/dom.js" */
/** @import { Scope } from "./core/feed.js" */

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
/** @type {() => Child} */
let view = () => entrance(loading());
let visit = new AbortController();
let isDue = false;

function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    render(root, view());
  });
}

/** Ends whatever the last visitor had open. @returns {Scope} */
function newVisit() {
  visit.abort();
  document.querySelector("dialog")?.close();
  visit = new AbortController();
  return { signal: visit.signal, redraw };
}

async function begin() {
  const scope = newVisit();
  try {
    /** @type {Api.Whoami} */
    const who = await get(["session"], {}, scope.signal);
    enter(scope, who);
  } catch (thrown) {
    if (scope.signal.aborted) return;
    const refusal = asRefusal(thrown);
    if (refusal.status === 401) return askForLogin();
    view = () => entrance(failure(refusal, begin));
    setTimeout(() => scope.signal.aborted || begin(), SELDOM);
  }
  redraw();
}

/** @param {{note?: string, onCancel?: () => void}} [options] */
function askForLogin(options = {}) {
  keepToken(null);
  view = loginPage(newVisit(), { ...options, onDone: begin });
  document.title = "Sign in · Carril";
  redraw();
  queueMicrotask(() => root.querySelector("input")?.focus());
}

async function logOut() {
  // The token is forgotten even if the node cannot be told.
  await send("DELETE", ["session"]).catch(() => {});
  keepToken(null);
  await begin();
}

/** @param {Scope} scope @param {Api.Whoami} who */
function enter(scope, who) {
  const { signal } = scope;
  const watch = watchCluster(scope);
  const account = { who, logOut, logIn: () => askForLogin({ onCancel: begin }) };
  let stay = new AbortController();
  const open = () => {
    stay.abort();
    stay = new AbortController();
    const { path } = here();
    const page = openPage(
      { signal: AbortSignal.any([signal, stay.signal]), redraw, ...watch },
      path,
    );
    watch.cluster.interval = path.length ? SELDOM : OFTEN;
    document.title = `${page.title} · Carril`;
    view = () => shell(path, watch.cluster, account, page.view());
    redraw();
  };
  const arrive = () => {
    open();
    scrollTo(0, 0);
    queueMicrotask(() => root.querySelector("main")?.focus({ preventScroll: true }));
  };
  const expire = () => askForLogin({ note: "Your session has ended." });
  addEventListener("hashchange", arrive, { signal });
  if (who.authenticated_by) events.addEventListener("unauthenticated", expire, { signal });
  open();
}

/** Every page shows the cluster's health. @param {Scope} scope */
function watchCluster(scope) {
  const trace = new Trace();
  /** @param {Api.Cluster} cluster */
  const note = ({ nodes, traffic, partitions }) => {
    const load = nodes.map(({ node_id, traffic: it }) => [
      node_id,
      it && it.bytes_in_per_s + it.bytes_out_per_s,
    ]);
    // A sum that lacks a live node would be drawn as a fall in traffic.
    const isWhole = nodes.every((node) => node.traffic || node.state === "fenced");
    trace.add({ ...(isWhole && traffic), ...Object.fromEntries(load) });
    paceFor(partitions.total);
  };
  return { trace, cluster: new Feed(scope, OFTEN, (signal) => get(["cluster"], {}, signal), note) };
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = root.querySelector("input[type=search]");
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  if (event.key !== "/" || isTyping || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

addEventListener("keydown", focusSearch);
onTheme(redraw);
redraw();
await begin();
