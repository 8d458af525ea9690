// The pieces that pages are made of.

import { h } from "../lib/dom.js";
import { clock, fromNow, sentence } from "../lib/format.js";
import { freshness } from "../lib/live.js";
import { prose } from "./values.js";

/**
 * @import {Child, Children, View} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Tone} from "./values.js"
 */

/** A slow reply that is older than this says so. */
const RECENT_MS = 8000;

/** @type {(title: Child, notes?: Child, ...actions: Children) => View} */
export const heading = (title, notes, ...actions) =>
  h("div.heading", h("h1", title), h("div.row.grow", notes), h("div.row", actions));

/** @type {(title: Child, ...children: Children) => View} */
export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

/** @type {(...text: Children) => View} */
export const note = (...text) => h("p.quiet", text);

/** @type {(...text: Children) => View} */
export const empty = (...text) => h("p.empty", text);

/** @type {(label: string, onclick: () => unknown, kind?: "primary" | "danger") => View} */
export const button = (label, onclick, kind) =>
  h("button", { type: "button", onclick, class: kind }, label);

/** @type {(tone: Tone, ...text: Children) => View} */
export const callout = (tone, ...text) => h("p.callout", { class: `is-${tone}` }, text);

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
  const isAnswered = failure && !failure.isOutage;
  if (!isAnswered && freshness().outage)
    return empty("Waiting for the broker. This will load once it answers.");
  return failure ? callout("bad", prose(sentence(failure.message))) : empty("Loading…");
}
