// What the circuit breaker of a queue or a group shows.

import type * as wire from "../wire/generated/types.js";

const STATES = ["closed", "checking", "open", "recovering"] as const;

export interface Breaker {
  /**
   * What it lets through: every message; one probe after another, to tell an outage from a run of
   * poison; a probe now and then; or more messages each second. `other` is from a newer broker.
   */
  readonly state: "closed" | "checking" | "open" | "recovering" | "other";
  /** These are known while it is open. */
  readonly openedAt: Date | undefined;
  readonly nextProbeAt: Date | undefined;
}

export function breakerFromWire(breaker: wire.Breaker | undefined): Breaker | undefined {
  return breaker && { ...breaker, state: STATES.find((it) => it === breaker.state) ?? "other" };
}
