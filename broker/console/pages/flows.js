// The flows, and one of them.

import { call, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, number, sentence, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { go, href, route } from "../lib/route.js";
import { ask } from "../parts/actions.js";
import { form, input, submitButton } from "../parts/form.js";
import { button, callout, card, empty, facts, figures, heading, loaded } from "../parts/layout.js";
import { flowLink, links, messageLink, queueHref, queueLink } from "../parts/links.js";
import { cursor, cursorPager, table } from "../parts/table.js";
import { ago, badge, count, prose, when } from "../parts/values.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Tone} from "../parts/values.js"
 * @import {Flow} from "../types.js"
 */

/** @type {(flow: Flow) => Tone} */
function tone({ state, dead_letters, waits_for, failed, ended_at }) {
  if (!ended_at) return dead_letters > 0 || waits_for === "room" ? "bad" : "busy";
  return state === "completed" && failed === 0 ? "good" : "warn";
}

/** @type {(flow: Flow) => Child} */
const progress = ({ total, pending }) =>
  h(
    "span.row",
    h("progress", { max: total || 1, value: total - pending, "aria-label": "Members ended" }),
    `${number(total - pending)} of ${number(total)}`,
  );

/** @type {(flows: Flow[]) => Child} */
const list = (flows) =>
  table(flows, (it) => it.id, [
    { title: "Flow", cell: (it) => flowLink(it.id) },
    { title: "State", cell: (it) => badge(tone(it), it.state) },
    { title: "Members ended", cell: progress },
    { title: "Failed", kind: "number minor", cell: (it) => count(it.failed, "warn") },
    { title: "Dead", kind: "number minor", cell: (it) => count(it.dead_letters, "bad") },
    { title: "Waits for", kind: "minor", cell: (it) => words(it.waits_for ?? "–") },
    { title: "Closes into", kind: "minor", cell: (it) => queueLink(it.queue) },
    { title: "Made", kind: "number minor", cell: (it) => ago(it.created_at) },
  ]);

export function flowsPage() {
  const all = "all" in route().params;
  /** @type {Live<{flows: Flow[], next_cursor: string | null}>} */
  const reply = live(url(["flows"], { all, after: cursor() }));
  const views = links("Which flows", [
    ["Under way", href("flows"), !all],
    ["Ended too", href("flows", { all: true }), all],
  ]);
  return [
    heading("Flows", views),
    loaded(reply, ({ flows }) =>
      flows.length > 0 ? list(flows) : empty("There are no flows here."),
    ),
    cursorPager(reply.data?.next_cursor ?? null),
  ];
}

/** @type {(flow: Flow) => void} */
const seal = ({ id }) =>
  ask({
    title: `Seal ${id}`,
    body: () => h("p", "Its producer can then add no members, and it closes once they have ended."),
    confirm: () => "Seal the flow",
    run: () => call("POST", url(["flows", id, "seal"])).then(() => `Sealed ${id}.`),
  });

/** @type {(flow: Flow) => void} */
const cancel = ({ id, pending }) =>
  ask({
    title: `Cancel ${id}`,
    isDangerous: true,
    body: () =>
      h(
        "p",
        `This cancels all its pending members, now ${counted(pending, "message")}. Its closing message is still sent.`,
      ),
    confirm: () => "Cancel the flow",
    run: () => call("DELETE", url(["flows", id])).then(() => `Cancelled ${id}.`),
  });

/** @type {(flow: Flow) => Child} */
const details = (it) => [
  callout(tone(it), prose(sentence(it.explanation))),
  figures({
    Members: count(it.total),
    Pending: count(it.pending),
    Succeeded: count(it.succeeded),
    Failed: count(it.failed, "warn"),
    "Dead or held": count(it.dead_letters, "bad"),
  }),
  h(
    "div.columns",
    card(
      "About",
      facts({
        "Closes into": queueLink(it.queue),
        "Closing message": it.closing_message && messageLink(it.queue, it.closing_message),
        "On failure": it.on_failure,
        Parent: it.parent && flowLink(it.parent),
        Made: when(it.created_at),
        Deadline: when(it.deadline_at),
        Ended: when(it.ended_at),
      }),
    ),
    card(
      "Members",
      progress(it),
      may("observe") &&
        form(
          "filters",
          ({ queue }) =>
            go(queueHref(encodeURIComponent(queue.trim()), "messages", { flow: it.id })),
          input("List those in the queue", { name: "queue", required: true }),
          submitButton("List"),
        ),
    ),
  ),
];

/** @type {(id: string) => Child} */
export function flowPage(id) {
  /** @type {Live<Flow>} */
  const reply = live(url(["flows", id]));
  const it = reply.data;
  const actions = it &&
    may("follow", it.queue) &&
    may("send", it.queue) && [
      it.state === "open" && button("Seal", () => seal(it)),
      ["open", "sealed"].includes(it.state) && button("Cancel", () => cancel(it), "danger"),
    ];
  return [
    heading(["Flow ", h("code", id)], it && badge(tone(it), it.state), actions),
    loaded(reply, details),
  ];
}
