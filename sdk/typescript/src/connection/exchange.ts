// One frame, from the time it is asked for until it is answered, and the callers who share it.
//
// Once written, a frame keeps its id and its entries through every repeat. Each caller is answered
// at most once, and is told "did not happen" only if no copy of the frame can have taken effect.

import { checkDuration } from "../checks.js";
import { didNotHappen, LeaseqError, mayHaveHappened, mustBe, unexpectedReply } from "../errors.js";
import * as limits from "../limits.js";
import type { Abortable } from "../waiting.js";
import { encodeFrame } from "../wire/frames.js";
import type * as wire from "../wire/generated/types.js";
import { KINDS, type Kind, type Request, type Traits } from "./kinds.js";
import type { Producer } from "./producers.js";

/** Covers what a frame has beside its request: its id, its wait and a send's identity. */
const ENVELOPE_BYTES = 96;
/** A shared frame has the deadline of its first caller, so another may lose this share of its timeout. */
const DEADLINE_SLACK = 0.01;
/** The extra time for a call that walks a whole queue, while a live broker is at work on it. */
const WALK_MS = 15 * 60_000;
/** The time in which a wait that nobody wants is worth ending, and its messages worth releasing. */
export const TIDY_UP_MS = 10_000;

/**
 * Calls of one class are written in order, and never wait behind those of another. The classes are
 * in the order of writing, so that an ack makes room for the receive or the send beside it.
 */
export const CALL_CLASSES = ["prompt", "poll", "following", "waitingSend", "send"] as const;
export type CallClass = (typeof CALL_CLASSES)[number];

export interface CallOptions extends Abortable {
  /** How long the broker is to wait. A repeat asks for what is left of it. */
  wait?: number | undefined;
  /** The protocol version that the request's fields need. */
  version?: number | undefined;
  /** In place of its kind's trait. */
  repeatable?: boolean | undefined;
}

/** The promise of one call. */
export class Caller {
  isWaiting = true;
  /** How many of the frame's entries are this caller's. */
  entries = 0;
  onSettled: (() => void) | undefined;

