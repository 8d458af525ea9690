// The parts of the API's replies that the console reads. `/v1/openapi.json` describes them.

export type Right = "send" | "consume" | "observe" | "follow" | "admin";
export type Setting = string | number | boolean | null;

export interface Token {
  name: string | null;
  rights: Record<Right, string[]>;
}

interface Depth {
  ready: number;
  leased: number;
  delayed: number;
  held: number;
  oldest_age_seconds: number;
}

interface Breaker {
  breaker: string;
  breaker_opened_at: string | null;
  breaker_next_probe_at: string | null;
}

export interface Queue extends Depth, Breaker {
  queue: string;
  paused: boolean;
  resumes_at: string | null;
  bytes: number;
  finished: number;
  ledger: Record<
    | "accepted"
    | "moved_in"
    | "acked"
    | "moved_out"
    | "dropped"
    | "expired"
    | "purged"
    | "rejected"
    | "deduplicated",
    number
  >;
  groups: number;
  groups_paused: number;
  groups_breaker_open: number;
  breaker_reason: string | null;
  diagnosis: string;
  explanation: string;
  arrival_rate: number | null;
  completion_rate: number | null;
  job_seconds: number | null;
  workers: number | null;
  utilisation: number | null;
  expected_wait_seconds: number | null;
  never_served: boolean;
  drain_seconds: number | null;
  never_drains: boolean;
  workers_advised: number;
  settings: Record<string, Setting> &
    Record<"dead_letter_queue" | "age_target" | "owner" | "retention", string | null>;
}

export interface Group extends Depth, Breaker {
  queue: string;
  group: string;
  paused: boolean;
  resumes_at: string | null;
  rate_limited: boolean;
  overrides: Record<string, Setting>;
}

export interface Point {
  seconds: number;
  ready: number;
  oldest_age_seconds: number;
}

export interface Attempt {
  reason: string;
  detail: string | null;
  attempt: number | null;
  worker: string | null;
  at: string;
}

export interface Message {
  id: string;
  queue: string;
  state: string;
  body?: string | null;
  body_base64?: string;
  headers: Record<string, string> | null;
  receive_count: number | null;
  failures: Attempt[];
  failures_left_out: number;
  sent_at: string | null;
  due_at: string | null;
  ended_at: string | null;
  priority: number | null;
  group: string | null;
  flow: string | null;
  source_queue: string | null;
  unique_key: string | null;
  progress: string | null;
  result?: string | null;
  result_base64?: string;
  result_error: string | null;
  replaced_by: string | null;
  cancel_requested: boolean;
  partial: boolean;
}

export interface Summary {
  reasons: { reason: string; source_queue: string | null; count: number }[];
  others: number;
}

export interface Redrive {
  id: string;
  queue: string;
  to: string | null;
  state: string;
  total: number;
  moved: number;
  skipped: number;
  skipped_by_cause: Record<string, number>;
  per_second: number | null;
  started_at: string;
}

export interface Schedule {
  name: string;
  queue: string;
  cron: string | null;
  timezone: string | null;
  every_seconds: number | null;
  body?: string;
  body_base64?: string;
  headers: Record<string, string>;
  priority: number;
  group: string | null;
  missed: string;
  overlap: string;
  paused: boolean;
  next_at: string | null;
  last_at: string | null;
  last_message: string | null;
  sent: number;
  skipped: number;
  skipped_by_cause: Record<string, number>;
  cause: string | null;
  explanation: string | null;
}

export interface Flow {
  id: string;
  state: string;
  queue: string;
  on_failure: string;
  parent: string | null;
  total: number;
  pending: number;
  succeeded: number;
  failed: number;
  dead_letters: number;
  created_at: string;
  deadline_at: string;
  ended_at: string | null;
  closing_message: string | null;
  waits_for: string | null;
  explanation: string;
}

export interface ClusterNode {
  id: number;
  address: string;
  role: string;
  release: string | null;
  lag_commits: number | null;
  trouble: string | null;
}

export interface Cluster {
  id: string | null;
  answered_by: number;
  term: number;
  format: number;
  nodes: ClusterNode[];
}

export interface Plan {
  capacity_per_second: number;
  peak_backlog: number;
  worst_wait_seconds: number;
  drain_seconds: number | null;
  never_drains: boolean;
  workers_needed: number | null;
  points: Point[];
  caveat: string;
}
