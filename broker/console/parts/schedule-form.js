// The question that makes or changes a schedule.

import { call, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, href } from "../lib/route.js";
import { ask } from "./actions.js";
import { filled, input, parseHeaders, select, showHeaders, textarea } from "./form.js";

/**
 * @import {Schedule} from "../types.js"
 * @import {Fields} from "./form.js"
 */

/** @type {(schedule?: Schedule) => Fields} */
const toFields = (it) => ({
  queue: it?.queue ?? "",
  cron: it?.cron ?? "",
  timezone: it?.timezone ?? "",
  every: it?.every_seconds ? `${it.every_seconds}s` : "",
  missed: it?.missed ?? "latest",
  overlap: it?.overlap ?? "skip",
  body: it?.body ?? "",
  headers: showHeaders(it?.headers ?? {}),
});

/** @type {(schedule?: Schedule) => void} */
export function editSchedule(schedule) {
  const before = toFields(schedule);
  const field = (/** @type {string} */ name) => ({ name, value: before[name] });
  ask({
    title: schedule ? `Change ${schedule.name}` : "New schedule",
    body: () => [
      h(
        "div.fields",
        !schedule && input("Name", { name: "name", required: true }),
        input("Queue", { ...field("queue"), required: true }),
        input("Cron", field("cron"), "Such as 30 2 * * * or @daily."),
        input("Time zone", { ...field("timezone"), placeholder: "UTC" }, "Such as Europe/Berlin."),
        input("Or every", field("every"), "Such as 15m."),
        select(
          "Missed times",
          ["latest", "all", "skip"],
          field("missed"),
          "Which are sent after downtime.",
        ),
        select("Overlap", ["skip", "allow"], field("overlap"), "While the last has not ended."),
      ),
      textarea(
        "Body",
        { ...field("body"), rows: 3 },
        schedule?.body_base64 && "Blank keeps its bytes.",
      ),
      textarea("Headers", { ...field("headers"), rows: 2 }, "One NAME=VALUE on each line."),
    ],
    confirm: () => (schedule ? "Save" : "Create"),
    run: async ({ name = schedule?.name ?? "", ...fields }) => {
      if (fields.cron && fields.every)
        throw new Error("give a cron expression or an interval, not both");
      // A browser changes the line breaks of a field that nobody has touched.
      const lines = (/** @type {string} */ text) => text.replaceAll(/\r\n?/g, "\n");
      const changed = Object.entries(fields).filter(
        ([key, it]) => lines(it) !== lines(before[key]),
      );
      const { body, headers, timezone, ...rest } = Object.fromEntries(changed);
      const settings = {
        ...filled(rest),
        body,
        timezone: timezone === "" ? (fields.cron ? "UTC" : undefined) : timezone,
        headers: headers === undefined ? undefined : parseHeaders(headers),
      };
      await call(schedule ? "PATCH" : "PUT", url(["schedules", name]), { body: settings });
      go(href(`schedule/${name}`));
      return `Saved ${name}.`;
    },
  });
}
