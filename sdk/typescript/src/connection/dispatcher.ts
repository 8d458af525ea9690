// Decides what is written and when, and what becomes of each call. It reads no clock or socket.
//
// An exchange is either in its class's backlog or unanswered on the current connection. One that
// has been written stays until its reply comes or its connection ends, even if its callers have
// gone, because the broker still counts it against this client.

import { errorFromWire, LeaseqError } from "../errors.js";
import * as limits from "../limits.js";
import { encodeFrame } from "../wire/frames.js";
import type { BrokerFrame, Welcome } from "../wire/generated/types.js";
import { Backlog } from "./backlog.js";
import { CALL_CLASSES, type CallClass, Exchange, TIDY_UP_MS } from "./exchange.js";
import { type Producer, Producers } from "./producers.js";

/** The calls of one class that may wait to be written. */
const MAX_BACKLOG = 1 << 20;
/** Sends stay in the backlog while this much is unwritten, so that an ack has little to wait for. */
const UNWRITTEN_BYTES = 256 << 10;
/** Calls are merged into frames of up to this size. */
const MERGED_BYTES = 1 << 20;
/** How long nothing is written after the broker has said that it is unavailable. */
const PAUSE_MS = 50;
/** A sweep visits every exchange, so those for deadlines are at least this far apart. */
const SWEEP_GAP_MS = 10;

export interface Output {
  readonly unwrittenBytes: number;
  write(frame: Buffer): void;
}

/** The calls of one class. */
class Lane {
  readonly backlog = new Backlog();
  readonly maxUnanswered: number;
  unanswered = 0;
  unansweredBytes = 0;

  constructor(callClass: CallClass) {
    // Together the classes keep under the broker's limit, with room for pings. Version 1 allows
    // half of that, and has no call of the largest class.
    this.maxUnanswered = limits.CALLS_IN_FLIGHT / (callClass === "following" ? 2 : 8) - 16;
  }
}

export class Dispatcher {
  readonly #lanes = Object.fromEntries(CALL_CLASSES.map((it) => [it, new Lane(it)])) as Record<
    CallClass,
    Lane
  >;
  readonly #unanswered = new Map<number, Exchange>();
  readonly #producers = new Producers();
  #toCancel: number[] = [];
  #lastId = 0;
  #pausedUntil = Infinity;
  /** No exchange runs out of time much before this. */
  #nextDeadline = Infinity;
  /** Why the broker is not answering, if that is known. */
  #trouble: LeaseqError | undefined;

