// An application's tasks, queues and hooks. It sends their jobs through `tasks`, and runs them
// through `worker`.

import type { Flow } from "./calls/flows.js";

import type { WaitOptions } from "./calls/send.js";
import { encodeSettings, type QueueSettings } from "./calls/settings.js";
import { checkDuration, checkKeys } from "./checks.js";
import type { Client } from "./client.js";
import { type ClientOptions, endpointOf, nameOf, toOptions } from "./connection/endpoint.js";
import { invalid, mustBe } from "./errors.js";
import { logTo } from "./logger.js";
import { type FlowBody, OpenFlow, type OpenFlowOptions } from "./tasks/flow.js";
import type { Job } from "./tasks/job.js";
import type { Sendable } from "./tasks/json.js";
import {
  type DeclaredSchedule,
  declareSchedule,
  type NoArgs,
  REMOTE_TASK_OPTIONS,
  type RemoteTaskOptions,
  type ResultOf,
  type Returnable,
  TASK_OPTIONS,
  type TaskOptions,
} from "./tasks/options.js";
import { type HandlesOf, type Jobs, type Prepared, toPrepared } from "./tasks/prepared.js";
import type { InputOf, OutputOf, Schema } from "./tasks/schema.js";
import { allSent, Sender } from "./tasks/sender.js";
import { type Schemas, Signature } from "./tasks/signature.js";
import { type Definition, Task } from "./tasks/task.js";
import type { Middleware } from "./worker/attempt.js";
import { listenForShutdown, resolveOptions, type WorkOptions } from "./worker/options.js";
import { Runner } from "./worker/runner.js";

const DEFAULT_QUEUE = "default";
const DEFAULT_TIMEOUT_MS = 3_600_000;

/** A set of tasks. It takes the options of a `Client`, and connects on first use. */
export class App {
  /** @internal */
  readonly sender: Sender;
  /** Those that it can run. */
  readonly #tasks = new Map<string, Definition>();
  readonly #timeouts = new Map<string, number>();
  readonly #schedules = new Map<string, DeclaredSchedule>();
  readonly #middleware: Middleware[] = [];
  readonly #workers = new Set<Runner>();

  constructor(options: string | ClientOptions = {}) {
    this.sender = new Sender(toOptions(options));
  }

  /** The client that its sends and handles use. */
  get client(): Client {
    return this.sender.client;
  }

