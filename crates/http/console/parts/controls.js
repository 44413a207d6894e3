// Buttons and fields. A field holds its own value: `value` is only what it begins with.

import { entered, h } from "../core/dom.js";

/** @import { Child, Props } from "../core/dom.js" */
/** @typedef {[value: string, label: string][]} Choices */

/** @param {Child} label @param {() => unknown} action @param {string} [kind] @param {Props} [props] */
export function button(label, action, kind, props) {
  return h("button", { type: "button", class: kind, onclick: () => action(), ...props }, label);
}

/** @param {string} label @param {string} value @param {(text: string) => void} onText */
export function searchBox(label, value, onText) {
  const oninput = (/** @type {Event} */ event) => onText(entered(event));
  const hints = { placeholder: label, "aria-label": label, "aria-keyshortcuts": "/" };
  return h("input", { type: "search", value, oninput, spellcheck: "false", ...hints });
}

/** @param {string} label @param {Choices} choices @param {string} chosen @param {(value: string) => void} choose */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map(([value, text]) =>
    button(text, () => choose(value), "", { "aria-pressed": String(value === chosen) }),
  );
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => void} onToggle */
export function checkbox(label, checked, onToggle) {
  const box = h("input", { type: "checkbox", checked, onchange: () => onToggle(!checked) });
  return h("label.check", null, box, label);
}

/** @param {string} label @param {string} name @param {Props} [props] @param {Child} [hint] */
export function field(label, name, props, hint) {
  const input = h("input", { name, autocomplete: "off", spellcheck: "false", ...props });
  return labelled(label, name, input, hint);
}

/** @param {string} label @param {string} name @param {Choices} choices @param {string} [chosen] @param {Child} [hint] */
export function choice(label, name, choices, chosen, hint) {
  const options = choices.map(([value, text]) =>
    h("option", { key: value, value, selected: value === chosen }, text),
  );
  return labelled(label, name, h("select", { name }, options), hint);
}

/** @param {string} label @param {string} key @param {Child} control @param {Child} hint */
function labelled(label, key, control, hint) {
  const line = h("label", null, h("span", null, label), control);
  return h("div.field", { key }, line, hint && h("small", null, hint));
}

/** @param {EventTarget | null} form @returns {Record<string, string>} */
export function valuesOf(form) {
  const data = form instanceof HTMLFormElement ? [...new FormData(form)] : [];
  return Object.fromEntries(data.map(([name, value]) => [name, String(value)]));
}

/** An offset is typed as text, since a number field would round it. */
export const OFFSET = { required: true, inputmode: "numeric", pattern: "0|[1-9][0-9]{0,18}" };
export const TIME = { required: true, type: "datetime-local", step: 1 };
export const PARTITIONS = { placeholder: "All", pattern: " *[0-9]+( *, *[0-9]+)* *" };
