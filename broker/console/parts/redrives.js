// Redrives and how they are getting on.

import { call, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, number, rate, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { act } from "./actions.js";
import { ago, badge, button, queueLink } from "./layout.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Redrive} from "../types.js"
 * @import {Tone} from "./layout.js"
 */

/** @type {Record<string, Tone>} */
const TONES = { running: "busy", blocked: "bad", done: "good" };

/** @type {Record<string, string>} */
const SKIP_CAUSES = {
  leased: "leased to a worker",
  no_queue: "with no source queue to go back to",
  too_large: "too large for the target's max bytes",
  damaged: "damaged on disk",
};

/** @type {() => Live<{redrives: Redrive[]}>} */
export const redrives = () => live("redrives");

/** @type {(redrive: Redrive) => boolean} */
export const isUnderWay = ({ state }) => state === "running" || state === "blocked";

/** @type {(redrive: Redrive) => Child} */
export function skips({ skipped, skipped_by_cause }) {
  const causes = Object.entries(skipped_by_cause).map(
    ([cause, count]) => `${number(count)} ${SKIP_CAUSES[cause] ?? words(cause)}`,
  );
  return skipped > 0 && `Skipped ${causes.join("; ") || number(skipped)}.`;
}

/** @type {(redrive: Redrive) => Child} */
function remark(redrive) {
  const { state, to, total, moved, skipped } = redrive;
  const gone = state === "done" ? total - moved - skipped : 0;
  const remarks = [
    state === "blocked" && [
      to ? queueLink(to) : "The queue that the next message came from",
      " is full, or that message's group in it is. This goes on once there is room. ",
    ],
    skips(redrive),
    gone > 0 && ` ${number(gone)} had left the queue before their turn.`,
  ];
  return remarks.some(Boolean) && h("p.warn", remarks);
}

/** @type {(redrive: Redrive) => Child} */
function view(redrive) {
  const { id, queue, to, state, total, moved, skipped, per_second } = redrive;
  const cancel = async () => {
    const stopped = await call("DELETE", url(["redrives", id]));
    return `Redrive ${id} has stopped, with ${number(stopped.moved)} moved.`;
  };
  const left = state === "running" && per_second && (total - moved - skipped) / per_second;
  return h(
    "li.redrive",
    { key: id },
    h(
      "div.row",
      badge(TONES[state] ?? "quiet", state),
      h("span.grow", `Redrive ${id} of `, queueLink(queue), to && [" to ", queueLink(to)]),
      h("span.quiet", "began ", ago(redrive.started_at)),
      isUnderWay(redrive) && may("admin", queue) && button("Cancel", () => act(cancel)),
    ),
    h(
      "div.row",
      h("progress", { max: total || 1, value: moved + skipped, "aria-label": `Redrive ${id}` }),
      h(
        "span",
        `${number(moved)} of ${number(total)} moved`,
        per_second !== null && ` at ${rate(per_second)}`,
        !!left && `, ${duration(left)} to go`,
      ),
    ),
    remark(redrive),
  );
}

/**
 * All that are under way, and then the latest that have ended.
 * @type {(all: Redrive[], mostEnded: number) => Child}
 */
export function redriveList(all, mostEnded) {
  const latest = all.toSorted((a, b) => Number(b.id) - Number(a.id));
  const ended = latest.filter((it) => !isUnderWay(it)).slice(0, mostEnded);
  const shown = [...latest.filter(isUnderWay), ...ended];
  return shown.length > 0 && h("ul.list", shown.map(view));
}
