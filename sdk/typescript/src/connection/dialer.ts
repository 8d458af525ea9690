// Finds the broker that takes calls among the addresses of a URL.

import { LeaseqError } from "../errors.js";
import { sleep } from "../waiting.js";
import type { Welcome } from "../wire/generated/types.js";
import { type Address, type Endpoint, parseAddress } from "./endpoint.js";
import { type DialFailure, Socket } from "./socket.js";

/** How long one address has to itself, before the next is tried beside it. */
const HEAD_START_MS = 150;

export interface Dialled {
  socket: Socket;
  welcome: Welcome;
}

/** One search for a connection, which may take many rounds. */
export class Dialer {
  readonly #endpoint: Endpoint;
  /** The handshakes that are under way, by address. */
  readonly #attempts = new Map<string, Socket>();
  readonly #stop = new AbortController();

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  get isStopped(): boolean {
    return this.#stop.signal.aborted;
  }

  stop(): void {
    this.#stop.abort();
    for (const socket of this.#attempts.values()) socket.close("it is no longer needed");
  }

  /**
   * After a pause, tries each address once, and any leader that a node points to. A slow one holds
   * up neither the others nor, once some broker has answered, the next round; its attempt goes on.
   */
  async round(pause: number): Promise<Dialled | DialFailure> {
    if (pause > 0) await sleep(pause, this.#stop.signal);
    let toTry = [...this.#endpoint.addresses];
    let refusal: LeaseqError | undefined;
    let mayFollow = true;
    const unreachable: string[] = [];

    while (!this.isStopped && (toTry.length > 0 || this.#attempts.size > 0)) {
      this.#attempt(toTry.shift());
      const ended = await this.#nextToEnd();
      if (ended === undefined) {
        if (toTry.length === 0 && refusal) break;
        continue;
      }
      const { socket, outcome } = ended;
      this.#attempts.delete(socket.address.text);
      if (!("error" in outcome)) {
        // The next search comes when this connection is lost, so it tries this address last.
        const isThis = (it: Address) => Number(it.text === socket.address.text);
        this.#endpoint.addresses.sort((a, b) => isThis(a) - isThis(b));
        return { socket, welcome: outcome };
      }
      const { error, isRefusal } = outcome;
      if (!isRefusal) {
        unreachable.push(error.message);
        continue;
      }
      const leader = parseAddress(error.leader ?? "");
      if (leader && mayFollow) {
        mayFollow = false;
        toTry = [leader, ...toTry.filter((it) => it.text !== leader.text)];
      }
      // Any other refusal says more than a follower's pointer to its leader.
      if (!refusal || !leader) refusal = error;
    }
    const error = refusal ?? new LeaseqError("unavailable", unreachable.join("; "));
    return { error, isRefusal: refusal !== undefined };
  }

  #attempt(address: Address | undefined): void {
    if (address && !this.#attempts.has(address.text)) {
      this.#attempts.set(address.text, new Socket(address, this.#endpoint));
    }
  }

  /** The first attempt that ends within the head start. */
  async #nextToEnd() {
    const timer = new AbortController();
    const ends = [...this.#attempts.values()].map(async (socket) => ({
      socket,
      outcome: await socket.opened,
    }));
    const first = await Promise.race([...ends, sleep(HEAD_START_MS, timer.signal)]);
    timer.abort();
    return first ?? undefined;
  }
}
