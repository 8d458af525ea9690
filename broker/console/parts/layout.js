// The pieces that pages are made of.

import { h } from "../lib/dom.js";
import { clock, date, fromNow, number, sentence, words } from "../lib/format.js";
import { href } from "../lib/route.js";

/**
 * @import {Child, Children, View} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Params} from "../lib/route.js"
 * @typedef {"good" | "busy" | "warn" | "bad" | "quiet"} Tone
 */

/** A slow reply that is older than this says so. */
const RECENT_MS = 8000;
const MOST_CHARACTERS = 100_000;

/** @type {(title: Child, notes?: Child, ...actions: Children) => View} */
export const heading = (title, notes, ...actions) =>
  h("div.heading", h("h1", title), h("div.row.grow", notes), h("div.row", actions));

/** @type {(title: Child, ...children: Children) => View} */
export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

/** @type {(...text: Children) => View} */
export const note = (...text) => h("p.quiet", text);

/** @type {(...text: Children) => View} */
export const empty = (...text) => h("p.empty", text);

/** @type {(tone: Tone, name: string) => View} */
export const badge = (tone, name) => h("span.badge", { class: tone }, words(name));

/** @type {(label: string, onclick: () => unknown, kind?: "primary" | "danger") => View} */
export const button = (label, onclick, kind) =>
  h("button", { type: "button", onclick, class: kind }, label);

/** @type {(address: string, ...text: Children) => View} */
export const link = (address, ...text) => h("a", { href: address }, text);

/** @type {(queue: string, tab?: string, params?: Params) => string} */
export const queueHref = (queue, tab, params) =>
  href(tab ? `queue/${queue}/${tab}` : `queue/${queue}`, params);

/** @type {(queue: string) => View} */
export const queueLink = (queue) => link(queueHref(queue), queue);

/** @type {(queue: string, id: string) => View} */
export const messageLink = (queue, id) => link(href(`message/${queue}/${id}`), h("code", id));

/** @type {(id: string) => View} */
export const flowLink = (id) => link(href(`flow/${id}`), h("code", id));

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

/** @type {(tone: Tone, ...text: Children) => View} */
export const callout = (tone, ...text) => h("p.callout", { class: `is-${tone}` }, text);

/** @type {(text: string) => Children} */
export const block = (text) => [
  h("pre", { tabindex: 0 }, text.slice(0, MOST_CHARACTERS)),
  text.length > MOST_CHARACTERS && note(`Only ${number(MOST_CHARACTERS)} characters are shown.`),
];

/** @type {(name: string, pairs: Record<string, Child>) => View} */
function terms(name, pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value);
  return h(
    name,
    given.map(([key, value]) => h("div", { key }, h("dt", key), h("dd", value))),
  );
}

/** @type {(pairs: Record<string, Child>) => View} */
export const figures = (pairs) => terms("dl.figures", pairs);

/** @type {(pairs: Record<string, Child>) => View} */
export const facts = (pairs) => terms("dl.facts", pairs);

/** @type {(label: string, choices: [text: Child, address: string, isCurrent: boolean][], kind?: string) => View} */
export const links = (label, choices, kind = "choices") =>
  h(
    "nav",
    { "aria-label": label, class: kind },
    choices.map(([text, address, is]) => h("a", { href: address, "aria-current": is }, text)),
  );

/**
 * A view of a reply, or else why there is none.
 * @type {<T>(reply: Live<T>, view: (data: T) => Child) => Child}
 */
export function loaded(reply, view) {
  const { data, failure, asOf, options } = reply;
  if (data !== undefined) {
    const isOld = options.isSlow && !options.isConstant && Date.now() - asOf > RECENT_MS;
    const age = `As of ${clock(asOf)}, ${fromNow(asOf)}.`;
    return [
      isOld &&
        h(
          "p.row.warn",
          age,
          button("Refresh", () => reply.fetch()),
        ),
      view(data),
    ];
  }
  if (reply.outage) return empty("Waiting for the broker. This will load once it answers.");
  return failure ? callout("bad", prose(sentence(failure.message))) : empty("Loading…");
}
