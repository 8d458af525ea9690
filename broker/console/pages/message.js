// One message: what it holds, what has become of it, and what can be done with it.

import { call, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, counted, fromNow, number, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { ask } from "../parts/actions.js";
import { input, showHeaders } from "../parts/form.js";
import { button, callout, card, facts, heading, loaded, note } from "../parts/layout.js";
import { flowLink, link, messageLink, queueHref, queueLink } from "../parts/links.js";
import { purge, redrive } from "../parts/mend.js";
import { badge, block, when } from "../parts/values.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Tone} from "../parts/values.js"
 * @import {Attempt, Message} from "../types.js"
 */

export const STATES = ["ready", "leased", "delayed", "held"];
/** Those that a queue's retention keeps. */
export const ENDINGS = ["acked", "cancelled", "expired", "dropped"];

/** @type {Record<string, Tone>} */
const TONES = {
  leased: "busy",
  acked: "good",
  held: "warn",
  dead_lettered: "bad",
  expired: "warn",
  dropped: "warn",
};

/** @type {(message: Message) => boolean} */
const isDeadLetter = ({ state, source_queue }) =>
  state === "dead_lettered" || (state === "ready" && source_queue !== null);

/**
 * A dead letter's own count begins again in its dead-letter queue.
 * @type {(message: Message) => number | null}
 */
export const attempts = (message) =>
  (isDeadLetter(message) && message.failures.at(-1)?.attempt) || message.receive_count;

/** @type {(message: Message) => Child} */
export const stateBadge = (message) =>
  isDeadLetter(message)
    ? badge("bad", "dead letter")
    : badge(TONES[message.state] ?? "quiet", message.state);

/** @type {(queue: string, message: Message) => void} */
const cancel = (queue, { id }) =>
  ask({
    title: `Cancel ${id}`,
    isDangerous: true,
    body: () =>
      h("p", "If it is waiting, it is removed. If it is running, its worker is told to stop."),
    confirm: () => "Cancel the message",
    run: async () => {
      const { running } = await call("DELETE", url(["queues", queue, "messages", id]));
      return running ? `The worker of ${id} is being told to stop.` : `Cancelled ${id}.`;
    },
  });

/** @type {(message: Message) => void} */
const reschedule = ({ queue, id }) =>
  ask({
    title: `Reschedule ${id}`,
    body: () =>
      h(
        "div.fields",
        input(
          "After",
          { name: "delay", placeholder: "0s" },
          "Such as 30s or 2h. Blank is at once.",
        ),
        input("Or at", { name: "at", type: "datetime-local" }, "In this browser's time zone."),
      ),
    confirm: () => "Reschedule",
    run: async ({ delay, at }) => {
      if (delay && at) throw new Error("give a delay or a time, not both");
      const due = at ? { at: new Date(at).toISOString() } : { delay: delay || "0s" };
      const { due_at } = await call(
        "POST",
        url(["queues", queue, "messages", id, "reschedule"], due),
      );
      return `Rescheduled ${id}: it is due ${fromNow(due_at)}.`;
    },
  });

/** @type {(message: Message) => Child} */
function actions(message) {
  const { id, queue, state } = message;
  if (isDeadLetter(message) || state === "held") {
    if (may("admin", queue)) {
      return [
        button("Redrive", () => redrive(queue, { id })),
        button("Purge", () => purge(queue, { id }), "danger"),
      ];
    }
  }
  if (!STATES.includes(state) || !may("follow", queue)) return null;
  const isWaiting = state === "delayed" || (state === "ready" && !isDeadLetter(message));
  return [
    isWaiting && button("Reschedule", () => reschedule(message)),
    !message.cancel_requested && button("Cancel", () => cancel(queue, message), "danger"),
  ];
}

/**
 * Text is shown as it was sent. Parsing JSON to indent it would round its large numbers.
 * @type {(title: string, text: string | null | undefined, base64?: string) => Child}
 */
function contents(title, text, base64) {
  if (base64) return card(`${title}, in base64`, block(base64));
  return typeof text === "string" && card(title, text ? block(text) : note("It is empty."));
}

/** @type {(tone: Tone, title: Child, time: string | null, ...more: Child[]) => Child} */
const event = (tone, title, time, ...more) =>
  h("li", { class: `is-${tone}` }, h("h3", title), time && note(when(time)), more);

/** @type {(failure: Attempt) => Child} */
const failure = ({ attempt, reason, at, worker, detail }) =>
  event(
    "bad",
    [attempt ? `Attempt ${attempt} failed: ` : "Failed: ", h("code", reason)],
    at,
    worker && note(`On ${worker}`),
    detail && block(detail),
  );

/** @type {(message: Message) => Child} */
function history({ sent_at, failures, failures_left_out, state, due_at, ended_at }) {
  return h(
    "ol.history",
    sent_at && event("quiet", "Sent", sent_at),
    failures.slice(0, 1).map(failure),
    failures_left_out > 0 &&
      event("quiet", `${counted(failures_left_out, "more failure")}, not kept`, null),
    failures.slice(1).map(failure),
    state === "delayed" && event("quiet", "Due", due_at),
    state === "leased" && event("busy", "Running", null),
    ended_at && event(TONES[state] ?? "quiet", capital(words(state)), ended_at),
  );
}

/** @type {(message: Message) => Child} */
export function messageView(message) {
  const { queue, group, source_queue, headers, replaced_by } = message;
  const about = facts({
    Queue: queueLink(queue),
    "Dead-lettered by": source_queue && queueLink(source_queue),
    Attempts: attempts(message) !== null && number(attempts(message)),
    Priority: message.priority !== null && number(message.priority),
    Group: group && link(queueHref(queue, "groups", { group }), group),
    "Unique key": message.unique_key,
    Flow: message.flow && flowLink(message.flow),
    "Replaced by": replaced_by && messageLink(queue, replaced_by),
  });
  return [
    heading(["Message ", h("code", message.id)], stateBadge(message), actions(message)),
    message.cancel_requested &&
      callout("warn", "It was cancelled, and its worker has yet to stop."),
    message.partial &&
      callout("quiet", "The rest of it was not kept, or needs a right that you lack."),
    message.result_error && callout("warn", `Its result is missing: ${message.result_error}`),
    h(
      "div.columns",
      h(
        "div.stack",
        contents("Body", message.body, message.body_base64),
        contents("Progress", message.progress),
        contents("Result", message.result, message.result_base64),
        contents("Headers", showHeaders(headers ?? {}) || null),
        card("About", about),
      ),
      h("div.stack", card("History", history(message))),
    ),
  ];
}

/** @type {(queue: string, id: string) => Child} */
export function messagePage(queue, id) {
  /** @type {Live<Message>} */
  const reply = live(url(["queues", queue, "messages", id]));
  const isGone = reply.failure?.code === "message_not_found";
  // A redrive takes it to another queue.
  /** @type {Live<Message> | false} */
  const moved = isGone && may("observe") && live(url(["messages", id]));
  const shown = moved && !moved.failure ? moved : reply;
  return [
    !shown.data && heading(["Message ", h("code", id)], ["in ", queueLink(queue)]),
    loaded(shown, messageView),
  ];
}
