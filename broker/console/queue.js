// One queue: its forecast, its failures and its messages.

import { call, keepFresh } from "./api.js";
import { charts } from "./chart.js";
import { aside, box, button, figures, h, redraw } from "./dom.js";
import { Failures } from "./failures.js";
import { duration, number, percent, rate } from "./format.js";
import { Browser } from "./messages.js";
import { badge, explanation, headline, link } from "./queues.js";

/** @import {Queue} from "./api.js" */

/** @type {(queue: Queue) => Record<string, string>} */
const details = (queue) => ({
  Delayed: number(queue.delayed),
  Held: number(queue.held),
  Arrivals: rate(queue.arrival_rate),
  ...(!queue.is_dlq && {
    Completions: rate(queue.completion_rate),
    "Job time": duration(queue.job_seconds),
    Workers: number(queue.workers),
    Utilisation: percent(queue.utilisation),
  }),
  ...(queue.age_target_seconds !== null && { "Age target": duration(queue.age_target_seconds) }),
});

/** @type {(name: string, left: AbortSignal) => Promise<Node[]>} */
export async function queuePage(name, left) {
  const [overview, browser] = [box("stack"), new Browser(name)];
  const failures = new Failures(name, browser);

  const refresh = async () => {
    /** @type {Queue} */
    const queue = await call("queue", { queue: name });
    const toggle = button(queue.paused ? "Resume" : "Pause", async () => {
      await call("pause", { queue: name, paused: !queue.paused });
      await refresh();
    });
    toggle.id = "pause";
    const dlq = queue.dead_letter_queue;
    redraw(
      overview,
      box(
        "row",
        h("h1", {}, name),
        badge(queue),
        box("grow", queue.owner && aside(queue.owner)),
        toggle,
      ),
      box(
        "card",
        explanation(queue),
        figures({ ...headline(queue), ...details(queue) }),
        charts(queue.points),
        dlq && h("p", { className: "quiet" }, "Its dead letters go to ", link(dlq)),
      ),
    );
    if (queue.is_dlq) await failures.refresh(queue);
  };
  await Promise.all([keepFresh(left, refresh), browser.search()]);
  return [overview, failures.element, browser.element];
}
