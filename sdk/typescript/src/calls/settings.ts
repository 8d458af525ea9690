// A queue's settings, and their wire form.

import { checkKeys } from "../checks.js";
import type * as wire from "../wire/generated/types.js";

/** At most `count` in any `per` milliseconds. */
export interface Rate {
  count: number;
  /** By default, a second. */
  per?: number | undefined;
}

/** Durations are in milliseconds. `null` means "unlimited" or "none". */
export interface QueueSettings {
  /** The length of a lease; a receive may override it. */
  visibilityTimeout?: number;
  /** How many times a message is delivered before it is dead-lettered. */
  maxReceiveCount?: number | null;
  /** Where failed messages go, or `null` to hold them in place. */
  deadLetterQueue?: string | null;
  /** The first retry delay, which doubles with each attempt. */
  backoff?: number;
  maxBackoff?: number;
  maxMessages?: number | null;
  maxBytes?: number | null;
  /** What a send to the full queue does. */
  overflow?: "reject" | "drop-oldest";
  /** How long a message may stay in the queue. */
  ttl?: number | null;
  onExpiry?: "dead-letter" | "drop";
  /** How many messages may be leased at once, over all workers. */
  maxLeased?: number | null;
  maxLeasedPerGroup?: number | null;
  /** Deliveries over all workers. */
  rateLimit?: Rate | null;
  /** Delivers each group's messages one at a time, in order. */
  ordered?: boolean;
  idempotencyWindow?: number;
  /** The wait that is promised to users, for alerts and worker advice. */
  ageTarget?: number | null;
  /** The team that its alerts go to. */
  owner?: string | null;
  /** The most workers that its forecast advises. */
  workerCeiling?: number | null;
  /** How long a finished message is kept, with its result. */
  retention?: number | null;
  /** Each group's deliveries, over all workers. */
  rateLimitPerGroup?: Rate | null;
  maxMessagesPerGroup?: number | null;
  /** What a circuit breaker covers, which holds messages back while most attempts fail. */
  breaker?: "off" | "queue" | "group";
  /** How long a breaker is open before its probes use attempts again. */
  breakerMax?: number;
}

/** How one kind of setting is converted. `decode` gives `undefined` for a newer broker's value. */
interface Conversion {
  encode(value: unknown): unknown;
  decode(value: unknown): unknown;
  /** The lowest protocol version that can carry the value. */
  version?(value: unknown): number;
}

const PLAIN: Conversion = { encode: (value) => value, decode: (value) => value };
const AMOUNT: Conversion = {
  encode: (amount) => amount ?? Infinity,
  decode: (amount) => (amount === Infinity ? null : amount),
};
const NAME: Conversion = { encode: (name) => name ?? "", decode: (name) => name || null };
const CHOICE: Conversion = {
  encode: (word) => String(word).replaceAll("-", "_"),
  decode: (word: string) => (word === "other" ? undefined : word.replaceAll("_", "-")),
};
const RATE: Conversion = { encode: encodeRate, decode: decodeRate };

/** A setting that version 2 added. Its default is safe in any version. */
function since2(conversion: Conversion, initial: unknown = null): Conversion {
  return { ...conversion, version: (value) => (value === initial ? 1 : 2) };
}

const SETTINGS: Record<keyof QueueSettings | keyof wire.QueueSettings, Conversion> = {
  visibilityTimeout: AMOUNT,
  maxReceiveCount: AMOUNT,
  deadLetterQueue: NAME,
  backoff: AMOUNT,
  maxBackoff: AMOUNT,
  maxMessages: AMOUNT,
  maxBytes: AMOUNT,
  overflow: CHOICE,
  ttl: AMOUNT,
  onExpiry: CHOICE,
  maxLeased: AMOUNT,
  maxLeasedPerGroup: AMOUNT,
  rateLimit: RATE,
  ordered: PLAIN,
  idempotencyWindow: AMOUNT,
  ageTarget: AMOUNT,
  owner: NAME,
  workerCeiling: AMOUNT,
  retention: since2(AMOUNT),
  rateLimitPerGroup: since2(RATE),
  maxMessagesPerGroup: since2(AMOUNT),
  breaker: since2(CHOICE, "off"),
  breakerMax: since2(AMOUNT, 6 * 3_600_000),
};

export function encodeRate(rate: Rate | null): wire.Rate {
  if (rate === null) return { count: Infinity, per: 0 };
  checkKeys(rate, { count: true, per: true }, "rate option");
  return { count: rate.count, per: rate.per ?? 1000 };
}

function decodeRate(rate: wire.Rate): Rate | null {
  return rate.count === Infinity ? null : rate;
}

export function encodeSettings(given: QueueSettings) {
  checkKeys(given, SETTINGS, "queue setting");
  const present = presentIn(given);
  const encoded = present.map(({ name, value, conversion }) => [name, conversion.encode(value)]);
  return {
    settings: Object.fromEntries(encoded) as wire.QueueSettingsInit,
    version: Math.max(1, ...present.map((it) => it.conversion.version?.(it.value) ?? 1)),
  };
}

/** Leaves out a setting that the broker lacks, or whose value is from a newer one. */
export function decodeSettings(
  settings: Partial<Record<keyof QueueSettings, unknown>>,
): QueueSettings {
  const decoded = presentIn(settings).map((it) => [it.name, it.conversion.decode(it.value)]);
  return Object.fromEntries(decoded.filter(([, value]) => value !== undefined));
}

function presentIn(settings: Partial<Record<keyof QueueSettings, unknown>>) {
  return Object.entries(SETTINGS)
    .map(([name, conversion]) => ({
      name,
      conversion,
      value: settings[name as keyof QueueSettings],
    }))
    .filter(({ value }) => value !== undefined);
}
