// The error that every call of the client fails with.

import { inspect } from "node:util";
import { isDate } from "node:util/types";
import type * as wire from "./wire/generated/types.js";

/** The protocol's codes, each with whether the same call may succeed later. */
const RETRYABLE = {
  invalid_argument: false,
  bad_frame: false,
  frame_too_large: false,
  unsupported: false,
  unauthenticated: false,
  forbidden: false,
  batch_too_large: false,
  message_too_large: false,
  message_not_found: false,
  message_ended: false,
  message_not_waiting: false,
  no_retention: false,
  queue_not_found: false,
  queue_exists: false,
  queue_in_use: false,
  queue_full: true,
  storage_full: true,
  too_many_copies: true,
  too_many_keys: true,
  too_many_queues: false,
  too_many_connections: true,
  invalid_receipt: false,
  stale_receipt: false,
  receipt_expired: false,
  lease_limit: true,
  redrive_not_found: false,
  schedule_not_found: false,
  schedule_exists: false,
  too_many_schedules: false,
  flow_not_found: false,
  flow_sealed: false,
  flow_ended: false,
  too_many_flows: true,
  too_many_overrides: false,
  too_many_tickets: true,
  stale_ticket: false,
  too_many_backups: true,
  backup_interrupted: false,
  membership_refused: false,
  overloaded: true,
  unavailable: true,
  outcome_unknown: true,
  storage_failed: false,
  other: false,
};

/** Stable, and explained in the protocol's manual. A code from a newer broker is `other`. */
export type ErrorCode = keyof typeof RETRYABLE;

type Advice = Partial<Pick<LeaseqError, "outcomeUnknown" | "retryable" | "retryAfter" | "leader">>;

/** A refusal or a failure: a code for programs, and a message for people. */
export class LeaseqError extends Error {
  override readonly name: string = "LeaseqError";
  readonly code: ErrorCode;
  /** True if the call may have happened all the same; false if it certainly did not. */
  readonly outcomeUnknown: boolean;
  /** Whether the same call may succeed later. */
  readonly retryable: boolean;
  /** The broker's hint of when to retry, in milliseconds. */
  readonly retryAfter: number | undefined;
  /** Where the leader is, if this came from a cluster's node that follows one. */
  readonly leader: string | undefined;

  constructor(code: ErrorCode, message: string, advice: Advice = {}) {
    super(message);
    this.code = code;
    this.outcomeUnknown = advice.outcomeUnknown ?? code === "outcome_unknown";
    this.retryable = advice.retryable ?? RETRYABLE[code];
    this.retryAfter = advice.retryAfter;
    this.leader = advice.leader;
  }
}

export function hasCode<Code extends ErrorCode>(
  error: unknown,
  code: Code,
): error is LeaseqError & { code: Code } {
  return error instanceof LeaseqError && error.code === code;
}

/** @internal */
export function errorFromWire(error: wire.Error): LeaseqError {
  const { code, message, outcomeUnknown, retryable, retryAfter, leader } = error;
  const advice = {
    outcomeUnknown,
    retryable,
    retryAfter: retryAfter || undefined,
    leader: leader || undefined,
  };
  return Object.hasOwn(RETRYABLE, code)
    ? new LeaseqError(code as ErrorCode, message, advice)
    : new LeaseqError("other", `${code}: ${message}`, advice);
}

export function invalid(message: string): LeaseqError {
  return new LeaseqError("invalid_argument", message);
}

export function mustBe(name: string, expected: string, value: unknown): LeaseqError {
  const isObject = typeof value === "object" && value !== null;
  const shown = isObject ? kindOf(value) : inspect(value, { maxStringLength: 80 });
  return invalid(`${name} must be ${expected}, not ${shown}`);
}

/** Such as "a Map". It shows none of the contents, which may be secret. */
export function kindOf(value: object): string {
  if (Array.isArray(value)) return value.length > 0 ? "an array" : "an empty array";
  if (isDate(value) && Number.isNaN(value.getTime())) return "an invalid Date";
  const name = value.constructor?.name || "Object";
  return name === "Object" ? "an object" : `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
}

export function didNotHappen(cause: string): LeaseqError {
  return new LeaseqError("unavailable", `the call did not happen: ${cause}`);
}

export function mayHaveHappened(cause: string): LeaseqError {
  return new LeaseqError("outcome_unknown", `the call may or may not have happened: ${cause}`);
}

/** For a reply that is not of the kind or the length that its call asks for. */
export function unexpectedReply(): LeaseqError {
  return mayHaveHappened("the broker's reply makes no sense to this client");
}
