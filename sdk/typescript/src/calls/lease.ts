// What the holder of a lease can do with it: ack, nack, release, extend and watch.

import { checkKeys, cut, type Keys } from "../checks.js";
import type { Connection } from "../connection/connection.js";
import { errorFromWire, LeaseqError, mustBe } from "../errors.js";
import * as limits from "../limits.js";
import type { Abortable } from "../waiting.js";
import type * as wire from "../wire/generated/types.js";
import { asOutcome, callInFrames, type Outcome, outcomesOf } from "./batch.js";
import { type Body, isBody } from "./new-message.js";
import type { WaitOptions } from "./send.js";

/** A receipt, with what its job gave. */
export interface Ack {
  receipt: string;
  result?: Body | undefined;
}

export interface AckOptions extends Abortable {
  /** A queue with a retention keeps it, for `get`. */
  result?: Body | undefined;
}

export interface NackOptions extends Abortable {
  /** Dead letters are counted by this. It is cut to 256 bytes. */
  reason?: string | undefined;
  /** Such as a stack trace. It is cut to 8 KiB. */
  detail?: string | undefined;
  /** Retries after this many milliseconds, in place of the queue's backoff. */
  delay?: number | undefined;
  /** Sends it straight to the dead-letter queue. */
  permanent?: boolean | undefined;
}

export interface ReleaseOptions extends Abortable {
  /** It is ready again after this many milliseconds. */
  delay?: number | undefined;
  /** Also pauses its group for `delay`, which may then be up to an hour. A longer pause stays. */
  wholeGroup?: boolean | undefined;
}

export interface ExtendOptions extends Abortable {
  /** Up to 4 KiB, which followers and the next attempt see. */
  progress?: string | undefined;
}

/** A message that is done. */
export interface Acked {
  /** This receipt had been acked before: perhaps by this very call, if a reply was lost. */
  readonly duplicate: boolean;
  /** Why its result was not stored. The ack counts all the same. */
  readonly notStored: LeaseqError | undefined;
}

/** A lease that goes on. */
export interface Extended {
  /** The message was cancelled, so its work should stop. */
  readonly cancelRequested: boolean;
  /** Why its progress was not stored. The lease was extended all the same. */
  readonly notStored: LeaseqError | undefined;
}

/** Leases of one queue. */
export interface Leases {
  queue: string;
  receipts: readonly string[];
}

const NACK_OPTIONS: Keys<NackOptions> = {
  reason: true,
  detail: true,
  delay: true,
  permanent: true,
  signal: true,
};
const RELEASE_OPTIONS: Keys<ReleaseOptions> = { delay: true, wholeGroup: true, signal: true };

/** More than a receipt has. */
const RECEIPT_BYTES = 128;
const receiptSize = () => RECEIPT_BYTES;

/** About what an ack adds to a frame. */
export function ackSize(ack: string | Ack, maxBodyBytes: number): number {
  const result = resultOf(ack);
  return RECEIPT_BYTES + (isBody(result) ? Math.min(Buffer.byteLength(result), maxBodyBytes) : 0);
}

export function encodeAcks(acks: readonly (string | Ack)[], maxBodyBytes: number) {
  const results: wire.AckResultInit[] = [];
  const receipts = acks.map((ack, index) => {
    const result = resultOf(ack);
    if (result !== undefined) results.push(encodeResult(index, result, maxBodyBytes));
    return typeof ack === "string" ? ack : ack?.receipt;
  });
  return { receipts, results, version: results.length > 0 ? 2 : 1 };
}

function resultOf(ack: string | Ack): Body | undefined {
  return typeof ack === "string" ? undefined : ack?.result;
}

/** A result that is too large must not fail its ack, so only its size is sent. */
export function encodeResult(index: number, data: Body, maxBytes: number): wire.AckResultInit {
  if (!isBody(data)) throw mustBe("a result", "a string or a Uint8Array", data);
  const bytes = Buffer.byteLength(data);
  return bytes > maxBytes ? { index, omittedBytes: bytes } : { index, data };
}

export async function ackBatch(
  connection: Connection,
  queue: string,
  acks: readonly (string | Ack)[],
  { signal }: Abortable,
): Promise<Outcome<Acked>[]> {
  const broker = connection.broker ?? (await connection.connect({ signal }).catch(asOutcome));
  if (broker instanceof LeaseqError) return acks.map(() => broker);
  return callInFrames(acks, {
    sizeOf: (ack: string | Ack) => ackSize(ack, broker.maxBodyBytes),
    call(part) {
      const { receipts, results, version } = encodeAcks(part, broker.maxBodyBytes);
      return connection.call("ack", { queue, receipts, results }, { version, signal });
    },
    toOutcome: ackedFromWire,
  });
}

export async function nackBatch(
  connection: Connection,
  { queue, receipts }: Leases,
  options: NackOptions,
): Promise<Outcome<undefined>[]> {
  checkKeys(options, NACK_OPTIONS, "nack option");
  const { reason = "", detail = "", signal, ...how } = options;
  const request = {
    queue,
    reason: cut(reason, limits.REASON_BYTES),
    detail: cut(detail, limits.DETAIL_BYTES),
    ...how,
  };
  return callInFrames(receipts, {
    sizeOf: receiptSize,
    call: (part) => connection.call("nack", { ...request, receipts: part }, { signal }),
    toOutcome: () => undefined,
  });
}

export async function releaseBatch(
  connection: Connection,
  { queue, receipts }: Leases,
  options: ReleaseOptions,
): Promise<Outcome<undefined>[]> {
  checkKeys(options, RELEASE_OPTIONS, "release option");
  const { signal, ...how } = options;
  const version = how.wholeGroup ? 2 : 1;
  return callInFrames(receipts, {
    sizeOf: receiptSize,
    call: (part) =>
      connection.call("release", { queue, receipts: part, ...how }, { version, signal }),
    toOutcome: () => undefined,
  });
}

export async function extend(
  connection: Connection,
  { queue, receipts }: Leases,
  by: number,
  { progress, signal }: ExtendOptions,
): Promise<Outcome<Extended>[]> {
  // A character past the limit is enough for the broker to say that it is too long.
  const request = { queue, by, progress: progress && cut(progress, limits.PROGRESS_BYTES + 4) };
  const version = progress === undefined ? 1 : 2;
  return callInFrames(receipts, {
    sizeOf: receiptSize,
    call: (part) => connection.call("extend", { ...request, receipts: part }, { version, signal }),
    toOutcome: (it) => ({ cancelRequested: it.cancelRequested, notStored: notStored(it) }),
  });
}

export async function watchLeases(
  connection: Connection,
  { queue, receipts }: Leases,
  { wait, signal }: WaitOptions,
): Promise<string[]> {
  if (receipts.length > limits.BATCH) {
    throw new LeaseqError("batch_too_large", `one call may watch at most ${limits.BATCH} leases`);
  }
  const request = { queue, receipts: [...receipts] };
  const { entries } = await connection.call("watchLeases", request, { wait, signal });
  const marks = outcomesOf(entries, request.receipts.length, (it) => it.cancelRequested);
  return request.receipts.filter((_, index) => marks[index] === true);
}

export function ackedFromWire(result: wire.EntryResult): Acked {
  return { duplicate: result.duplicate, notStored: notStored(result) };
}

function notStored(result: wire.EntryResult): LeaseqError | undefined {
  return result.notStored && errorFromWire(result.notStored);
}
