// A worker in a process of its own, for tests that block its event loop, signal it or bundle it.
//
// Usage: node worker.js QUEUE OPTIONS-AS-JSON

import { once } from "node:events";
import { existsSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { App } from "leaseq";

const [queue, options] = process.argv.slice(2);
const say = (text) => writeSync(1, `${text}\n`);
const log = (fields, message) => say(`${message} ${fields.reason ?? ""}`);
const app = new App({ logger: { debug: log, info: log, warn: log, error: log } });

function blockUntil(isOver) {
  while (!isOver()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
}

function block({ untilExists }, job) {
  say(`blocking in attempt ${job.attempt}`);
  job.progress("blocking");
  blockUntil(() => existsSync(untilExists));
  return job.attempt;
}

app.task("block", { queue }, block);
app.task("block-past-timeout", { queue, timeout: 200 }, block);
app.task("block-until-stopped", { queue }, (_, job) => {
  say("blocking");
  blockUntil(() => job.signal.aborted);
  say(`stopped by ${job.signal.reason.reason}`);
});
app.task("wait", { queue }, async (_, job) => {
  say("waiting");
  await once(job.signal, "abort");
  say(`stopped by ${job.cancelled}`);
});
app.task("block-later-past-timeout", { queue, timeout: 200 }, async (args, job) => {
  await sleep(1);
  return block(args, job);
});
app.task("wait-for-blocker", { queue, timeout: 3000 }, async ({ untilExists }, job) => {
  say("waiting");
  while (!existsSync(untilExists)) await sleep(5);
  return job.attempt;
});
app.task("ignore-signal", { queue }, async () => {
  say("waiting");
  await sleep(3_600_000);
});
app.task("quick", { queue }, () => process.pid);
app.task("quick-with-timeout", { queue, timeout: 200 }, async () => "in time");

if (process.env.CLOCK_AHEAD) {
  const { now } = Date;
  Date.now = () => now() + Number(process.env.CLOCK_AHEAD);
}

app.work(JSON.parse(options)).then(() => say("done"));
