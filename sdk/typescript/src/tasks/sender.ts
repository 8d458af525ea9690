// An app's way to the broker: its client, and the sending of its jobs.

import { asOutcome, type Outcome } from "../calls/batch.js";
import { Handle } from "../calls/handle.js";
import type { SendOptions, Sent, WaitOptions } from "../calls/send.js";
import type { QueueSettings } from "../calls/settings.js";
import { Client } from "../client.js";
import type { ClientOptions } from "../connection/endpoint.js";
import { hasCode, LeaseqError } from "../errors.js";
import type { Abortable } from "../waiting.js";
import { createDeclared } from "./declared-queues.js";
import type { HandlesOf, Jobs, Prepared } from "./prepared.js";

/** Some jobs of `sendMany` failed. */
export class NotAllSent extends Error {
  override readonly name: string = "NotAllSent";
  /** A handle or an error for each job, in order. */
  readonly outcomes: readonly Outcome<Handle<unknown>>[];

  constructor(outcomes: readonly Outcome<Handle<unknown>>[]) {
    const errors = outcomes.filter((it) => it instanceof LeaseqError);
    const first = `the first with ${errors[0]?.code}: ${errors[0]?.message}`;
    super(`${errors.length} of ${outcomes.length} sends failed, ${first}`, { cause: errors[0] });
    this.outcomes = outcomes;
  }
}

/** @internal */
export class Sender {
  readonly queues = new Map<string, QueueSettings>();
  readonly hooks: ((headers: Record<string, string>) => void)[] = [];
  /** A change applies from the next `close`. */
  options: ClientOptions;
  #client: Client | undefined;

  constructor(options: ClientOptions) {
    this.options = options;
  }

  /** Made on first use, so the environment may be set after the app's module has loaded. */
  get client(): Client {
    this.#client ??= new Client(this.options);
    return this.#client;
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await client?.close();
  }

  /** Makes a call, and if its queue is missing, makes that and then the call again. */
  async withQueue<T>(queue: string, options: Abortable, call: (client: Client) => Promise<T>) {
    const { client } = this;
    try {
      return await call(client);
    } catch (error) {
      if (!hasCode(error, "queue_not_found")) throw error;
      await createDeclared(client, this.queues, queue, { signal: options.signal });
      return call(client);
    }
  }

  /** `options` are the job's own, with any for the wait. */
  async send<R>(job: Prepared<R>, options: SendOptions): Promise<Handle<R>> {
    if (job.check) await job.check;
    const { queue, body } = job;
    const sent = await this.withQueue(queue, options, (it) => it.send(queue, body, options));
    return new Handle(job.source, queue, sent);
  }

  /** Gives an outcome for each job. Those of one queue are sent in order. */
  async sendEach<R>(jobs: Prepared<R>[], options: WaitOptions): Promise<Outcome<Handle<R>>[]> {
    const byQueue = new Map<string, [number, Prepared<R>][]>();
    for (const [index, job] of jobs.entries()) {
      if (job.check) await job.check;
      const batch = byQueue.get(job.queue) ?? [];
      byQueue.set(job.queue, batch);
      batch.push([index, job]);
    }
    const outcomes = new Array<Outcome<Handle<R>>>(jobs.length);
    for (const [queue, batch] of byQueue) {
      const messages = batch.map(([, job]) => ({ body: job.body, ...job.options }));
      const sent = await this.withQueue(queue, options, async (client) => {
        const sent = await client.sendBatch(queue, messages, options);
        const missing = sent.find((it) => hasCode(it, "queue_not_found"));
        if (missing && sent.every((it) => it instanceof LeaseqError)) throw missing;
        return sent;
      }).catch((error) => new Array<Outcome<Sent>>(batch.length).fill(asOutcome(error)));
      for (const [place, [index, job]] of batch.entries()) {
        const one = sent[place] as Outcome<Sent>;
        outcomes[index] = one instanceof LeaseqError ? one : new Handle(job.source, queue, one);
      }
    }
    return outcomes;
  }
}

export function allSent<All extends Jobs>(outcomes: Outcome<Handle<unknown>>[]): HandlesOf<All> {
  if (outcomes.every((it) => it instanceof Handle)) return outcomes as HandlesOf<All>;
  throw new NotAllSent(outcomes);
}
