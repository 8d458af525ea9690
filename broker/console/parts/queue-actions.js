// The questions that make, pause, feed and delete a queue.

import { call, newKey, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { act, ask } from "./actions.js";
import { filled, input, parseHeaders, textarea } from "./form.js";
import { depth } from "./health.js";
import { button, callout } from "./layout.js";
import { messageLink, queueHref } from "./links.js";
import { changedSettings, settingFields } from "./settings.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Queue} from "../types.js"
 */

export const createQueue = () =>
  ask({
    title: "New queue",
    body: () => [
      input(
        "Name",
        { name: "name", required: true },
        "Letters, digits, dots, hyphens and underscores.",
      ),
      h("details", h("summary", "Settings"), settingFields({}, false)),
    ],
    confirm: () => "Create",
    run: async ({ name, ...fields }) => {
      await call("PUT", url(["queues", name]), { body: changedSettings({}, fields) });
      go(queueHref(name));
      return `Created ${name}.`;
    },
  });

/** @type {(queue: Queue) => void} */
export const deleteQueue = (queue) =>
  ask({
    title: `Delete ${queue.queue}`,
    isDangerous: true,
    body: () => [
      callout(
        "bad",
        `It has ${counted(depth(queue), "message")}. They go with it for good, as do any that `,
        "arrive meanwhile. Its dead-letter queue stays.",
      ),
      input("Type its name to confirm", { name: "name", required: true }),
    ],
    confirm: () => "Delete the queue",
    run: async ({ name }) => {
      if (name !== queue.queue) throw new Error("that is not its name");
      await call("DELETE", url(["queues", name]));
      go(href(""));
      return `Deleted ${name}.`;
    },
  });

/** @type {(queue: string, group?: string) => string} */
const subject = (queue, group) => (group === undefined ? queue : `the group “${group}”`);

/** @type {(queue: string, group?: string) => void} */
const pause = (queue, group) =>
  ask({
    title: `Pause ${subject(queue, group)}`,
    body: () => [
      h("p", "Nothing is delivered while it is paused. Sends and running jobs go on."),
      input("For", { name: "for", placeholder: "until it is resumed" }, "Such as 15m or 2h."),
    ],
    confirm: () => "Pause",
    run: async (fields) => {
      await call("POST", url(["queues", queue, "pause"], { group, ...filled(fields) }));
      return `Paused ${subject(queue, group)}.`;
    },
  });

/** @type {(queue: string, group?: string) => Promise<void>} */
export const resume = (queue, group) =>
  act(async () => {
    await call("POST", url(["queues", queue, "resume"], { group }));
    return `Resumed ${subject(queue, group)}.`;
  });

/** @type {(of: {queue: string, group?: string, paused: boolean}) => Child} */
export const pauseButton = ({ queue, group, paused }) =>
  paused
    ? button("Resume", () => resume(queue, group))
    : button("Pause", () => pause(queue, group));

/** @type {(queue: string) => void} */
export function sendMessage(queue) {
  /** @type {Map<string, string>} Trying the same again after a lost reply sends it once. */
  const keys = new Map();
  ask({
    title: `Send to ${queue}`,
    body: () => [
      textarea("Body", { name: "body", rows: 6 }),
      textarea("Headers", { name: "headers", rows: 2 }, "One NAME=VALUE on each line."),
      h(
        "div.fields",
        input("Delay", { name: "delay", placeholder: "none" }, "Such as 30s or 2h."),
        input("Priority", { name: "priority", type: "number", min: 0, max: 9, placeholder: "0" }),
        input("Group", { name: "group" }),
        input("Unique key", { name: "unique_key" }),
      ),
    ],
    confirm: () => "Send",
    run: async ({ body, headers, priority, ...rest }) => {
      const message = {
        body,
        headers: parseHeaders(headers),
        priority: +priority,
        ...filled(rest),
      };
      const json = JSON.stringify({ messages: [message] });
      const key = keys.get(json) ?? newKey();
      keys.clear();
      keys.set(json, key);
      const { results } = await call("POST", url(["queues", queue, "send-batch"]), {
        body: json,
        key,
      });
      if (results[0].error) throw new Error(results[0].error.message);
      return [
        results[0].duplicate ? "It is already there, as " : "Sent ",
        messageLink(queue, results[0].id),
      ];
    },
  });
}
