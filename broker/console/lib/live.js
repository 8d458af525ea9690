// What the page shows of the broker, and how fresh that is.
//
// Drawing asks for each reply by its path. The reply is then fetched again and again, until a
// drawing no longer asks for it, and is then forgotten: no page begins with old data.

import { Failure, call } from "./api.js";
import { redraw, redrawForNews } from "./redraw.js";

const INTERVAL_MS = 2000;
/** A call that is unanswered for this long is told of, though it may yet succeed. */
const LATE_MS = 5000;
/** A costly reply is fetched less often: the pause is `factor` times what it took. */
const PAUSES = { usual: { factor: 3, mostMs: LATE_MS }, slow: { factor: 10, mostMs: 600_000 } };

/**
 * @typedef {object} Options
 * @property {boolean} [isSlow] It may rightly take minutes, so its view must say how old it is.
 * @property {boolean} [isConstant] One answer is enough.
 */

/** @template T */
export class Live {
  /** @type {T | undefined} */
  data;
  /** @type {Failure | undefined} */
  failure;
  /** When `data` was asked for. */
  asOf = 0;
  isWanted = true;
  #askedAt = 0;
  #dueAt = 0;
  /** @type {AbortController | undefined} */
  #request;
  #timer = 0;

  /** @param {string} path @param {Options} options */
  constructor(path, options) {
    this.path = path;
    this.options = options;
    this.fetch();
  }

  get isLoading() {
    return this.data === undefined && this.failure === undefined;
  }

  get isKept() {
    return replies.get(this.path) === this;
  }

  /** Why it cannot be kept fresh. */
  get outage() {
    if (this.failure?.isOutage) return this.failure.message;
    const isLate = this.#request && !this.options.isSlow && Date.now() - this.#askedAt > LATE_MS;
    return isLate ? "the broker does not answer" : undefined;
  }

  /** Its next answer is long overdue, as after the tab was hidden or the computer slept. */
  get isOverdue() {
    return this.data !== undefined && !this.options.isSlow && Date.now() > this.#dueAt + LATE_MS;
  }

  async fetch() {
    this.stop();
    const { signal } = (this.#request = new AbortController());
    const askedAt = (this.#askedAt = Date.now());
    const { isSlow, isConstant } = this.options;
    const reply = await call("GET", this.path, { signal, isSlow }).catch((failure) => failure);
    if (signal.aborted) return;
    this.#request = undefined;
    this.failure = reply instanceof Failure ? reply : undefined;
    let pause = INTERVAL_MS;
    if (!this.failure?.isOutage) {
      [this.data, this.asOf] = [this.failure ? undefined : reply, askedAt];
      const { factor, mostMs } = isSlow ? PAUSES.slow : PAUSES.usual;
      pause = Math.max(pause, Math.min((Date.now() - askedAt) * factor, mostMs));
      if (isConstant || this.failure?.status === 401) pause = Infinity;
      this.#dueAt = Date.now() + pause;
    }
    if (pause < Infinity) this.#timer = setTimeout(() => document.hidden || this.fetch(), pause);
    redrawForNews();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#request?.abort();
  }
}

/** @type {Map<string, Live<any>>} */
const replies = new Map();

/** @type {(path: string, options?: Options) => Live<any>} */
export function live(path, options = {}) {
  const reply = replies.get(path) ?? new Live(path, options);
  replies.set(path, reply);
  reply.isWanted = true;
  return reply;
}

/**
 * Runs a drawing, and forgets the replies that it did not ask for.
 * @type {<T>(draw: () => T) => T}
 */
export function keepingWanted(draw) {
  replies.forEach((reply) => (reply.isWanted = false));
  const drawn = draw();
  forget((reply) => !reply.isWanted);
  return drawn;
}

/** @type {(isUnwanted: (reply: Live<unknown>) => boolean) => void} */
export function forget(isUnwanted) {
  for (const reply of [...replies.values()].filter(isUnwanted)) {
    reply.stop();
    replies.delete(reply.path);
  }
}

/** For when the broker's state may have changed. */
export function refresh() {
  replies.forEach((reply) => reply.options.isConstant || reply.fetch());
  redraw();
}

/** How the replies on show stand, taken together. */
export function freshness() {
  const all = [...replies.values()];
  const times = all.filter((it) => it.data !== undefined && !it.options.isConstant);
  return {
    isLoading: all.some((it) => it.isLoading),
    isOverdue: all.some((it) => it.isOverdue),
    outage: all.find((it) => it.outage)?.outage,
    /** Of the oldest. */
    asOf: times.length > 0 ? Math.min(...times.map((it) => it.asOf)) : undefined,
  };
}

addEventListener("visibilitychange", () => document.hidden || refresh());
