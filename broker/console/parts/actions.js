// Changing something: the question before, and the notice after.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { refresh } from "../lib/live.js";
import { redraw } from "../lib/redraw.js";
import { form } from "./form.js";
import { button, callout } from "./layout.js";
import { prose } from "./values.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Fields} from "./form.js"
 */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {() => Child} body
 * @property {() => string | false} confirm The button's text, or false while there is none.
 * @property {(fields: Fields) => Promise<Child>} run Gives the notice.
 * @property {boolean} [isDangerous]
 */

const NOTICE_MS = 10_000;

/** @type {{question: Question, isRunning: boolean, error?: string} | undefined} */
let asked;
/** @type {{text: Child, isError: boolean} | undefined} */
let notice;
let isActing = false;

/** @type {(text: Child, isError: boolean) => void} */
function tell(text, isError) {
  const told = (notice = { text, isError });
  if (!isError) setTimeout(() => notice === told && dismissNotice(), NOTICE_MS);
}

export function dismissNotice() {
  notice = undefined;
  redraw();
}

/** @type {(error: unknown) => string} */
export const explain = (error) => sentence(error instanceof Error ? error.message : String(error));

/**
 * Does something that needs no question. A double click does it once.
 * @type {(run: () => Promise<Child>) => Promise<void>}
 */
export async function act(run) {
  if (isActing) return;
  isActing = true;
  notice = { text: "Waiting for the broker…", isError: false };
  redraw();
  try {
    tell(await run(), false);
  } catch (error) {
    tell(prose(explain(error)), true);
  }
  isActing = false;
  refresh();
}

/** @type {(question: Question) => void} */
export function ask(question) {
  asked = { question, isRunning: false };
  redraw();
}

export function dismissQuestion() {
  asked = undefined;
  redraw();
}

/** @type {(fields: Fields) => Promise<void>} */
async function answer(fields) {
  const mine = asked;
  if (!mine || mine.isRunning || !mine.question.confirm()) return;
  [mine.isRunning, mine.error] = [true, undefined];
  redraw();
  try {
    tell(await mine.question.run(fields), false);
    if (asked === mine) asked = undefined;
  } catch (error) {
    mine.error = explain(error);
    if (asked !== mine) tell(prose(mine.error), true);
  }
  mine.isRunning = false;
  refresh();
}

/** The contents of the dialog, if it is to be open. */
export function questionView() {
  if (!asked) return undefined;
  const { question, isRunning, error } = asked;
  const label = question.confirm();
  const kind = question.isDangerous ? "primary danger" : "primary";
  return form(
    "stack",
    answer,
    h("h2", { id: "question" }, question.title),
    question.body(),
    h("div", { role: "alert" }, error && callout("bad", prose(error))),
    h(
      "div.row.end",
      button("Close", dismissQuestion),
      label &&
        h("button", { class: kind, "aria-disabled": isRunning }, isRunning ? "Working…" : label),
    ),
  );
}

export const noticeView = () =>
  notice &&
  h(
    "div.notice",
    { class: notice.isError ? "is-bad" : "is-good" },
    h("span.grow", notice.text),
    button("Dismiss", dismissNotice),
  );
