// The state of each running job, in memory that the two threads share.
//
// Messages between the threads wait while the event loop is blocked, and this does not. Through it
// the supervisor sees whether a job has begun or returned and which one has the loop, and a job sees
// that it must stop.
//
//   offered ─► running ─► returned
//      │          ╰─► a cause ─► returned
//      ╰─► withdrawn

import type { StopCause } from "../tasks/job.js";

const [OFFERED, WITHDRAWN, RUNNING, RETURNED, FIRST_CAUSE] = [0, 1, 2, 3, 4];
const CAUSES: readonly StopCause[] = ["cancel", "timeout", "lease_lost", "shutdown"];

/** That of a job which has ended, though code that it began may run on. */
export const NO_SLOT = -1;

/** A stretch of one job's code, in which no other can run. */
export interface Turn {
  number: number;
  slot: number;
}

const [TURN_NUMBER, TURN_SLOT, TURN_BYTES] = [0, 1, 8];

export class Slots {
  readonly #startedAt: Float64Array;
  readonly #states: Int32Array;
  /** Its number is 0 between turns. */
  readonly #turn: Int32Array;
  #lastTurn = 0;

  static allocate(count: number): SharedArrayBuffer {
    return new SharedArrayBuffer(count * (8 + 4) + TURN_BYTES);
  }

  constructor(memory: SharedArrayBuffer) {
    const count = (memory.byteLength - TURN_BYTES) / (8 + 4);
    this.#startedAt = new Float64Array(memory, 0, count);
    this.#states = new Int32Array(memory, count * 8, count);
    this.#turn = new Int32Array(memory, count * (8 + 4));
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

  /** The turn that is under way, if any. */
  turn(): Turn | undefined {
    const number = Atomics.load(this.#turn, TURN_NUMBER);
    return number === 0 ? undefined : { number, slot: Atomics.load(this.#turn, TURN_SLOT) };
  }

  // For the runner.

  /** Only a turn that lasts is of interest, so these writes need not be atomic. */
  beginTurn(slot: number): void {
    this.#lastTurn = (this.#lastTurn % 2 ** 30) + 1;
    this.#turn[TURN_SLOT] = slot;
    this.#turn[TURN_NUMBER] = this.#lastTurn;
  }

  endTurn(): void {
    this.#turn[TURN_NUMBER] = 0;
  }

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
