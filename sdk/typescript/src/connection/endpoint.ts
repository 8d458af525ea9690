// Where a client's broker is and how to greet it, from its options and the environment.

import { readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { hostname } from "node:os";
import { basename } from "node:path";
import { createSecureContext, type SecureContext } from "node:tls";
import { checkDuration, checkKeys, cut, type Keys } from "../checks.js";
import { invalid } from "../errors.js";
import * as limits from "../limits.js";
import type { Logger } from "../logger.js";
import { encodeFrame } from "../wire/frames.js";

/** The newest protocol version that this client speaks. */
export const VERSION = 2;
const DEFAULT_PORT = 7411;

export interface ClientOptions {
  /**
   * `leaseq://HOST[:PORT]`, or `leaseqs://` for TLS, with commas between a cluster's hosts. By
   * default `LEASEQ_URL`, or else the broker on this machine.
   */
  url?: string | undefined;
  /** A token's secret. By default, `LEASEQ_TOKEN`. Only `leaseqs://` hides it in transit. */
  token?: string | undefined;
  /** The worker's name in the failures of the messages that this client leases. */
  name?: string | undefined;
  /** How long a call may take, beyond any wait that it asks for. By default, 30 seconds. */
  timeout?: number | undefined;
  /** The interval to ask for. After three silent ones, each end takes the other for gone. */
  heartbeat?: number | undefined;
  tls?: TlsOptions | undefined;
  /** Settles for a cluster's node that does not lead, which answers only `cluster.get`. */
  anyNode?: boolean | undefined;
  /** By default, warnings and errors go to standard error. */
  logger?: Logger | undefined;
}

/** For `leaseqs://`. Each is the text of a PEM file. */
export interface TlsOptions {
  /** The authorities to trust. By default those in the file `LEASEQ_CA_CERT`, or else Node's. */
  ca?: string | Buffer | undefined;
  /** A certificate chain to show the broker. By default, the file `LEASEQ_CLIENT_CERT`. */
  cert?: string | Buffer | undefined;
  /** That certificate's private key. By default, the file `LEASEQ_CLIENT_KEY`. */
  key?: string | Buffer | undefined;
}

const OPTIONS: Keys<ClientOptions> = {
  url: true,
  token: true,
  name: true,
  timeout: true,
  heartbeat: true,
  tls: true,
  anyNode: true,
  logger: true,
};
const TLS_VARIABLES = {
  ca: "LEASEQ_CA_CERT",
  cert: "LEASEQ_CLIENT_CERT",
  key: "LEASEQ_CLIENT_KEY",
} satisfies Keys<TlsOptions>;

/** Where one broker listens. A name is resolved each time it is dialled. */
export interface Address {
  readonly host: string;
  readonly port: number;
  /** `HOST:PORT`. */
  readonly text: string;
}

export interface Endpoint {
  /** In the order in which to try them. */
  readonly addresses: Address[];
  readonly tls: SecureContext | undefined;
  readonly timeout: number;
  /** The frame that opens each connection. */
  readonly hello: Buffer;
}

export function toOptions(given: string | ClientOptions): ClientOptions {
  if (typeof given === "string") return { url: given };
  checkKeys(given, OPTIONS, "client option");
  return given;
}

export function nameOf({ name }: ClientOptions): string {
  return name ?? `${basename(process.argv[1] ?? "node")}[${process.pid}]@${hostname()}`;
}

export function endpointOf(options: ClientOptions): Endpoint {
  const url = options.url ?? (process.env.LEASEQ_URL || `leaseq://127.0.0.1:${DEFAULT_PORT}`);
  const { addresses, hasTls } = parseUrl(String(url));
  const token = options.token ?? process.env.LEASEQ_TOKEN ?? "";
  // The usual refusal would show the secret.
  if (typeof token !== "string") throw invalid("token must be a string");
  const hello = {
    version: VERSION,
    name: cut(nameOf(options), limits.KEY_BYTES),
    heartbeat: options.heartbeat,
    token: token.trim(),
    anyNode: options.anyNode,
  };
  return {
    addresses,
    tls: hasTls ? secureContext(options.tls ?? {}) : undefined,
    timeout: checkDuration("timeout", options.timeout ?? 30_000, 1, limits.DELAY_MS),
    hello: encodeFrame({ id: 1, hello }),
  };
}

export function parseAddress(text: string): Address | undefined {
  const [, name, ip, digits] = /^(?:([\w.-]+)|\[(.+)\])(?::(\d{1,5}))?$/.exec(text.trim()) ?? [];
  const port = digits === undefined ? DEFAULT_PORT : Number(digits);
  if (port > 65_535) return undefined;
  if (name !== undefined) return { host: name, port, text: `${name}:${port}` };
  return ip !== undefined && isIPv6(ip) ? { host: ip, port, text: `[${ip}]:${port}` } : undefined;
}

function parseUrl(url: string): { addresses: Address[]; hasTls: boolean } {
  const [, secure, hosts = ""] = /^leaseq(s?):\/\/([^/]+)\/?$/i.exec(url.trim()) ?? [];
  const addresses = hosts.split(",").map(parseAddress);
  if (addresses.every((it) => it !== undefined)) return { addresses, hasTls: Boolean(secure) };
  // Other brokers' URLs carry a password, which must stay out of logs.
  const shown = JSON.stringify(url.replace(/(?<=\/\/).*@/, "...@"));
  throw invalid(
    `cannot use the URL ${shown}: write leaseq://HOST[:PORT], or leaseqs:// for TLS, ` +
      "with commas between several hosts",
  );
}

function secureContext(options: TlsOptions): SecureContext {
  checkKeys(options, TLS_VARIABLES, "TLS option");
  const pem = (name: keyof TlsOptions) => {
    const path = process.env[TLS_VARIABLES[name]];
    return options[name] ?? (path ? readFileSync(path) : undefined);
  };
  try {
    const [ca, cert, key] = [pem("ca"), pem("cert"), pem("key")];
    // Node would take a file's name for an empty list of authorities.
    if (ca !== undefined && !Buffer.from(ca).includes("-----BEGIN")) {
      throw new Error("the authorities are not in PEM form");
    }
    if (!cert !== !key) throw new Error("a client's certificate and its key go together");
    return createSecureContext({ ca, cert, key });
  } catch (error) {
    throw invalid(`cannot set TLS up: ${(error as Error).message}`);
  }
}
