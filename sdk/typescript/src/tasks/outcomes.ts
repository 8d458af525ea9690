// What a task returns or throws to say what should become of its job.

import { checkDuration } from "../checks.js";
import * as limits from "../limits.js";
import { type Prepared, toPrepared } from "./prepared.js";

/**
 * A result, with the jobs that follow. They are sent with the ack: all or none.
 *
 * While a follow-up's queue is full the job keeps its slot, so a slow stage holds back the one
 * before it. Follow-ups join the job's flow, unless they have the option `flow: false`.
 */
export class Done<Result> {
  readonly result: Result;
  readonly followUps: readonly Prepared<unknown>[];

  constructor(result: Result, followUps: Iterable<Prepared<unknown>>) {
    this.result = result;
    this.followUps = toPrepared(followUps, "followUps");
  }
}

/** The standard `ErrorOptions`, which a program with an older `lib` than ES2022 lacks. */
interface WithCause {
  cause?: unknown;
}

/** Dead letters are counted by its reason, so keep that short. */
export abstract class JobError extends Error {
  /** If it is empty, the failure's reason is the type of this error's cause, or else its own. */
  readonly reason: string;

  constructor(reason: string, options?: WithCause) {
    super(reason, options);
    this.reason = this.message;
  }
}

/** Uses an attempt, and runs the job again after `delay` milliseconds or the queue's backoff. */
export class Retry extends JobError {
  override readonly name: string = "Retry";
  readonly delay: number | undefined;

  constructor(reason = "", options: { delay?: number | undefined } & WithCause = {}) {
    super(reason, options);
    this.delay = options.delay === undefined ? undefined : checkDelay(options.delay);
  }
}

/**
 * Uses no attempt, and runs the job again after `delay` milliseconds.
 *
 * With `wholeGroup` no job of its group starts meanwhile, on any worker, and the delay is at most an
 * hour. The jobs that have no group count as one group.
 */
export class Postpone extends JobError {
  override readonly name: string = "Postpone";
  readonly delay: number;
  readonly wholeGroup: boolean;

  constructor(
    reason: string,
    options: { delay: number; wholeGroup?: boolean | undefined } & WithCause,
  ) {
    super(reason, options);
    const delay = checkDelay(options?.delay);
    this.wholeGroup = Boolean(options.wholeGroup);
    this.delay = this.wholeGroup ? Math.min(delay, limits.GROUP_POSTPONEMENT_MS) : delay;
  }
}

/** Sends the job straight to the dead-letter queue. */
export class Permanent extends JobError {
  override readonly name: string = "Permanent";

  constructor(reason = "", options?: WithCause) {
    super(reason, options);
  }
}

/** A delay is often worked out from a `Retry-After`, which may have passed or be far off. */
function checkDelay(delay: number): number {
  return Math.min(Math.max(checkDuration("delay", delay, -Infinity, Infinity), 0), limits.DELAY_MS);
}
