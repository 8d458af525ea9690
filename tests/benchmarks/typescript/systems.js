// The systems: how each is served, sent to and worked. Each has the defaults of its library, unless
// its name says otherwise.

const QUEUE = "jobs";

async function leaseq(port) {
  const { App } = await import("leaseq");
  const app = new App(`leaseq://127.0.0.1:${port}`);
  let onJob;
  const task = app.task("empty", { queue: QUEUE }, async () => onJob());
  return {
    send: (number) => task.send({ number }),
    sendMany: (numbers) => app.sendMany(numbers.map((number) => task.prepare({ number }))),
    work(concurrency, handler) {
      onJob = handler;
      return app.work({ concurrency });
    },
  };
}

async function bullmq(port, opts) {
  const { Queue, Worker } = await import("bullmq");
  const connection = { host: "127.0.0.1", port };
  const queue = new Queue(QUEUE, { connection });
  return {
    send: (number) => queue.add("empty", { number }, opts),
    sendMany: (numbers) =>
      queue.addBulk(numbers.map((number) => ({ name: "empty", data: { number }, opts }))),
    work: (concurrency, handler) =>
      new Worker(QUEUE, async () => handler(), { connection, concurrency, autorun: false }).run(),
  };
}

const broker = (port) => [
  process.env.LEASEQ_BINARY ?? "leaseq",
  ...["serve", "--data-dir", "data", "--listen", `127.0.0.1:${port}`],
  ...["--http-listen", "127.0.0.1:0"],
];

const valkey =
  (...flags) =>
  (port) => ["valkey-server", "--bind", "127.0.0.1", "--port", port, "--save", "", ...flags];
const unsynced = valkey("--appendonly", "no");

/** `backlog` is a count of jobs that takes the system a few seconds. */
export const SYSTEMS = {
  leaseq: { server: broker, open: leaseq, backlog: 150_000 },
  BullMQ: { server: unsynced, open: bullmq, backlog: 30_000 },
  "BullMQ, `removeOnComplete`": {
    server: unsynced,
    open: (port) => bullmq(port, { removeOnComplete: true }),
    backlog: 30_000,
  },
  "BullMQ, `appendfsync always`": {
    server: valkey("--appendonly", "yes", "--appendfsync", "always"),
    open: bullmq,
    backlog: 30_000,
  },
};
