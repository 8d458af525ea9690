// Redrives and how they are getting on.

import { call, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, number, rate, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { act } from "./actions.js";
import { depth } from "./health.js";
import { button, card } from "./layout.js";
import { queueLink } from "./links.js";
import { ago, badge } from "./values.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Queue, Redrive} from "../types.js"
 * @import {Tone} from "./values.js"
 */

const BLOCKERS_NAMED = 5;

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
const isUnderWay = ({ state }) => state === "running" || state === "blocked";

/** @type {(redrive: Redrive) => Child} */
export function skips({ skipped, skipped_by_cause }) {
  const causes = Object.entries(skipped_by_cause).map(
    ([cause, count]) => `${number(count)} ${SKIP_CAUSES[cause] ?? words(cause)}`,
  );
  return skipped > 0 && `Skipped ${causes.join("; ") || number(skipped)}.`;
}

/**
 * The broker does not say which of a shared dead-letter queue's sources is in the way, so this
 * gives those that are at their max messages, or else all.
 * @type {(redrive: Redrive) => string[]}
 */
function blockers({ queue, to }) {
  if (to) return [to];
  /** @type {Queue[]} */
  const all = live("queues").data?.queues ?? [];
  const sources = all.filter((it) => it.settings.dead_letter_queue === queue);
  const full = sources.filter((it) => depth(it) >= Number(it.settings.max_messages ?? Infinity));
  return (full.length > 0 ? full : sources).map((it) => it.queue);
}

/** @type {(redrive: Redrive) => Child} */
function blockage(redrive) {
  const names = blockers(redrive);
  const place =
    names.length > 0 && names.length <= BLOCKERS_NAMED
      ? names.map((name, at) => [at > 0 && " or ", queueLink(name)])
      : "the queue that the next message came from";
  return ["It waits for room in ", place, ", or in the next message's group there. "];
}

/** @type {(redrive: Redrive) => Child} */
function remark(redrive) {
  const { state, total, moved, skipped } = redrive;
  const gone = state === "done" ? total - moved - skipped : 0;
  const remarks = [
    state === "blocked" && blockage(redrive),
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
 * Each has the latest first.
 * @type {(all: Redrive[]) => {underWay: Redrive[], ended: Redrive[]}}
 */
export function byProgress(all) {
  const latest = all.toSorted((a, b) => Number(b.id) - Number(a.id));
  return { underWay: latest.filter(isUnderWay), ended: latest.filter((it) => !isUnderWay(it)) };
}

/** @type {(title: string, shown: Redrive[]) => Child} */
export const redriveCard = (title, shown) =>
  shown.length > 0 && card(title, h("ul.list", shown.map(view)));
