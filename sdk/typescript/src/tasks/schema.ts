// Checks at run time, by any library that implements Standard Schema, as Zod and Valibot do.

const DATE_HINT =
  "(checked after a round trip through JSON, which makes a Date a string; try z.coerce.date() or the like)";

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
    if (!verdict.issues) return verdict.value;
    const isAboutDate = verdict.issues.some((issue) => wasDate(value, issue));
    throw new Mismatch(isAboutDate ? `${subject} ${DATE_HINT}` : subject, verdict.issues);
  };
  const verdict = schema["~standard"].validate(value);
  return "then" in verdict ? Promise.resolve(verdict).then(judge) : judge(verdict);
}

function keysOf({ path = [] }: Issue): PropertyKey[] {
  return path.map((step) => (typeof step === "object" ? step.key : step));
}

/** Whether the issue is with a string that JSON may have made of a `Date`. */
function wasDate(whole: unknown, issue: Issue): boolean {
  const value = keysOf(issue).reduce((outer, key) => Object(outer)[key], whole);
  return typeof value === "string" && new Date(value).toJSON() === value;
}

function describe(issue: Issue): string {
  const path = keysOf(issue).map(String).join(".");
  return path ? `${path}: ${issue.message}` : issue.message;
}
