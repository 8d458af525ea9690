// Turns one task's arguments and results into JSON and back, through its schemas if it has any.
//
// The wire has a schema's input, and whoever reads it gets the output. So a schema may turn a string
// into a `Date`, and is never applied to its own output.

import { isRecord } from "../checks.js";
import { mustBe } from "../errors.js";
import { toJson } from "./json.js";
import { Mismatch, type Schema, validate } from "./schema.js";

export interface Schemas {
  args?: Schema | undefined;
  result?: Schema | undefined;
}

/** The readers give a promise if their schema is async. All throw a `Mismatch`. */
export class Signature {
  readonly #args: Part;
  readonly #result: Part;

  constructor(task: string, { args, result }: Schemas) {
    for (const [name, schema] of Object.entries({ args, result })) {
      if (schema !== undefined && typeof schema?.["~standard"]?.validate !== "function") {
        throw mustBe(name, "a Standard Schema", schema);
      }
    }
    this.#args = { schema: args, subject: `the arguments of task ${JSON.stringify(task)}` };
    this.#result = { schema: result, subject: `the result of task ${JSON.stringify(task)}` };
  }

  writeArgs(args: unknown = {}): string {
    const json = write(this.#args, args);
    if (!json?.startsWith("{")) throw notAnObject(this.#args);
    return json;
  }

  /** An empty body stands for no arguments, and `undefined` for one that is not text. */
  readArgs(json: string | undefined): unknown {
    const args = json === undefined ? undefined : parse(this.#args, json || "{}");
    if (!isRecord(args)) throw notAnObject(this.#args);
    return check(this.#args, args);
  }

  /** Finds out now what a worker would. */
  checkArgs(json: string): unknown {
    return this.#args.schema && this.readArgs(json);
  }

  writeResult(result: unknown): string | undefined {
    return result === undefined ? undefined : write(this.#result, result);
  }

  readResult(json: string | undefined): unknown {
    return check(this.#result, json ? parse(this.#result, json) : undefined);
  }

  checkResult(json: string | undefined): unknown {
    return this.#result.schema && this.readResult(json);
  }
}

interface Part {
  schema: Schema | undefined;
  subject: string;
}

function check({ schema, subject }: Part, value: unknown): unknown {
  return schema ? validate(schema, value, subject) : value;
}

function write({ subject }: Part, value: unknown): string | undefined {
  try {
    return toJson(value);
  } catch (error) {
    throw new Mismatch(subject, [{ message: String(error) }]);
  }
}

function parse({ subject }: Part, json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw new Mismatch(subject, [{ message: String(error) }]);
  }
}

function notAnObject({ subject }: Part): Mismatch {
  return new Mismatch(subject, [{ message: "expected one JSON object of named arguments" }]);
}
