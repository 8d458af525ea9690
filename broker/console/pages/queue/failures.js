// A queue's messages by why they last failed, and mending them one reason at a time.

import { url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { counted, number } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { may } from "../../lib/rights.js";
import { here, route } from "../../lib/route.js";
import { hasDeadLetters } from "../../parts/health.js";
import { button, empty, loaded, note } from "../../parts/layout.js";
import { link, links, queueHref, queueLink } from "../../parts/links.js";
import { purge, redrive } from "../../parts/mend.js";
import { table } from "../../parts/table.js";

/**
 * @import {Child} from "../../lib/dom.js"
 * @import {Live} from "../../lib/live.js"
 * @import {Params} from "../../lib/route.js"
 * @import {Queue, Summary} from "../../types.js"
 */

const REASONS_SHOWN = 100;

/** @type {(queue: Queue, scope: Params, suffix: string) => Child} */
const actions = (queue, scope, suffix) =>
  may("admin", queue.queue) && [
    // Any other message is still being retried.
    (scope.state === "held" || !!scope.source || hasDeadLetters(queue)) &&
      button(`Redrive${suffix}`, () => redrive(queue.queue, scope)),
    button(`Purge${suffix}`, () => purge(queue.queue, scope), "danger"),
  ];

/** @type {(queue: Queue, scope: Params, summary: Summary) => Child} */
function byReason(queue, scope, { reasons, others }) {
  const rows = reasons.slice(0, REASONS_SHOWN).map((it) => ({
    ...it,
    filter: { ...scope, reason: it.reason, exact: true, source: it.source_queue },
    // No filter picks the messages that have no reason, or those of a reason that have no source.
    hasFilter:
      !!it.reason &&
      (!!it.source_queue || !reasons.some((other) => other !== it && other.reason === it.reason)),
  }));
  if (rows.length === 0) return empty("No message here has failed.");
  const rest = reasons.slice(REASONS_SHOWN).reduce((sum, it) => sum + it.count, others);
  return [
    table(rows, (it) => JSON.stringify(it.filter), [
      { title: "Count", kind: "number", cell: (it) => h("strong", number(it.count)) },
      {
        title: "Latest failure",
        kind: "wrap",
        cell: ({ reason, filter }) =>
          reason
            ? link(queueHref(queue.queue, "messages", filter), h("code", reason))
            : h("span.quiet", "no reason given"),
      },
      { title: "From", cell: (it) => (it.source_queue ? queueLink(it.source_queue) : "–") },
      { title: "", kind: "actions", cell: (it) => it.hasFilter && actions(queue, it.filter, "") },
    ]),
    rest > 0 && note(`${counted(rest, "other message")} with no failure, or a rare one.`),
  ];
}

/** @type {(queue: Queue) => Child} */
export function failuresTab(queue) {
  const { state = queue.held > 0 ? "held" : "any" } = route().params;
  const scope = { state: state === "held" && state };
  /** @type {Live<Summary>} */
  const reply = live(url(["queues", queue.queue, "failures"], scope), { isSlow: true });
  const dlq = queue.settings.dead_letter_queue;
  const scopes = links("Which messages", [
    ["All", here({ state: "any" }), !scope.state],
    [`${number(queue.held)} held`, here({ state: "held" }), !!scope.state],
  ]);
  const isAllFailed = scope.state ? queue.held > 0 : hasDeadLetters(queue) && queue.ready > 0;
  return [
    h(
      "div.row",
      h("h2", "By reason"),
      h("div.row.grow", (queue.held > 0 || scope.state) && scopes),
      isAllFailed && actions(queue, scope, scope.state ? " all held" : " all"),
    ),
    loaded(reply, (summary) => byReason(queue, scope, summary)),
    dlq && note("Its dead letters go to ", link(queueHref(dlq, "failures"), dlq), "."),
  ];
}
