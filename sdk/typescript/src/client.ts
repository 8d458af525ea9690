// The client's surface. The calls themselves are in `calls`, and their way to the broker is in
// `connection`.

import { type BackupChunk, backup } from "./calls/backup.js";
import { type Outcome, onlyOutcome } from "./calls/batch.js";
import { Cluster } from "./calls/cluster.js";
import { Flows } from "./calls/flows.js";
import * as follow from "./calls/follow.js";
import { Groups } from "./calls/groups.js";
import { Handle } from "./calls/handle.js";
import * as lease from "./calls/lease.js";
import type { Delivery, Status } from "./calls/message.js";
import type { Body, NewMessage } from "./calls/new-message.js";
import * as peek from "./calls/peek.js";
import { Queues } from "./calls/queues.js";
import { type AckedAndReceived, ackAndReceive, type ReceiveOptions } from "./calls/receive.js";
import { Redrives } from "./calls/redrives.js";
import { Schedules } from "./calls/schedules.js";
import * as sending from "./calls/send.js";
import { Tickets } from "./calls/tickets.js";
import { toArray } from "./checks.js";
import { type BrokerInfo, Connection } from "./connection/connection.js";
import { type ClientOptions, toOptions } from "./connection/endpoint.js";
import type { Abortable } from "./waiting.js";

/**
 * Every call of the protocol, over one connection. Share a client among all of a program's callers.
 *
 * It connects on first use, reconnects, follows a cluster's leader, and stores a send once even if
 * its reply is lost. While it has no calls it does not keep the process alive. Durations are in
 * milliseconds. A call fails with a `LeaseqError`, and a batch has one for each entry that failed.
 */
export class Client {
  readonly queues: Queues;
  readonly groups: Groups;
  readonly redrives: Redrives;
  readonly schedules: Schedules;
  readonly flows: Flows;
  readonly tickets: Tickets;
  readonly cluster: Cluster;
  readonly #connection: Connection;

  /** Takes a URL, or options. */
  constructor(options: string | ClientOptions = {}) {
    const connection = new Connection(toOptions(options));
    this.#connection = connection;
    this.queues = new Queues(connection);
    this.groups = new Groups(connection);
    this.redrives = new Redrives(connection);
    this.schedules = new Schedules(connection);
    this.flows = new Flows(connection);
    this.tickets = new Tickets(connection);
    this.cluster = new Cluster(connection);
  }

  /** @internal */
  get connection(): Connection {
    return this.#connection;
  }

  /** What the broker said of itself when it was last reached, if it ever was. */
  get broker(): BrokerInfo | undefined {
    return this.#connection.broker;
  }

  /**
   * Connects now. Otherwise the first call does.
   *
   * If no broker has ever answered this client, its absence is `unavailable` at once, since the URL
   * is likely wrong. One that is starting, an election or a later outage is waited for, up to the
   * timeout.
   */
  connect(options: Abortable = {}): Promise<BrokerInfo> {
    return this.#connection.connect(options);
  }

  /** Ends the calls that are waiting, lets the others finish, and hangs up. */
  close(): Promise<void> {
    return this.#connection.close();
  }

