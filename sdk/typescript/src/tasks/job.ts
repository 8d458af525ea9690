// One run of a task, as the task sees it.

import type { Failure } from "../calls/message.js";
import { toJson } from "./json.js";
import { TASK_HEADER } from "./prepared.js";

/** Why a running job must stop. Only a timeout uses an attempt. */
export type StopCause = "cancel" | "timeout" | "lease_lost" | "shutdown";

/** How a flow ended, as its closing job sees it. */
export interface ClosedFlow {
  readonly id: string;
  readonly succeeded: number;
  readonly failed: number;
  /** Its deadline came before it was sealed, or before all its members had ended. */
  readonly incomplete: boolean;
  readonly cancelled: boolean;
}

export interface Job {
  /** The same in every attempt, so outputs that are named after it make a rerun harmless. */
  readonly id: string;
  readonly queue: string;
  readonly task: string;
  /** Counts from 1. */
  readonly attempt: number;
  readonly group: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly sentAt: Date;
  readonly firstReceivedAt: Date;
  readonly failures: readonly Failure[];
  /** The latest that this attempt or an earlier one reported, which can serve as a checkpoint. */
  readonly lastProgress: string | undefined;
  /** If a schedule sent it: the time that it is for, however late it runs. */
  readonly scheduledFor: Date | undefined;
  /** The id of the flow that it is a member of. */
  readonly flow: string | undefined;
  /** The flow that it is the closing job of. */
  readonly closedFlow: ClosedFlow | undefined;
  /**
   * Aborts when the job must stop, with a `JobStopped` as its reason. Code that blocks the event
   * loop can call `job.signal.throwIfAborted()`, since each read of this property looks afresh.
   * But Node hears of SIGTERM only when the loop turns.
   */
  readonly signal: AbortSignal;
  /** Why the job must stop, if it must. This too is current while the event loop is blocked. */
  readonly cancelled: StopCause | undefined;
  /**
   * Reports up to 4 KiB of text, or another value as JSON. It does not wait for the broker. A value
   * that cannot be stored is logged, and does not fail the job.
   */
  progress(value: unknown): void;
}

/** The reason of a job's signal. */
export class JobStopped extends Error {
  // Code that tells an abort from a failure goes by this name.
  override readonly name: string = "AbortError";
  readonly reason: StopCause;

  constructor(reason: StopCause) {
    super(`the job must stop: ${reason}`);
    this.reason = reason;
  }
}

/** What a job has of its message. Times are numbers, which are cheaper to pass between threads. */
export interface JobData {
  id: string;
  queue: string;
  /** `undefined` if it is not text. */
  body: string | undefined;
  headers: Record<string, string>;
  attempt: number;
  group: string | undefined;
  sentAt: number;
  firstReceivedAt: number;
  failures: Failure[];
  progress: string | undefined;
  flow: string | undefined;
}

/** A job's way to whoever runs it. */
export interface JobHost {
  cause(): StopCause | undefined;
  report(progress: string): void;
  /** JSON cannot hold what the job has reported. */
  refuseProgress(error: unknown): void;
}

/** It makes nothing that its task does not ask for. */
export class RunningJob implements Job {
  readonly id: string;
  readonly queue: string;
  readonly task: string;
  readonly attempt: number;
  readonly group: string | undefined;
  readonly headers: Record<string, string>;
  readonly failures: Failure[];
  readonly flow: string | undefined;
  lastProgress: string | undefined;
  readonly #data: JobData;
  readonly #host: JobHost;
  #controller: AbortController | undefined;
  #wasTold = false;

  constructor(data: JobData, host: JobHost) {
    this.id = data.id;
    this.queue = data.queue;
    this.task = data.headers[TASK_HEADER] ?? "";
    this.attempt = data.attempt;
    this.group = data.group;
    this.headers = data.headers;
    this.failures = data.failures;
    this.flow = data.flow;
    this.lastProgress = data.progress;
    this.#data = data;
    this.#host = host;
  }

  get sentAt(): Date {
    return new Date(this.#data.sentAt);
  }

  get firstReceivedAt(): Date {
    return new Date(this.#data.firstReceivedAt);
  }

  /** Any sender can write these headers, so one that makes no sense counts as absent. */
  get scheduledFor(): Date | undefined {
    const time = Date.parse(this.headers["leaseq-scheduled-for"] ?? "");
    return Number.isNaN(time) ? undefined : new Date(time);
  }

  get closedFlow(): ClosedFlow | undefined {
    const { headers } = this;
    const id = headers["leaseq-flow"];
    const succeeded = Number(headers["leaseq-flow-succeeded"]);
    const failed = Number(headers["leaseq-flow-failed"]);
    if (id === undefined || Number.isNaN(succeeded + failed)) return undefined;
    const incomplete = "leaseq-flow-incomplete" in headers;
    return { id, succeeded, failed, incomplete, cancelled: "leaseq-flow-cancelled" in headers };
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    this.notify();
    return this.#controller.signal;
  }

  get cancelled(): StopCause | undefined {
    const cause = this.#host.cause();
    if (cause !== undefined) this.#wasTold = true;
    this.notify();
    return cause;
  }

  /** Whether the task has learnt that it must stop, and so may have left its work undone. */
  get wasTold(): boolean {
    return this.#wasTold;
  }

  progress(value: unknown): void {
    try {
      this.lastProgress = typeof value === "string" ? value : (toJson(value) ?? "");
    } catch (error) {
      this.#host.refuseProgress(error);
      return;
    }
    this.#host.report(this.lastProgress);
  }

  /** Aborts the signal, if the task has taken it and must stop. */
  notify(): void {
    if (!this.#controller || this.#controller.signal.aborted) return;
    const cause = this.#host.cause();
    if (cause === undefined) return;
    this.#wasTold = true;
    this.#controller.abort(new JobStopped(cause));
  }
}
