// The two charts of a queue, whether real or planned: its backlog and its oldest age.

import { box, h } from "./dom.js";
import { duration, number } from "./format.js";

/** @import {Point} from "./api.js" */

/** @type {(tag: string, attributes: Record<string, string>, ...children: Node[]) => Element} */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @type {(seconds: number) => string} */
const moment = (seconds) => (seconds < 0 ? `${duration(-seconds)} ago` : duration(seconds));

/**
 * @param {string} title
 * @param {Point[]} points
 * @param {(point: Point) => number} value
 * @param {(value: number) => string} show
 * @returns {HTMLElement}
 */
function chart(title, points, value, show) {
  const [start, end] = [points.at(0)?.seconds ?? 0, points.at(-1)?.seconds ?? 0];
  const peak = Math.max(0, ...points.map(value));
  const x = (/** @type {Point} */ point) => (100 * (point.seconds - start)) / (end - start || 1);
  const line = points.map((point) => `${x(point)},${99 - (97 * value(point)) / (peak || 1)}`);
  const label = `${title}, which peaks at ${show(peak)}`;
  return h(
    "figure",
    {},
    h("figcaption", {}, h("span", {}, title), h("span", {}, `peak ${show(peak)}`)),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      svg("polygon", { points: ["0,100", ...line, "100,100"].join(" ") }),
      svg("polyline", { points: line.join(" ") }),
    ),
    box("axis quiet", h("span", {}, moment(start)), h("span", {}, end > 0 ? moment(end) : "now")),
  );
}

/** @type {(points: Point[]) => HTMLElement} */
export const charts = (points) =>
  box(
    "columns",
    chart("Ready", points, (point) => point.ready, number),
    chart("Oldest age", points, (point) => point.oldest_age_seconds, duration),
  );
