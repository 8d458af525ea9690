// Receiving messages.

import { checkKeys, type Keys } from "../checks.js";
import type { Connection } from "../connection/connection.js";
import * as limits from "../limits.js";
import { type Outcome, outcomesOf, split } from "./batch.js";
import { type Ack, type Acked, ackBatch, ackedFromWire, ackSize, encodeAcks } from "./lease.js";
import { type Delivery, deliveryFromWire } from "./message.js";
import type { WaitOptions } from "./send.js";

/** `wait` is for a first message. */
export interface ReceiveOptions extends WaitOptions {
  /** By default 1, and at most 1,000. */
  maxMessages?: number | undefined;
  /** The length of the leases in milliseconds, in place of the queue's. */
  visibilityTimeout?: number | undefined;
}

export interface AckedAndReceived {
  /** An outcome for each ack, in order. */
  readonly acked: Outcome<Acked>[];
  readonly deliveries: Delivery[];
}

const OPTIONS: Keys<ReceiveOptions> = {
  maxMessages: true,
  visibilityTimeout: true,
  wait: true,
  signal: true,
};

export async function ackAndReceive(
  connection: Connection,
  queue: string,
  acks: readonly (string | Ack)[],
  options: ReceiveOptions,
): Promise<AckedAndReceived> {
  checkKeys(options, OPTIONS, "receive option");
  const { maxMessages = 1, visibilityTimeout, wait, signal } = options;
  const { maxBodyBytes } = connection.broker ?? (await connection.connect({ signal }));
  const parts = split(acks, (ack) => ackSize(ack, maxBodyBytes));
  const { receipts, results, version } = encodeAcks(parts.pop() ?? [], maxBodyBytes);
  // The acks that are beyond one frame go ahead by themselves.
  const acked = parts.length > 0 ? await ackBatch(connection, queue, parts.flat(), { signal }) : [];
  const request = {
    queue,
    maxMessages: Math.min(maxMessages, limits.BATCH),
    visibilityTimeout,
    ack: receipts,
    results,
  };
  const received = await connection.call("receive", request, { version, wait, signal });
  acked.push(...outcomesOf(received.acked, receipts.length, ackedFromWire));
  return { acked, deliveries: received.messages.map(deliveryFromWire) };
}
