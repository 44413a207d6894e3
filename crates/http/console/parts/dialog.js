// Every change goes through here: fill in, review what would happen, confirm.

import { asRefusal, events } from "../core/api.js";
import { h, render } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { button, valuesOf } from "./controls.js";
import { notice, prose } from "./states.js";

/** @import { Child } from "../core/dom.js" */
/** @typedef {Record<string, string>} Values */
/**
 * @typedef {object} Action
 * @property {string} title
 * @property {string} verb On the button that makes the change.
 * @property {boolean} [destroys]
 * @property {(values: Values) => Child} fields
 * @property {(values: Values) => Promise<Child>} [review] Changes nothing. Without it, there is one step.
 * @property {(values: Values) => Promise<string>} run Answers with what was done.
 */

const TOAST_MS = 5000;
let toastTimer = 0;

/** @param {Action} action */
export function ask(action) {
  new Dialog(action).open();
}

class Dialog {
  #element = document.createElement("dialog");
  /** @type {Values} */
  #values = {};
  /** @type {Child} */
  #review = null;
  #problem = "";
  #isBusy = false;

  /** @param {Action} action */
  constructor(action) {
    this.action = action;
  }

  open() {
    const [element, life] = [this.#element, new AbortController()];
    element.ariaLabel = this.action.title;
    element.onclose = () => {
      life.abort();
      element.remove();
    };

    addEventListener("hashchange", () => element.close(), { signal: life.signal });
    this.#draw();
    document.body.appendChild(element).showModal();
  }

  get #isLastStep() {
    return !this.action.review || this.#review !== null;
  }

  #draw() {
    const { title, fields } = this.action;
    const isReviewing = this.#review !== null;
    const form = h(
      "form",
      { oninput: this.#note, onsubmit: this.#submit },
      h("h2", null, title),
      h("fieldset", { hidden: isReviewing }, fields(this.#values)),
      isReviewing && h("div.review", { tabindex: -1 }, this.#review),
      this.#problem && notice("critical", prose(this.#problem)),
      h("footer", null, this.#buttons()),
    );
    render(this.#element, form);
  }

  #buttons() {
    const kind = this.#isLastStep && this.action.destroys ? "danger" : "primary";
    const label = this.#isLastStep ? this.action.verb : "Review";
    return [
      this.#review !== null && button("Back", () => this.#step(null), "back", { key: "back" }),
      button("Cancel", () => this.#element.close()),
      h("button", { key: "go", class: kind, "aria-busy": this.#isBusy && "true" }, label),
    ];
  }

  /** The focus leaves the button, so that a held key confirms nothing. @param {Child} review */
  #step(review) {
    [this.#review, this.#problem] = [review, ""];
    this.#draw();
    const first = this.#element.querySelector(review ? ".review" : "input, select");
    if (first instanceof HTMLElement) first.focus();
  }

  /** What is confirmed is what was reviewed, even if typing went on. @param {Event} event */
  #note = (event) => {
    if (this.#isBusy) return;
    this.#values = valuesOf(event.currentTarget);
    this.#draw();
  };

  /** @param {Event} event */
  #submit = async (event) => {
    event.preventDefault();
    if (this.#isBusy) return;
    if (this.#review === null) this.#values = valuesOf(event.currentTarget);
    [this.#isBusy, this.#problem] = [true, ""];
    this.#draw();
    try {
      if (this.#isLastStep) await this.#run();
      else this.#step(await this.action.review?.(this.#values));
    } catch (thrown) {
      this.#problem = sentence(asRefusal(thrown).message);
      if (!this.#element.open) toast(this.#problem);
    }
    this.#isBusy = false;
    this.#draw();
  };

  async #run() {
    toast(await this.action.run(this.#values));
    this.#element.close();
    events.dispatchEvent(new Event("change"));
  }
}

/** @param {string} text */
function toast(text) {
  const place = /** @type {Element} */ (document.getElementById("toast"));
  render(place, h("p", null, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(place, null), TOAST_MS);
}
