// A real broker for a test, which keeps nothing after it ends.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { isDeepStrictEqual } from "node:util";
import type { App } from "../app.js";
import { Client } from "../client.js";
import type { ClientOptions } from "../connection/endpoint.js";
import { type Abortable, now, onAbort, sleep } from "../waiting.js";

const DRAIN_GAP_MS = 5;

export interface TemporaryBrokerOptions extends Abortable {
  /** These use the broker until it stops, whatever URL they were given. */
  apps?: Iterable<App> | undefined;
  /** The program `leaseq`. By default `LEASEQ_BINARY`, or else the one on `PATH`. */
  binary?: string | undefined;
  /** More flags for `leaseq serve`. */
  flags?: readonly string[] | undefined;
}

export interface DrainOptions extends Abortable {
  concurrency?: number | undefined;
  /** After this many milliseconds, rejects with a `TimeoutError`. By default, 30 seconds. */
  timeout?: number | undefined;
}

/** Runs `leaseq serve --temporary`, which ends with the test's process at the latest. */
export class TemporaryBroker {
  readonly url: string;
  readonly client: Client;
  readonly #process: ChildProcess;
  /** The apps that use it, each with its own options. */
  readonly #apps = new Map<App, ClientOptions>();

  private constructor(process: ChildProcess, url: string) {
    this.url = url;
    this.client = new Client(url);
    this.#process = process;
  }

  static async start(options: TemporaryBrokerOptions = {}): Promise<TemporaryBroker> {
    const { apps = [], binary = process.env.LEASEQ_BINARY || "leaseq", flags = [] } = options;
    const { signal } = options;
    signal?.throwIfAborted();
    const args = ["serve", "--temporary", "--json", "--until-stdin-closes", ...flags];
    const env = { LEASEQ_LOG: "error", ...process.env };
    const child = spawn(binary, args, { env, stdio: ["pipe", "pipe", "inherit"] });
    let stopListening: (() => void) | undefined;
    const line = await new Promise<string>((resolve, reject) => {
      stopListening =
        signal &&
        onAbort(signal, () => {
          reject(signal.reason);
          child.kill("SIGKILL");
        });
      createInterface({ input: child.stdout }).once("line", resolve);
      child.on("exit", (status) =>
        reject(new Error(`${binary} serve ended with status ${status}`)),
      );
      child.on("error", (cause) => {
        const remedy = "put the program leaseq on PATH, or name it in LEASEQ_BINARY";
        reject(new Error(`cannot run ${binary}; ${remedy}`, { cause }));
      });
    }).finally(() => stopListening?.());
    // A test that forgets to stop it still ends.
    for (const handle of [child, child.stdin as Socket, child.stdout as Socket]) handle.unref();
    const broker = new TemporaryBroker(child, JSON.parse(line).url);
    for (const app of apps) await broker.#adopt(app);
    return broker;
  }

  /** Moves the broker's time on, for delays, backoffs, leases, retention and schedules. */
  advanceClock(by: number, options: Abortable = {}): Promise<void> {
    return this.client.advanceClock(by, options);
  }

  /**
   * Runs a worker of the app until no job is ready or running. Delayed jobs and retries stay. The
   * tasks run on the test's own thread, so its mocks apply.
   */
  async drain(app: App, options: DrainOptions = {}): Promise<void> {
    const { concurrency, timeout = 30_000, signal } = options;
    signal?.throwIfAborted();
    await this.#adopt(app);
    const [ends, stop] = [now() + timeout, new AbortController()];
    const worker = app.startWorker({ concurrency, signal: stop.signal, grace: 0 });
    worker.finished.catch(() => {}).finally(() => stop.abort());
    const stopListening = signal && onAbort(signal, () => stop.abort());
    try {
      await worker.serving;
      while (!stop.signal.aborted && !(await this.#isIdle(worker.queues))) {
        if (now() > ends) throw new DOMException("jobs are still ready or running", "TimeoutError");
        await sleep(DRAIN_GAP_MS);
      }
      signal?.throwIfAborted();
    } finally {
      stopListening?.();
      stop.abort();
      await worker.finished;
    }
  }

  /** Closes the apps that use it, gives them back their own URLs, and ends the broker. */
  async stop(): Promise<void> {
    for (const [app, options] of this.#apps) {
      await app.close();
      app.sender.options = options;
    }
    this.#apps.clear();
    await this.client.close();
    const child = this.#process;
    if (child.exitCode !== null || child.signalCode !== null) return;
    child.ref();
    child.kill("SIGKILL");
    await once(child, "exit");
  }

  async #adopt(app: App): Promise<void> {
    if (this.#apps.has(app)) return;
    const { options } = app.sender;
    this.#apps.set(app, options);
    app.sender.options = { ...options, url: this.url };
    await app.sender.close();
  }

  /** Reads the queues twice, since a flow's closing message is sent just after its last ack. */
  async #isIdle(names: readonly string[]): Promise<boolean> {
    const read = async () => {
      const queues = await Promise.all(names.map((name) => this.client.queues.get(name)));
      const isBusy = queues.some(({ stats }) => stats.ready + stats.leased > 0);
      return isBusy ? undefined : queues.map(({ stats }) => stats.ledger);
    };
    const ledgers = await read();
    if (ledgers === undefined) return false;
    // This resolves once all that is due has happened.
    await this.advanceClock(0);
    return isDeepStrictEqual(ledgers, await read());
  }
}
