// Changing one setting.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { choice, field } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { facts } from "../parts/layout.js";
import { prose } from "../parts/states.js";

/** @import { Choices } from "../parts/controls.js" */
/** @import { Values } from "../parts/dialog.js" */
/** `source` is what the API calls a value that was set at `path`. @typedef {{path: string[], source: string, label: string}} Owner */

/** @type {Choices} */
const WAYS = [
  ["set", "Give it a value"],
  ["unset", "Go back to what it inherits"],
];
/** @type {Choices} */
const TRUTHS = [
  ["true", "true"],
  ["false", "false"],
];

/** @param {Owner} owner @param {Api.Setting} setting */
export function changeSetting(owner, setting) {
  const { name } = setting;
  /** @param {Values} values @param {boolean} dry_run */
  const change = ({ way, value }, dry_run) => {
    const edit = way === "unset" ? { unset: [name] } : { set: { [name]: value } };
    return send("PATCH", [...owner.path, "settings"], { ...edit, dry_run });
  };
  ask({
    title: `Change ${name}`,
    verb: "Change setting",
    fields: ({ way }) => [
      h("p", null, prose(setting.documentation)),
      setting.source === owner.source && choice("Change", "way", WAYS),
      way !== "unset" && valueField(setting),
    ],
    async review(values) {
      await change(values, true);
      return facts([
        ["For", owner.label],
        ["Now", h("code", null, setting.value ?? "not set")],
        ["Becomes", values.way === "unset" ? "What it inherits" : h("code", null, values.value)],
      ]);
    },
    async run(values) {
      await change(values, false);
      return `Changed ${name}.`;
    },
  });
}

/** @param {Api.Setting} setting */
function valueField({ kind, value }) {
  if (kind === "boolean") return choice("Value", "value", TRUTHS, value ?? "");
  return field("Value", "value", { value }, kind === "list" && "With commas between the items.");
}
