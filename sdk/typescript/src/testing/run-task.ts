// Runs a task's handler here and now, with no broker and no middleware.

import { invalid } from "../errors.js";
import { type Job, RunningJob } from "../tasks/job.js";
import { Done } from "../tasks/outcomes.js";
import { type Prepared, TASK_HEADER } from "../tasks/prepared.js";
import type { Task } from "../tasks/task.js";
import { onAbort } from "../waiting.js";
import { NO_ID } from "../wire/fields.js";

/** What the handler sees of its job. An abort of `signal` cancels it. */
export type TestJob = Partial<
  Pick<
    Job,
    "id" | "attempt" | "group" | "headers" | "failures" | "lastProgress" | "flow" | "signal"
  >
>;

export interface TaskRun<Result> {
  /** As its handle would give it. */
  result: Result;
  followUps: readonly Prepared<unknown>[];
  /** All that it reported, in order. */
  progress: string[];
}

/** The arguments and the result pass through JSON and the schemas. Rejects with what the task throws. */
export async function runTask<Args, Result>(
  task: Task<Args, Result>,
  args: NoInfer<Args>,
  given: TestJob = {},
): Promise<TaskRun<Result>> {
  const { handler, signature } = task.definition;
  if (!handler) throw invalid(`task ${JSON.stringify(task.name)} is run by another program`);
  const { id = NO_ID, attempt = 1, group, failures = [], flow, signal } = given;
  const [body, progress] = [signature.writeArgs(args), [] as string[]];
  const job = new RunningJob(
    {
      id,
      queue: task.queue,
      body,
      headers: { ...given.headers, [TASK_HEADER]: task.name },
      attempt,
      group,
      sentAt: Date.now(),
      firstReceivedAt: Date.now(),
      failures: [...failures],
      progress: given.lastProgress,
      flow,
    },
    {
      cause: () => (signal?.aborted ? "cancel" : undefined),
      report: (it) => progress.push(it),
      // A worker would only log this, which a test would miss.
      refuseProgress(error) {
        throw error;
      },
    },
  );
  const stopListening = signal && onAbort(signal, () => job.notify());
  try {
    const returned = await handler((await signature.readArgs(body)) as never, job);
    const done = returned instanceof Done ? returned : new Done(returned, []);
    const result = (await signature.readResult(signature.writeResult(done.result))) as Result;
    return { result, followUps: done.followUps, progress };
  } finally {
    stopListening?.();
  }
}