  /** When `sweep` is next due. */
  get nextSweep(): number {
    return Math.min(this.#nextDeadline, this.#pausedUntil);
  }

  /** Whether any exchange still has time to finish. */
  get isBusy(): boolean {
    for (const exchange of this.#unanswered.values()) if (!exchange.isOver) return true;
    return CALL_CLASSES.some((it) => this.#lanes[it].backlog.size > 0);
  }

  submit(exchange: Exchange): void {
    if (this.#lanes[exchange.callClass].backlog.size >= MAX_BACKLOG) {
      const message = `${MAX_BACKLOG} calls are waiting for the broker; await some of them first`;
      exchange.refuse(new LeaseqError("overloaded", message));
    } else {
      this.#enqueue(exchange);
    }
  }

  connected(): void {
    this.#pausedUntil = Infinity;
    this.#trouble = undefined;
  }

  /** The connection has ended, or a new one could not be made. */
  disconnected(cause: LeaseqError): void {
    this.#toCancel = [];
    this.#trouble = cause;
    for (const exchange of this.#takeUnanswered()) {
      exchange.replyLost();
      if (exchange.isRepeatable) this.#repeat(exchange);
      else exchange.giveUp(`${cause.message}; check before you repeat it`);
    }
  }

  /** The broker is ending the connection, and has read none of the calls that are unanswered. */
  noneWasRead(): void {
    for (const exchange of this.#takeUnanswered()) {
      exchange.turnedAway();
      this.#repeat(exchange);
    }
  }

  /** Fails the exchanges that `pick` is true of. */
  refuse(error: LeaseqError, pick: (exchange: Exchange) => boolean, now: number): void {
    this.#forEach((exchange) => pick(exchange) && exchange.refuse(error));
    this.sweep(now);
  }

  /** Gives every exchange more time. */
  extendDeadlines(ms: number): void {
    this.#forEach((exchange) => exchange.extendDeadline(ms));
    this.#nextDeadline += ms;
  }

  /** Nothing waits for a ping's reply, since any bytes at all are a sign of life. */
  writePing(output: Output): void {
    output.write(encodeFrame({ id: ++this.#lastId, ping: {} }));
  }

  /** Writes every frame that may go now, on the connection that began with `welcome`. */
  write(output: Output, welcome: Welcome, now: number): void {
    for (const id of this.#toCancel.splice(0)) output.write(encodeFrame({ id, cancel: {} }));
    if (this.#pausedUntil !== Infinity) return;
    for (const callClass of CALL_CLASSES) {
      const lane = this.#lanes[callClass];
      for (let first = lane.backlog.first; first; first = lane.backlog.first) {
        if (!first.isWanted) {
          this.#finish(first);
        } else if (first.kind === "hello") {
          first.answer({ welcome });
        } else if (first.version > welcome.version) {
          this.#finish(first);
          first.refuse(tooOld(welcome, first.version));
        } else if (this.#mayWrite(first, output, welcome)) {
          lane.backlog.shift();
          const room = Math.min(this.#room(first, welcome), welcome.sendCreditBytes, MERGED_BYTES);
          lane.backlog.mergeInto(first, room);
          output.write(this.#frameOf(first, now));
          continue;
        } else {
          break;
        }
        lane.backlog.shift();
      }
    }
  }

  onReply(frame: BrokerFrame, now: number): void {
    const exchange = this.#unanswered.get(frame.id);
    if (exchange === undefined) return;
    this.#forget(frame.id, exchange);
    const error = frame.error && errorFromWire(frame.error);
    if (error && isWorthRepeating(exchange, error)) {
      if (error.outcomeUnknown) exchange.replyLost();
      else exchange.turnedAway();
      this.#repeat(exchange);
      this.#pausedUntil = now + PAUSE_MS;
      this.#trouble = error;
      return;
    }
    this.#trouble = undefined;
    this.#finish(exchange);
    if (error) {
      exchange.answerWithError(error);
    } else if (exchange.isWanted) {
      exchange.answer(frame);
    } else if (frame.received?.messages.length) {
      const receipts = frame.received.messages.map((it) => it.receipt);
      this.submit(
        new Exchange("release", { queue: exchange.queue, receipts }, {}, now, TIDY_UP_MS),
      );
    }
  }

  /** Fails what has run out of time, and withdraws or cancels what nobody waits for. */
  sweep(now: number): void {
    if (this.#pausedUntil <= now) this.#pausedUntil = Infinity;
    let earliest = Infinity;
    const checkTime = (exchange: Exchange) => {
      if (exchange.isOver) return;
      if (exchange.deadline > now) {
        earliest = Math.min(earliest, exchange.deadline);
      } else {
        exchange.giveUp(this.#trouble?.message ?? "the broker did not answer in time");
        exchange.isOver = true;
      }
    };
    for (const callClass of CALL_CLASSES) {
      this.#lanes[callClass].backlog.retain((exchange) => {
        checkTime(exchange);
        if (!exchange.isWanted) this.#finish(exchange);
        return exchange.isWanted;
      });
    }
    for (const [id, exchange] of this.#unanswered) {
      checkTime(exchange);
      if (!exchange.shouldCancel(now)) continue;
      this.#toCancel.push(id);
      checkTime(exchange);
    }
    this.#nextDeadline = Math.max(earliest, now + SWEEP_GAP_MS);
  }

  #enqueue(exchange: Exchange): void {
    this.#nextDeadline = Math.min(this.#nextDeadline, exchange.deadline);
    this.#lanes[exchange.callClass].backlog.push(exchange);
  }

  #repeat(exchange: Exchange): void {
    if (exchange.isWanted) this.#enqueue(exchange);
    else this.#finish(exchange);
  }

  #mayWrite(exchange: Exchange, output: Output, welcome: Welcome): boolean {
    const lane = this.#lanes[exchange.callClass];
    if (lane.unanswered >= lane.maxUnanswered) return false;
    if (exchange.kind !== "send") return true;
    return (
      (exchange.identity !== undefined || this.#producerOf(exchange).hasRoom) &&
      exchange.bytes <= this.#room(exchange, welcome) &&
      output.unwrittenBytes < UNWRITTEN_BYTES
    );
  }

  /** The largest frame that the send credit leaves room for. One alone may be of any size. */
  #room({ kind, callClass }: Exchange, { sendCreditBytes }: Welcome): number {
    if (kind !== "send") return Infinity;
    const left = (credit: number, spent: number) => (spent === 0 ? Infinity : credit - spent);
    const waiting = this.#lanes.waitingSend.unansweredBytes;
    const room = left(sendCreditBytes, waiting + this.#lanes.send.unansweredBytes);
    // Sends that are stuck at one full queue must leave credit for the others.
    return callClass === "send" ? room : Math.min(room, left(sendCreditBytes / 2, waiting));
  }

  #producerOf({ callClass, queue }: Exchange): Producer {
    return callClass === "send" ? this.#producers.prompt : this.#producers.waitingFor(queue);
  }

  #frameOf(exchange: Exchange, now: number): Buffer {
    if (exchange.kind === "send" && exchange.identity === undefined) {
      const producer = this.#producerOf(exchange);
      exchange.identity = { producer, number: producer.next(exchange.entries) };
    }
    const [id, lane] = [exchange.id ?? ++this.#lastId, this.#lanes[exchange.callClass]];
    this.#unanswered.set(id, exchange);
    lane.unanswered++;
    lane.unansweredBytes += exchange.bytes;
    return exchange.write(id, now);
  }

  #forget(id: number, exchange: Exchange): void {
    const lane = this.#lanes[exchange.callClass];
    this.#unanswered.delete(id);
    lane.unanswered--;
    lane.unansweredBytes -= exchange.bytes;
  }

  #takeUnanswered(): Exchange[] {
    const all = [...this.#unanswered.values()];
    for (const [id, exchange] of this.#unanswered) this.#forget(id, exchange);
    return all;
  }

  /** The exchange will never be written again. */
  #finish({ identity }: Exchange): void {
    identity?.producer.finish(identity.number);
  }

  #forEach(visit: (exchange: Exchange) => unknown): void {
    for (const exchange of this.#unanswered.values()) visit(exchange);
    for (const callClass of CALL_CLASSES) {
      this.#lanes[callClass].backlog.retain((exchange) => {
        if (!exchange.isOver) visit(exchange);
        return true;
      });
    }
  }
}

/** The broker did not take the call, or it ended or lost the lead part way through. */
function isWorthRepeating(exchange: Exchange, error: LeaseqError): boolean {
  if (error.code === "unavailable") return !error.outcomeUnknown;
  return (
    error.code === "outcome_unknown" && error.retryAfter !== undefined && exchange.isRepeatable
  );
}

/** An older broker would ignore the fields that it does not know, and do something else. */
function tooOld({ version, brokerVersion }: Welcome, needed: number): LeaseqError {
  const message =
    `this call needs protocol version ${needed}, and the broker (leaseq ` +
    `${brokerVersion.slice(0, 40)}) speaks ${version}; upgrade it, and every node of its cluster`;
  return new LeaseqError("unsupported", message);
}
