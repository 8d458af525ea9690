// A job that is encoded and not yet sent.

import type { Handle, HandleSource } from "../calls/handle.js";
import type { MessageOptions } from "../calls/new-message.js";
import { toArray } from "../checks.js";
import { mustBe } from "../errors.js";

/** The header that names a message's task. */
export const TASK_HEADER = "task";

/** @internal */
export interface PreparedParts<Result> {
  task: string;
  queue: string;
  body: string;
  options: MessageOptions;
  source: HandleSource<Result>;
  /** The verdict of an async schema. */
  check: Promise<unknown> | undefined;
}

/** A task with its arguments: for `sendMany`, as a follow-up in `Done`, or in a flow. */
export class Prepared<Result> {
  readonly task: string;
  readonly queue: string;
  /** Its arguments, as JSON. */
  readonly body: string;
  readonly options: MessageOptions;
  /** @internal */
  readonly source: HandleSource<Result>;
  /** @internal */
  readonly check: Promise<unknown> | undefined;
  /** Only the compiler sees this. */
  declare protected readonly result: Result;

  /** @internal */
  constructor(parts: PreparedParts<Result>) {
    this.task = parts.task;
    this.queue = parts.queue;
    this.body = parts.body;
    this.options = parts.options;
    this.source = parts.source;
    this.check = parts.check;
  }
}

/** Jobs of any tasks. The empty tuple has the compiler keep the type of each place in an array. */
export type Jobs = Iterable<Prepared<unknown>> | [];

/** A handle for each job, with the type of its task's result. */
export type HandlesOf<All extends Jobs> = All extends readonly unknown[]
  ? { -readonly [Place in keyof All]: HandleOf<All[Place]> }
  : All extends Iterable<infer Job>
    ? HandleOf<Job>[]
    : never;

type HandleOf<Job> = Job extends Prepared<infer Result> ? Handle<Result> : never;

export function toPrepared<Job extends Prepared<unknown>>(
  jobs: Iterable<Job>,
  name: string,
): Job[] {
  const all = toArray(jobs, name);
  for (const job of all) {
    if (!(job instanceof Prepared)) throw mustBe(name, "from a task's prepare()", job);
  }
  return all;
}
