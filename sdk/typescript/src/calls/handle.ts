// A handle on one message, which goes on to each message that replaces it.

import { checkDuration } from "../checks.js";
import type { Connection } from "../connection/connection.js";
import { hasCode } from "../errors.js";
import { type Abortable, now } from "../waiting.js";
import { cancel, type GetOptions, get, type RescheduleOptions, reschedule } from "./follow.js";
import { isPending, type Status } from "./message.js";
import type { Sent } from "./send.js";

export interface ResultOptions extends Abortable {
  /** After this many milliseconds, rejects with a `TimeoutError`. The job goes on. */
  timeout?: number | undefined;
}

/** The job ended without success, or is held. */
export class JobFailed extends Error {
  override readonly name: string = "JobFailed";
  /** It has the job's state and its failures. */
  readonly status: Status;
  /** That of the last failure: for an error that the task threw, its type. */
  readonly reason: string | undefined;
  /** For an error that the task threw, its stack. */
  readonly detail: string | undefined;

  constructor(status: Status) {
    const last = status.failures.at(-1);
    const cause = last ? `, after ${last.reason}\n${last.detail}`.trimEnd() : "";
    super(`job ${status.id} is ${status.state}${cause}`);
    this.status = status;
    this.reason = last?.reason;
    this.detail = last?.detail;
  }
}

export class JobCancelled extends JobFailed {
  override readonly name: string = "JobCancelled";
}

/** The job succeeded, but its result was too large or its queue has no retention. */
export class ResultNotKept extends Error {
  override readonly name: string = "ResultNotKept";
}

/** Where a handle's calls go, and how it reads a result. */
export interface HandleSource<R> {
  connection(): Connection;
  readResult(result: Buffer | undefined): R | Promise<R>;
  /** For an id from elsewhere: rejects unless what is found is of the kind that is expected. */
  verify?(found: Promise<Status>): Promise<void>;
}

/**
 * A message that was sent. If another has replaced it, every call follows on to that one. The calls
 * fail with `message_not_found` for an unknown id, and once the queue's retention has passed.
 */
export class Handle<R> {
  readonly queue: string;
  readonly id: string;
  /** An earlier send with the same idempotency key had already made this message. */
  readonly duplicate: boolean;
  readonly #source: HandleSource<R>;
  #latestId: string;
  #isVerified = false;

  /** @internal */
  constructor(source: HandleSource<R>, queue: string, { id, duplicate }: Sent) {
    this.queue = queue;
    this.id = id;
    this.duplicate = duplicate;
    this.#source = source;
    this.#latestId = id;
  }

  /** Its `state`, `progress`, `failures` and more, once it has ended or `wait` is over. */
  async status({ wait = 0, signal }: GetOptions = {}): Promise<Status> {
    const waitEnds = now() + checkDuration("wait", wait, 0, Infinity);
    await this.#verify({ wait, signal });
    for (;;) {
      const options = { wait: wait && Math.max(waitEnds - now(), 0), signal };
      const status = await get(this.#source.connection(), this.queue, this.#latestId, options);
      if (status.replacedBy === undefined) return status;
      this.#latestId = status.replacedBy;
    }
  }

  /**
   * Waits for its result, through any retries and outages.
   *
   * @throws {@link JobFailed}, {@link JobCancelled} or {@link ResultNotKept}
   */
  async result({ timeout = Infinity, signal }: ResultOptions = {}): Promise<R> {
    const wait = checkDuration("timeout", timeout, 0, Infinity);
    const status = await this.status({ wait, signal });
    const { id, state, result, resultError } = status;
    if (isPending(state)) throw new DOMException(`job ${id} is still ${state}`, "TimeoutError");
    if (state !== "acked") throw new (state === "cancelled" ? JobCancelled : JobFailed)(status);
    if (result === undefined && (resultError || status.partial)) {
      const noRetention = `it is done, but queue ${JSON.stringify(this.queue)} keeps no results; give the queue a retention`;
      throw new ResultNotKept(`job ${id}: ${resultError ?? noRetention}`);
    }
    return this.#source.readResult(result);
  }

  /** Removes it, or tells its worker to stop it. False if it had ended in another way. */
  async cancel(options: Abortable = {}): Promise<boolean> {
    try {
      await this.#change(
        (id) => cancel(this.#source.connection(), this.queue, id, options),
        options,
      );
      return true;
    } catch (error) {
      if (hasCode(error, "message_ended")) return false;
      throw error;
    }
  }

  /** Changes when a waiting message is due, and gives that time. */
  async reschedule(options: RescheduleOptions): Promise<Date> {
    const call = (id: string) => reschedule(this.#source.connection(), this.queue, id, options);
    return (await this.#change(call, options)).dueAt;
  }

  async #verify(options: GetOptions): Promise<void> {
    if (this.#isVerified || !this.#source.verify) return;
    await this.#source.verify(
      get(this.#source.connection(), this.queue, this.id, options, "found"),
    );
    this.#isVerified = true;
  }

  /** Makes a call, and makes it again whenever the message turns out to have been replaced. */
  async #change<T>(call: (id: string) => Promise<T>, { signal }: Abortable): Promise<T> {
    await this.#verify({ signal });
    for (;;) {
      const tried = this.#latestId;
      try {
        return await call(tried);
      } catch (error) {
        if (!hasCode(error, "message_ended")) throw error;
        if ((await this.status({ signal })).id === tried) throw error;
      }
    }
  }
}
