// What the runner, on the program's own thread, and the supervisor, on the worker's, tell each other.
//
// The supervisor gives each job a slot. The runner reports one ending for it, even if the job was
// withdrawn or abandoned, and only then is the slot used again.

import { isUtf8 } from "node:buffer";
import type { NackOptions, ReleaseOptions } from "../calls/lease.js";
import type { Delivery } from "../calls/message.js";
import type { FollowUp } from "../calls/send.js";
import type { ClientOptions } from "../connection/endpoint.js";
import type { ErrorCode } from "../errors.js";
import type { LogFields, LogLevel } from "../logger.js";
import type { DeclaredQueues } from "../tasks/declared-queues.js";
import type { JobData, StopCause } from "../tasks/job.js";
import type { DeclaredSchedule } from "../tasks/options.js";

/** All that the supervisor knows of the app. */
export interface Plan {
  client: Omit<ClientOptions, "logger">;
  /** The queues to serve. */
  queues: string[];
  declaredQueues: DeclaredQueues;
  schedules: DeclaredSchedule[];
  /** By task. */
  timeouts: ReadonlyMap<string, number>;
  concurrency: number;
  grace: number;
  cleanup: number;
  visibilityTimeout: number | undefined;
  untilEmpty: boolean;
  slots: SharedArrayBuffer;
}

export interface Offer extends JobData {
  slot: number;
}

export interface Success {
  action: "ack";
  result?: string | undefined;
  followUps?: FollowUp[];
}

export type HandBack =
  | ({ action: "nack" } & Omit<NackOptions, "signal">)
  | ({ action: "release" } & Omit<ReleaseOptions, "signal">);

/** What is to become of a job's message. */
export type Ending = Success | HandBack;

export type ToRunner =
  | { kind: "serving" }
  | { kind: "offers"; packed: unknown[] }
  /** The slot has a cause. */
  | { kind: "stop"; slot: number }
  /** The job has outlasted its cleanup, and its message is handed back. */
  | { kind: "abandon"; slot: number }
  | { kind: "log"; level: LogLevel; message: string; fields: LogFields }
  | { kind: "finished"; failure: { code: ErrorCode; message: string } | undefined };

/** What the runner has done since its last report. */
export interface Report {
  kind: "report";
  /** How many messages of offers it has been through. */
  startedBatches: number;
  /** The slots of the jobs that have ended, and their endings in the same order. */
  slots: number[];
  endings: Ending[];
}

export type ToSupervisor =
  | Report
  | { kind: "progress"; slot: number; progress: string }
  | { kind: "shutDown" }
  | { kind: "endGrace" };

/** Adds an offer to a flat list, which passes between threads at a third of the cost of objects. */
export function packOffer(packed: unknown[], slot: number, queue: string, it: Delivery): void {
  const text = it.body.toString();
  const body = text.includes("\ufffd") && !isUtf8(it.body) ? undefined : text;
  const failures = it.failures.length > 0 ? it.failures : undefined;
  packed.push(slot, it.id, queue, body, it.headers, it.receiveCount, it.group);
  packed.push(it.sentAt.getTime(), it.firstReceivedAt.getTime(), failures, it.progress, it.flow);
}

export function unpackOffers(packed: unknown[]): Offer[] {
  const offers: Offer[] = [];
  let index = 0;
  const next = <T>() => packed[index++] as T;
  while (index < packed.length) {
    offers.push({
      slot: next(),
      id: next(),
      queue: next(),
      body: next(),
      headers: next(),
      attempt: next(),
      group: next(),
      sentAt: next(),
      firstReceivedAt: next(),
      failures: next() ?? [],
      progress: next(),
      flow: next(),
    });
  }
  return offers;
}

export const RELEASE: HandBack = { action: "release" };

/**
 * The ending of a job that had to stop. A lease that was lost may have no new holder yet, and the
 * broker takes any end of a cancelled lease but an ack for the message's end.
 */
export function stopped(cause: StopCause, detail = ""): HandBack {
  return cause === "timeout" ? { action: "nack", reason: "timeout", detail } : RELEASE;
}
