// Tells the supervisor whose code has the event loop, so that it knows which job is blocking it.
//
// A turn is the start of a job, or what follows one of its awaits. A promise belongs to the job in
// whose turn it was made. Code in a plain callback is in nobody's turn.

import { promiseHooks } from "node:v8";
import type { Slots } from "./slots.js";

/** A job, as its promises know it. They may outlive it, and its slot is then `NO_SLOT`. */
export interface Owner {
  slot: number;
}

export class Turns {
  readonly #slots: Slots;
  readonly #stopHooks: (() => void) | undefined;
  #current: Owner | undefined;

  /** A worker that runs one job at a time has no need to follow promises. */
  constructor(slots: Slots, concurrency: number) {
    this.#slots = slots;
    if (concurrency === 1) return;
    const key = Symbol("leaseq job");
    type Owned = Promise<unknown> & { [key]?: Owner };
    this.#stopHooks = promiseHooks.createHook({
      init: (promise: Owned) => {
        if (this.#current) promise[key] = this.#current;
      },
      before: (promise: Owned) => this.begin(promise[key]),
      after: () => this.end(),
    }) as () => void;
  }

  begin(owner: Owner | undefined): void {
    this.#current = owner;
    if (owner) this.#slots.beginTurn(owner.slot);
  }

  end(): void {
    if (this.#current) this.#slots.endTurn();
    this.#current = undefined;
  }

  stop(): void {
    this.#stopHooks?.();
  }
}
