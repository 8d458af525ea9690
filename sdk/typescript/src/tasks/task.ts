// A task: a name that jobs can be sent to. Their messages have the header `task`, and one JSON
// object of arguments as their body.

import { parseId } from "../calls/follow.js";
import { Handle, type HandleSource } from "../calls/handle.js";
import { MESSAGE_OPTIONS, type MessageOptions } from "../calls/new-message.js";
import { SEND_OPTIONS, type WaitOptions } from "../calls/send.js";
import { checkKeys, isRecord } from "../checks.js";
import { mustBe } from "../errors.js";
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

  /** The handle of a job that was sent earlier, perhaps by another process. */
  handle(id: string, { queue = this.queue }: Pick<JobOptions, "queue"> = {}): Handle<Result> {
    return new Handle(this.#source, queue, { id: parseId(id), duplicate: false });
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
