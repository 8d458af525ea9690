// The two charts of a backlog, whether real or planned, with one pointer between them.

import { h } from "../lib/dom.js";
import { duration, number, shortNumber } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";

/**
 * @import {View} from "../lib/dom.js"
 * @import {Point} from "../types.js"
 * @typedef {{from: number, to: number, name: (seconds: number) => string}} Span
 * @typedef {{
 *   title: string, value: (point: Point) => number, steps: number[],
 *   show: (value: number) => string, tick: (value: number) => string, target?: number,
 * }} Series
 */

const COUNT_STEPS = Array.from({ length: 12 }, (_, at) =>
  [1, 2, 5].map((it) => it * 10 ** at),
).flat();
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
TIME_STEPS.push(...COUNT_STEPS.map((days) => days * 86400));
const MOST_STEPS = 4;

/** @type {number | undefined} From 0 at the left to 1 at the right. */
let pointer;

/** @type {(share: number | undefined) => void} */
function point(share) {
  pointer = share === undefined ? share : Math.min(Math.max(share, 0), 1);
  redraw();
}

/** @type {Record<string, number>} */
const KEY_MOVES = { ArrowLeft: -0.02, ArrowRight: 0.02 };

const POINTING = {
  tabindex: 0,
  onpointermove: (/** @type {PointerEvent & {currentTarget: Element}} */ event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    point((event.clientX - left) / width);
  },
  onkeydown: (/** @type {KeyboardEvent} */ { key }) => {
    if (key in KEY_MOVES) point((pointer ?? 1) + KEY_MOVES[key]);
  },
  onpointerleave: () => point(undefined),
  onblur: () => point(undefined),
};

/** @type {(range: number, steps: number[]) => number} */
const stepFor = (range, steps) => steps.find((it) => it * MOST_STEPS >= range) ?? range;

/** @type {(from: number, to: number, step: number) => number[]} */
function multiples(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step);
}

/** @type {(points: Point[], span: Span, series: Series) => View} */
function chart(points, { from, to, name }, { title, value, steps, show, tick, target }) {
  const peak = Math.max(0, ...points.map(value));
  const step = stepFor(peak, steps);
  const top = Math.max(Math.ceil(peak / step), 1) * step;
  const x = (/** @type {number} */ seconds) => (100 * (seconds - from)) / (to - from);
  const y = (/** @type {number} */ it) => 100 - (100 * it) / top;
  /** @type {(name: string, at: number) => View} */
  const level = (name, at) => h(name, { x2: "100%", y1: `${y(at)}%`, y2: `${y(at)}%` });

  const line = points.map((it) => `${x(it.seconds)},${y(value(it))}`);
  const [start, end] = [points[0], points.at(-1)].map((it) => `${x(it?.seconds ?? to)},100`);
  const sought = from + (pointer ?? 0) * (to - from);
  const distance = (/** @type {Point} */ it) => Math.abs(it.seconds - sought);
  const nearest = pointer !== undefined && points.toSorted((a, b) => distance(a) - distance(b))[0];
  const reading = nearest
    ? [h("strong", show(value(nearest))), ` at ${name(nearest.seconds)}`]
    : // A plan has its exact peaks beside the charts, and these points may miss them.
      to === 0 && `peak ${show(peak)}`;

  const plot = h(
    "svg.plot",
    { role: "img", "aria-label": `${title}, which peaks at ${show(peak)}`, ...POINTING },
    h("rect", { width: "100%", height: "100%" }),
    multiples(0, top, step).map((it) => [
      level("line", it),
      h("text.y", { x: -8, y: `${y(it)}%` }, tick(it)),
    ]),
    multiples(from, to, stepFor(to - from, TIME_STEPS)).map((it) => {
      const past = it === 0 ? "now" : `−${duration(-it)}`;
      return h("text.x", { x: `${x(it)}%`, y: "100%", dy: 18 }, to > 0 ? duration(it) : past);
    }),
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      h("polygon", { points: [start, ...line, end].join(" ") }),
      h("polyline", { points: line.join(" ") }),
    ),
    target !== undefined &&
      target <= top && [
        level("line.target", target),
        h("text.target", { x: 4, y: `${y(target)}%`, dy: -4 }, "target"),
      ],
    nearest && [
      h("line.pointer", { x1: `${x(nearest.seconds)}%`, x2: `${x(nearest.seconds)}%`, y2: "100%" }),
      h("circle", { cx: `${x(nearest.seconds)}%`, cy: `${y(value(nearest))}%`, r: 4 }),
    ],
  );
  return h("figure", h("figcaption", h("h3", title), h("span.quiet", reading)), plot);
}

/**
 * The points within the span. One from before it stands for its start.
 * @type {(points: Point[], span: Span) => Point[]}
 */
function within(points, { from }) {
  const before = points.findLast((it) => it.seconds < from);
  const rest = points.filter((it) => it.seconds >= from);
  return before ? [{ ...before, seconds: from }, ...rest] : rest;
}

/** @type {(points: Point[], span: Span, target?: number) => View} */
export const charts = (points, span, target) =>
  h(
    "div.columns",
    chart(within(points, span), span, {
      title: "Ready",
      value: (it) => it.ready,
      steps: COUNT_STEPS,
      show: number,
      tick: shortNumber,
    }),
    chart(within(points, span), span, {
      title: "Oldest age",
      value: (it) => it.oldest_age_seconds,
      steps: TIME_STEPS,
      show: duration,
      tick: duration,
      target,
    }),
  );
