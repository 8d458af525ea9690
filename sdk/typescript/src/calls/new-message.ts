// Messages as they are sent.

import { checkKeys, checkTime, type Keys, refuseEmpty } from "../checks.js";
import { LeaseqError, mustBe } from "../errors.js";
import * as limits from "../limits.js";
import { NO_ID } from "../wire/fields.js";
import { encode } from "../wire/frames.js";
import { writeNewMessage } from "../wire/generated/write.js";

/** Any bytes. A string is sent as UTF-8. */
export type Body = string | Uint8Array;

/** The options that a message may have even if the broker is to send it later. */
export interface TemplateOptions {
  headers?: Readonly<Record<string, string>> | undefined;
  /** From 0 to 9. Higher goes first. */
  priority?: number | undefined;
  /** Groups share deliveries fairly, and an ordered queue keeps each in order. */
  group?: string | undefined;
}

export interface MessageOptions extends TemplateOptions {
  /** Keeps it from being delivered for this many milliseconds. */
  delay?: number | undefined;
  /** In place of a delay: when it is due. */
  at?: Date | undefined;
  /** Expires it this long after the send, unless the queue's ttl is shorter. */
  ttl?: number | undefined;
  /**
   * Within the queue's window, another send with this key adds nothing and gets the first id. The
   * client's own retries need no key.
   */
  idempotencyKey?: string | undefined;
  unique?: Unique | undefined;
  /** Refuses the send unless the sender will be able to wait for its result. */
  awaited?: boolean | undefined;
  /** The id of the flow that it joins. A follow-up joins its job's flow, unless this is false. */
  flow?: string | false | undefined;
}

/** A limit on the copies of one job. A send past it fails with `too_many_copies`. */
export interface Unique {
  key: string;
  /** How many messages with this key may be waiting. By default, 1. */
  maxCopies?: number | undefined;
  /** Counts leased copies as well as waiting ones. */
  countRunning?: boolean | undefined;
  /** At the limit, takes the place of the newest waiting copy. */
  replace?: boolean | undefined;
  /** Replaces, and is due this many milliseconds from now. */
  debounce?: number | undefined;
  /** But is due no later than this after the first send that was replaced. */
  debounceMax?: number | undefined;
}

export interface NewMessage extends MessageOptions {
  body: Body;
}

export const TEMPLATE_OPTIONS: Keys<TemplateOptions> = {
  headers: true,
  priority: true,
  group: true,
};
export const MESSAGE_OPTIONS: Keys<MessageOptions> = {
  ...TEMPLATE_OPTIONS,
  delay: true,
  at: true,
  ttl: true,
  idempotencyKey: true,
  unique: true,
  awaited: true,
  flow: true,
};
const NEW_MESSAGE: Keys<NewMessage> = { body: true, ...MESSAGE_OPTIONS };
const UNIQUE_OPTIONS: Keys<Unique> = {
  key: true,
  maxCopies: true,
  countRunning: true,
  replace: true,
  debounce: true,
  debounceMax: true,
};

export interface EncodedMessage {
  bytes: Uint8Array;
  /** The lowest protocol version that can carry it. */
  version: number;
}

export function isBody(value: unknown): value is Body {
  return typeof value === "string" || ArrayBuffer.isView(value);
}

export function toNewMessage(message: Body | NewMessage): NewMessage {
  if (isBody(message)) return { body: message };
  checkKeys(message, NEW_MESSAGE, "message option");
  return message;
}

/** Refuses what the wire cannot carry, and a body that is too large. The broker judges the rest. */
export function encodeMessage(
  body: Body,
  options: MessageOptions,
  maxBodyBytes: number,
): EncodedMessage {
  if (!isBody(body)) throw mustBe("a body", "a string or a Uint8Array", body);
  // Most bodies are too short to need measuring.
  if (body.length * 3 > maxBodyBytes) checkSize(Buffer.byteLength(body), "its body", maxBodyBytes);
  const { at, unique, awaited, flow } = options;
  if (unique !== undefined) checkKeys(unique, UNIQUE_OPTIONS, "unique option");
  if (at !== undefined) checkTime("at", at);
  refuseEmpty("idempotencyKey", options.idempotencyKey);
  const bytes = encode(writeNewMessage, {
    body,
    headers: options.headers,
    delay: options.delay,
    ttl: options.ttl,
    priority: options.priority,
    group: options.group,
    idempotencyKey: options.idempotencyKey,
    unique,
    dueAt: at,
    awaited,
    flow: flow === false ? NO_ID : flow,
  });
  // Huge headers or keys would otherwise fail the whole frame, and the rest of a batch with it.
  checkSize(bytes.length, "all", maxBodyBytes + 2 * limits.HEADER_BYTES);
  const isNew = at || flow !== undefined || awaited || unique?.debounce || unique?.debounceMax;
  return { bytes, version: isNew ? 2 : 1 };
}

function checkSize(bytes: number, part: string, max: number): void {
  if (bytes <= max) return;
  const message =
    `the message has ${bytes} bytes in ${part} and the limit is ${max}; ` +
    "store large data elsewhere and send a reference to it";
  throw new LeaseqError("message_too_large", message);
}