  constructor(
    private readonly onReply: (reply: never) => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  resolve(reply: object): void {
    if (this.#settle()) this.onReply(reply as never);
  }

  reject(error: unknown): void {
    if (this.#settle()) this.onError(error);
  }

  #settle(): boolean {
    if (!this.isWaiting) return false;
    this.isWaiting = false;
    this.onSettled?.();
    return true;
  }
}

/** The fields of a request that this module reads, where its kind has them. */
type Batch = wire.SendInit & wire.AckInit;

export class Exchange {
  /** Given when it is first written. */
  id: number | undefined;
  /** A send's, from when it is first written. */
  identity: { producer: Producer; number: number } | undefined;
  readonly kind: Kind;
  readonly callClass: CallClass;
  /** The lowest protocol version that it may be written in. */
  readonly version: number;
  readonly isRepeatable: boolean;
  /** At least the size of its frame. */
  bytes: number;
  /** It has run out of time, or another has taken on its callers. */
  isOver = false;

  readonly #request: Batch;
  readonly #traits: Traits;
  readonly #callers: Caller[] = [];
  readonly #waitEnds: number | undefined;
  #deadline: number;
  readonly #timeout: number;
  #stage: "backlog" | "written" | "cancelled" = "backlog";
  #writtenAt = 0;
  /** When the first copy was written whose reply was lost. */
  #inDoubtSince: number | undefined;

  /** Throws if the request cannot be encoded. */
  constructor(
    kind: Kind,
    request: Request<Kind>,
    options: CallOptions,
    now: number,
    timeout: number,
  ) {
    const wait = checkDuration("wait", options.wait ?? 0, 0, limits.WAIT_MS);
    this.kind = kind;
    this.callClass = classOf(kind, wait);
    this.#request = request as Batch;
    this.#traits = KINDS[kind];
    this.version = Math.max(this.#traits.version ?? 1, options.version ?? 1);
    this.isRepeatable = options.repeatable ?? this.#traits.repeatable ?? true;
    this.#waitEnds = wait > 0 ? now + wait : undefined;
    this.#deadline = now + wait + timeout;
    this.#timeout = timeout;
    this.bytes = ENVELOPE_BYTES + sizeOf(kind, this.#request);
    if (this.bytes > limits.FRAME_BYTES) {
      throw new LeaseqError(
        "frame_too_large",
        `a call may have at most ${limits.FRAME_BYTES} bytes`,
      );
    }
  }

  get queue(): string {
    return this.#request.queue ?? "";
  }

  get entries(): number {
    return (this.#request.messages ?? this.#request.receipts)?.length ?? 0;
  }

  get deadline(): number {
    return this.#deadline + (this.#traits.walks && this.#stage === "written" ? WALK_MS : 0);
  }

  /** Whether it is still worth making. A release is, even if nobody waits for its reply. */
  get isWanted(): boolean {
    return !this.isOver && (this.kind === "release" || this.#callers.some((it) => it.isWaiting));
  }

  /** A send that waits shares with none, since one caller's Cancel would end the wait of all. */
  get mayShareFrame(): boolean {
    return this.id === undefined && (this.kind === "ack" || this.callClass === "send");
  }

  /** Whether the broker may hold it until its wait is over. */
  get waits(): boolean {
    return this.callClass !== "prompt" && this.callClass !== "send";
  }

  addCaller(caller: Caller): void {
    caller.entries = this.entries;
    this.#callers.push(caller);
  }

  extendDeadline(ms: number): void {
    this.#deadline += ms;
  }

  /** Calls of different versions stay apart, or an older broker's limits would fail them both. */
  canAbsorb(later: Exchange, maxBytes: number): boolean {
    return (
      this.version === later.version &&
      this.entries + later.entries <= limits.BATCH &&
      this.bytes + later.bytes <= maxBytes &&
      later.#deadline <= this.#deadline + this.#timeout * DEADLINE_SLACK
    );
  }

  /** Takes on the entries and callers of a later exchange of the same kind and queue. */
  absorb(later: Exchange): void {
    const [request, more, offset] = [this.#request, later.#request, this.entries];
    for (const result of more.results ?? []) {
      request.results?.push({ ...result, index: offset + (result.index ?? 0) });
    }
    request.messages?.push(...(more.messages ?? []));
    request.receipts?.push(...(more.receipts ?? []));
    this.bytes += later.bytes;
    this.#callers.push(...later.#callers);
    later.isOver = true;
  }

  /** Gives its frame, which is now taken to be written. */
  write(id: number, now: number): Buffer {
    const request = this.#request;
    if (this.#waitEnds !== undefined) {
      request.wait = Math.min(Math.max(this.#waitEnds - now, 0), limits.WAIT_MS);
    }
    if (this.identity) {
      const { producer, number } = this.identity;
      const since = this.#inDoubtSince;
      request.identity = {
        producer: producer.id,
        number,
        lowestUnanswered: producer.lowestUnanswered,
        firstTriedMsAgo: since === undefined ? undefined : Math.ceil(now - since),
      };
    }
    this.id = id;
    this.#stage = "written";
    this.#writtenAt = now;
    return encodeFrame({ id, [this.kind]: request });
  }

  /** Whether to send a Cancel, since no caller waits for the reply any more. True at most once. */
  shouldCancel(now: number): boolean {
    if (this.#stage !== "written" || !this.waits || this.isWanted) return false;
    this.#stage = "cancelled";
    this.#deadline = Math.min(this.#deadline, now + TIDY_UP_MS);
    return true;
  }

  /** The broker said that this copy did not happen. */
  turnedAway(): void {
    this.#stage = "backlog";
  }

  /** This copy's reply will never come. */
  replyLost(): void {
    this.#stage = "backlog";
    this.#inDoubtSince ??= this.#writtenAt;
  }

  /** Fails the callers for want of a reply. */
  giveUp(cause: string): void {
    if (!this.isWanted) return;
    const isUntried = this.#stage === "backlog" && this.#inDoubtSince === undefined;
    this.#fail(isUntried ? didNotHappen(cause) : mayHaveHappened(cause));
  }

  /** Fails the callers with `error`, unless some copy may have happened. */
  refuse(error: LeaseqError): void {
    if (this.#stage === "backlog" && this.#inDoubtSince === undefined) this.#fail(error);
    else this.giveUp(error.message);
  }

  answerWithError(error: LeaseqError): void {
    const isInDoubt = this.#inDoubtSince !== undefined;
    if (isInDoubt && error.code === "overloaded") {
      // The broker did not look at this copy, so it says nothing of the earlier one.
      this.#fail(mayHaveHappened(error.message));
    } else if (isInDoubt && this.kind === "deleteSchedule" && error.code === "schedule_not_found") {
      // The copy whose reply was lost may have deleted it, and either way it is gone.
      this.answer({ done: {} });
    } else {
      this.#fail(error);
    }
  }

  /** Gives each caller its part of the reply. */
  answer(frame: Partial<wire.BrokerFrame>): void {
    const reply = frame[this.#traits.reply];
    const entries = frame.results?.entries;
    if (reply && this.#callers.length <= 1) {
      this.#callers[0]?.resolve(reply);
    } else if (reply && entries?.length === this.entries) {
      let start = 0;
      for (const caller of this.#callers) {
        caller.resolve({ entries: entries.slice(start, start + caller.entries) });
        start += caller.entries;
      }
    } else {
      this.#fail(unexpectedReply());
    }
  }

  #fail(error: LeaseqError): void {
    for (const caller of this.#callers) caller.reject(error);
  }
}

function classOf(kind: Kind, wait: number): CallClass {
  if (kind === "send") return wait > 0 ? "waitingSend" : "send";
  if (kind === "receive" || kind === "renewTicket" || kind === "watchLeases") return "poll";
  return kind === "getMessage" && wait > 0 ? "following" : "prompt";
}

/** Also checks the request, so that it cannot fail later in a frame that it shares. */
function sizeOf(kind: Kind, request: Batch): number {
  if (kind !== "send") return encodeFrame({ [kind]: request }).length;
  // Its messages are encoded already.
  const { queue, messages = [] } = request;
  if (typeof queue !== "string") throw mustBe("queue", "a string", queue);
  const TAG_AND_LENGTH_BYTES = 5;
  let bytes = Buffer.byteLength(queue);
  for (const message of messages) bytes += TAG_AND_LENGTH_BYTES + message.length;
  return bytes;
}
