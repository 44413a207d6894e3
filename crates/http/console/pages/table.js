// The table of pages.

import { h } from "../core/dom.js";
import { heading } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { balancerPage } from "./balancer.js";
import { groupPage } from "./group.js";
import { groupsPage } from "./groups.js";
import { overviewPage } from "./overview.js";
import { routePage, routesPage } from "./routes.js";
import { clusterSettingsPage } from "./settings.js";
import { topicPage } from "./topic.js";
import { topicsPage } from "./topics.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Feed, Scope } from "../core/feed.js" */
/** @import { Trace } from "../core/trace.js" */
/** @typedef {Scope & {cluster: Feed<Api.Cluster>, trace: Trace}} Context */
/** @typedef {{title: string, view: () => Child}} Page */

/** @param {Context} context @param {string[]} path @returns {Page} */
export function openPage(context, [section, name, tab = ""]) {
  const isList = name === undefined;
  switch (section) {
    case undefined:
      return overviewPage(context);
    case "topics":
      return isList ? topicsPage(context) : topicPage(context, name, tab);
    case "groups":
      return isList ? groupsPage(context) : groupPage(context, name, tab);
    case "balancer":
      return balancerPage(context);
    case "routes":
      return isList ? routesPage(context) : routePage(context, name);
    case "settings":
      return clusterSettingsPage(context, name);
    default:
      return { title: "No such page", view: nowhere };
  }
}

function nowhere() {
  const back = h("a", { href: "#/" }, "Go to the overview");
  return [
    heading({ title: "No such page" }),
    empty("The console has nothing at this address", back),
  ];
}