  /** Sends a message, and resolves once it is durable. Concurrent sends share frames. */
  send(queue: string, body: Body, options: sending.SendOptions = {}): Promise<sending.Sent> {
    return sending.send(this.#connection, queue, body, options);
  }

  /** Sends any number of messages in order, waiting for room for up to `wait` in all. */
  async sendBatch(
    queue: string,
    messages: Iterable<Body | NewMessage>,
    options: sending.WaitOptions = {},
  ): Promise<Outcome<sending.Sent>[]> {
    return sending.sendBatch(this.#connection, queue, toArray(messages, "messages"), options);
  }

  /**
   * Leases ready messages. It resolves as soon as it has one, or with none after `wait`. After an
   * abort, messages that were on their way are released without using an attempt.
   */
  async receive(queue: string, options: ReceiveOptions = {}): Promise<Delivery[]> {
    return (await ackAndReceive(this.#connection, queue, [], options)).deliveries;
  }

  /**
   * Acks messages and receives more, in one round trip. The acks take effect at once, though their
   * outcomes come only when the wait is over. If the call fails, pass the same acks again.
   */
  async ackAndReceive(
    queue: string,
    acks: Iterable<string | lease.Ack>,
    options: ReceiveOptions = {},
  ): Promise<AckedAndReceived> {
    return ackAndReceive(this.#connection, queue, toArray(acks, "acks"), options);
  }

  /** Finishes a message. A late ack works until the message is delivered again. */
  async ack(queue: string, receipt: string, options: lease.AckOptions = {}): Promise<lease.Acked> {
    return onlyOutcome(await this.ackBatch(queue, [{ receipt, result: options.result }], options));
  }

  /** Each ack is a receipt, or a receipt with a result. */
  async ackBatch(
    queue: string,
    acks: Iterable<string | lease.Ack>,
    options: Abortable = {},
  ): Promise<Outcome<lease.Acked>[]> {
    return lease.ackBatch(this.#connection, queue, toArray(acks, "acks"), options);
  }

  /** Acks a message and sends follow-ups: all of it or none. */
  async ackAndSend(
    queue: string,
    receipt: string,
    followUps: Iterable<sending.FollowUp>,
    options: lease.AckOptions = {},
  ): Promise<sending.AckedAndSent> {
    const all = toArray(followUps, "followUps");
    return sending.ackAndSend(this.#connection, { queue, receipt }, all, options);
  }

  /**
   * Records a failed attempt. This ends the receipt, so if the reply is lost the client's repeat
   * fails with `stale_receipt` although the nack worked. Either way the lease is no longer yours.
   */
  async nack(queue: string, receipt: string, options: lease.NackOptions = {}): Promise<void> {
    onlyOutcome(await this.nackBatch(queue, [receipt], options));
  }

  async nackBatch(
    queue: string,
    receipts: Iterable<string>,
    options: lease.NackOptions = {},
  ): Promise<Outcome<undefined>[]> {
    return lease.nackBatch(this.#connection, leases(queue, receipts), options);
  }

  /** Hands a message back without using an attempt. A lost reply shows as `stale_receipt`. */
  async release(queue: string, receipt: string, options: lease.ReleaseOptions = {}): Promise<void> {
    onlyOutcome(await this.releaseBatch(queue, [receipt], options));
  }

  async releaseBatch(
    queue: string,
    receipts: Iterable<string>,
    options: lease.ReleaseOptions = {},
  ): Promise<Outcome<undefined>[]> {
    return lease.releaseBatch(this.#connection, leases(queue, receipts), options);
  }

  /** Makes a lease end `by` milliseconds from now. */
  async extend(
    queue: string,
    receipt: string,
    by: number,
    options: lease.ExtendOptions = {},
  ): Promise<lease.Extended> {
    return onlyOutcome(await lease.extend(this.#connection, leases(queue, [receipt]), by, options));
  }

  async extendBatch(
    queue: string,
    receipts: Iterable<string>,
    by: number,
    { signal }: Abortable = {},
  ): Promise<Outcome<lease.Extended>[]> {
    return lease.extend(this.#connection, leases(queue, receipts), by, { signal });
  }

  /** The receipts, of up to 1,000, whose messages were cancelled. Waits until there is one. */
  async watchLeases(
    queue: string,
    receipts: Iterable<string>,
    options: sending.WaitOptions = {},
  ): Promise<string[]> {
    return lease.watchLeases(this.#connection, leases(queue, receipts), options);
  }

  /**
   * Finds a message in the queue, among its finished messages or among its dead letters. A wait
   * goes on through any outage, and when its time is up gives the present state.
   */
  get(queue: string, key: follow.MessageKey, options: follow.GetOptions = {}): Promise<Status> {
    return follow.get(this.#connection, queue, key, options);
  }

  /**
   * Removes a message that is not leased, or tells the worker of one that is to stop. Cancelling
   * again succeeds. A unique key may come to name another message, so with one a lost reply is
   * `outcome_unknown`.
   */
  cancel(
    queue: string,
    key: follow.MessageKey,
    options: Abortable = {},
  ): Promise<follow.Cancelled> {
    return follow.cancel(this.#connection, queue, key, options);
  }

  /** Changes when a ready or delayed message is due. */
  reschedule(
    queue: string,
    key: follow.MessageKey,
    options: follow.RescheduleOptions,
  ): Promise<follow.Rescheduled> {
    return follow.reschedule(this.#connection, queue, key, options);
  }

  /** Follows any message. Its result is bytes, which are empty if the worker gave none. */
  handle(queue: string, id: string): Handle<Buffer> {
    const source = {
      connection: () => this.#connection,
      readResult: (result: Buffer = Buffer.alloc(0)) => result,
    };
    return new Handle(source, queue, { id: follow.parseId(id), duplicate: false });
  }

  /** Reads a page of messages, and changes nothing. A filter by id also finds a dead letter. */
  peek(queue: string, options: peek.PeekOptions = {}): Promise<peek.Page> {
    return peek.peek(this.#connection, queue, options);
  }

  /** Counts messages by their latest failure. The broker gets 15 minutes beyond the timeout. */
  failureSummary(
    queue: string,
    options: peek.Filter & Abortable = {},
  ): Promise<peek.FailureSummary> {
    return peek.failureSummary(this.#connection, queue, options);
  }

  /**
   * Removes the matching messages that are in the queue now. The broker gets 15 minutes beyond the
   * timeout. A repeat would remove newer messages too, so a lost reply is `outcome_unknown`.
   */
  purge(queue: string, options: peek.PurgeOptions = {}): Promise<peek.Purged> {
    return peek.purge(this.#connection, queue, options);
  }

  /**
   * Reads a backup of the broker as it is now. The chunks' `data`, in order, is the file. It fails
   * with `backup_interrupted` if this client starts another, if the connection is lost, or if it is
   * not read for two minutes.
   */
  backup(options: Abortable = {}): AsyncIterable<BackupChunk> {
    return backup(this.#connection, options);
  }

  /** Moves time on in a temporary broker. Resolves once all that was due has happened. */
  async advanceClock(by: number, { signal }: Abortable = {}): Promise<void> {
    await this.#connection.call("advanceClock", { by }, { signal });
  }
}

function leases(queue: string, receipts: Iterable<string>): lease.Leases {
  return { queue, receipts: toArray(receipts, "receipts") };
}
