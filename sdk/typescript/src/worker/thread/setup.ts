// What a worker does before its first job: it gives the broker the app's queues and schedules.

import { inspect, isDeepStrictEqual } from "node:util";
import { asOutcome } from "../../calls/batch.js";
import { decodeSettings, encodeSettings, type QueueSettings } from "../../calls/settings.js";
import { hasCode, LeaseqError } from "../../errors.js";
import { createDeclared } from "../../tasks/declared-queues.js";
import type { DeclaredSchedule } from "../../tasks/options.js";
import { describe, type Link } from "./link.js";

export async function setUp(link: Link, signal: AbortSignal): Promise<void> {
  for (const queue of link.plan.queues) {
    await link.retry(() => prepareQueue(link, queue, signal), signal);
  }
  for (const schedule of link.plan.schedules) {
    await link.retry(() => declareSchedule(link, schedule, signal), signal);
  }
}

/** Creates the queue if it is missing, and otherwise says how it differs from the app's. */
async function prepareQueue({ client, plan, log }: Link, queue: string, signal: AbortSignal) {
  let actual: QueueSettings;
  try {
    actual = (await client.queues.get(queue, { signal })).settings;
  } catch (error) {
    if (!hasCode(error, "queue_not_found")) throw error;
    return createDeclared(client, plan.declaredQueues, queue, { signal });
  }
  const wanted = decodeSettings(encodeSettings(plan.declaredQueues.get(queue) ?? {}).settings);
  for (const [setting, declared] of Object.entries(wanted)) {
    const kept = actual[setting as keyof QueueSettings] ?? null;
    if (isDeepStrictEqual(kept, declared)) continue;
    const message = `a queue keeps its ${setting} of ${inspect(kept)}, which is not the app's`;
    log("warn", message, { queue, declared });
  }
}

/** Without the right to, the worker goes on, unless it can see that the schedule is missing. */
async function declareSchedule(link: Link, declared: DeclaredSchedule, signal: AbortSignal) {
  const [{ schedules }, { name, settings }] = [link.client, declared];
  const outcome = await schedules
    .create(name, settings, { replace: true, signal })
    .catch(asOutcome);
  if (!(outcome instanceof LeaseqError)) return;
  const subject = `schedule ${JSON.stringify(name)}`;
  if (outcome.code !== "forbidden") {
    throw new LeaseqError(outcome.code, `${subject}: ${outcome.message}`, outcome);
  }
  if (hasCode(await schedules.get(name, { signal }).catch(asOutcome), "schedule_not_found")) {
    const remedy = `start a worker once with one that has admin on queue "${settings.queue}"`;
    const message = `there is no ${subject}, and this token may not create it; ${remedy}`;
    throw new LeaseqError("forbidden", message);
  }
  const message = "a schedule was not declared, and may differ from the app's";
  link.log("warn", message, { schedule: name, ...describe(outcome) });
}

/** Whether the served queues have nothing that a worker could ever be given. */
export async function isEmpty({ client, plan }: Link, signal: AbortSignal): Promise<boolean> {
  const read = async () => {
    const queues = await Promise.all(plan.queues.map((it) => client.queues.get(it, { signal })));
    const isBusy = queues.some(({ stats }) => stats.ready + stats.leased + stats.delayed > 0);
    return isBusy ? undefined : queues.map(({ stats }) => stats.ledger.accepted).join();
  };
  // They are read twice, since a follow-up may go to a queue that has just been read.
  const accepted = await read();
  return accepted !== undefined && accepted === (await read());
}
