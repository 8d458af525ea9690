// Arguments and results as JSON: the text, and the types that come back from it.

/** What a value of type `T` is once it has been through JSON. A `Date` is a string, for one. */
export type AsJson<T> = unknown extends T
  ? T
  : // biome-ignore lint/suspicious/noConfusingVoidType: it is what a task without a result returns
    T extends string | number | boolean | null | undefined | void
    ? T
    : T extends { toJSON(): infer Json }
      ? AsJson<Json>
      : T extends bigint | symbol | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | Callable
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

function refuseLoss(key: string, value: unknown): unknown {
  const isLost =
    typeof value === "number"
      ? !Number.isFinite(value)
      : value instanceof Map || value instanceof Set || value instanceof Promise;
  if (!isLost) return value;
  const what = typeof value === "number" ? value : `a ${(value as object).constructor.name}`;
  throw new TypeError(`JSON cannot hold ${what}${key && `, in ${JSON.stringify(key)}`}`);
}
