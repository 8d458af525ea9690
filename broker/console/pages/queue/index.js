// One queue: what every tab of it shows.

import { url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { capital, duration } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { may } from "../../lib/rights.js";
import { diagnosis, isInTrouble, lateness, targetSeconds, tone } from "../../parts/health.js";
import { button, callout, heading, loaded } from "../../parts/layout.js";
import { links, queueHref } from "../../parts/links.js";
import { pauseButton, sendMessage } from "../../parts/queue-actions.js";
import { byProgress, redriveCard, redrives } from "../../parts/redrives.js";
import { ago, prose } from "../../parts/values.js";
import { failuresTab } from "./failures.js";
import { groupsTab } from "./groups.js";
import { messagesTab } from "./messages.js";
import { settingsTab } from "./settings.js";
import { summaryTab } from "./summary.js";

/**
 * @import {Child} from "../../lib/dom.js"
 * @import {Live} from "../../lib/live.js"
 * @import {Queue} from "../../types.js"
 */

const ENDED_REDRIVES_SHOWN = 3;

/** @type {Record<string, (queue: Queue) => Child>} */
const TABS = {
  summary: summaryTab,
  messages: messagesTab,
  failures: failuresTab,
  groups: groupsTab,
  settings: settingsTab,
};

/** @type {(queue: Queue) => Child} */
function verdict(queue) {
  const [age, target] = [queue.oldest_age_seconds, targetSeconds(queue) ?? null].map(duration);
  const isLateUnsaid = lateness(queue) > 1 && queue.diagnosis !== "late";
  return callout(
    isInTrouble(queue) ? "bad" : tone(queue),
    isLateUnsaid && `The oldest message is ${age} old, and the target is ${target}. `,
    prose(queue.explanation),
    queue.resumes_at && [" It resumes ", ago(queue.resumes_at), "."],
  );
}

/** @type {(name: string, tab?: string) => Child} */
export function queuePage(name, tab = "summary") {
  /** @type {Live<Queue>} */
  const reply = live(url(["queues", name]));
  const queue = reply.data;
  const own = redrives().data?.redrives.filter((it) => it.queue === name) ?? [];
  const { underWay, ended } = byProgress(own);
  const tabs = links(
    "Views of the queue",
    Object.keys(TABS).map((it) => [capital(it), queueHref(name, it), it === tab]),
    "tabs",
  );
  return [
    heading(
      name,
      queue && [diagnosis(queue), h("span.quiet", queue.settings.owner)],
      queue && may("send", name) && button("Send a message", () => sendMessage(name)),
      queue && may("admin", name) && pauseButton(queue),
    ),
    loaded(reply, (it) => [
      verdict(it),
      redriveCard("", underWay),
      tabs,
      h("div.stack", { key: tab }, (Object.hasOwn(TABS, tab) ? TABS[tab] : summaryTab)(it)),
      tab === "failures" && redriveCard("Latest redrives", ended.slice(0, ENDED_REDRIVES_SHOWN)),
    ]),
  ];
}
