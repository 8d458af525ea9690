// Picking out stored messages without leasing them: to read, count or purge them.

import { checkKeys, isRecord, type Keys } from "../checks.js";
import type { Connection } from "../connection/connection.js";
import { invalid, mustBe } from "../errors.js";
import * as limits from "../limits.js";
import type { Abortable } from "../waiting.js";
import type * as wire from "../wire/generated/types.js";
import { parseId } from "./follow.js";
import { isPending, type MessageState, type Status, statusFromWire } from "./message.js";

/** Picks messages. Every condition that is given must hold, and none may be `undefined`. */
export interface Filter {
  id?: string;
  /** Part of the latest failure's reason or detail. */
  reason?: string;
  /** `reason` must be the whole reason. */
  exact?: boolean;
  /** An ending picks among the finished messages. */
  state?: Exclude<MessageState, "other">;
  /** The empty one picks the messages that have no group. */
  group?: string;
  headers?: Readonly<Record<string, string>>;
  /** The queue that dead-lettered them. */
  sourceQueue?: string;
  /** The flow that they joined. With this a peek covers the finished messages too. */
  flow?: string;
}

export interface PeekOptions extends Filter, Abortable {
  /** By default 10, and at most 1,000. */
  maxMessages?: number | undefined;
  /** The `next` of the page before. */
  after?: string | undefined;
}

export interface PurgeOptions extends Filter, Abortable {
  /** Only counts them. */
  dryRun?: boolean | undefined;
}

export interface Page {
  /** Oldest first. A page that is short, or even empty, need not be the last. */
  readonly messages: Status[];
  /** The `after` of the next page, unless this is the last. */
  readonly next: string | undefined;
}

/** Messages, counted by their latest failure. */
export interface FailureSummary {
  /** Most frequent first. */
  readonly reasons: { reason: string; sourceQueue: string | undefined; count: number }[];
  /** Messages that never failed, or whose reasons did not fit the list. */
  readonly others: number;
}

/** What a purge removed, or in a dry run would remove. */
export interface Purged {
  /** The unfinished messages. */
  readonly count: number;
  readonly finished: number;
  /** In a dry run, both kinds by their latest failure. */
  readonly summary: FailureSummary | undefined;
}

const CONDITIONS: Keys<Filter> = {
  id: true,
  reason: true,
  exact: true,
  state: true,
  group: true,
  headers: true,
  sourceQueue: true,
  flow: true,
};

/** A condition that was passed over would widen a purge, so any that is in doubt is refused. */
export function encodeFilter(given: Filter): { filter: wire.FilterInit; version: number } {
  checkKeys(given, CONDITIONS, "filter");
  for (const [name, value] of Object.entries(given)) {
    if (value === undefined) throw invalid(`${name} is undefined; to match any, leave it out`);
  }
  const { id, state, exact, headers, group, sourceQueue, flow } = given;
  const isNew =
    (state !== undefined && state !== "held" && !isPending(state)) ||
    exact ||
    Object.keys(headers ?? {}).length > 0 ||
    (group ?? sourceQueue ?? flow) !== undefined;
  return { filter: { ...given, id: id === undefined ? id : parseId(id) }, version: isNew ? 2 : 1 };
}

/** A number or a `Map` in place of the options would have no conditions, and so match all. */
export function checkOptions(options: object): void {
  if (!isRecord(options)) throw mustBe("the options", "an object", options);
}

export async function peek(connection: Connection, queue: string, options: PeekOptions) {
  checkOptions(options);
  const { maxMessages = 10, after, signal, ...conditions } = options;
  const { filter, version } = encodeFilter(conditions);
  const request = {
    queue,
    filter,
    maxMessages: Math.min(maxMessages, limits.BATCH),
    cursor: after,
  };
  const { messages, nextCursor } = await connection.call("peek", request, { version, signal });
  return { messages: messages.map(statusFromWire), next: nextCursor };
}

export async function failureSummary(
  connection: Connection,
  queue: string,
  options: Filter & Abortable,
): Promise<FailureSummary> {
  checkOptions(options);
  const { signal, ...conditions } = options;
  const filter = Object.keys(conditions).length > 0 ? encodeFilter(conditions).filter : undefined;
  const how = { version: filter ? 2 : 1, signal };
  return summaryFromWire(await connection.call("summarizeFailures", { queue, filter }, how));
}

export async function purge(
  connection: Connection,
  queue: string,
  options: PurgeOptions,
): Promise<Purged> {
  checkOptions(options);
  const { dryRun, signal, ...conditions } = options;
  const { filter, version } = encodeFilter(conditions);
  const how = { version: dryRun ? 2 : version, repeatable: dryRun, signal };
  const purged = await connection.call("purge", { queue, filter, dryRun }, how);
  return { ...purged, summary: purged.summary && summaryFromWire(purged.summary) };
}

function summaryFromWire({ reasons, others }: wire.FailureSummary): FailureSummary {
  return {
    reasons: reasons.map((it) => ({ ...it, sourceQueue: it.sourceQueue || undefined })),
    others,
  };
}
