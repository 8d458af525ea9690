// Redriving and purging. Each begins with a dry run, and is then held to that run's cutoff, so it
// covers what the question showed and nothing that has come since.

import { call, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, number, words } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { ask, explain } from "./actions.js";
import { filled, input } from "./form.js";
import { callout, empty, note } from "./layout.js";
import { skips } from "./redrives.js";
import { table } from "./table.js";
import { prose } from "./values.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Params} from "../lib/route.js"
 * @import {Redrive, Summary} from "../types.js"
 * @import {Fields} from "./form.js"
 * @typedef {{matched: number, cutoff: string, summary: Summary, finished?: number}} Count
 */

const REASONS_SHOWN = 8;

/** @type {(queue: string, action: string, params: Params) => Promise<any>} */
const post = (queue, action, params) =>
  call("POST", url(["queues", queue, action], params), { isSlow: true });

/** @type {(filter: Params) => string} */
function describe({ exact, reason, ...rest }) {
  const all = { [exact ? "reason" : "failure containing"]: reason, ...rest };
  const given = Object.entries(all).filter(([, value]) => value);
  const conditions = given.map(([name, value]) => `${words(name)} “${value}”`);
  return conditions.length > 0 ? `Only messages with ${conditions.join(", ")}.` : "Every message.";
}

/** @type {(count: Count) => Child} */
function breakdown({ matched, summary, finished }) {
  if (matched === 0) return empty("No message matches.");
  const rows = summary.reasons.slice(0, REASONS_SHOWN);
  const rest = matched - rows.reduce((sum, it) => sum + it.count, 0);
  return [
    rows.length > 0 &&
      table(rows, (it) => JSON.stringify([it.reason, it.source_queue]), [
        { title: "Count", kind: "number", cell: (it) => number(it.count) },
        { title: "Latest failure", kind: "wrap", cell: (it) => h("code", it.reason) },
        { title: "From", cell: (it) => it.source_queue ?? "–" },
      ]),
    rest > 0 && note(`${counted(rest, "message")} with no failure, or a rarer one.`),
    Boolean(finished) && note(`This includes ${counted(finished ?? 0, "finished message")}.`),
    note("Messages that arrive after this count are left alone."),
  ];
}

/**
 * @param {string} verb
 * @param {string} queue
 * @param {Params} filter
 * @param {object} how
 * @param {(cutoff?: string) => Promise<Count>} how.count
 * @param {Child} how.rest What the question has below the count.
 * @param {(cutoff: string, fields: Fields) => Promise<Child>} how.run
 */
async function countAndAsk(verb, queue, filter, { count, rest, run }) {
  /** @type {Count | undefined} */
  let shown;
  let waiting = /** @type {Child} */ (empty("Counting…"));
  ask({
    title: `${verb} ${queue}`,
    isDangerous: verb === "Purge",
    body: () => [
      h("p", describe(filter)),
      shown ? [breakdown(shown), shown.matched > 0 && rest] : waiting,
    ],
    confirm: () => !!shown?.matched && `${verb} ${counted(shown.matched, "message")}`,
    run: async (fields) => {
      const { cutoff, matched } = /** @type {Count} */ (shown);
      // A cutoff does not keep out a message that has been delayed or held without a failure.
      if (filter.state && (shown = await count(cutoff)).matched > matched) {
        throw new Error("more messages are in that state now, so nothing was done; look again");
      }
      return run(cutoff, fields);
    },
  });
  try {
    shown = await count();
  } catch (error) {
    waiting = callout("bad", prose(explain(error)));
  }
  redraw();
}

/** @type {(queue: string, filter: Params) => Promise<void>} */
export const purge = (queue, filter) =>
  countAndAsk("Purge", queue, filter, {
    count: (cutoff) => post(queue, "purge", { ...filter, cutoff, "dry-run": true }),
    rest: callout("bad", "They are removed for good."),
    run: async (cutoff) => {
      const { matched } = await post(queue, "purge", { ...filter, cutoff });
      return `Purged ${counted(matched, "message")} from ${queue}.`;
    },
  });

/** @type {(queue: string, filter: Params) => Promise<void>} */
export const redrive = (queue, filter) =>
  countAndAsk("Redrive", queue, filter, {
    count: async (earlier) => {
      // Naming a target keeps the count from needing a right on every source, which `to` may spare.
      const params = { ...filter, cutoff: earlier, to: queue, "dry-run": true };
      const { total, cutoff } = await post(queue, "redrive", params);
      const failures = url(["queues", queue, "failures"], { ...filter, cutoff });
      return { matched: total, cutoff, summary: await call("GET", failures, { isSlow: true }) };
    },
    rest: h(
      "div.fields",
      input("Rate", { name: "rate", placeholder: "all at once" }, "Such as 50/s or 100/m."),
      input("To", { name: "to", placeholder: "where each came from" }, "Each gets fresh attempts."),
    ),
    run: async (cutoff, fields) => {
      /** @type {Redrive} */
      const begun = await post(queue, "redrive", { ...filter, cutoff, ...filled(fields) });
      if (begun.state !== "done") return `Redrive ${begun.id} has begun.`;
      return [`Redrove ${counted(begun.moved, "message")}. `, skips(begun)];
    },
  });
