// Arguments and results as JSON: the text, and the types that come back from it.

import * as types from "node:util/types";
import { isRecord } from "../checks.js";
import { kindOf } from "../errors.js";

/** Objects whose contents JSON does not see. */
const OPAQUE = [
  types.isMap,
  types.isSet,
  types.isPromise,
  types.isNativeError,
  types.isRegExp,
  types.isAnyArrayBuffer,
];

/** What a value of type `T` is once it has been through JSON. A `Date` is a string, for one. */
export type AsJson<T> = unknown extends T
  ? T
  : // biome-ignore lint/suspicious/noConfusingVoidType: it is what a task without a result returns
    T extends string | number | boolean | null | undefined | void
    ? T
    : T extends Uint8Array | RegExp
      ? never
      : T extends { toJSON(): infer Json }
        ? AsJson<Json>
        : T extends
              | bigint
              | symbol
              | ReadonlyMap<unknown, unknown>
              | ReadonlySet<unknown>
              | Callable
          ? never
          : { [Key in keyof T]: AsJson<T[Key]> };

type Callable = (...args: never[]) => unknown;

/** `T` if JSON leaves it as it is, and otherwise a type that no argument fits. */
export type Sendable<T> = [T] extends [AsJson<T>]
  ? T
  : { "a task's arguments must be plain JSON, or have a schema that reads them from it": never };

/** Throws a `TypeError` for what `JSON.stringify` would silently lose. */
export function toJson(value: unknown): string | undefined {
  return JSON.stringify(value, refuseLoss);
}

/** The same text for equal values, whatever the order of their keys. */
export function canonical(json: string): string {
  return JSON.stringify(JSON.parse(json), (_, value) => {
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

/** `value` has been through its `toJSON`, and `this` holds it as it was. */
function refuseLoss(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const lost = typeof value === "string" ? undefined : whatIsLost(this[key], value);
  if (lost === undefined) return value;
  throw new TypeError(`JSON cannot hold ${lost}${key && `, in ${JSON.stringify(key)}`}`);
}

function whatIsLost(given: unknown, value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (typeof value === "bigint") return "a bigint";
  if (typeof given !== "object" || given === null) return undefined;
  if (ArrayBuffer.isView(given) || (value === null && types.isDate(given))) return kindOf(given);
  return !isRecord(value) && OPAQUE.some((is) => is(value)) ? kindOf(given) : undefined;
}
