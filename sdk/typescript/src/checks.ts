// Checks of what callers pass, since they may be untyped.

import { invalid, mustBe } from "./errors.js";

/** Whether all its contents are in its own properties, unlike those of an array or a `Map`. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** The names of all of `T`'s properties. The compiler sees to it that none is missing. */
export type Keys<T> = Readonly<Record<keyof T, unknown>>;

/** Refuses a property that would otherwise be ignored, such as a mistyped option. */
export function checkKeys(given: object, known: object, what: string): void {
  if (!isRecord(given)) throw mustBe(`the ${what}s`, "an object", given);
  for (const key in given) {
    if (!Object.hasOwn(known, key)) {
      const names = Object.keys(known).join(", ");
      throw invalid(`there is no ${what} ${JSON.stringify(key)}; use ${names}`);
    }
  }
}

export function checkDuration(name: string, value: number, min: number, max: number): number {
  if (typeof value === "number" && value >= min && value <= max) return value;
  const range = `${min > -Infinity ? ` from ${min}` : ""}${max < Infinity ? ` to ${max}` : ""}`;
  throw mustBe(name, `a number of milliseconds${range}`, value);
}

/** Gives its milliseconds since 1970. */
export function checkTime(name: string, value: Date): number {
  const time = value?.getTime?.();
  if (!Number.isFinite(time)) throw mustBe(name, "a valid Date", value);
  return time;
}

/** The broker takes an empty key for none, so whatever it was meant to prevent would happen. */
export function refuseEmpty(name: string, key: string | undefined): void {
  if (key === "") throw invalid(`${name} must not be empty; leave it out for none`);
}

/** The start of `text`, at most `bytes` long in UTF-8. */
export function cut(text: string, bytes: number): string {
  if (typeof text !== "string" || text.length * 3 <= bytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

/** A string and a buffer are iterable too, but are surely meant as one item. */
export function toArray<T>(items: Iterable<T>, name: string): T[] {
  const isList =
    typeof items === "object" && !ArrayBuffer.isView(items) && items?.[Symbol.iterator];
  if (!isList) throw mustBe(name, "an array or another iterable", items);
  return [...items];
}
