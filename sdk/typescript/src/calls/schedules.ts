// Schedules, by which the broker sends a message at set times.

import { randomUUID } from "node:crypto";
import { checkKeys, type Keys, refuseEmpty } from "../checks.js";
import type { Connection } from "../connection/connection.js";
import { invalid } from "../errors.js";
import type { Abortable } from "../waiting.js";
import { emptyScheduleSettings } from "../wire/generated/read.js";
import type * as wire from "../wire/generated/types.js";
import { onlyResult } from "./batch.js";
import { type Body, TEMPLATE_OPTIONS, type TemplateOptions } from "./new-message.js";
import { type Sent, sentFromWire } from "./send.js";

/** When a schedule sends. It needs either `cron` or `every`. */
export interface ScheduleTiming {
  /** Five fields, or six with seconds first, or a name such as `@daily`. */
  cron?: string | undefined;
  /** The IANA name of the zone of `cron`. The default is UTC. */
  timezone?: string | undefined;
  /** An interval in milliseconds. The first time is this long after it is set. */
  every?: number | undefined;
  /** What is sent of the times that are a minute late or more. The default is `latest`. */
  missed?: "latest" | "all" | "skip" | undefined;
  /** What a time does while the previous message waits or runs. The default is `skip`. */
  overlap?: "skip" | "allow" | undefined;
}

export interface ScheduleSettings extends ScheduleTiming, TemplateOptions {
  queue?: string | undefined;
  body?: Body | undefined;
}

/** A schedule, as it was when the broker answered. */
export interface Schedule {
  readonly name: string;
  readonly settings: ScheduleSettings & { queue: string; body: Buffer };
  readonly paused: boolean;
  /** `undefined` while it is paused. */
  readonly nextAt: Date | undefined;
  readonly lastAt: Date | undefined;
  /** The id of the last message that it sent. */
  readonly lastMessage: string | undefined;
  readonly sent: number;
  /** The part of `sent` that `trigger` asked for. */
  readonly triggered: number;
  readonly skipped: number;
  readonly skippedByCause: Record<string, number>;
  readonly skippedSinceSent: number;
  /** How many milliseconds ago `nextAt` was, or 0. */
  readonly late: number;
  /** Why it is not sending: `paused`, `overlap`, `clock`, or the code of its send's error. */
  readonly cause: string | undefined;
  readonly explanation: string | undefined;
}

const SETTINGS: Keys<ScheduleSettings> = {
  cron: true,
  timezone: true,
  every: true,
  missed: true,
  overlap: true,
  queue: true,
  body: true,
  ...TEMPLATE_OPTIONS,
};

/** The calls of `client.schedules`. */
export class Schedules {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /**
   * Makes a schedule. Creating it again with the same settings succeeds. With others it is
   * `schedule_exists`, unless `replace` is set: it then gets these, and keeps its counts and pause.
   */
  async create(
    name: string,
    settings: ScheduleSettings & { queue: string },
    { replace, signal }: { replace?: boolean | undefined } & Abortable = {},
  ): Promise<Schedule> {
    const request = { name, settings: encodeSchedule(settings), replace };
    return fromWire(await this.#connection.call("createSchedule", request, { signal }));
  }

  /** Changes the given settings, and keeps the rest. */
  async update(
    name: string,
    settings: ScheduleSettings,
    { signal }: Abortable = {},
  ): Promise<Schedule> {
    const request = { name, settings: encodeSchedule(settings) };
    return fromWire(await this.#connection.call("updateSchedule", request, { signal }));
  }

  async get(name: string, { signal }: Abortable = {}): Promise<Schedule> {
    return fromWire(await this.#connection.call("getSchedule", { name }, { signal }));
  }

  /** Every schedule whose queue the caller may observe, by name. */
  async list({ signal }: Abortable = {}): Promise<Schedule[]> {
    const found: Schedule[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.#connection.call("listSchedules", { cursor }, { signal });
      found.push(...page.schedules.map(fromWire));
      cursor = page.nextCursor;
    } while (cursor !== undefined);
    return found;
  }

  /** Makes a schedule skip its times. */
  pause(name: string, options: Abortable = {}): Promise<Schedule> {
    return this.#setPaused(name, true, options);
  }

  /** Lets a paused schedule send again, from its next time on. */
  resume(name: string, options: Abortable = {}): Promise<Schedule> {
    return this.#setPaused(name, false, options);
  }

  /** Sends its message now, even if it is paused or the previous one is running. */
  async trigger(
    name: string,
    { idempotencyKey, signal }: { idempotencyKey?: string | undefined } & Abortable = {},
  ): Promise<Sent> {
    refuseEmpty("idempotencyKey", idempotencyKey);
    const request = { name, idempotencyKey: idempotencyKey ?? randomUUID() };
    const results = await this.#connection.call("triggerSchedule", request, { signal });
    return sentFromWire(onlyResult(results));
  }

  /** The messages that it has sent stay. */
  async delete(name: string, { signal }: Abortable = {}): Promise<void> {
    await this.#connection.call("deleteSchedule", { name }, { signal });
  }

  async #setPaused(name: string, paused: boolean, { signal }: Abortable): Promise<Schedule> {
    return fromWire(await this.#connection.call("pauseSchedule", { name, paused }, { signal }));
  }
}

/** @internal */
export function encodeSchedule(settings: ScheduleSettings): wire.ScheduleSettingsInit {
  checkKeys(settings, SETTINGS, "schedule setting");
  if (settings.cron !== undefined && settings.every !== undefined) {
    throw invalid("give a schedule either cron or every, not both");
  }
  return { ...settings, headers: settings.headers && { entries: settings.headers } };
}

function fromWire(schedule: wire.Schedule): Schedule {
  const settings = schedule.settings ?? emptyScheduleSettings();
  const { queue = "", body = Buffer.alloc(0), missed, overlap } = settings;
  return {
    ...schedule,
    settings: {
      ...settings,
      queue,
      body,
      headers: settings.headers?.entries ?? {},
      missed: missed === "other" ? undefined : missed,
      overlap: overlap === "other" ? undefined : overlap,
    },
    cause: schedule.cause || undefined,
    explanation: schedule.explanation || undefined,
  };
}
