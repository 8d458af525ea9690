// Flows: a set of messages, its members, and a closing message that is sent when all have ended.

import { randomUUID } from "node:crypto";
import { checkKeys, type Keys, refuseEmpty } from "../checks.js";
import type { Connection } from "../connection/connection.js";
import type { Abortable } from "../waiting.js";
import type * as wire from "../wire/generated/types.js";
import { type Body, isBody, TEMPLATE_OPTIONS, type TemplateOptions } from "./new-message.js";

/**
 * What a member that is dead-lettered or held does: keep the flow open until it is redriven or
 * purged, count as failed, or cancel the flow.
 */
export type OnFailure = "wait" | "continue" | "cancel";

export interface FlowOptions extends Abortable {
  /** Gives the same flow until a day after it ends. The client's own retries need none. */
  key?: string | undefined;
  /** The default is `wait`. */
  onFailure?: OnFailure | undefined;
  /** After this many milliseconds it closes as incomplete. By default, 7 days. */
  deadline?: number | undefined;
  /** The id of the flow that its closing message is a member of. */
  parent?: string | undefined;
}

/** A flow, as it was when the broker answered. `total` is `pending + succeeded + failed`. */
export interface Flow {
  readonly id: string;
  /** `closing` waits for room, `incomplete` met its deadline, `other` is from a newer broker. */
  readonly state:
    | "open"
    | "sealed"
    | "cancelling"
    | "closing"
    | "completed"
    | "incomplete"
    | "cancelled"
    | "other";
  /** The queue of its closing message. */
  readonly queue: string;
  readonly onFailure: OnFailure | "other";
  readonly parent: string | undefined;
  readonly total: number;
  readonly pending: number;
  readonly succeeded: number;
  readonly failed: number;
  /** The pending members that are dead letters or held. */
  readonly deadLetters: number;
  readonly createdAt: Date;
  readonly deadlineAt: Date;
  readonly endedAt: Date | undefined;
  /** The id of its closing message, once that is sent. */
  readonly closingMessage: string | undefined;
  /** `seal`, `members`, `dead_letters` or `room`, until it has ended. */
  readonly waitsFor: string | undefined;
  readonly explanation: string;
  /** From `create`: its key had been used, and this is that flow. */
  readonly duplicate: boolean;
}

const OPTIONS: Keys<FlowOptions> = {
  key: true,
  onFailure: true,
  deadline: true,
  parent: true,
  signal: true,
};

/** The calls of `client.flows`. */
export class Flows {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Makes a flow that closes by sending a message to `queue`. A send joins it with `flow: id`. */
  async create(
    queue: string,
    closing: Body | ({ body: Body } & TemplateOptions),
    options: FlowOptions = {},
  ): Promise<Flow> {
    checkKeys(options, OPTIONS, "flow option");
    const message = isBody(closing) ? { body: closing } : closing;
    checkKeys(message, { body: true, ...TEMPLATE_OPTIONS }, "closing message option");
    const { signal, ...how } = options;
    refuseEmpty("a flow's key", how.key);
    const callId = how.key === undefined ? randomUUID() : undefined;
    // biome-ignore lint/suspicious/noThenProperty: it is the protocol's name, and no function
    const request = { then: { queue, ...message }, callId, ...how };
    return fromWire(await this.#connection.call("createFlow", request, { signal }));
  }

  async get(id: string, { signal }: Abortable = {}): Promise<Flow> {
    return fromWire(await this.#connection.call("getFlow", { id }, { signal }));
  }

  /** The flows whose closing queue the caller may observe, by id. */
  async list({
    withEnded,
    signal,
  }: { withEnded?: boolean | undefined } & Abortable = {}): Promise<Flow[]> {
    const found: Flow[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.#connection.call("listFlows", { cursor, withEnded }, { signal });
      found.push(...page.flows.map(fromWire));
      cursor = page.nextCursor;
    } while (cursor !== undefined);
    return found;
  }

  /** Says that only its members' follow-ups will still join. Sealing again succeeds. */
  async seal(id: string, { signal }: Abortable = {}): Promise<Flow> {
    return fromWire(await this.#connection.call("sealFlow", { id }, { signal }));
  }

  /**
   * Seals it, and cancels its pending members and child flows. Its closing message is still sent.
   * The broker gets 15 minutes beyond the timeout.
   */
  async cancel(id: string, { signal }: Abortable = {}): Promise<Flow> {
    return fromWire(await this.#connection.call("cancelFlow", { id }, { signal }));
  }
}

function fromWire(flow: wire.Flow): Flow {
  return { ...flow, waitsFor: flow.waitsFor || undefined };
}
