// Pausing and resuming the balancer.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { ask } from "../parts/dialog.js";

const PAUSING =
  "No consumer, leader or replica will be moved for load, and drains will wait. Moves in flight " +
  "run to their end, and advice goes on.";
const RESUMING = "Consumers, leaders and replicas will again be moved when load is uneven.";

/** @param {boolean} isPaused */
export function toggleBalancer(isPaused) {
  const verb = isPaused ? "Resume" : "Pause";
  ask({
    title: `${verb} balancing`,
    verb,
    fields: () => h("p", null, isPaused ? RESUMING : PAUSING),
    async run() {
      await send("POST", ["balance", verb.toLowerCase()]);
      return `${verb}d balancing.`;
    },
  });
}
