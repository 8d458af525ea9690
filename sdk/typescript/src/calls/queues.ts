// Managing queues, and reading their figures.

import { checkKeys, type Keys } from "../checks.js";
import type { Connection } from "../connection/connection.js";
import type { Abortable } from "../waiting.js";
import { emptyForecast, emptyLedger, emptyQueueStats } from "../wire/generated/read.js";
import type * as wire from "../wire/generated/types.js";
import { type Breaker, breakerFromWire } from "./breaker.js";
import { decodeSettings, encodeSettings, type QueueSettings } from "./settings.js";

/** A queue, as it was when the broker answered. */
export interface Queue {
  readonly name: string;
  readonly settings: QueueSettings;
  readonly paused: boolean;
  /** When its pause ends by itself. */
  readonly resumesAt: Date | undefined;
  /** If one covers the whole queue. */
  readonly breaker: Breaker | undefined;
  /** While its breaker or that of any group is open: the commonest reason of the latest failures. */
  readonly breakerReason: string | undefined;
  readonly stats: QueueStats;
  readonly forecast: Forecast;
}

/** What a queue holds. Ages are in milliseconds. */
export interface QueueStats {
  readonly ready: number;
  readonly leased: number;
  readonly delayed: number;
  readonly held: number;
  /** The size of their bodies and headers. */
  readonly bytes: number;
  /** The age of the oldest unfinished message, from when it was first due. */
  readonly oldestAge: number;
  readonly oldestReadyAge: number;
  readonly ledger: Ledger;
  /** The finished messages that its retention keeps. They are outside the ledger. */
  readonly finished: number;
  readonly finishedBytes: number;
  /** The groups that have messages, those that are paused, and those whose breaker is open. */
  readonly groups: number;
  readonly groupsPaused: number;
  readonly groupsBreakerOpen: number;
}

/**
 * A queue's counters. At every moment, `accepted + movedIn` is
 * `ready + leased + delayed + held + acked + movedOut + dropped + expired + purged`.
 */
export interface Ledger {
  readonly accepted: number;
  readonly movedIn: number;
  readonly acked: number;
  readonly movedOut: number;
  readonly dropped: number;
  readonly expired: number;
  readonly purged: number;
  /** Sends that were refused. */
  readonly rejected: number;
  /** Sends that repeated an earlier one. */
  readonly deduplicated: number;
}

/**
 * What a queue's recent rates say of its future. A figure is `undefined` while there is too little
 * data for it. Times are in milliseconds, and `Infinity` means "never at this rate". A worker is
 * room for one job.
 */
export interface Forecast {
  /** Stable and snake_case, such as `draining`. */
  readonly diagnosis: string;
  readonly explanation: string;
  /** Messages a second. */
  readonly arrivalRate: number | undefined;
  readonly completionRate: number | undefined;
  readonly jobTime: number | undefined;
  readonly workers: number | undefined;
  readonly utilisation: number | undefined;
  readonly retryShare: number | undefined;
  readonly expectedWait: number | undefined;
  readonly drainTime: number | undefined;
  readonly workersAdvised: number;
}

export interface PauseOptions extends Abortable {
  /** The pause ends by itself after this many milliseconds. It replaces any earlier pause. */
  for?: number | undefined;
}

/** An option that was passed over would make a short pause endless, or a group's pause a queue's. */
export function checkPause(options: PauseOptions): void {
  checkKeys(options, { for: true, signal: true } satisfies Keys<PauseOptions>, "pause option");
}

/** The calls of `client.queues`. */
export class Queues {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /**
   * Makes a queue and its dead-letter queue. Settings that are not given take their defaults.
   * Creating it again with the same settings succeeds; with others it is `queue_exists`.
   */
  create(name: string, settings: QueueSettings = {}, options: Abortable = {}): Promise<Queue> {
    return this.#configure("createQueue", name, settings, options);
  }

  /** Changes the given settings, and keeps the rest. */
  update(name: string, settings: QueueSettings, options: Abortable = {}): Promise<Queue> {
    return this.#configure("updateQueue", name, settings, options);
  }

  async get(name: string, { signal }: Abortable = {}): Promise<Queue> {
    return fromWire(await this.#connection.call("getQueue", { name }, { signal }));
  }

  /** Every queue, by name. */
  async list({ signal }: Abortable = {}): Promise<Queue[]> {
    return (await this.#connection.call("listQueues", {}, { signal })).queues.map(fromWire);
  }

  /** Stops a queue's deliveries. It still takes sends, and running leases go on. */
  async pause(name: string, options: PauseOptions = {}): Promise<Queue> {
    checkPause(options);
    const request = { name, paused: true, for: options.for };
    const how = { version: options.for === undefined ? 1 : 2, signal: options.signal };
    return fromWire(await this.#connection.call("pauseQueue", request, how));
  }

  /** Also has its breaker probe at once, if that is open. Its groups' pauses stay. */
  async resume(name: string, { signal }: Abortable = {}): Promise<Queue> {
    return fromWire(await this.#connection.call("pauseQueue", { name, paused: false }, { signal }));
  }

  /**
   * Deletes a queue with its messages. Its dead-letter queue stays. A repeat could delete a new
   * queue of the same name, so a lost reply is `outcome_unknown`.
   */
  async delete(name: string, { signal }: Abortable = {}): Promise<void> {
    await this.#connection.call("deleteQueue", { name }, { signal });
  }

  async #configure(
    kind: "createQueue" | "updateQueue",
    name: string,
    given: QueueSettings,
    { signal }: Abortable,
  ): Promise<Queue> {
    const { settings, version } = encodeSettings(given);
    return fromWire(await this.#connection.call(kind, { name, settings }, { version, signal }));
  }
}

function fromWire(queue: wire.Queue): Queue {
  const stats = queue.stats ?? emptyQueueStats();
  const { diagnosis, drain, ...forecast } = queue.forecast ?? emptyForecast();
  return {
    ...queue,
    breaker: breakerFromWire(queue.breaker),
    breakerReason: queue.breakerReason || undefined,
    settings: decodeSettings(queue.settings ?? {}),
    stats: { ...stats, ledger: stats.ledger ?? emptyLedger() },
    forecast: { diagnosis: diagnosis || "unknown", ...forecast, drainTime: drain },
  };
}
