// A task: a name that jobs can be sent to. Their messages have the header `task`, and one JSON
// object of arguments as their body.

import { parseId } from "../calls/follow.js";
import { Handle, type HandleSource } from "../calls/handle.js";
import type { Status } from "../calls/message.js";
import { MESSAGE_OPTIONS, type MessageOptions } from "../calls/new-message.js";
import { SEND_OPTIONS, type WaitOptions } from "../calls/send.js";
import { checkKeys, isRecord } from "../checks.js";
import { hasCode, LeaseqError, mustBe } from "../errors.js";
import type { Job } from "./job.js";
import { Prepared, TASK_HEADER } from "./prepared.js";
import type { Sender } from "./sender.js";
import type { Signature } from "./signature.js";
import * as tracing from "./tracing.js";

export interface JobOptions extends MessageOptions {
  /** Another queue than the task's. */
  queue?: string | undefined;
}

/** The parameters of a send. A task that needs no arguments may be sent without. */
type SendParameters<Args, Options> =
  Record<never, never> extends Args
    ? [args?: Args, options?: Options]
    : [args: Args, options?: Options];

/** @internal */
export interface Definition {
  name: string;
  queue: string;
  signature: Signature;
  /** Absent if another program runs it. */
  handler?: (args: never, job: Job) => unknown;
}

const PREPARE_OPTIONS = { ...MESSAGE_OPTIONS, queue: true };
const TASK_SEND_OPTIONS = { ...SEND_OPTIONS, queue: true };

export class Task<Args, Result> {
  readonly name: string;
  readonly queue: string;
  /** @internal */
  readonly definition: Definition;
  readonly #sender: Sender;
  readonly #source: HandleSource<Result>;

  /** @internal */
  constructor(definition: Definition, sender: Sender) {
    this.name = definition.name;
    this.queue = definition.queue;
    this.definition = definition;
    this.#sender = sender;
    this.#source = {
      connection: () => sender.client.connection,
      readResult: (result) => definition.signature.readResult(result?.toString()) as Result,
    };
  }

  /** Sends a job, and resolves once it is durable. `wait` is for room in a full queue. */
  async send(
    ...[args, options = {}]: SendParameters<Args, JobOptions & WaitOptions>
  ): Promise<Handle<Result>> {
    checkKeys(options, TASK_SEND_OPTIONS, "send option");
    const job = this.#prepare(args, options);
    return this.#sender.send(job, job.options);
  }

  /** Encodes a job and sends nothing. */
  prepare(...[args, options = {}]: SendParameters<Args, JobOptions>): Prepared<Result> {
    checkKeys(options, PREPARE_OPTIONS, "job option");
    return this.#prepare(args, options);
  }

  /**
   * The handle of a job that was sent earlier, perhaps by another process. If the id is not that of a
   * job of this task, in this queue, its calls fail with `message_not_found`.
   */
  handle(id: string, { queue = this.queue }: Pick<JobOptions, "queue"> = {}): Handle<Result> {
    const source = { ...this.#source, verify: (found: Promise<Status>) => this.#verify(found) };
    return new Handle(source, queue, { id: parseId(id), duplicate: false });
  }

  /** Another task's job would give a result of the wrong type, or be cancelled by mistake. */
  async #verify(found: Promise<Status>): Promise<void> {
    const { id, headers, partial } = await found.catch((error) => {
      if (!hasCode(error, "message_not_found")) throw error;
      const hint = "If the job was sent to another queue, use handle(id, { queue })";
      throw new LeaseqError(error.code, `${error.message}. ${hint}`);
    });
    if (partial || headers[TASK_HEADER] === this.name) return;
    const message = `message ${id} is not a job of task ${JSON.stringify(this.name)}`;
    throw new LeaseqError("message_not_found", message);
  }

  #prepare(args: unknown, { queue = this.queue, ...options }: JobOptions): Prepared<Result> {
    const { signature } = this.definition;
    const given = options.headers ?? {};
    if (!isRecord(given)) throw mustBe("headers", "a plain object", given);
    const headers = { ...given, [TASK_HEADER]: this.name };
    tracing.inject(headers);
    for (const hook of this.#sender.hooks) hook(headers);
    options.headers = headers;

    const body = signature.writeArgs(args);
    const verdict = signature.checkArgs(body);
    const check = verdict instanceof Promise ? verdict : undefined;
    // The job may never be sent, and nobody would then hear of a mismatch.
    check?.catch(() => {});
    return new Prepared({ task: this.name, queue, body, options, source: this.#source, check });
  }
}
