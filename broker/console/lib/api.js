// Calls to the broker's JSON API. The token lasts as long as the tab, and is sent as a header,
// never as a cookie.

import { query } from "./route.js";

/** @import {Params} from "./route.js" */

/** How long a call may take, and one that goes through a whole queue. */
const TIMEOUT_MS = 20_000;
const SLOW_TIMEOUT_MS = 600_000;

export class Failure extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} code @param {string} message */
  constructor(status, code, message) {
    super(message);
    this.status = status;
    this.code = code;
  }

  /** The broker could not answer. Otherwise the failure is its answer. */
  get isOutage() {
    return this.status === 0 || this.status >= 500;
  }
}

export const hasSecret = () => sessionStorage.getItem("token") !== null;

/** @type {(secret: string | null) => void} */
export const setSecret = (secret) =>
  secret === null ? sessionStorage.removeItem("token") : sessionStorage.setItem("token", secret);

/**
 * A path under `/v1`, with each of its steps escaped.
 * @type {(steps: string[], params?: Params) => string}
 */
export const url = (steps, params = {}) => steps.map(encodeURIComponent).join("/") + query(params);

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object | string, key?: string, isSlow?: boolean, signal?: AbortSignal}} options
 *   `key` makes a repeat of a send harmless.
 * @returns {Promise<any>}
 */
export async function call(method, path, { body, key, isSlow, signal } = {}) {
  const secret = sessionStorage.getItem("token");
  const timeout = AbortSignal.timeout(isSlow ? SLOW_TIMEOUT_MS : TIMEOUT_MS);
  let status, text;
  try {
    const response = await fetch(`v1/${path}`, {
      method,
      headers: {
        ...(secret && { authorization: `Bearer ${secret}` }),
        ...(key && { "idempotency-key": key }),
      },
      ...(body !== undefined && { body: typeof body === "string" ? body : JSON.stringify(body) }),
      // Otherwise a browser lets a call wait for an earlier one to the same address.
      cache: "no-store",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    [status, text] = [response.status, await response.text()];
  } catch {
    const doubt = method === "GET" ? "" : ", so this may or may not have happened";
    throw new Failure(0, "unavailable", `the broker does not answer${doubt}`);
  }
  const reply = parse(text);
  if (status === 200 && reply) return reply;
  if (reply?.error?.code) throw new Failure(status, reply.error.code, reply.error.message);
  throw new Failure(0, "unavailable", `something other than the broker answered, with ${status}`);
}

/** @type {(text: string) => any} */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

export const newKey = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
