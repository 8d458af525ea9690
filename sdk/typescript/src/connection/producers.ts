// Send identities, by which the broker knows a repeated frame.
//
// The broker remembers the ids of a producer's messages from its lowest unanswered frame on, and
// only so many. A send that waits for room stays unanswered for long, so such sends get a producer
// for each queue, where they hold back no others.

import { randomBytes } from "node:crypto";
import * as limits from "../limits.js";

/** The ids that the broker is asked to remember for one producer; it allows 100,000. */
const MAX_REMEMBERED = 64 * limits.BATCH;
/** Past this many producers, the idle ones are forgotten. */
const KEPT_PRODUCERS = 1024;

export class Producer {
  readonly id = randomBytes(16).toString("hex");
  lowestUnanswered = 1;
  /** The frames numbered from `lowestUnanswered` on. */
  readonly #window = new Map<number, { messages: number; isFinished: boolean }>();
  #remembered = 0;

  get isIdle(): boolean {
    return this.#window.size === 0;
  }

  /** Whether another frame, even a full one, may be numbered. */
  get hasRoom(): boolean {
    return this.#remembered + limits.BATCH <= MAX_REMEMBERED;
  }

  /** Numbers a frame of so many messages. */
  next(messages: number): number {
    const number = this.lowestUnanswered + this.#window.size;
    this.#window.set(number, { messages, isFinished: false });
    this.#remembered += messages;
    return number;
  }

  /** The frame with this number will never be written again. */
  finish(number: number): void {
    const frame = this.#window.get(number);
    if (frame) frame.isFinished = true;
    let oldest = this.#window.get(this.lowestUnanswered);
    while (oldest?.isFinished) {
      this.#remembered -= oldest.messages;
      this.#window.delete(this.lowestUnanswered++);
      oldest = this.#window.get(this.lowestUnanswered);
    }
  }
}

export class Producers {
  readonly prompt = new Producer();
  readonly #waiting = new Map<string, Producer>();

  /** The producer of the sends that wait for room in this queue. */
  waitingFor(queue: string): Producer {
    const known = this.#waiting.get(queue);
    if (known) return known;
    if (this.#waiting.size >= KEPT_PRODUCERS) {
      for (const [name, producer] of this.#waiting) if (producer.isIdle) this.#waiting.delete(name);
    }
    const producer = new Producer();
    this.#waiting.set(queue, producer);
    return producer;
  }
}
