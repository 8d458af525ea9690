// The way from a caller to the broker and back, over one socket after another.
//
// A call becomes an `Exchange`. The `Dispatcher` decides what to write and when, and the `Dialer`
// finds a `Socket` whenever there are calls and no connection. Each turn of the event loop writes
// at its end, which batches concurrent calls without delaying any. A turn with many sends also writes
// its first ones early, so that the broker syncs those while the callers make the rest.
//
// Only the timer of the deadlines keeps the process alive, and only while there are calls. Time in
// which the event loop was blocked does not count against them, since no reply could be read.

import { clearTimeout, setImmediate, setTimeout } from "node:timers";
import { LeaseqError } from "../errors.js";
import * as limits from "../limits.js";
import { type Log, logTo } from "../logger.js";
import { type Abortable, backoff, now, onAbort } from "../waiting.js";
import type { BrokerFrame } from "../wire/generated/types.js";
import { Dialer, type Dialled } from "./dialer.js";
import { Dispatcher } from "./dispatcher.js";
import { type ClientOptions, type Endpoint, endpointOf } from "./endpoint.js";
import { Caller, type CallOptions, Exchange } from "./exchange.js";
import type { Kind, Reply, Request } from "./kinds.js";

/** While there are calls the timer fires at least this often, to notice a blocked event loop. */
const TICK_MS = 500;
/** A step that is later than this was held up by a blocked event loop. */
const BLOCKED_MS = 100;
/** So many sends in one turn of the event loop are written without waiting for its end. */
const EARLY_SENDS = 32;

/** What a broker says of itself. */
export interface BrokerInfo {
  /** The version of leaseq that it runs. */
  readonly release: string;
  /** Results, progress, schedules, flows and following a message need 2. */
  readonly protocolVersion: number;
  readonly maxBodyBytes: number;
}

export class Connection {
  /** From the latest handshake. */
  broker: BrokerInfo | undefined;

  readonly #endpoint: Endpoint;
  readonly #log: Log;
  readonly #dispatcher = new Dispatcher();
  #current: Dialled | undefined;
  #dialer: Dialer | undefined;
  /** When the next step was asked for. */
  #stepDue = Infinity;
  #sendsSinceStep = 0;
  #isSweepDue = false;
  #timer: NodeJS.Timeout | undefined;
  #timerDue = Infinity;
  #closed: Promise<void> | undefined;
  #onClosed: (() => void) | undefined;

  constructor(options: ClientOptions) {
    this.#endpoint = endpointOf(options);
    this.#log = logTo(options.logger);
  }

  get timeout(): number {
    return this.#endpoint.timeout;
  }

  call<K extends Kind>(kind: K, request: Request<K>, options: CallOptions = {}): Promise<Reply<K>> {
    return new Promise((resolve, reject) => {
      const { signal } = options;
      signal?.throwIfAborted();
      if (this.#closed) throw closedError();
      const exchange = new Exchange(kind, request, options, now(), this.timeout);
      const caller = new Caller(resolve, reject);
      exchange.addCaller(caller);
      if (signal) {
        caller.onSettled = onAbort(signal, () => {
          caller.reject(signal.reason);
          this.#isSweepDue = true;
          this.#scheduleStep();
        });
      }
      this.#dispatcher.submit(exchange);
      this.#scheduleStep();
      if (kind === "send" && ++this.#sendsSinceStep === EARLY_SENDS) this.#write(now());
    });
  }

  async connect({ signal }: Abortable): Promise<BrokerInfo> {
    return brokerInfo(await this.call("hello", {}, { signal }));
  }

  /** Ends the calls that wait, lets the others finish, and hangs up. */
  close(): Promise<void> {
    this.#closed ??= new Promise((resolve) => {
      this.#onClosed = resolve;
      this.#dispatcher.refuse(closedError(), (exchange) => exchange.waits, now());
      this.#scheduleStep();
    });
    return this.#closed;
  }

