// One job on the program's own thread, from its body to its ending.

import { cut } from "../checks.js";
import * as limits from "../limits.js";
import type { Log, LogFields } from "../logger.js";
import { type Job, type JobHost, RunningJob, type StopCause } from "../tasks/job.js";
import { Done, JobError, Permanent, Postpone, Retry } from "../tasks/outcomes.js";
import { TASK_HEADER } from "../tasks/prepared.js";
import { Mismatch } from "../tasks/schema.js";
import type { Definition } from "../tasks/task.js";
import * as tracing from "../tasks/tracing.js";
import { now } from "../waiting.js";
import { type Ending, type Offer, RELEASE, type Success, stopped } from "./channel.js";
import { detailOf, reasonOf } from "./failures.js";
import { NO_SLOT, type Slots } from "./slots.js";
import type { Owner } from "./turns.js";

/** For this long after its first delivery or last run, a task that a worker lacks uses no attempt. */
const UNKNOWN_TASK_MS = 15 * 60_000;

/** Wraps each job. It must await `next`, which rejects with what the task throws. */
export type Middleware = (job: Job, next: () => Promise<void>) => Promise<void>;

/** @internal */
export interface Host {
  readonly tasks: ReadonlyMap<string, Definition>;
  readonly middleware: readonly Middleware[];
  readonly slots: Slots;
  readonly log: Log;
  reportProgress(slot: number, progress: string): void;
  end(slot: number, ending: Ending): void;
}

/** @internal */
export class Attempt implements JobHost {
  readonly job: RunningJob;
  readonly owner: Owner;
  readonly #host: Host;
  readonly #offer: Offer;
  #hasEnded = false;
  #hasRefusedProgress = false;
  /** The cause that the slot had when this attempt gave it up. */
  #lastCause: StopCause | undefined;

  constructor(host: Host, offer: Offer) {
    this.job = new RunningJob(offer, this);
    this.owner = { slot: offer.slot };
    this.#host = host;
    this.#offer = offer;
  }

  get fields(): LogFields {
    const { queue, task, id, attempt } = this.job;
    return { queue, task, jobId: id, attempt };
  }

  cause(): StopCause | undefined {
    return this.#hasEnded ? this.#lastCause : this.#host.slots.cause(this.#offer.slot);
  }

