// A queue's messages, by a filter. Looking changes nothing.

import { url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { may } from "../../lib/rights.js";
import { go, route } from "../../lib/route.js";
import { filled, form, input, select, submitButton } from "../../parts/form.js";
import { hasDeadLetters } from "../../parts/health.js";
import { button, empty, loaded } from "../../parts/layout.js";
import { link, messageLink, queueHref } from "../../parts/links.js";
import { purge, redrive } from "../../parts/mend.js";
import { cursor, cursorPager, table } from "../../parts/table.js";
import { ago } from "../../parts/values.js";
import { ENDINGS, STATES, attempts, stateBadge } from "../message.js";

/**
 * @import {Child} from "../../lib/dom.js"
 * @import {Live} from "../../lib/live.js"
 * @import {Fields} from "../../parts/form.js"
 * @import {Message, Queue} from "../../types.js"
 */

const PAGE_ROWS = 25;
const PREVIEW_CHARACTERS = 200;
const TEXT_FILTERS = {
  reason: "Failure",
  source: "From queue",
  group: "Group",
  header: "Header",
  flow: "Flow",
};

/** @type {(fields: Fields) => Fields} */
function toFilter(fields) {
  const names = ["state", ...Object.keys(TEXT_FILTERS), ...(fields.reason ? ["exact"] : [])];
  return filled(Object.fromEntries(names.map((name) => [name, fields[name] ?? ""])));
}

/** @type {(queue: string, filter: Fields) => Child} */
const filters = (queue, filter) =>
  form(
    "filters",
    (fields) => go(queueHref(queue, "messages", toFilter(fields))),
    select("State", ["", ...STATES, ...ENDINGS], { name: "state", value: filter.state ?? "" }),
    Object.entries(TEXT_FILTERS).map(([name, label]) =>
      input(label, {
        name,
        value: filter[name] ?? "",
        placeholder: name === "header" && "NAME=VALUE",
      }),
    ),
    h(
      "label.check",
      h("input", { type: "checkbox", name: "exact", value: "true", checked: !!filter.exact }),
      "Whole reason",
    ),
    submitButton("Search"),
  );

/** @type {(text: string | null | undefined) => Child} */
const preview = (text) => h("code", text?.slice(0, PREVIEW_CHARACTERS));

/** @type {(messages: Message[]) => Child} */
const list = (messages) =>
  table(messages, (it) => it.id, [
    { title: "Id", cell: (it) => messageLink(it.queue, it.id) },
    { title: "State", cell: stateBadge },
    {
      title: "Body",
      kind: "text",
      cell: (it) => [
        it.headers?.task && h("strong", `${it.headers.task} `),
        it.body_base64 ? h("span.quiet", "binary") : preview(it.body),
      ],
    },
    {
      title: "Latest failure",
      kind: "text minor",
      cell: (it) => preview(it.failures.at(-1)?.reason),
    },
    { title: "Attempts", kind: "number minor", cell: (it) => number(attempts(it)) },
    { title: "Sent", kind: "number minor", cell: (it) => ago(it.sent_at) },
    {
      title: "Due",
      kind: "number minor",
      cell: (it) => ago(it.state === "delayed" ? it.due_at : null),
    },
  ]);

/** @type {(queue: Queue, filter: Fields) => Child} */
function none({ queue, settings }, filter) {
  if (cursor()) return empty("There is nothing further.");
  if (Object.keys(filter).length === 0) return empty("The queue is empty.");
  const isUnkept = ENDINGS.includes(filter.state) && !settings.retention;
  return empty(
    "No message matches. ",
    isUnkept && "Without a retention, the queue keeps none that has ended. ",
    link(queueHref(queue, "messages"), "Show all"),
  );
}

/** @type {(queue: Queue) => Child} */
export function messagesTab(queue) {
  const [name, filter] = [queue.queue, toFilter(route().params)];
  const page = url(["queues", name, "messages"], { ...filter, max: PAGE_ROWS, after: cursor() });
  /** @type {Live<{messages: Message[], next_cursor: string | null}>} */
  const reply = live(page, { isSlow: true });
  const messages = reply.data?.messages ?? [];
  const which = Object.keys(filter).length > 0 ? "all that match" : "all";
  const canRedrive =
    !ENDINGS.includes(filter.state) && (filter.state === "held" || hasDeadLetters(queue));
  const actions = [
    canRedrive && button(`Redrive ${which}`, () => redrive(name, filter)),
    button(`Purge ${which}`, () => purge(name, filter), "danger"),
  ];
  return [
    filters(name, filter),
    h(
      "div.row",
      h("h2.grow", "Oldest first"),
      messages.length > 0 && may("admin", name) && actions,
    ),
    loaded(reply, () => (messages.length > 0 ? list(messages) : none(queue, filter))),
    cursorPager(reply.data?.next_cursor ?? null),
  ];
}
