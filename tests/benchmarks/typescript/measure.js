// Takes one measurement in a process of its own, and prints it as JSON.
//
// Usage: node measure.js SYSTEM PORT sends|fill|jobs

import { setTimeout as sleep } from "node:timers/promises";
import { SYSTEMS } from "./systems.js";

const CONCURRENCY = 64;
const WARM_UP_MS = 1000;
const MEASURE_MS = 2000;
const FILL_BATCH = 1000;

const [name, port, what] = process.argv.slice(2);
const { open, backlog } = SYSTEMS[name];
const system = await open(Number(port));
let count = 0;

/** How fast `count` rises, from a warm-up until the time is up or it nears `limit`. */
async function measure(limit) {
  const sample = () => ({ count, at: performance.now(), cpu: process.cpuUsage() });
  const wait = async (ms, most) => {
    const ends = performance.now() + ms;
    while (performance.now() < ends && count < most) await sleep(20);
  };
  while (count === 0) await sleep(20);
  await wait(WARM_UP_MS, limit * 0.4);
  const first = sample();
  await wait(MEASURE_MS, limit * 0.95);
  const [done, { user, system }] = [count - first.count, process.cpuUsage(first.cpu)];
  return { rate: (done / (performance.now() - first.at)) * 1000, cpu: (user + system) / done };
}

async function sendForEver() {
  for (;;) {
    await system.send(count);
    count++;
  }
}

const STEPS = {
  sends: () =>
    Promise.race([measure(Infinity), ...Array.from({ length: CONCURRENCY }, sendForEver)]),
  async fill() {
    for (let first = 0; first < backlog; first += FILL_BATCH) {
      await system.sendMany(Array.from({ length: FILL_BATCH }, (_, index) => first + index));
    }
    return {};
  },
  // A slot is free only with its job's ack, so the jobs begun are at most 64 ahead of those acked.
  jobs: () => Promise.race([measure(backlog), system.work(CONCURRENCY, () => void count++)]),
};

console.log(JSON.stringify(await STEPS[what]()));
process.exit();
