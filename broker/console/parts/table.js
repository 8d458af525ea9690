// Tables, and going through their pages.

import { h } from "../lib/dom.js";
import { here, route } from "../lib/route.js";

/** @import {Child, View} from "../lib/dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {Child} title
 * @property {(row: Row) => Child} cell
 * @property {string} [kind] Any of `number`, `text` (the rest is cut), `actions`, and `minor` (not
 *   on a phone).
 * @property {string | false} [order] `ascending` or `descending`, if the rows are sorted by it.
 */

/** @type {<Row>(rows: Row[], key: (row: Row) => string, columns: Column<Row>[]) => View} */
export function table(rows, key, columns) {
  const titles = columns.map(({ title, kind, order }) =>
    h("th", { class: kind, scope: "col", "aria-sort": order }, title),
  );
  const lines = rows.map((row) =>
    h(
      "tr",
      { key: key(row) },
      columns.map(({ cell, kind }) => h("td", { class: kind }, cell(row))),
    ),
  );
  return h("div.table", h("table", h("thead", h("tr", titles)), h("tbody", lines)));
}

/** @type {(position: string, previous: string | false, next: string | false) => Child} */
export function pager(position, previous, next) {
  /** @type {(text: string, href: string | false) => View} */
  const step = (text, href) => h("a.button", { href, "aria-disabled": !href }, text);
  const steps = [step("Previous", previous), h("span.quiet", position), step("Next", next)];
  return (previous || next) && h("nav.pager", { "aria-label": "Pages of the list" }, steps);
}

/** The cursor of each page that led here. The API's cursors only go forwards. */
const cursors = () => route().params.after?.split(",") ?? [];

export const cursor = () => cursors().at(-1);

/** @type {(next: string | null) => Child} */
export function cursorPager(next) {
  const trail = cursors();
  return pager(
    `Page ${trail.length + 1}`,
    trail.length > 0 && here({ after: trail.slice(0, -1).join() }),
    next !== null && here({ after: [...trail, next].join() }),
  );
}
