// Checks at run time, by any library that implements Standard Schema, as Zod and Valibot do.

/** The part of Standard Schema, version 1, that this package uses. */
export interface Schema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Verdict<Output> | Promise<Verdict<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

type Verdict<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

export type InputOf<S extends Schema> = NonNullable<S["~standard"]["types"]>["input"];
export type OutputOf<S extends Schema> = NonNullable<S["~standard"]["types"]>["output"];

/** Arguments or a result do not fit JSON, or their task's schema. */
export class Mismatch extends Error {
  override readonly name: string = "Mismatch";
  readonly issues: readonly Issue[];

  constructor(subject: string, issues: readonly Issue[]) {
    super(`${subject}: ${issues.slice(0, 10).map(describe).join("; ")}`);
    this.issues = issues;
  }
}

/** Gives the schema's output, or throws a `Mismatch`. It is a promise only if the schema's is. */
export function validate(schema: Schema, value: unknown, subject: string): unknown {
  const judge = (verdict: Verdict<unknown>) => {
    if (verdict.issues) throw new Mismatch(subject, verdict.issues);
    return verdict.value;
  };
  const verdict = schema["~standard"].validate(value);
  return "then" in verdict ? Promise.resolve(verdict).then(judge) : judge(verdict);
}

function describe({ message, path = [] }: Issue): string {
  const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}
