// The state of each running job, in memory that the two threads share.
//
// Messages between the threads wait while the event loop is blocked, and this does not. Through it
// the supervisor sees whether a job has begun or returned, and a job sees that it must stop.
//
//   offered ─► running ─► returned
//      │          ╰─► a cause ─► returned
//      ╰─► withdrawn

import type { StopCause } from "../tasks/job.js";

const [OFFERED, WITHDRAWN, RUNNING, RETURNED, FIRST_CAUSE] = [0, 1, 2, 3, 4];
const CAUSES: readonly StopCause[] = ["cancel", "timeout", "lease_lost", "shutdown"];

export class Slots {
  readonly #startedAt: Float64Array;
  readonly #states: Int32Array;

  static allocate(count: number): SharedArrayBuffer {
    return new SharedArrayBuffer(count * (8 + 4));
  }

  constructor(memory: SharedArrayBuffer) {
    const count = memory.byteLength / (8 + 4);
    this.#startedAt = new Float64Array(memory, 0, count);
    this.#states = new Int32Array(memory, count * 8, count);
  }

  // For the supervisor.

  offer(slot: number): void {
    Atomics.store(this.#states, slot, OFFERED);
  }

  /** False if the job has begun. */
  withdraw(slot: number): boolean {
    return this.#change(slot, OFFERED, WITHDRAWN);
  }

  /** False if the job is not running, or has a cause already. */
  stop(slot: number, cause: StopCause): boolean {
    return this.#change(slot, RUNNING, FIRST_CAUSE + CAUSES.indexOf(cause));
  }

  /** When the job began, if it has. */
  startedAt(slot: number): number | undefined {
    return Atomics.load(this.#states, slot) >= RUNNING ? this.#startedAt[slot] : undefined;
  }

  // For the runner.

  /** False if the job was withdrawn. */
  start(slot: number, now: number): boolean {
    this.#startedAt[slot] = now;
    return this.#change(slot, OFFERED, RUNNING);
  }

  /** From now on nothing can stop the job. Gives the cause that came before this, if any. */
  finish(slot: number): StopCause | undefined {
    return causeOf(Atomics.exchange(this.#states, slot, RETURNED));
  }

  // For both.

  /** Why the job must stop, for as long as it runs on. */
  cause(slot: number): StopCause | undefined {
    return causeOf(Atomics.load(this.#states, slot));
  }

  #change(slot: number, from: number, to: number): boolean {
    return Atomics.compareExchange(this.#states, slot, from, to) === from;
  }
}

function causeOf(state: number): StopCause | undefined {
  return state < FIRST_CAUSE ? undefined : CAUSES[state - FIRST_CAUSE];
}
