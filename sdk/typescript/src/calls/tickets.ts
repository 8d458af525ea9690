// Tickets: turns at a queue's tellers, for a program that does its own work.

import { hostname } from "node:os";
import { checkKeys, cut, type Keys } from "../checks.js";
import type { Connection } from "../connection/connection.js";
import * as limits from "../limits.js";
import type { Abortable } from "../waiting.js";
import { emptyHolder } from "../wire/generated/read.js";
import type { WaitOptions } from "./send.js";

export interface TicketOptions extends Abortable {
  /** Tickets with the same job are clones. */
  job: string;
  /** The ticket lapses if it is not renewed for this many milliseconds. */
  lease: number;
  /** How many clones may wait; by default, 1. One more is `too_many_copies`. */
  maxClones?: number | undefined;
  /** Clones that are being served count too. */
  countRunning?: boolean | undefined;
  /** How many tickets the queue serves at once, from now on. */
  tellers?: number | undefined;
  /** What `line` shows. */
  command?: string | undefined;
}

export interface Turn {
  /** The teller that serves the ticket, from 1, unless it is waiting. */
  readonly teller: number | undefined;
}

/** One ticket, as others see it. */
export interface Place extends Turn {
  readonly job: string;
  readonly host: string;
  readonly pid: number;
  readonly command: string;
  /** How many milliseconds it has been served, or else has waited. */
  readonly elapsed: number;
}

export interface Line {
  readonly tellers: number;
  readonly paused: boolean;
  /** In the order in which they were taken, so those being served come first. */
  readonly places: Place[];
}

const OPTIONS: Keys<TicketOptions> = {
  job: true,
  lease: true,
  maxClones: true,
  countRunning: true,
  tellers: true,
  command: true,
  signal: true,
};

/** The calls of `client.tickets`. */
export class Tickets {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /**
   * Joins the back of a queue's line, making the queue if there is none. `ticket` is yours to
   * choose, so that you can return it even if this call's reply is lost:
   * `randomBytes(16).toString("hex")`.
   */
  async take(queue: string, ticket: string, options: TicketOptions): Promise<Turn> {
    checkKeys(options, OPTIONS, "ticket option");
    const { maxClones = 1, command = "", signal, ...rest } = options;
    const holder = { host: hostname(), pid: process.pid, command: cut(command, limits.KEY_BYTES) };
    const request = { queue, ticket, maxClones, holder, ...rest };
    return this.#connection.call("takeTicket", request, { signal });
  }

  /**
   * Starts a ticket's lease afresh, and then waits up to `wait` for its turn. The new lease begins
   * no earlier than this call: count it from there, and stop working before it ends.
   */
  renew(queue: string, ticket: string, { wait, signal }: WaitOptions = {}): Promise<Turn> {
    return this.#connection.call("renewTicket", { queue, ticket }, { wait, signal });
  }

  /** Leaves the teller or the line. It succeeds even if the ticket has ended. */
  async return(queue: string, ticket: string, { signal }: Abortable = {}): Promise<void> {
    await this.#connection.call("returnTicket", { queue, ticket }, { signal });
  }

  /** Who is being served, and who waits. */
  async line(queue: string, { signal }: Abortable = {}): Promise<Line> {
    const line = await this.#connection.call("getLine", { queue }, { signal });
    const places = line.places.map(({ holder, ...it }) => ({
      ...it,
      ...(holder ?? emptyHolder()),
    }));
    return { ...line, places };
  }
}