  /**
   * Defines a task whose arguments have a Standard Schema. Both the sender and the worker check
   * them. A send takes the schema's input, and the handler gets its output.
   */
  task<
    Args extends Schema<object, unknown>,
    Returned extends Returnable<Result>,
    Result extends Schema | undefined = undefined,
  >(
    name: string,
    options: TaskOptions<InputOf<Args>> & { args: Args; result?: Result },
    handler: (args: OutputOf<Args>, job: Job) => Returned,
  ): Task<InputOf<Args>, ResultOf<Result, Returned>>;
  /** Defines a task, whose types are those of its handler. A job may run twice. */
  task<
    Returned extends Returnable<Result>,
    Args extends object = NoArgs,
    Result extends Schema | undefined = undefined,
  >(
    name: string,
    options: TaskOptions<NoInfer<Args>> & { args?: undefined; result?: Result },
    handler: (args: Args, job: Job) => Returned,
  ): Task<Sendable<Args>, ResultOf<Result, Returned>>;
  task(
    name: string,
    options: TaskOptions<object> & Schemas,
    handler: (args: never, job: Job) => unknown,
  ): Task<unknown, unknown> {
    if (typeof handler !== "function")
      throw mustBe("a task's third argument", "a function", handler);
    checkKeys(options, TASK_OPTIONS, "task option");
    if (this.#tasks.has(name)) throw invalid(`the app has a task ${JSON.stringify(name)} already`);
    const timeout = checkDuration("timeout", options.timeout ?? DEFAULT_TIMEOUT_MS, 1, Infinity);
    const definition = { ...this.#define(name, options), handler };
    if (options.schedule !== undefined) {
      const schedule = declareSchedule(definition, options.schedule);
      if (this.#schedules.has(schedule.name)) {
        throw invalid(`the app has a schedule ${JSON.stringify(schedule.name)} already`);
      }
      this.#schedules.set(schedule.name, schedule);
    }
    this.#tasks.set(name, definition);
    this.#timeouts.set(name, timeout);
    return new Task(definition, this.sender);
  }

  /** A task that another program runs, perhaps in another language. Its types are as given. */
  remoteTask<Args extends object = NoArgs, Result = unknown>(
    name: string,
    options?: RemoteTaskOptions & {
      args?: Schema<Args, unknown> | undefined;
      result?: Schema<unknown, Result> | undefined;
    },
  ): Task<Args, Result> {
    checkKeys(options ?? {}, REMOTE_TASK_OPTIONS, "task option");
    return new Task(this.#define(name, options ?? {}), this.sender);
  }

  /**
   * Declares the settings to create a queue with. Its retention defaults to a day. A queue that
   * exists is never changed: a worker logs the settings in which it differs.
   */
  queue(name: string, settings: QueueSettings = {}): void {
    if (typeof name !== "string") throw mustBe("a queue's name", "a string", name);
    encodeSettings(settings);
    this.sender.queues.set(name, { ...this.sender.queues.get(name), ...settings });
  }

  /** Wraps each job. Earlier middleware wraps later middleware. */
  use(middleware: Middleware): void {
    if (typeof middleware !== "function") throw mustBe("middleware", "a function", middleware);
    this.#middleware.push(middleware);
  }

  /** Calls `hook` with the headers of each job that is sent or prepared, which it may add to. */
  onSend(hook: (headers: Record<string, string>) => void): void {
    if (typeof hook !== "function") throw mustBe("a hook", "a function", hook);
    this.sender.hooks.push(hook);
  }

  /** Sends jobs in batches, in order within each queue. Rejects with `NotAllSent` if any fails. */
  async sendMany<All extends Jobs>(jobs: All, options: WaitOptions = {}): Promise<HandlesOf<All>> {
    return allSent<All>(await this.sender.sendEach(toPrepared(jobs, "jobs"), options));
  }

  /**
   * Makes a flow, has `body` send its members, and seals it. `closing` is sent once, when they have
   * all ended. If `body` throws, the flow is cancelled, unless it has a `key`: it then stays open,
   * and running it again sends only what is missing.
   */
  flow(closing: Prepared<unknown>, options: OpenFlowOptions, body: FlowBody): Promise<Flow> {
    return OpenFlow.run(this.sender, closing, options, body);
  }

  /**
   * Runs jobs until a shutdown is complete. SIGTERM or SIGINT begins one, and a second ends the
   * grace period. It waits for a broker that is late or restarting, and rejects only for what no
   * retry can help, such as a refused token.
   */
  async work(options: WorkOptions = {}): Promise<void> {
    await this.startWorker(options).finished;
  }

  /** Shuts its workers down, and closes its client. A later call connects again. */
  async close(): Promise<void> {
    const workers = [...this.#workers];
    for (const worker of workers) worker.shutDown();
    // A worker's failure is for the caller of `work` to hear.
    await Promise.allSettled(workers.map((worker) => worker.finished));
    await this.sender.close();
  }

  /** @internal */
  startWorker(options: WorkOptions): Runner {
    const tasks = this.#tasks;
    if (tasks.size === 0)
      throw invalid("the app has no tasks; import the modules that define them");
    const resolved = resolveOptions(
      options,
      [...tasks.values()].map((task) => task.queue),
    );
    const { logger, ...client } = this.sender.options;
    // A bad option is reported here, where the error keeps its class.
    endpointOf(client);
    const worker = new Runner(
      { tasks, middleware: this.#middleware, log: logTo(logger) },
      {
        ...resolved,
        // The other thread does not know the program's name.
        client: { ...client, name: nameOf(client) },
        declaredQueues: this.sender.queues,
        schedules: [...this.#schedules.values()].filter(({ settings }) =>
          resolved.queues.includes(settings.queue),
        ),
        timeouts: this.#timeouts,
      },
    );
    const stopListening = listenForShutdown(worker, options.signal);
    const forget = () => {
      stopListening();
      this.#workers.delete(worker);
    };
    this.#workers.add(worker);
    worker.finished.then(forget, forget);
    return worker;
  }

  #define(name: string, { queue = DEFAULT_QUEUE, ...schemas }: RemoteTaskOptions & Schemas) {
    if (typeof name !== "string" || !name) throw mustBe("a task's name", "a string", name);
    this.queue(queue);
    return { name, queue, signature: new Signature(name, schemas) };
  }
}
