// What the signed-in token may do, so that a page offers nothing else. The broker decides anyway.

import { live } from "./live.js";

/**
 * @import {Live} from "./live.js"
 * @import {Right, Token} from "../types.js"
 */

/**
 * Every page asks for this, so it also finds an outage where nothing else is fetched.
 * @type {() => Live<Token>}
 */
export const token = () => live("token");

/** @type {(pattern: string, queue: string) => boolean} */
const matches = (pattern, queue) =>
  new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll(/\*+/g, ".*")}$`).test(queue);

/**
 * Whether the right holds on this queue, or without one, on any.
 * @type {(right: Right, queue?: string) => boolean}
 */
export const may = (right, queue) =>
  (token().data?.rights[right] ?? []).some((it) => queue === undefined || matches(it, queue));
