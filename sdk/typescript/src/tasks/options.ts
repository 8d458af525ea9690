// The options of a task, and the types that follow from them and from its handler.

import { encodeSchedule, type ScheduleSettings, type ScheduleTiming } from "../calls/schedules.js";
import type { Keys } from "../checks.js";
import { invalid } from "../errors.js";
import type { AsJson } from "./json.js";
import type { Done } from "./outcomes.js";
import { TASK_HEADER } from "./prepared.js";
import type { InputOf, OutputOf, Schema } from "./schema.js";
import type { Definition } from "./task.js";

export type NoArgs = Record<string, never>;

/** A task's schedule. It needs `cron` or `every`, and `args` if the task does. */
export type TaskSchedule<Args> = ScheduleTiming & {
  /** Its name in the broker. The default is `QUEUE.TASK`. */
  name?: string | undefined;
} & (Record<never, never> extends Args ? { args?: Args } : { args: Args });

export interface RemoteTaskOptions {
  /** The default is `default`. */
  queue?: string | undefined;
}

export interface TaskOptions<Args> extends RemoteTaskOptions {
  /** A job that runs for more milliseconds is stopped, which uses an attempt. By default, an hour. */
  timeout?: number | undefined;
  /** A worker of its queue gives this to the broker, where it stays until it is deleted. */
  schedule?: TaskSchedule<Args> | undefined;
}

export const REMOTE_TASK_OPTIONS = { queue: true, args: true, result: true };
export const TASK_OPTIONS = {
  ...REMOTE_TASK_OPTIONS,
  timeout: true,
  schedule: true,
} satisfies Keys<TaskOptions<never>> & typeof REMOTE_TASK_OPTIONS;

/** What a handler may return, given its result's schema. */
export type Returnable<S extends Schema | undefined> = S extends Schema
  ? InputOf<S> | Done<InputOf<S>> | PromiseLike<InputOf<S> | Done<InputOf<S>>>
  : unknown;

/** What a handle gives, for a handler that returns `Returned`. */
export type ResultOf<S extends Schema | undefined, Returned> = S extends Schema
  ? OutputOf<S>
  : AsJson<WithoutDone<Awaited<Returned>>>;

type WithoutDone<T> = T extends Done<infer Result> ? Result : T;

export interface DeclaredSchedule {
  name: string;
  settings: ScheduleSettings & { queue: string };
}

/**
 * The broker is left to judge the expression and the zone.
 *
 * @internal
 */
export function declareSchedule(
  task: Definition,
  schedule: TaskSchedule<object>,
): DeclaredSchedule {
  const { name = `${task.queue}.${task.name}`, args, ...timing } = schedule;
  if (timing.cron === undefined && timing.every === undefined) {
    throw invalid(`the schedule of task ${JSON.stringify(task.name)} needs cron or every`);
  }
  const body = task.signature.writeArgs(args);
  const settings = { ...timing, queue: task.queue, body, headers: { [TASK_HEADER]: task.name } };
  encodeSchedule(settings);
  return { name, settings };
}
