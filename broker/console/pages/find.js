// Finding a message by its id, its unique key or its idempotency key.

import { url } from "../lib/api.js";
import { live } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { go, href, route } from "../lib/route.js";
import { filled, form, input, submitButton } from "../parts/form.js";
import { empty, heading, loaded, note } from "../parts/layout.js";
import { messageView } from "./message.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Message} from "../types.js"
 */

/** As the broker spells one, or as SQS does. */
const ID = /^([\da-f]{4}|00000000-0000-4000-[\da-f]{4}-)[\da-f]{12}$/i;

/** @type {(text: string, queue: string) => Child} */
function result(text, queue) {
  const id = ID.test(text.trim()) && text.trim();
  const paths = queue
    ? [
        id && url(["queues", queue, "messages", id]),
        url(["queues", queue, "message"], { "unique-key": text }),
        url(["queues", queue, "message"], { "idempotency-key": text }),
      ]
    : [id && may("observe") && url(["messages", id])];
  /** @type {Live<Message>[]} */
  const replies = paths.flatMap((path) => (path ? [live(path)] : []));
  if (replies.length === 0) return empty("Name the queue to look in.");
  const reply = replies.find((it) => it.failure?.code !== "message_not_found");
  if (reply) return loaded(reply, messageView);
  return empty(
    `No message has the ${queue ? "id or key" : "id"} “${text}”. `,
    "One that has ended is kept only for its queue's retention, and a unique key finds only one that waits.",
  );
}

export function findPage() {
  const { text = "", queue = "" } = route().params;
  return [
    heading("Find a message"),
    form(
      "filters",
      (fields) => go(href("find", filled({ ...fields, queue: fields.queue.trim() }))),
      input("Id or key", { name: "text", value: text, required: true }),
      input("Queue", {
        name: "queue",
        value: queue,
        placeholder: may("observe") && "any, for an id",
      }),
      submitButton("Find"),
    ),
    text ? result(text, queue) : note("A unique key or an idempotency key needs its queue."),
  ];
}
