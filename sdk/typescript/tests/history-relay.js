// Puts the client between the history checker's load and the brokers.
//
// Usage: node history-relay.js URL
//
// It prints a URL at which it speaks the protocol. Each connection to that gets a client of its
// own, and each call is made again through that client's methods. No fault strikes the load's
// connections, and their send identities are dropped here, so only this client has to cope. An
// uncaught error or an unhandled rejection ends the relay, and so fails the test.

import { createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { Client, LeaseqError } from "leaseq";
import protobuf from "protobufjs";

/** For each connection in turn. The hasty clients give up in most outages, and leave calls in doubt. */
const TIMEOUTS = [60_000, 60_000, 250, 60_000, 1000];

const silent = { debug() {}, info() {}, warn() {}, error() {} };

const root = new protobuf.Root();
root.resolvePath = (_, path) => fileURLToPath(new URL(`../../../proto/${path}`, import.meta.url));
root.loadSync("leaseq/v1/leaseq.proto");
const [ClientFrame, BrokerFrame] = ["ClientFrame", "BrokerFrame"].map((it) => root.lookupType(it));

const number = (text) => (text === undefined ? undefined : Number(text));
const toId = (decimal) => BigInt(decimal).toString(16).padStart(16, "0");
const fromId = (id) => id && BigInt(`0x${id}`).toString();
const toHex = (bytes) => bytes.toString("hex");
const error = (it) => it && { ...it, message: it.message, retryAfter: undefined };

const newMessage = (it) => ({
  body: it.body ?? "",
  headers: it.headers,
  delay: number(it.delayMs),
  ttl: number(it.ttlMs),
  priority: it.priority,
  group: it.group,
  idempotencyKey: it.idempotencyKey,
  unique: it.unique,
});

const message = (it) => ({ ...it, id: fromId(it.id), failures: [], flow: fromId(it.flow) });

function entry(outcome = {}) {
  if (outcome instanceof LeaseqError) return { error: error(outcome) };
  return { ...outcome, id: fromId(outcome.id), notStored: error(outcome.notStored) };
}

const results = (outcomes) => ({ results: { entries: outcomes.map(entry) } });

function refusal(error) {
  if (error instanceof LeaseqError) return error;
  throw error;
}

/** The load's client may have merged these calls. It is for this client to do that. */
async function oneByOne(entries, call) {
  return results(await Promise.all(entries.map((it) => call(it).catch(refusal))));
}

function acks(receipts, given) {
  const all = receipts.map((receipt) => ({ receipt: toHex(receipt) }));
  for (const { index = 0, data = "" } of given) all[index].result = data;
  return all;
}

const UNLIMITED = "18446744073709551615";
const SETTINGS = root.lookupType("QueueSettings").resolveAll().fieldsArray;

/** How the value of a setting's field goes from the wire's form to the client's, and back. */
function conversion({ type }) {
  const rate = [
    (it) => (it.count === UNLIMITED ? null : { count: number(it.count), per: number(it.perMs) }),
    (it) => (it ? { count: it.count, perMs: it.per } : { count: UNLIMITED }),
  ];
  const prefix = `${type.replace(/(?<=.)[A-Z]/g, "_$&").toUpperCase()}_`;
  const word = [
    (it) => it.slice(prefix.length).toLowerCase().replace("_", "-"),
    (it) => prefix + it.toUpperCase().replace("-", "_"),
  ];
  const amount = [(it) => (it === UNLIMITED ? null : number(it)), (it) => it ?? UNLIMITED];
  const text = [(it) => it || null, (it) => it ?? ""];
  return { Rate: rate, uint64: amount, string: text, bool: [Boolean, Boolean] }[type] ?? word;
}

function settings(given = {}) {
  const present = SETTINGS.filter(({ name }) => name in given);
  return Object.fromEntries(
    present.map((it) => [it.name.replace(/Ms$/, ""), conversion(it)[0](given[it.name])]),
  );
}

function queue({ name, paused, stats, settings }) {
  const encode = (it) => [it.name, conversion(it)[1](settings[it.name.replace(/Ms$/, "")])];
  return { name, paused, stats, settings: Object.fromEntries(SETTINGS.map(encode)) };
}

/** Each gives the reply, as the fields of a frame. */
const CALLS = {
  ping: () => ({ done: {} }),
  async send(client, it) {
    const [messages, wait] = [it.messages.map(newMessage), number(it.waitMs)];
    if (messages.length > 1) return results(await client.sendBatch(it.queue, messages, { wait }));
    return oneByOne(messages, ({ body, ...how }) => client.send(it.queue, body, { ...how, wait }));
  },
  async receive(client, it) {
    const options = { maxMessages: it.maxMessages, wait: number(it.waitMs) };
    const got = await client.ackAndReceive(it.queue, acks(it.ack, it.results), options);
    const messages = got.deliveries.map((delivery) => ({
      ...message(delivery),
      receipt: Buffer.from(delivery.receipt, "hex"),
      leaseMs: delivery.lease,
    }));
    return { received: { messages, acked: got.acked.map(entry) } };
  },
  ack: (client, it) =>
    oneByOne(acks(it.receipts, it.results), ({ receipt, result }) =>
      client.ack(it.queue, receipt, { result }),
    ),
  async ackAndSend(client, it) {
    const followUps = it.targets.map((queue, n) => ({
      queue,
      message: newMessage(it.messages[n]),
    }));
    const result = it.result && (it.result.data ?? "");
    const acked = await client.ackAndSend(it.queue, toHex(it.receipt), followUps, { result });
    return results([acked, ...acked.sent]);
  },
  nack: (client, { queue, receipts, reason, detail, permanent }) =>
    oneByOne(receipts, (it) => client.nack(queue, toHex(it), { reason, detail, permanent })),
  release: (client, { queue, receipts, delayMs }) =>
    oneByOne(receipts, (it) => client.release(queue, toHex(it), { delay: number(delayMs) })),
  extend: (client, { queue, receipts, byMs, progress }) =>
    oneByOne(receipts, (it) => client.extend(queue, toHex(it), number(byMs), { progress })),
  async getMessage(client, it) {
    const found = await client.get(it.queue, toId(it.key.id), { wait: number(it.waitMs) });
    const details = { result: found.result, endedAtMs: found.endedAt?.getTime() };
    const state = `MESSAGE_STATE_${found.state.toUpperCase()}`;
    return { message: { ...message(found), state, details } };
  },
  async cancelMessage(client, { queue, key }) {
    return { messageCancelled: { ...(await client.cancel(queue, toId(key.id))), id: key.id } };
  },
  async rescheduleMessage(client, { queue, key, delayMs }) {
    await client.reschedule(queue, toId(key.id), { delay: number(delayMs) });
    return { messageRescheduled: { id: key.id } };
  },
  async purge(client, it) {
    return { purged: await client.purge(it.queue, { reason: it.filter.reason }) };
  },
  async startRedrive(client, it) {
    return { redrive: { id: (await client.redrives.start(it.queue)).id } };
  },
  async createQueue(client, it) {
    return { queue: queue(await client.queues.create(it.name, settings(it.settings))) };
  },
  async updateQueue(client, it) {
    return { queue: queue(await client.queues.update(it.name, settings(it.settings))) };
  },
  async pauseQueue(client, it) {
    return { queue: queue(await client.queues[it.paused ? "pause" : "resume"](it.name)) };
  },
  async listQueues(client) {
    return { queues: { queues: (await client.queues.list()).map(queue) } };
  },
  async hello(client) {
    let broker;
    do broker = await client.connect().catch(refusal);
    while (broker instanceof LeaseqError);
    const { protocolVersion: version, maxBodyBytes } = broker;
    return { welcome: { version, maxBodyBytes, heartbeatMs: 3_600_000, sendCreditBytes: 1 << 30 } };
  },
};

function serve(socket) {
  TIMEOUTS.push(TIMEOUTS.shift());
  const options = { timeout: TIMEOUTS.at(-1), heartbeat: 1000, token: "", logger: silent };
  const client = new Client({ url: process.argv[2], ...options });

  async function answer({ id, ...call }) {
    const [[kind, request]] = Object.entries(call);
    let reply;
    try {
      reply = await CALLS[kind](client, request);
    } catch (failure) {
      reply = { error: error(refusal(failure)) };
    }
    const frame = BrokerFrame.encode(BrokerFrame.fromObject({ id, ...reply })).finish();
    const length = Buffer.alloc(4);
    length.writeUInt32BE(frame.length);
    socket.write(Buffer.concat([length, frame]));
  }

  let input = Buffer.alloc(0);
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk) => {
    input = Buffer.concat([input, chunk]);
    while (input.length >= 4 && input.length >= 4 + input.readUInt32BE()) {
      const end = 4 + input.readUInt32BE();
      const frame = ClientFrame.decode(input.subarray(4, end));
      input = input.subarray(end);
      void answer(ClientFrame.toObject(frame, { longs: String, enums: String, arrays: true }));
    }
  });
}

const server = createServer({ noDelay: true }, serve).listen(0, "127.0.0.1", () => {
  console.log(`leaseq://127.0.0.1:${server.address().port}`);
});
