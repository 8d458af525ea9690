// A worker's calls to the broker, repeated through outages of any length.
//
// Only an abort or the client's close puts a limit on them. A result never holds up its ack: one
// that the broker refuses is left out.

import { asOutcome, type Outcome } from "../../calls/batch.js";
import type { Ack, Acked } from "../../calls/lease.js";
import type { Delivery } from "../../calls/message.js";
import type { ReceiveOptions } from "../../calls/receive.js";
import type { AckedAndSent } from "../../calls/send.js";
import { Client } from "../../client.js";
import { hasCode, LeaseqError } from "../../errors.js";
import type { Log, LogFields, LogLevel } from "../../logger.js";
import { createDeclared } from "../../tasks/declared-queues.js";
import { backoff, now, sleep } from "../../waiting.js";
import type { HandBack, Plan, Success } from "../channel.js";

/** The least time between two warnings of an outage, however many calls it holds up. */
const WARNING_GAP_MS = 10_000;

/** One lease, as calls name it. */
export interface Held {
  queue: string;
  receipt: string;
}

export class Link {
  readonly client: Client;
  readonly plan: Plan;
  readonly log: Log;
  #warnedAt = -Infinity;
  readonly #notStored = new Map<string, number>();

  constructor(plan: Plan, log: Log) {
    const at = (level: LogLevel) => (fields: LogFields, text: string) => log(level, text, fields);
    const logger = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
    this.client = new Client({ ...plan.client, logger });
    this.plan = plan;
    this.log = log;
  }

  /** Makes a call until it works, or fails in a way that no retry can help. */
  async retry<T>(call: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await call();
      } catch (error) {
        if (!(error instanceof LeaseqError && error.retryable)) throw error;
        if (now() > this.#warnedAt + WARNING_GAP_MS) {
          this.#warnedAt = now();
          this.log("warn", "repeating a call until the broker takes it", describe(error));
        }
      }
      await sleep(backoff(failures), signal);
      signal?.throwIfAborted();
    }
  }

  /** Acks, and then polls. Whatever the answer, the acks are dealt with. An abort gives nothing. */
  async ackAndReceive(queue: string, acks: Ack[], options: ReceiveOptions): Promise<Delivery[]> {
    try {
      const call = () => this.client.ackAndReceive(queue, acks, options);
      const { acked, deliveries } = await this.retry(call, options.signal);
      // The new jobs must not wait for this.
      if (acked.some(isUnsettled)) void this.ack(queue, acks);
      else this.#logAcks(queue, acked);
      return deliveries;
    } catch (error) {
      await this.ack(queue, acks);
      const isForResults = hasCode(error, "unsupported") && acks.some(hasResult);
      if (isForResults || options.signal?.aborted) return [];
      throw error;
    }
  }

  /** Never rejects. */
  async ack(queue: string, acks: Ack[]): Promise<void> {
    if (acks.length === 0) return;
    const outcomes = await this.retry(async () => {
      const outcomes = await this.client.ackBatch(queue, acks);
      const unanswered = outcomes.find((it) => it instanceof LeaseqError && it.retryable);
      if (unanswered) throw unanswered;
      return outcomes;
    }).catch((error) => [asOutcome(error)]);
    const refusal = outcomes.find((it) => hasCode(it, "unsupported")) as LeaseqError | undefined;
    if (!refusal || !acks.some(hasResult)) return this.#logAcks(queue, outcomes);
    this.logNotStored("result", queue, refusal);
    return this.ack(
      queue,
      acks.map(({ receipt }) => ({ receipt })),
    );
  }

  /** Tries once, but makes a declared queue that is missing. */
  async ackAndSend(held: Held, success: Success, signal: AbortSignal): Promise<AckedAndSent> {
    const { queue, receipt } = held;
    const { result, followUps = [] } = success;
    const call = () => this.client.ackAndSend(queue, receipt, followUps, { result, signal });
    try {
      return await call();
    } catch (error) {
      if (hasCode(error, "unsupported") && result !== undefined) {
        this.logNotStored("result", queue, error);
        return this.ackAndSend(held, { ...success, result: undefined }, signal);
      }
      if (!hasCode(error, "queue_not_found")) throw error;
      for (const name of new Set(followUps.map((it) => it.queue))) {
        // One that may not be created may exist, and the repeat tells.
        await createDeclared(this.client, this.plan.declaredQueues, name, { signal }).catch(
          (it) => {
            if (!hasCode(it, "queue_not_found")) throw it;
          },
        );
      }
      return call();
    }
  }

  /** Never rejects. */
  async handBack(held: Held, how: HandBack): Promise<void> {
    const [{ queue, receipt }, { action, ...options }] = [held, how];
    try {
      await this.retry(() => this.client[action](queue, receipt, options));
    } catch (error) {
      // This is what a repeat gets after a lost reply, and what a lost lease gets.
      if (hasCode(error, "stale_receipt")) return;
      // Otherwise the lease would run out, and use an attempt.
      if (hasCode(error, "unsupported") && how.action === "release" && how.wholeGroup) {
        this.log("warn", "only a job is postponed, and not its group", {
          queue,
          ...describe(error),
        });
        return this.handBack(held, { ...how, wholeGroup: false });
      }
      const message = "a job could not be handed back; its lease will run out";
      this.log("warn", message, { queue, ...describe(asOutcome(error)) });
    }
  }

  /** A cause may hit every job, so it is logged the first time, the tenth, and so on. */
  logNotStored(what: "result" | "progress", queue: string, error: LeaseqError): void {
    const key = `${what} ${error.code} ${queue}`;
    const times = (this.#notStored.get(key) ?? 0) + 1;
    this.#notStored.set(key, times);
    if (!/^10*$/.test(String(times))) return;
    this.log("warn", `a job's ${what} was not stored`, { queue, times, ...describe(error) });
  }

  #logAcks(queue: string, outcomes: Outcome<Acked>[]): void {
    for (const outcome of outcomes) {
      if (outcome instanceof LeaseqError) {
        const message = "a finished job could not be acked, and may run again";
        this.log("warn", message, { queue, ...describe(outcome) });
      } else if (outcome.notStored) {
        this.logNotStored("result", queue, outcome.notStored);
      }
    }
  }
}

/** An error would lose its code on the way to the other thread. */
export function describe({ code, message }: LeaseqError): LogFields {
  return { code, cause: message };
}

function hasResult(ack: Ack): boolean {
  return ack.result !== undefined;
}

function isUnsettled(outcome: Outcome<Acked>): boolean {
  return outcome instanceof LeaseqError && (outcome.retryable || outcome.code === "unsupported");
}
