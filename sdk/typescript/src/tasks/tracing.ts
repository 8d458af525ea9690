// Trace context, from the sender of a task to its job.
//
// OpenTelemetry is used once the program has set it up. Its API registers the program's providers
// under a global symbol, for all the copies of itself to share, so they are read from there. This
// package therefore imports nothing that may be missing, or that a bundler would look for.

import type { Job } from "./job.js";

type Headers = Record<string, string>;

interface Span {
  recordException(error: unknown): void;
  setStatus(status: { code: number }): void;
  end(): void;
}

interface Providers {
  context?: { active(): unknown };
  propagation?: {
    inject(context: unknown, carrier: Headers, setter: typeof CARRIER): void;
    extract(context: unknown, carrier: Headers, getter: typeof CARRIER): unknown;
  };
  trace?: {
    getTracer(name: string): {
      startActiveSpan<T>(name: string, options: object, parent: unknown, run: (span: Span) => T): T;
    };
  };
}

const API = Symbol.for("opentelemetry.js.api.1");
const SPAN_KIND_CONSUMER = 4;
const STATUS_ERROR = 2;
const CARRIER = {
  keys: (headers: Headers) => Object.keys(headers),
  get: (headers: Headers, name: string) => headers[name],
  set(headers: Headers, name: string, value: string): void {
    headers[name] = value;
  },
};

function providers(): Providers | undefined {
  return (globalThis as { [API]?: Providers })[API];
}

/** Adds the current context to the headers of a send, unless they have one. */
export function inject(headers: Headers): void {
  const { context, propagation } = providers() ?? {};
  if (context && headers.traceparent === undefined) {
    propagation?.inject(context.active(), headers, CARRIER);
  }
}

/** Without OpenTelemetry, a follow-up still gets the W3C headers that its job was given. */
export function inherit(headers: Readonly<Headers> = {}, job: Job): Readonly<Headers> {
  const { traceparent, tracestate } = job.headers;
  if (traceparent === undefined || headers.traceparent !== undefined) return headers;
  return { ...headers, traceparent, ...(tracestate !== undefined && { tracestate }) };
}

export function isEnabled(): boolean {
  return providers()?.trace !== undefined;
}

/** Middleware that runs a job in a consumer's span, with the sender's trace and baggage. */
export function inSpan(job: Job, next: () => Promise<void>): Promise<void> {
  const { context, propagation, trace } = providers() ?? {};
  if (!context || !trace) return next();
  const parent = propagation?.extract(context.active(), job.headers, CARRIER) ?? context.active();
  const attributes = {
    "messaging.system": "leaseq",
    "messaging.operation.type": "process",
    "messaging.destination.name": job.queue,
    "messaging.message.id": job.id,
    "leaseq.attempt": job.attempt,
  };
  const [name, options] = [`process ${job.task}`, { kind: SPAN_KIND_CONSUMER, attributes }];
  return trace.getTracer("leaseq").startActiveSpan(name, options, parent, async (span) => {
    try {
      await next();
    } catch (error) {
      if (error) span.recordException(error);
      span.setStatus({ code: STATUS_ERROR });
      throw error;
    } finally {
      span.end();
    }
  });
}
