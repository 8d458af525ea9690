// The reason and the detail that a thrown value gives its job's failure.

import { inspect } from "node:util";
import { isNativeError } from "node:util/types";
import { cut } from "../checks.js";
import * as limits from "../limits.js";
import { JobError } from "../tasks/outcomes.js";

/** How many causes of causes a detail shows. */
const CAUSE_DEPTH = 4;

/** Neither function throws, whatever the value's getters do. */
export function reasonOf(thrown: unknown): string {
  try {
    const own = thrown instanceof JobError && (thrown.reason || typeName(thrown.cause ?? thrown));
    return cut(String(own || typeName(thrown)), limits.REASON_BYTES);
  } catch {
    return "Error";
  }
}

/** The stacks of an error and its causes. Their other properties may hold secrets. */
export function detailOf(thrown: unknown): string {
  try {
    const text = stacks(thrown, CAUSE_DEPTH);
    if (Buffer.byteLength(text) <= limits.DETAIL_BYTES) return text;
    // The broker would cut off the end, which has the first cause.
    const half = limits.DETAIL_BYTES / 2 - 8;
    return `${cut(text, half)}\n[...]\n${Buffer.from(text).subarray(-half)}`;
  } catch {
    return "";
  }
}

function isError(value: unknown): value is Error {
  return value instanceof Error || isNativeError(value);
}

/** A subclass that sets no `name` has that of `Error`. */
function typeName(thrown: unknown): string {
  if (!isError(thrown)) return "NonError";
  return (thrown.name === "Error" && thrown.constructor.name) || thrown.name;
}

function stacks(thrown: unknown, depth: number): string {
  if (!isError(thrown)) return inspect(thrown, { depth: 0 });
  const causes: unknown[] = thrown instanceof AggregateError ? thrown.errors.slice(0, 3) : [];
  if (thrown.cause !== undefined) causes.push(thrown.cause);
  const inner = depth > 0 ? causes.map((it) => `\nCaused by: ${stacks(it, depth - 1)}`) : [];
  return `${thrown.stack ?? thrown}${inner.join("")}`;
}
