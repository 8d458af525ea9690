// Links between the pages.

import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";

/**
 * @import {Child, Children, View} from "../lib/dom.js"
 * @import {Params} from "../lib/route.js"
 */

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

/** @type {(label: string, choices: [text: Child, address: string, isCurrent: boolean][], kind?: string) => View} */
export const links = (label, choices, kind = "choices") =>
  h(
    "nav",
    { "aria-label": label, class: kind },
    choices.map(([text, address, is]) => h("a", { href: address, "aria-current": is }, text)),
  );
