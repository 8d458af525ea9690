// The exchanges of one class that wait to be written.
//
// Repeats go first, in the order in which they were first written. An exchange that is no longer
// wanted keeps its place until it comes to the front or `retain` drops it, so nothing is ever
// removed from the middle.

import type { Exchange } from "./exchange.js";

/** How many calls to other queues a merge looks past. */
const MERGE_LOOKAHEAD = 64;

export class Backlog {
  /** By falling id, so that the next is the last. */
  #repeats: Exchange[] = [];
  #isSorted = true;
  #fresh: Exchange[] = [];
  #head = 0;

  get size(): number {
    return this.#repeats.length + this.#fresh.length - this.#head;
  }

  get first(): Exchange | undefined {
    if (!this.#isSorted) this.#repeats.sort((a, b) => (b.id ?? 0) - (a.id ?? 0));
    this.#isSorted = true;
    return this.#repeats.at(-1) ?? this.#fresh[this.#head];
  }

  push(exchange: Exchange): void {
    if (exchange.id === undefined) {
      this.#fresh.push(exchange);
    } else {
      this.#repeats.push(exchange);
      this.#isSorted = false;
    }
  }

  /** Removes the one that `first` gave. */
  shift(): void {
    if (this.#repeats.pop()) return;
    if (++this.#head * 2 >= this.#fresh.length) {
      this.#fresh = this.#fresh.slice(this.#head);
      this.#head = 0;
    }
  }

  /** Has `exchange`, which was just removed, absorb those that can share its frame. */
  mergeInto(exchange: Exchange, maxBytes: number): void {
    if (!exchange.mayShareFrame) return;
    for (let index = this.#head, passed = 0; passed < MERGE_LOOKAHEAD; index++) {
      const later = this.#fresh[index];
      if (later === undefined) return;
      if (!later.isWanted) continue;
      if (later.kind !== exchange.kind || later.queue !== exchange.queue) passed++;
      else if (exchange.canAbsorb(later, maxBytes)) exchange.absorb(later);
      else return;
    }
  }

  /** Visits every exchange, and drops those for which `keep` is false. */
  retain(keep: (exchange: Exchange) => boolean): void {
    this.#repeats = this.#repeats.filter(keep);
    this.#fresh = this.#fresh.slice(this.#head).filter(keep);
    this.#head = 0;
  }
}
