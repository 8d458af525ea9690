// How a state, a time, a count or a text is shown.

import { h } from "../lib/dom.js";
import { date, fromNow, number, words } from "../lib/format.js";

/**
 * @import {Child, Children, View} from "../lib/dom.js"
 * @typedef {"good" | "busy" | "warn" | "bad" | "quiet"} Tone
 */

const MOST_CHARACTERS = 100_000;

/** @type {(tone: Tone, name: string) => View} */
export const badge = (tone, name) => h("span.badge", { class: tone }, words(name));

/** @type {(time: string | null) => Child} */
export const ago = (time) => (time ? h("time", { title: date(time) }, fromNow(time)) : "–");

/** @type {(time: string | null) => Child} */
export const when = (time) => time && [date(time), " ", h("span.quiet", `(${fromNow(time)})`)];

/**
 * A count that catches the eye only if it is not zero.
 * @type {(value: number, tone?: Tone, address?: string | false) => View}
 */
export const count = (value, tone, address) =>
  h(
    address && value ? "a" : "span",
    { class: value ? tone : "zero", href: Boolean(value) && address },
    number(value),
  );

/**
 * The broker's sentences, which have commands between backticks.
 * @type {(text: string) => Children}
 */
export const prose = (text) => text.split("`").map((it, at) => (at % 2 ? h("code", it) : it));

/** @type {(text: string) => Children} */
export const block = (text) => [
  h("pre", { tabindex: 0 }, text.slice(0, MOST_CHARACTERS)),
  text.length > MOST_CHARACTERS &&
    h("p.quiet", `Only ${number(MOST_CHARACTERS)} characters are shown.`),
];
