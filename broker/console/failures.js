// A dead-letter queue by reason, and its redrives.

import { call } from "./api.js";
import { aside, box, button, card, h, redraw } from "./dom.js";
import { counted, number } from "./format.js";

/**
 * @import {Queue} from "./api.js"
 * @import {Browser} from "./messages.js"
 * @typedef {{reason: string, source_queue: string, count: number}} Reason
 * @typedef {{id: number, state: string, total: number, moved: number, skipped: number}} Redrive
 */

/** A summary reads the whole queue, so one of a longer queue is not repeated unasked. */
const CHEAP_DEPTH = 10_000;

/**
 * Redrives the messages that match, once the operator has seen how many they are.
 * @type {(queue: string, filter: {reason?: string, id?: string}) => Promise<void>}
 */
export async function redrive(queue, filter) {
  const { total } = await call("redrive", { queue, filter, dry_run: true });
  if (confirm(`Send ${counted(total, "message")} back to be tried again?`)) {
    await call("redrive", { queue, filter, dry_run: false });
  }
}

export class Failures {
  element = box("stack");
  #reasons = box("stack");
  #redrives = box("stack");
  /** @type {number | undefined} The depth that the summary is of. */
  #depth;

  /** @param {string} queue @param {Browser} browser */
  constructor(queue, browser) {
    this.queue = queue;
    this.browser = browser;
  }

  /** @param {Queue} queue */
  async refresh({ ready, leased, delayed, held }) {
    const depth = ready + leased + delayed + held;
    if (this.#depth === undefined) {
      const all = button("Redrive all", () => redrive(this.queue, {}));
      const count = button("Count again", () => this.#summarize());
      this.element.append(card("By reason", this.#reasons, this.#redrives, box("row", all, count)));
    }
    const isStale = this.#depth === undefined || (depth !== this.#depth && depth < CHEAP_DEPTH);
    this.#depth = depth;
    if (isStale) await this.#summarize();
    /** @type {Redrive[]} */
    const redrives = await call("redrives", { queue: this.queue });
    redraw(this.#redrives, ...redrives.map(progress));
  }

  async #summarize() {
    /** @type {{reasons: Reason[], others: number}} */
    const { reasons, others } = await call("failures", { queue: this.queue });
    const rows = reasons.map(({ reason, source_queue, count }) =>
      box(
        "row",
        h("strong", {}, number(count)),
        box("grow", h("code", {}, reason), aside(`from ${source_queue}`)),
        button("Show", () => this.browser.showReason(reason)),
        button("Redrive", () => redrive(this.queue, { reason })),
      ),
    );
    if (others > 0) rows.push(aside(`${counted(others, "message")} with no reason, or a rare one`));
    redraw(this.#reasons, ...(rows.length > 0 ? rows : [aside("There are no dead letters.")]));
  }
}

/** @type {(redrive: Redrive) => HTMLElement} */
function progress({ id, state, total, moved, skipped }) {
  const cancel = button("Cancel", () => call("cancel-redrive", { id }));
  cancel.id = `cancel-${id}`;
  return box(
    "row",
    h("progress", { max: total || 1, value: moved + skipped, ariaLabel: `Redrive ${id}` }),
    `Redrive ${id} is ${state}: ${number(moved)} of ${number(total)} moved`,
    ["running", "blocked"].includes(state) && cancel,
  );
}
