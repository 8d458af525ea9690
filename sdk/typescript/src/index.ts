// All that the package exports, but for `leaseq/testing`.

export { App } from "./app.js";
export type { BackupChunk } from "./calls/backup.js";
export type { Outcome } from "./calls/batch.js";
export type { Breaker } from "./calls/breaker.js";
export type { Cluster, ClusterNode, ClusterStatus } from "./calls/cluster.js";
export type { Flow, FlowOptions, Flows, OnFailure } from "./calls/flows.js";
export type {
  Cancelled,
  GetOptions,
  MessageKey,
  Rescheduled,
  RescheduleOptions,
} from "./calls/follow.js";
export type { Group, GroupLimits, GroupList, Groups, ListGroupsOptions } from "./calls/groups.js";
export {
  type Handle,
  JobCancelled,
  JobFailed,
  ResultNotKept,
  type ResultOptions,
} from "./calls/handle.js";
export type {
  Ack,
  Acked,
  AckOptions,
  Extended,
  ExtendOptions,
  NackOptions,
  ReleaseOptions,
} from "./calls/lease.js";
export type { Delivery, Failure, Message, MessageState, Status } from "./calls/message.js";
export type { Body, MessageOptions, NewMessage, Unique } from "./calls/new-message.js";
export type {
  FailureSummary,
  Filter,
  Page,
  PeekOptions,
  Purged,
  PurgeOptions,
} from "./calls/peek.js";
export type { Forecast, Ledger, PauseOptions, Queue, QueueStats, Queues } from "./calls/queues.js";
export type { AckedAndReceived, ReceiveOptions } from "./calls/receive.js";
export type { Redrive, RedriveOptions, Redrives } from "./calls/redrives.js";
export type { Schedule, ScheduleSettings, Schedules, ScheduleTiming } from "./calls/schedules.js";
export type { AckedAndSent, FollowUp, SendOptions, Sent, WaitOptions } from "./calls/send.js";
export type { QueueSettings, Rate } from "./calls/settings.js";
export type { Line, Place, TicketOptions, Tickets, Turn } from "./calls/tickets.js";
export { Client } from "./client.js";
export type { BrokerInfo } from "./connection/connection.js";
export type { ClientOptions, TlsOptions } from "./connection/endpoint.js";
export { type ErrorCode, LeaseqError } from "./errors.js";
export type { LogFields, Logger } from "./logger.js";
export type { OpenFlow, OpenFlowOptions } from "./tasks/flow.js";
export { type ClosedFlow, type Job, JobStopped, type StopCause } from "./tasks/job.js";
export type { AsJson } from "./tasks/json.js";
export type { RemoteTaskOptions, TaskOptions, TaskSchedule } from "./tasks/options.js";
export { Done, Permanent, Postpone, Retry } from "./tasks/outcomes.js";
export type { Prepared } from "./tasks/prepared.js";
export { type Issue, Mismatch, type Schema } from "./tasks/schema.js";
export { NotAllSent } from "./tasks/sender.js";
export type { JobOptions, Task } from "./tasks/task.js";
export type { Abortable } from "./waiting.js";
export type { Middleware } from "./worker/attempt.js";
export type { WorkOptions } from "./worker/options.js";
