// Makes the queues that an app declares, when a send or a worker finds one missing.

import type { QueueSettings } from "../calls/settings.js";
import type { Client } from "../client.js";
import { hasCode, LeaseqError } from "../errors.js";
import type { Abortable } from "../waiting.js";

const DEFAULT_RETENTION_MS = 24 * 3_600_000;

export type DeclaredQueues = ReadonlyMap<string, QueueSettings>;

/** A name that the app does not declare may be mistyped, and is not created. */
export async function createDeclared(
  client: Client,
  declared: DeclaredQueues,
  name: string,
  options: Abortable = {},
): Promise<void> {
  const settings = declared.get(name);
  const missing = (why: string) =>
    new LeaseqError("queue_not_found", `there is no queue ${JSON.stringify(name)}, and ${why}`);
  if (settings === undefined) throw missing("the app does not declare it");
  try {
    await client.queues.create(name, { retention: DEFAULT_RETENTION_MS, ...settings }, options);
  } catch (error) {
    if (hasCode(error, "forbidden")) {
      const remedy = `run \`leaseq queue create ${name} --retention 1d\` with one that may`;
      throw missing(`this token may not create it; ${remedy}`);
    }
    if (!hasCode(error, "queue_exists")) throw error;
  }
}
