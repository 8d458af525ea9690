// One TCP connection to a broker: its handshake, its buffers and its signs of life.
//
// It never keeps the process alive, and reading never waits for writing.

import * as net from "node:net";
import { clearInterval, setInterval } from "node:timers";
import * as tls from "node:tls";
import { errorFromWire, LeaseqError } from "../errors.js";
import * as limits from "../limits.js";
import { FrameReader } from "../wire/frames.js";
import type { BrokerFrame, Welcome } from "../wire/generated/types.js";
import { type Address, type Endpoint, VERSION } from "./endpoint.js";

const CONNECT_TIMEOUT_MS = 5000;
/** The handshake's time is counted in ticks, so a blocked event loop uses up only one. */
const CONNECT_TICKS = 10;
const MISSED_HEARTBEATS = 3;
/** A large frame is written in pieces, since each one that the broker takes is a sign of life. */
const PIECE_BYTES = 128 << 10;

export interface SocketListener {
  onFrame(frame: BrokerFrame): void;
  /** A heartbeat interval has passed. */
  onHeartbeat(): void;
  /** All that was written has left. */
  onDrain(): void;
  onLost(cause: LeaseqError): void;
}

/** Why there is no connection. */
export interface DialFailure {
  error: LeaseqError;
  /** A broker said no. Otherwise nothing at the address speaks leaseq. */
  isRefusal: boolean;
}

export class Socket {
  readonly address: Address;
  /** The end of the handshake. Never rejects. */
  readonly opened: Promise<Welcome | DialFailure>;

  readonly #stream: net.Socket;
  readonly #input = new FrameReader();
  readonly #output: Buffer[] = [];
  #outputBytes = 0;
  /** Set until the handshake has ended. */
  #open: ((outcome: Welcome | DialFailure) => void) | undefined;
  #listener: SocketListener | undefined;
  #timer: NodeJS.Timeout;
  #silentHeartbeats = 0;
  #lost: LeaseqError | undefined;

  constructor(address: Address, endpoint: Endpoint) {
    this.address = address;
    this.opened = new Promise((resolve) => {
      this.#open = resolve;
    });
    const { host, port } = address;
    const name = net.isIP(host) ? {} : { servername: host };
    const stream = endpoint.tls
      ? tls.connect({ host, port, secureContext: endpoint.tls, ...name })
      : net.connect({ host, port });
    this.#stream = stream
      .setNoDelay()
      .unref()
      .on("data", (chunk) => this.#onData(chunk))
      .on("drain", () => this.#onDrain())
      .on("error", (error) => this.#onError(error))
      .on("close", () => this.close("it closed the connection"));
    this.write(endpoint.hello);

    const timeout = Math.min(endpoint.timeout, CONNECT_TIMEOUT_MS);
    let ticks = 0;
    this.#timer = setInterval(() => {
      if (++ticks === CONNECT_TICKS) this.close(`no answer in ${timeout} ms`);
    }, timeout / CONNECT_TICKS).unref();
  }

  /** The bytes that the system has yet to take. */
  get unwrittenBytes(): number {
    return this.#outputBytes + this.#stream.writableLength;
  }

  /** Begins to pass on what happens after the handshake. */
  serve(welcome: Welcome, listener: SocketListener): void {
    if (this.#lost) {
      listener.onLost(this.#lost);
      return;
    }
    this.#listener = listener;
    const interval = Math.min(Math.max(welcome.heartbeat, 1), 2 ** 31 - 1);
    this.#timer = setInterval(() => {
      if (++this.#silentHeartbeats <= MISSED_HEARTBEATS) listener.onHeartbeat();
      else this.close(`it was silent for ${MISSED_HEARTBEATS} heartbeats`);
    }, interval).unref();
    this.#stream.resume();
    this.#readFrames();
  }

  write(frame: Buffer): void {
    for (let start = 0; start < frame.length; start += PIECE_BYTES) {
      this.#output.push(frame.subarray(start, start + PIECE_BYTES));
    }
    this.#outputBytes += frame.length;
    this.#feedStream();
  }

  /** Runs `writeFrames`, and lets the frames that it writes share a system call. */
  batch(writeFrames: () => void): void {
    this.#stream.cork();
    writeFrames();
    this.#stream.uncork();
  }

  close(cause: string): void {
    if (this.#lost) return;
    const { text } = this.address;
    this.#lost = new LeaseqError("unavailable", `lost the broker at ${text}: ${cause}`);
    clearInterval(this.#timer);
    this.#stream.destroy();
    if (this.#open) {
      const message = `no broker at ${text} (${cause}); check the URL, or start one`;
      this.#endHandshake({ error: new LeaseqError("unavailable", message), isRefusal: false });
    }
    this.#listener?.onLost(this.#lost);
  }

  #feedStream(): void {
    while (!this.#lost && this.#stream.writableLength < PIECE_BYTES) {
      const piece = this.#output.shift();
      if (piece === undefined) return;
      this.#outputBytes -= piece.length;
      this.#stream.write(piece);
    }
  }

  #onDrain(): void {
    this.#silentHeartbeats = 0;
    this.#feedStream();
    this.#listener?.onDrain();
  }

  #onData(chunk: Buffer): void {
    this.#silentHeartbeats = 0;
    this.#input.push(chunk);
    this.#readFrames();
  }

  #readFrames(): void {
    while (!this.#lost && (this.#open || this.#listener)) {
      let frame: BrokerFrame | undefined;
      try {
        frame = this.#input.next(this.#open ? limits.HANDSHAKE_FRAME_BYTES : limits.FRAME_BYTES);
      } catch {
        this.close("its reply is not in the leaseq protocol");
      }
      if (frame === undefined) return;
      if (this.#open) this.#onGreeting(frame);
      else if (frame.id === 0 && frame.error) this.close(frame.error.message || frame.error.code);
      else this.#listener?.onFrame(frame);
    }
  }

  #onGreeting({ welcome, error }: BrokerFrame): void {
    if (welcome && welcome.version >= 1 && welcome.version <= VERSION) {
      this.#stream.pause();
      this.#endHandshake(welcome);
      return;
    }
    const refusal = error
      ? errorFromWire(error)
      : new LeaseqError("unsupported", "it speaks another version of the protocol");
    const message = `the broker at ${this.address.text} refused: ${refusal.message}`;
    this.#refuse(new LeaseqError(refusal.code, message, { leader: refusal.leader }));
  }

  #onError(error: NodeJS.ErrnoException & { reason?: string }): void {
    const stream = this.#stream;
    const isUntrusted = stream instanceof tls.TLSSocket && Boolean(stream.authorizationError);
    if (this.#open && (isUntrusted || /^(ERR_SSL_|EPROTO$)/.test(error.code ?? ""))) {
      const remedy = isUntrusted
        ? "check its name, and which authorities the client trusts"
        : "if it does not speak TLS use leaseq://, and otherwise check the client's certificate";
      const why = (isUntrusted ? undefined : error.reason) ?? error.message.trim();
      const message = `TLS with ${this.address.text} failed: ${why}; ${remedy}`;
      this.#refuse(new LeaseqError("unauthenticated", message));
    }
    this.close(error.message || String(error.code));
  }

  #refuse(error: LeaseqError): void {
    this.#endHandshake({ error, isRefusal: true });
    this.close(error.message);
  }

  #endHandshake(outcome: Welcome | DialFailure): void {
    clearInterval(this.#timer);
    this.#open?.(outcome);
    this.#open = undefined;
  }
}
