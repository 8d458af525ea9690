// A worker as the program's own thread sees it: starts the supervisor's thread, runs the jobs that
// it offers, and reports their endings.
//
// The supervisor holds the connection, the leases and the timeouts, so nothing that a task does to
// this thread's event loop can cost a lease.

import { clearTimeout, setImmediate, setTimeout } from "node:timers";
import { Worker } from "node:worker_threads";
import { LeaseqError } from "../errors.js";
import type { Log } from "../logger.js";
import type { Definition } from "../tasks/task.js";
import { now } from "../waiting.js";
import { Attempt, type Host, type Middleware } from "./attempt.js";
import {
  type Ending,
  type Offer,
  type Plan,
  type Report,
  type ToRunner,
  type ToSupervisor,
  unpackOffers,
} from "./channel.js";
import { Slots } from "./slots.js";
import { THREAD_SOURCE } from "./thread-source.js";
import { Turns } from "./turns.js";

/** Endings share a message, unless the jobs that came with them take longer than this to start. */
const BATCH_MS = 5;
/** How long an abandoned job keeps its slot. A promise that never settles must not stop the worker. */
const ABANDONED_MS = 60_000;

/** @internal */
export interface Program {
  tasks: ReadonlyMap<string, Definition>;
  middleware: readonly Middleware[];
  log: Log;
}

/** @internal */
export class Runner implements Host {
  readonly tasks: Program["tasks"];
  readonly middleware: Program["middleware"];
  readonly log: Log;
  readonly slots: Slots;
  readonly queues: readonly string[];
  /** Resolves once its queues and schedules are in the broker, or it has ended. */
  readonly serving: Promise<void>;
  /** Settles when the thread has ended. */
  readonly finished: Promise<void>;

  readonly #thread: Worker;
  readonly #turns: Turns;
  readonly #attempts: (Attempt | undefined)[];
  readonly #abandoned = new Map<number, NodeJS.Timeout>();
  #report = emptyReport();
  #isFlushDue = false;
  #batchBegan = 0;
  #failure: unknown = new Error("the worker's thread ended before its time");
  #onServing = () => {};

  constructor({ tasks, middleware, log }: Program, given: Omit<Plan, "slots">) {
    const plan: Plan = { ...given, slots: Slots.allocate(given.concurrency) };
    this.tasks = tasks;
    this.middleware = middleware;
    this.log = log;
    this.queues = plan.queues;
    this.slots = new Slots(plan.slots);
    this.#attempts = new Array(plan.concurrency).fill(undefined);
    // The program's flags may name loaders and preloads, which are not meant for this script.
    const env = { ...process.env, NODE_OPTIONS: "" };
    const thread = new Worker(THREAD_SOURCE, { eval: true, execArgv: [], env, workerData: plan });
    this.#thread = thread;
    this.#turns = new Turns(this.slots, plan.concurrency);
    thread.on("message", (message) => this.#onMessage(message));
    thread.on("error", (error) => {
      this.#failure = error;
    });
    this.serving = new Promise((resolve) => {
      this.#onServing = resolve;
    });
    this.finished = new Promise((resolve, reject) => {
      thread.on("exit", () => {
        this.#onExit();
        if (this.#failure === undefined) resolve();
        else reject(this.#failure);
      });
    });
  }

  /** Stops receiving, and gives running jobs the grace period. */
  shutDown(): void {
    this.#post({ kind: "shutDown" });
  }

  /** Stops the running jobs, and releases them. */
  endGrace(): void {
    this.#post({ kind: "endGrace" });
  }

  reportProgress(slot: number, progress: string): void {
    this.#post({ kind: "progress", slot, progress });
  }

  end(slot: number, ending: Ending): void {
    this.#attempts[slot] = undefined;
    clearTimeout(this.#abandoned.get(slot));
    this.#abandoned.delete(slot);
    this.#report.slots.push(slot);
    this.#report.endings.push(ending);
    this.#flushSoon();
  }

  #onMessage(message: ToRunner): void {
    switch (message.kind) {
      case "offers":
        this.#start(unpackOffers(message.packed));
        break;
      case "stop":
        this.#attempts[message.slot]?.job.notify();
        break;
      case "abandon":
        this.#abandon(message.slot);
        break;
      case "log":
        this.log(message.level, message.message, message.fields);
        break;
      case "serving":
        this.#onServing();
        break;
      case "finished":
        this.#failure =
          message.failure && new LeaseqError(message.failure.code, message.failure.message);
        void this.#thread.terminate();
    }
  }

  /** Each job starts in a callback of its own, so a quick one has ended before the next can block. */
  #start(offers: Offer[]): void {
    this.#batchBegan = now();
    for (const offer of offers) {
      const attempt = new Attempt(this, offer);
      this.#attempts[offer.slot] = attempt;
      setImmediate(this.#run, attempt);
    }
    setImmediate(() => {
      this.#report.startedBatches++;
      this.#flush();
    });
  }

  readonly #run = (attempt: Attempt): void => {
    if (this.#report.slots.length > 0 && now() - this.#batchBegan > BATCH_MS) this.#flush();
    this.#turns.begin(attempt.owner);
    void attempt.run();
    this.#turns.end();
  };

  #abandon(slot: number): void {
    const attempt = this.#attempts[slot];
    if (attempt === undefined) return;
    const free = () => {
      this.log(
        "error",
        "a stopped job has still not returned; its slot goes to another",
        attempt.fields,
      );
      attempt.giveUpSlot();
    };
    this.#abandoned.set(slot, setTimeout(free, ABANDONED_MS).unref());
  }

  #flushSoon(): void {
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    setImmediate(() => {
      this.#isFlushDue = false;
      this.#flush();
    });
  }

  #flush(): void {
    if (this.#report.slots.length + this.#report.startedBatches === 0) return;
    this.#post(this.#report);
    this.#report = emptyReport();
    this.#batchBegan = now();
  }

  #post(message: ToSupervisor): void {
    this.#thread.postMessage(message);
  }

  /** Jobs are left only if they were abandoned or the thread failed. Nothing keeps their leases. */
  #onExit(): void {
    for (const [slot, attempt] of this.#attempts.entries()) {
      if (attempt && !this.slots.withdraw(slot)) this.slots.stop(slot, "lease_lost");
      attempt?.giveUpSlot();
    }
    this.#turns.stop();
    this.#onServing();
  }
}

function emptyReport(): Report {
  return { kind: "report", startedBatches: 0, slots: [], endings: [] };
}
