// Time, pauses and abort signals.

import { clearTimeout, setTimeout } from "node:timers";

export interface Abortable {
  /** Ends the wait, which then rejects with the signal's reason. A call may still take effect. */
  signal?: AbortSignal | undefined;
}

const { uptime } = process;

/** Monotonic milliseconds, which are the same in every thread. */
export function now(): number {
  return uptime() * 1000;
}

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` at the abort, unless the function that this returns is called first. A signal
 * gets one event listener however many calls share it, since Node warns of a leak at eleven.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const all = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    listeners.set(signal, all);
    signal.addEventListener("abort", () => {
      for (const each of all) each();
    });
  }
  all.add(listener);
  return () => all.delete(listener);
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = () => {
      clearTimeout(timer);
      stopListening?.();
      resolve();
    };
    const timer = setTimeout(wake, ms);
    const stopListening = signal && onAbort(signal, wake);
  });
}

/**
 * The pause before a retry, from about 20 ms up to half a second, jitter included. A restarted
 * broker gives each lease one more length, in which its holder must be back.
 */
export function backoff(failures: number): number {
  return Math.min(15 * 2 ** failures, 250) * (1 + Math.random());
}
