// Makes a call of any number of entries, as frames that each keep within the limits.
//
// Every entry gets exactly one outcome, in order. The frames go one after another, and none follows
// a frame that failed as a whole, so a later entry never overtakes an earlier one.

import { errorFromWire, LeaseqError, unexpectedReply } from "../errors.js";
import * as limits from "../limits.js";
import type { EntryResult, Results } from "../wire/generated/types.js";

/** Only a frame of one entry is larger than this, so every broker has the memory for each. */
const FULL_BYTES = 4 << 20;

/** What became of one entry of a batch. */
export type Outcome<T> = T | LeaseqError;

export interface BatchCall<E, T> {
  /** About how much an entry adds to a frame. */
  sizeOf(entry: E): number;
  call(part: E[]): Promise<Results>;
  toOutcome(result: EntryResult): T;
}

/** An entry that is already an error fails alone. Rejects only for an abort. */
export async function callInFrames<E, T>(
  entries: readonly Outcome<E>[],
  { sizeOf, call, toOutcome }: BatchCall<E, T>,
): Promise<Outcome<T>[]> {
  const good = entries.filter((entry): entry is E => !(entry instanceof LeaseqError));
  const outcomes: Outcome<T>[] = [];
  let failure: LeaseqError | undefined;
  for (const part of split(good, sizeOf)) {
    try {
      if (failure) throw notTried(failure);
      outcomes.push(...outcomesOf((await call(part)).entries, part.length, toOutcome));
    } catch (error) {
      failure = asOutcome(error);
      outcomes.push(...part.map(() => asOutcome(error)));
    }
  }
  let next = 0;
  return entries.map((it) => (it instanceof LeaseqError ? it : (outcomes[next++] as Outcome<T>)));
}

/** The entries, in lists that each fit a frame. */
export function split<E>(entries: readonly E[], sizeOf: (entry: E) => number): E[][] {
  const parts: E[][] = [];
  let [part, partBytes] = [[] as E[], 0];
  for (const entry of entries) {
    const bytes = sizeOf(entry);
    if (parts.length === 0 || part.length === limits.BATCH || partBytes + bytes > FULL_BYTES) {
      [part, partBytes] = [[], 0];
      parts.push(part);
    }
    part.push(entry);
    partBytes += bytes;
  }
  return parts;
}

export function outcomesOf<T>(
  results: EntryResult[],
  expected: number,
  toOutcome: (result: EntryResult) => T,
): Outcome<T>[] {
  if (results.length !== expected) throw unexpectedReply();
  return results.map((it) => (it.error ? errorFromWire(it.error) : toOutcome(it)));
}

/** The result of a call of one entry. */
export function onlyResult({ entries }: Results): EntryResult {
  return onlyOutcome(outcomesOf(entries, 1, (it) => it));
}

export function onlyOutcome<T>([outcome]: Outcome<T>[]): T {
  if (outcome instanceof LeaseqError) throw outcome;
  return outcome as T;
}

/** Throws again what is no refusal, such as the reason of an abort. */
export function asOutcome(error: unknown): LeaseqError {
  if (error instanceof LeaseqError) return error;
  throw error;
}

function notTried(earlier: LeaseqError): LeaseqError {
  if (!earlier.outcomeUnknown) return earlier;
  const message = "not tried, since the broker did not answer an earlier part of the batch";
  return new LeaseqError("unavailable", message);
}