  report(progress: string): void {
    if (!this.#hasEnded)
      this.#host.reportProgress(this.#offer.slot, cut(progress, limits.PROGRESS_BYTES + 4));
  }

  refuseProgress(error: unknown): void {
    if (this.#hasRefusedProgress) return;
    this.#hasRefusedProgress = true;
    this.#host.log("warn", "a job's progress was not stored", { ...this.fields, err: error });
  }

  /** Never rejects. */
  async run(): Promise<void> {
    if (!this.#host.slots.start(this.#offer.slot, now())) return this.giveUpSlot();
    try {
      const hasLayers = this.#host.middleware.length > 0 || tracing.isEnabled();
      const success = await (hasLayers ? this.#callWithin() : this.#call());
      if (!this.#finish()) return;
      const cause = this.#lastCause;
      // A task that never learnt of a cancel has done its work, and an ack still counts.
      const counts = cause === undefined || (cause === "cancel" && !this.job.wasTold);
      this.#end(counts ? success : stopped(cause));
    } catch (error) {
      if (!this.#finish()) return;
      const cause = this.#lastCause;
      this.#end(cause === undefined ? this.#failed(error) : stopped(cause, detailOf(error)));
    }
  }

  /** For a job whose message has been handed back already. What it does from now on is ignored. */
  giveUpSlot(): void {
    if (this.#finish()) this.#end(RELEASE);
  }

  /** False if that had happened before. */
  #finish(): boolean {
    if (this.#hasEnded) return false;
    this.#hasEnded = true;
    this.owner.slot = NO_SLOT;
    this.#lastCause = this.#host.slots.finish(this.#offer.slot);
    return true;
  }

  #end(ending: Ending): void {
    this.#host.end(this.#offer.slot, ending);
    // Work that the task has left running may still hold the signal.
    this.job.notify();
  }

  /** If middleware swallows the task's error, or never calls it, the job has no result. */
  async #callWithin(): Promise<Success> {
    const layers = [tracing.inSpan, ...this.#host.middleware];
    let success: Success = { action: "ack" };
    const enter = async (depth: number): Promise<void> => {
      const layer = layers[depth];
      if (layer === undefined) {
        success = await this.#call();
        return;
      }
      let inner: Promise<void> | undefined;
      let isInnerDone = false;
      const next = () => {
        inner = enter(depth + 1);
        const done = () => (isInnerDone = true);
        inner.then(done, done);
        return inner;
      };
      try {
        await layer(this.job, next);
      } finally {
        // A layer that does not await `next` must not end the job while its task runs.
        if (!isInnerDone) await inner;
      }
    };
    await enter(0);
    return success;
  }

  async #call(): Promise<Success> {
    const { job } = this;
    const task = this.#host.tasks.get(job.task);
    if (task?.handler === undefined) throw unknownTask(job);
    const { handler, signature } = task;

    let args: unknown;
    try {
      args = signature.readArgs(this.#offer.body);
      if (args instanceof Promise) args = await args;
    } catch (error) {
      throw permanent("invalid_arguments", error);
    }

    const returned = await handler(args as never, job);

    try {
      const result = signature.writeResult(returned instanceof Done ? returned.result : returned);
      const verdict = signature.checkResult(result);
      if (verdict instanceof Promise) await verdict;
      if (!(returned instanceof Done)) return { action: "ack", result };
      const followUps = returned.followUps.map(({ queue, body, options }) => ({
        queue,
        message: { body, ...options, headers: tracing.inherit(options.headers, job) },
      }));
      // An option that cannot pass to the other thread would fail the other jobs' endings too.
      return { action: "ack", result, followUps: structuredClone(followUps) };
    } catch (error) {
      // The work is done, so running it again would be wrong.
      throw new Permanent("invalid_result", { cause: error });
    }
  }

  #failed(error: unknown): Ending {
    const [{ log }, reason] = [this.#host, reasonOf(error)];
    if (error instanceof Postpone) {
      const { delay, wholeGroup } = error;
      const level = reason === "unknown_task" ? "warn" : "info";
      log(level, "a job was postponed", { ...this.fields, reason, delay, wholeGroup });
      return { action: "release", delay, wholeGroup };
    }
    const level = error instanceof JobError && !(error instanceof Permanent) ? "warn" : "error";
    log(level, "a job failed", { ...this.fields, reason, err: error });
    return {
      action: "nack",
      reason,
      detail: detailOf(error),
      delay: error instanceof Retry ? error.delay : undefined,
      permanent: error instanceof Permanent,
    };
  }
}

/** A schema that throws, as one that asks a database may, has given no verdict. */
function permanent(reason: string, error: unknown): unknown {
  return error instanceof Mismatch ? new Permanent(reason, { cause: error }) : error;
}

/** A deploy may be under way, so a newer worker is given some time to take the job. */
function unknownTask(job: Job): JobError {
  if (!(TASK_HEADER in job.headers)) {
    return new Permanent("not_a_task", { cause: `the message has no header "${TASK_HEADER}"` });
  }
  const ranAt = job.failures.filter((it) => it.reason !== "unknown_task").map((it) => it.at);
  const waited = Date.now() - Math.max(...[job.firstReceivedAt, ...ranAt].map(Number));
  const cause = `this worker has no task ${JSON.stringify(job.task.slice(0, 200))}`;
  if (waited >= UNKNOWN_TASK_MS) return new Retry("unknown_task", { cause });
  return new Postpone("unknown_task", {
    delay: Math.min(Math.max(waited / 2, 1000), 30_000),
    cause,
  });
}
