// Signing in. The password buys a session's token, and is not kept.

import { asRefusal, get, keepToken, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { button, field, segments, valuesOf } from "../parts/controls.js";
import { entrance } from "../parts/shell.js";
import { notice } from "../parts/states.js";

/** @import { Scope } from "../core/feed.js" */
/** @import { Choices } from "../parts/controls.js" */

/** @type {Choices} */
const WAYS = [
  ["password", "Password"],
  ["token", "Token"],
];
const PASSWORD = { type: "password", required: true, autocomplete: "current-password" };
const IN_THE_CLEAR = "This page has no TLS, so what you type crosses the network unprotected.";

/** @param {Scope} scope @param {{note?: string, onDone: () => void, onCancel?: () => void}} options */
export function loginPage({ redraw }, { note, onDone, onCancel }) {
  let [way, problem, isBusy] = ["password", note, false];
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    [problem, isBusy] = ["", true];
    redraw();
    try {
      await logIn(valuesOf(event.target));
      onDone();
    } catch (thrown) {
      keepToken(null);
      [problem, isBusy] = [sentence(asRefusal(thrown).message), false];
      redraw();
    }
  };
  const choose = (/** @type {string} */ chosen) => {
    way = chosen;
    redraw();
  };
  return () =>
    entrance(
      h(
        "form.login",
        { onsubmit },
        h("header", null, h("h1", null, "Sign in"), segments("Sign in with", WAYS, way, choose)),
        fields(way),
        !isSecureContext && notice("warning", IN_THE_CLEAR),
        problem && notice("critical", problem),
        h("button.primary", { "aria-busy": isBusy && "true" }, "Sign in"),
        onCancel && button("Go on without", onCancel, "quiet"),
      ),
    );
}

/** @param {string} way */
function fields(way) {
  if (way === "token")
    return field("JWT", "token", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
  const user = field("User", "user", { required: true, autocomplete: "username" });
  return [user, field("Password", "password", PASSWORD)];
}

/** @param {Record<string, string>} values */
async function logIn({ user, password, token }) {
  if (token) {
    keepToken(token.trim());
    await get(["session"]);
    return;
  }
  const pair = new TextEncoder().encode(`${user}:${password}`);
  const basic = `Basic ${btoa(String.fromCharCode(...pair))}`;
  /** @type {Api.NewSession} */
  const session = await send("POST", ["session"], undefined, basic);
  keepToken(session.token);
}
