// A flow of jobs, from its creation to its seal.
//
// In a flow with a key, a member's idempotency key comes from what it is and not from when it is
// sent, so another run of the producer may send the same members in any order.

import { createHash } from "node:crypto";
import { onlyOutcome } from "../calls/batch.js";
import type { Flow, FlowOptions } from "../calls/flows.js";
import type { Handle } from "../calls/handle.js";
import type { WaitOptions } from "../calls/send.js";
import { LeaseqError, mustBe } from "../errors.js";
import { logTo } from "../logger.js";
import { canonical } from "./json.js";
import { type HandlesOf, type Jobs, Prepared, toPrepared } from "./prepared.js";
import { allSent, type Sender } from "./sender.js";

export type OpenFlowOptions = Omit<FlowOptions, "parent">;

/** Sends the members of a flow. */
export type FlowBody = (flow: OpenFlow) => unknown;

/** Numbers the equal jobs of a flow. It has an entry for each distinct one, as the broker has. */
class MemberKeys {
  readonly #counts = new Map<string, number>();
  readonly #givenBack = new Map<string, number[]>();

  take(kind: "member" | "child", { task, queue, body, options }: Prepared<unknown>): string {
    // Headers are left out, since a trace or a request id differs from run to run.
    const identity = JSON.stringify([kind, task, queue, options.group ?? "", canonical(body)]);
    const digest = createHash("sha256").update(identity).digest("hex").slice(0, 32);
    let number = this.#givenBack
      .get(digest)
      ?.sort((a, b) => b - a)
      .pop();
    if (number === undefined) {
      number = this.#counts.get(digest) ?? 0;
      this.#counts.set(digest, number + 1);
    }
    return `${digest}-${number}`;
  }

  /** After a failure, so that a retry has the key that a run without failures would give it. */
  giveBack(key: string | undefined): void {
    const [digest, number] = key?.split("-") ?? [];
    if (digest === undefined) return;
    const numbers = this.#givenBack.get(digest) ?? [];
    this.#givenBack.set(digest, numbers);
    numbers.push(Number(number));
  }
}

/** A flow that takes members. It is sealed when the function that was given it has returned. */
export class OpenFlow {
  readonly id: string;
  /** An earlier run had made the flow with this key. */
  readonly duplicate: boolean;
  readonly #sender: Sender;
  readonly #keys: MemberKeys | undefined;

  private constructor(sender: Sender, flow: Flow, hasKey: boolean) {
    this.id = flow.id;
    this.duplicate = hasKey && flow.duplicate;
    this.#sender = sender;
    this.#keys = hasKey ? new MemberKeys() : undefined;
  }

  /** @internal */
  static async run(
    sender: Sender,
    closing: Prepared<unknown>,
    options: FlowOptions,
    body: FlowBody,
  ): Promise<Flow> {
    toPrepared([closing], "a flow's closing job");
    if (typeof body !== "function") throw mustBe("a flow's body", "a function", body);
    await closing.check;
    const [{ queue }, message] = [closing, { body: closing.body, ...closing.options }];
    const created = await sender.withQueue(queue, options, (client) =>
      client.flows.create(queue, message, options),
    );
    const { id } = created;
    try {
      await body(new OpenFlow(sender, created, options.key !== undefined));
    } catch (error) {
      // The body's own error is the one that its caller must see.
      const warn = (err: unknown) =>
        logTo(sender.options.logger)("warn", "a flow failed, and was not cancelled", { id, err });
      if (options.key === undefined) await sender.client.flows.cancel(id).catch(warn);
      throw error;
    }
    return sender.client.flows.seal(id, { signal: options.signal });
  }

  /** Sends a member. `wait` is for room in a full queue. */
  async send<R>(job: Prepared<R>, options: WaitOptions = {}): Promise<Handle<R>> {
    return onlyOutcome(await this.#sendEach([job], options));
  }

  /** Sends members in batches. Rejects with `NotAllSent` if any fails. */
  async sendMany<All extends Jobs>(jobs: All, options: WaitOptions = {}): Promise<HandlesOf<All>> {
    return allSent<All>(await this.#sendEach(jobs, options));
  }

  /** A child flow, whose closing job is a member of this one. If this has a key, so has the child. */
  async flow(closing: Prepared<unknown>, options: OpenFlowOptions, body: FlowBody): Promise<Flow> {
    toPrepared([closing], "a flow's closing job");
    const taken = options.key === undefined ? this.#keys?.take("child", closing) : undefined;
    const own = options.key ?? taken;
    // Without this flow's id, the key could give the child of some other flow.
    const key = own && `${this.id}/${own}`;
    try {
      return await OpenFlow.run(this.#sender, closing, { ...options, key, parent: this.id }, body);
    } catch (error) {
      this.#keys?.giveBack(taken);
      throw error;
    }
  }

  async #sendEach<R>(given: Iterable<Prepared<R>>, options: WaitOptions) {
    const jobs = toPrepared(given, "a flow's members");
    const taken = jobs.map((job) =>
      job.options.idempotencyKey === undefined ? this.#keys?.take("member", job) : undefined,
    );
    const members = jobs.map((job, index) => {
      const idempotencyKey = job.options.idempotencyKey ?? taken[index];
      return new Prepared({ ...job, options: { ...job.options, flow: this.id, idempotencyKey } });
    });
    let outcomes: (Handle<R> | LeaseqError)[] = [];
    try {
      outcomes = await this.#sender.sendEach(members, options);
      return outcomes;
    } finally {
      for (const [index, key] of taken.entries()) {
        const outcome = outcomes[index];
        if (outcome === undefined || outcome instanceof LeaseqError) this.#keys?.giveBack(key);
      }
    }
  }
}
