// Draws the page that the address names, within the frame that all pages share.

import { h, patch } from "./lib/dom.js";
import { clock, fromNow, sentence } from "./lib/format.js";
import { freshness, keepingWanted } from "./lib/live.js";
import { keepDrawing } from "./lib/redraw.js";
import { may, token } from "./lib/rights.js";
import { followHistory, href, restoreScroll, route } from "./lib/route.js";
import { clusterPage } from "./pages/cluster.js";
import { findPage } from "./pages/find.js";
import { flowPage, flowsPage } from "./pages/flows.js";
import { messagePage } from "./pages/message.js";
import { overviewPage } from "./pages/overview.js";
import { plannerPage } from "./pages/planner.js";
import { queuePage } from "./pages/queue/index.js";
import { redrivesPage } from "./pages/redrives.js";
import { schedulePage, schedulesPage } from "./pages/schedules.js";
import { noRightPage, signInPage, signOut } from "./pages/sign-in.js";
import { dismissQuestion, noticeView, questionView } from "./parts/actions.js";
import { button, empty, heading, loaded } from "./parts/layout.js";
import { link, links } from "./parts/links.js";
import { prose } from "./parts/values.js";

/**
 * @import {Child} from "./lib/dom.js"
 * @typedef {[path: RegExp, section: string, view: (...steps: string[]) => Child]} Page
 */

const SECTIONS = {
  Queues: "",
  Find: "find",
  Redrives: "redrives",
  Schedules: "schedules",
  Flows: "flows",
  Cluster: "cluster",
  Planner: "planner",
};

/** @type {Page[]} */
const PAGES = [
  [/^$/, "Queues", overviewPage],
  [/^queue\/([^/]+)(?:\/(\w+))?$/, "Queues", queuePage],
  [/^find$/, "Find", findPage],
  [/^message\/([^/]+)\/([^/]+)$/, "Find", messagePage],
  [/^redrives$/, "Redrives", redrivesPage],
  [/^schedules$/, "Schedules", schedulesPage],
  [/^schedule\/([^/]+)$/, "Schedules", schedulePage],
  [/^flows$/, "Flows", flowsPage],
  [/^flow\/([^/]+)$/, "Flows", flowPage],
  [/^cluster$/, "Cluster", clusterPage],
  [/^planner$/, "Planner", plannerPage],
];

/** @type {Page} */
const NO_PAGE = [
  /^/,
  "",
  () => [heading("There is no such page"), empty(link(href(""), "Show the queues"))],
];

const [header, alert, main, dialog, status] = [
  "header",
  "#outage",
  "main",
  "dialog",
  "#notice",
].map(
  (selector) => /** @type {HTMLElement & HTMLDialogElement} */ (document.querySelector(selector)),
);

/** @type {(page: Page, steps: string[]) => Child} */
function content([, section, view], steps) {
  const me = token();
  if (me.failure?.status === 401) return signInPage(me.failure);
  return loaded(me, () => {
    const isForFollowers = section === "Find" || view === flowPage;
    return may("observe") || (isForFollowers && may("follow")) ? view(...steps) : noRightPage();
  });
}

/** @type {(section: string, state: string) => Child} */
function bar(section, state) {
  const me = token().data;
  const sections = Object.entries(SECTIONS);
  return [
    h("a.brand", { href: href("") }, "leaseq"),
    token().failure?.status !== 401 && [
      links(
        "Sections",
        sections.map(([name, path]) => [name, href(path), name === section]),
        "sections",
      ),
      h("span.pulse", { class: state }, state),
    ],
    me?.name && h("span.row.who", h("span.quiet", me.name), button("Sign out", signOut)),
  ];
}

/** @type {(outage: string, asOf: number | undefined) => Child} */
const outageView = (outage, asOf) =>
  h(
    "p",
    h("strong", prose(sentence(outage))),
    asOf !== undefined && [
      ` What you see is from ${clock(asOf)}`,
      // A screen reader would otherwise read the alert again each second.
      h("span", { "aria-hidden": true }, `, ${fromNow(asOf)}`),
      ".",
    ],
    " Still trying.",
  );

function draw() {
  const { path } = route();
  const page = PAGES.find(([pattern]) => pattern.test(path)) ?? NO_PAGE;
  const steps = path.match(page[0])?.slice(1) ?? [];
  const [body, question] = keepingWanted(() => [content(page, steps), questionView()]);
  const { isLoading, isOverdue, outage, asOf } = freshness();
  const state = outage ? "stale" : isOverdue ? "updating" : "live";

  document.title = [outage && "Stale", steps[0] ?? page[1], "leaseq"].filter(Boolean).join(" · ");
  main.classList.toggle("is-stale", state !== "live");
  patch(header, [bar(page[1], state)]);
  patch(alert, [outage && outageView(outage, asOf)]);
  patch(main, [h("div.stack", { key: steps[0] ?? path }, body)]);
  patch(status, [noticeView()]);
  if (!question) dialog.close();
  patch(dialog, [question]);
  if (question && !dialog.open) dialog.showModal();
  if (!isLoading) restoreScroll();
  if (document.activeElement === document.body) {
    main.querySelector(/** @type {"input"} */ ("[autofocus]"))?.focus();
  }
}

dialog.addEventListener("cancel", dismissQuestion);
followHistory((isNewPage) => {
  dismissQuestion();
  // The keyboard starts from the new page, unless it is on a tab that the page still has.
  if (isNewPage && !document.activeElement?.closest(".tabs")) main.focus({ preventScroll: true });
});
keepDrawing(draw);
