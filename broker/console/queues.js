// The first page: every queue, with those that need someone at the top.

import { call, keepFresh } from "./api.js";
import { charts } from "./chart.js";
import { aside, box, figures, h, redraw } from "./dom.js";
import { drain, duration, number } from "./format.js";

/** @import {Queue} from "./api.js" */

/** @type {Record<string, string>} */
const TONES = {
  keeping_up: "good",
  unknown: "quiet",
  overloaded: "bad",
  no_workers: "bad",
  stuck: "bad",
  breaker_open: "bad",
};

/** @type {(queue: Queue) => HTMLElement} */
export function badge({ diagnosis }) {
  const words = diagnosis === "unknown" ? "too little data" : diagnosis.replace("_", " ");
  return h("span", { className: `badge ${TONES[diagnosis] ?? "warn"}` }, words);
}

/**
 * Commands come between backticks.
 * @type {(queue: Queue) => HTMLElement}
 */
export const explanation = (queue) =>
  h("p", {}, ...queue.explanation.split("`").map((it, at) => (at % 2 ? h("code", {}, it) : it)));

/** @type {(name: string) => HTMLElement} */
export const link = (name) => h("a", { href: `#/queue/${name}`, id: `to-${name}` }, name);

/** @type {(queue: Queue) => Record<string, string>} */
export const headline = (queue) => ({
  Ready: number(queue.ready),
  Leased: number(queue.leased),
  "Oldest age": duration(queue.oldest_age_seconds),
  ...(!queue.is_dlq && {
    "Expected wait":
      queue.expected_wait_seconds === null && queue.never_drains
        ? "endless"
        : duration(queue.expected_wait_seconds),
    "Time to drain": drain(queue),
    "Workers advised": number(queue.workers_advised),
  }),
});

/** @type {(queue: Queue) => HTMLElement} */
const summary = (queue) =>
  h(
    "section",
    { className: "card" },
    box("row", h("h2", {}, link(queue.queue)), badge(queue), queue.owner && aside(queue.owner)),
    explanation(queue),
    figures(headline(queue)),
    !queue.is_dlq && charts(queue.points),
  );

/** @type {(left: AbortSignal) => Promise<Node[]>} */
export async function queuesPage(left) {
  const list = box("stack");
  const filter = h("input", {
    type: "search",
    ariaLabel: "Find a queue",
    placeholder: "Find a queue",
  });
  const refresh = async () => {
    const containing = filter.value;
    /** @type {{queues: Queue[], more: number}} */
    const { queues, more } = await call("queues", { containing });
    if (containing !== filter.value) return;
    const notes = [];
    if (more > 0) notes.push(aside(`${number(more)} more are not shown. Find them by name.`));
    if (queues.length === 0)
      notes.push(aside("No queues. Make one with: leaseq queue create NAME"));
    redraw(list, ...queues.map(summary), ...notes);
  };
  filter.oninput = refresh;
  await keepFresh(left, refresh);
  return [box("row", h("h1", { className: "grow" }, "Queues"), filter), list];
}