  #scheduleStep(): void {
    if (this.#stepDue !== Infinity) return;
    this.#stepDue = now();
    setImmediate(() => this.#step());
  }

  #step(): void {
    const [dispatcher, current, time] = [this.#dispatcher, this.#current, now()];
    const late = time - Math.min(this.#stepDue, this.#timerDue);
    if (late > BLOCKED_MS) dispatcher.extendDeadlines(late);
    this.#stepDue = Infinity;
    if (!this.#timer || this.#timerDue <= time) this.#timerDue = Infinity;
    if (this.#isSweepDue || dispatcher.nextSweep <= time) dispatcher.sweep(time);
    this.#isSweepDue = false;
    this.#sendsSinceStep = 0;
    this.#write(time);

    if (dispatcher.isBusy) {
      this.#setTimer(Math.min(dispatcher.nextSweep, time + TICK_MS), time);
      if (!current && !this.#dialer) void this.#dial();
      return;
    }
    this.#timer?.unref();
    this.#dialer?.stop();
    this.#dialer = undefined;
    if (this.#onClosed) {
      current?.socket.close("the client was closed");
      this.#onClosed();
    }
  }

  #write(time: number): void {
    const current = this.#current;
    current?.socket.batch(() => this.#dispatcher.write(current.socket, current.welcome, time));
  }

  #setTimer(due: number, time: number): void {
    if (due < this.#timerDue) {
      clearTimeout(this.#timer);
      this.#timerDue = due;
      this.#timer = setTimeout(() => {
        this.#timer = undefined;
        this.#scheduleStep();
      }, due - time);
    }
    this.#timer?.ref();
  }

  /** Dials until a broker answers, or there is no more need of one. */
  async #dial(): Promise<void> {
    const dialer = new Dialer(this.#endpoint);
    this.#dialer = dialer;
    for (let failures = 0; ; failures++) {
      const dialled = await dialer.round(this.broker || failures > 0 ? backoff(failures) : 0);
      if (dialer.isStopped) {
        if ("socket" in dialled) dialled.socket.close("it is no longer needed");
        return;
      }
      this.#scheduleStep();
      if ("socket" in dialled) {
        dialer.stop();
        this.#dialer = undefined;
        this.#serve(dialled);
        return;
      }
      const { error, isRefusal } = dialled;
      this.#dispatcher.disconnected(error);
      // Waiting does not bring back a revoked token. And if no broker has ever answered, the URL is
      // likely wrong, so only one that says that it is unavailable for now is waited for.
      const isFinal = this.broker
        ? error.code === "unauthenticated"
        : !isRefusal || error.code !== "unavailable";
      if (isFinal) this.#dispatcher.refuse(error, () => true, now());
    }
  }

  #serve(dialled: Dialled): void {
    const { socket, welcome } = dialled;
    if (this.broker) this.#log("info", "reconnected to the broker", { at: socket.address.text });
    this.broker = brokerInfo(welcome);
    this.#current = dialled;
    this.#dispatcher.connected();
    socket.serve(welcome, {
      onFrame: (frame) => this.#onFrame(frame),
      onHeartbeat: () => this.#dispatcher.writePing(socket),
      onDrain: () => this.#scheduleStep(),
      onLost: (cause) => {
        // An idle client loses nothing with its connection.
        const level = this.#dispatcher.isBusy ? "warn" : "debug";
        this.#current = undefined;
        this.#dispatcher.disconnected(cause);
        this.#scheduleStep();
        if (!this.#closed) this.#log(level, cause.message);
      },
    });
  }

  #onFrame(frame: BrokerFrame): void {
    if (frame.id === 0 && frame.done) {
      this.#dispatcher.noneWasRead();
      this.#current?.socket.close("it is stopping, or no longer takes this client's calls");
    } else {
      this.#dispatcher.onReply(frame, now());
      this.#scheduleStep();
    }
  }
}

function brokerInfo(welcome: Reply<"hello">): BrokerInfo {
  const maxBodyBytes = Math.min(welcome.maxBodyBytes, limits.BODY_BYTES);
  return { release: welcome.brokerVersion, protocolVersion: welcome.version, maxBodyBytes };
}

function closedError(): LeaseqError {
  return new LeaseqError("unavailable", "the client is closed", { retryable: false });
}
