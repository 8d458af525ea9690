// What the connection must know of each kind of call. A new call in the .proto files fails the
// build until it is listed here.

import type { BrokerFrame, ClientFrameInit } from "../wire/generated/types.js";

export type Kind = Exclude<keyof ClientFrameInit, "id" | "ping" | "cancel">;
export type Request<K extends Kind> = NonNullable<ClientFrameInit[K]>;
export type Reply<K extends Kind> = NonNullable<BrokerFrame[(typeof KINDS)[K]["reply"]]>;

export interface Traits {
  reply: Exclude<keyof BrokerFrame, "id" | "error">;
  /** The lowest protocol version that has it. A request's fields may need a higher one. */
  version?: number;
  /** False if a repeat could do harm, unless the request says otherwise. */
  repeatable?: false;
  /** It walks a whole queue, which may take minutes. */
  walks?: true;
}

export const KINDS = {
  // This one is never written. It waits for a connection, and gets that connection's Welcome.
  hello: { reply: "welcome" },

  send: { reply: "results" },
  receive: { reply: "received" },
  ack: { reply: "results" },
  nack: { reply: "results" },
  release: { reply: "results" },
  extend: { reply: "results" },
  ackAndSend: { reply: "results" },
  watchLeases: { reply: "results", version: 2 },

  getMessage: { reply: "message", version: 2 },
  cancelMessage: { reply: "messageCancelled", version: 2 },
  rescheduleMessage: { reply: "messageRescheduled", version: 2 },
  advanceClock: { reply: "done", version: 2, repeatable: false },

  createQueue: { reply: "queue" },
  updateQueue: { reply: "queue" },
  getQueue: { reply: "queue" },
  listQueues: { reply: "queues" },
  pauseQueue: { reply: "queue" },
  deleteQueue: { reply: "done", repeatable: false },

  listGroups: { reply: "groups", version: 2 },
  getGroup: { reply: "group", version: 2 },
  setGroup: { reply: "group", version: 2 },
  pauseGroup: { reply: "group", version: 2 },

  peek: { reply: "peeked" },
  summarizeFailures: { reply: "failureSummary", walks: true },
  purge: { reply: "purged", repeatable: false, walks: true },
  startRedrive: { reply: "redrive", repeatable: false, walks: true },
  listRedrives: { reply: "redrives" },
  cancelRedrive: { reply: "redrive" },

  createSchedule: { reply: "schedule", version: 2 },
  updateSchedule: { reply: "schedule", version: 2 },
  getSchedule: { reply: "schedule", version: 2 },
  listSchedules: { reply: "schedules", version: 2 },
  pauseSchedule: { reply: "schedule", version: 2 },
  triggerSchedule: { reply: "results", version: 2 },
  deleteSchedule: { reply: "done", version: 2 },

  createFlow: { reply: "flow", version: 2 },
  getFlow: { reply: "flow", version: 2 },
  listFlows: { reply: "flows", version: 2 },
  sealFlow: { reply: "flow", version: 2 },
  cancelFlow: { reply: "flow", version: 2, walks: true },

  takeTicket: { reply: "turn" },
  renewTicket: { reply: "turn" },
  returnTicket: { reply: "done" },
  getLine: { reply: "line" },

  backup: { reply: "backupChunk" },
  getCluster: { reply: "cluster" },
  addNode: { reply: "cluster" },
  removeNode: { reply: "cluster", repeatable: false },
} as const satisfies Record<Kind, Traits>;
