// The schedules, and one of them.

import { call, newKey, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, number, sentence, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { go, href } from "../lib/route.js";
import { act, ask } from "../parts/actions.js";
import { showHeaders } from "../parts/form.js";
import { button, callout, card, empty, facts, heading, loaded } from "../parts/layout.js";
import { link, messageLink, queueLink } from "../parts/links.js";
import { editSchedule } from "../parts/schedule-form.js";
import { cursor, cursorPager, table } from "../parts/table.js";
import { ago, badge, block, count, prose, when } from "../parts/values.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Schedule} from "../types.js"
 */

/** @type {(schedule: Schedule) => Child} */
const timing = ({ cron, timezone, every_seconds }) =>
  cron ? [h("code", cron), " ", h("span.quiet", timezone)] : `every ${duration(every_seconds)}`;

/** @type {(schedule: Schedule) => Child} */
const status = ({ cause }) =>
  badge(
    cause ? (["paused", "overlap"].includes(cause) ? "warn" : "bad") : "good",
    cause ?? "on time",
  );

/** @type {(schedule: Schedule) => void} */
function trigger({ name, queue }) {
  const key = newKey();
  ask({
    title: `Run ${name} now`,
    body: () => h("p", `This sends its message to ${queue} once more, beside its usual times.`),
    confirm: () => "Send it",
    run: async () => {
      const { id } = await call("POST", url(["schedules", name, "trigger"]), { key });
      return ["Sent ", messageLink(queue, id)];
    },
  });
}

/** @type {(schedule: Schedule) => void} */
const remove = ({ name }) =>
  ask({
    title: `Delete ${name}`,
    isDangerous: true,
    body: () => h("p", "It sends nothing more. What it has sent stays."),
    confirm: () => "Delete the schedule",
    run: async () => {
      await call("DELETE", url(["schedules", name]));
      go(href("schedules"));
      return `Deleted ${name}.`;
    },
  });

/** @type {(schedule: Schedule) => Child} */
function actions(schedule) {
  const { name, paused } = schedule;
  const toggle = async () => {
    await call("POST", url(["schedules", name, paused ? "resume" : "pause"]));
    return `${paused ? "Resumed" : "Paused"} ${name}.`;
  };
  return [
    button("Run now", () => trigger(schedule)),
    button(paused ? "Resume" : "Pause", () => act(toggle)),
  ];
}

/** @type {(schedules: Schedule[]) => Child} */
const list = (schedules) =>
  table(schedules, (it) => it.name, [
    {
      title: "Schedule",
      kind: "text name",
      cell: (it) => link(href(`schedule/${it.name}`), it.name),
    },
    { title: "Status", cell: status },
    { title: "Queue", kind: "minor", cell: (it) => queueLink(it.queue) },
    { title: "When", kind: "minor", cell: timing },
    { title: "Next", kind: "number", cell: (it) => ago(it.next_at) },
    { title: "Last", kind: "number minor", cell: (it) => ago(it.last_at) },
    { title: "Sent", kind: "number minor", cell: (it) => count(it.sent) },
    { title: "Skipped", kind: "number minor", cell: (it) => count(it.skipped, "warn") },
    { title: "", kind: "actions minor", cell: (it) => may("admin", it.queue) && actions(it) },
  ]);

export function schedulesPage() {
  /** @type {Live<{schedules: Schedule[], next_cursor: string | null}>} */
  const reply = live(url(["schedules"], { after: cursor() }));
  return [
    heading("Schedules", null, may("admin") && button("New schedule", () => editSchedule())),
    loaded(reply, ({ schedules }) =>
      schedules.length > 0 ? list(schedules) : empty("There are no schedules here."),
    ),
    cursorPager(reply.data?.next_cursor ?? null),
  ];
}

/** @type {(schedule: Schedule) => Child} */
function details(it) {
  const skips = Object.entries(it.skipped_by_cause).filter(([, times]) => times > 0);
  const causes = skips.map(([cause, times]) => `${number(times)} ${words(cause)}`).join(", ");
  const times = facts({
    When: timing(it),
    Next: when(it.next_at),
    Last: when(it.last_at),
    "Last message": it.last_message && messageLink(it.queue, it.last_message),
    Sent: number(it.sent),
    Skipped: causes || number(it.skipped),
    "Missed times": it.missed,
    Overlap: it.overlap,
  });
  const headers = showHeaders(it.headers);
  return [
    it.explanation && callout("warn", prose(sentence(it.explanation))),
    h(
      "div.columns",
      card("Times", times),
      card(
        "Its message",
        facts({ Queue: queueLink(it.queue), Priority: number(it.priority), Group: it.group }),
        headers && [h("h3", "Headers"), block(headers)],
        it.body && [h("h3", "Body"), block(it.body)],
        it.body_base64 && [h("h3", "Body, in base64"), block(it.body_base64)],
      ),
    ),
  ];
}

/** @type {(name: string) => Child} */
export function schedulePage(name) {
  /** @type {Live<Schedule>} */
  const reply = live(url(["schedules", name]));
  const it = reply.data;
  const all = it &&
    may("admin", it.queue) && [
      actions(it),
      button("Edit", () => editSchedule(it)),
      button("Delete", () => remove(it), "danger"),
    ];
  return [heading(name, it && status(it), all), loaded(reply, details)];
}
