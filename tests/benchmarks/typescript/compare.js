// Runs the rounds, and prints their table.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { SYSTEMS } from "./systems.js";

const HELP = `Usage: run [--rounds N]

TypeScript tasks on leaseq, which syncs every step, beside BullMQ on a Valkey that syncs nothing and on
one that syncs every write. Sends come from 64 concurrent callers, and empty jobs run at a concurrency
of 64, each in one process. The systems take turns, with a new server for each measurement. A ratio is
the median of the rounds' ratios. The status is 1 if a target is missed.`;
/** As ratios to each BullMQ whose Valkey syncs nothing. */
const TARGETS = { sends: 2, jobs: 3 };
const MEASURE = fileURLToPath(new URL("measure.js", import.meta.url));

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function untilListening(port) {
  for (let tries = 200; ; await sleep(50)) {
    const socket = connect(port, "127.0.0.1");
    try {
      return await once(socket, "connect");
    } catch (error) {
      if (--tries === 0) throw error;
    } finally {
      socket.destroy();
    }
  }
}

async function measure(name, what) {
  const [port, cwd] = [await freePort(), mkdtempSync(join(tmpdir(), "benchmark-"))];
  const [program, ...args] = SYSTEMS[name].server(String(port));
  const env = { ...process.env, LEASEQ_LOG: "error" };
  const server = spawn(program, args, { cwd, env, stdio: ["ignore", "ignore", "inherit"] });
  const ended = once(server, "exit");
  const step = async (step) => {
    const command = [MEASURE, name, port, step];
    const { stdout } = await promisify(execFile)(process.execPath, command, { timeout: 120_000 });
    return JSON.parse(stdout);
  };
  try {
    await untilListening(port);
    if (what === "jobs") await step("fill");
    return await step(what);
  } finally {
    server.kill("SIGKILL");
    await ended;
    rmSync(cwd, { recursive: true });
  }
}

function median(values) {
  const [sorted, middle] = [values.toSorted((a, b) => a - b), (values.length - 1) / 2];
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

const whole = (value) => Math.round(value).toLocaleString("en");

function showRates(rates) {
  const spread = (Math.max(...rates) - Math.min(...rates)) / 2 / median(rates);
  return `${whole(median(rates))} ±${Math.round(spread * 100)}%`;
}

const options = { rounds: { type: "string", default: "5" }, help: { type: "boolean" } };
const { values: flags } = parseArgs({ options });
if (flags.help || !(Number(flags.rounds) >= 1)) {
  console.log(HELP);
  process.exit(flags.help ? 0 : 2);
}

const names = Object.keys(SYSTEMS);
const taken = Object.fromEntries(names.map((name) => [name, { sends: [], jobs: [] }]));
for (let round = 1; round <= Number(flags.rounds); round++) {
  for (const what of Object.keys(TARGETS)) {
    for (const name of round % 2 ? names : names.toReversed()) {
      const measurement = await measure(name, what);
      taken[name][what].push(measurement);
      console.log(`round ${round}, ${name}: ${whole(measurement.rate)} ${what}/s`);
    }
  }
}

console.log(`\nMedians of ${flags.rounds} rounds, ± half their range.\n`);
const columns = (what, one) => `${what}/s | leaseq ÷ it | Node's CPU for a ${one}, µs`;
console.log(`| | ${columns("Sends", "send")} | ${columns("Jobs", "job")} |\n${"|---".repeat(7)}|`);
for (const name of names) {
  const cells = Object.entries(TARGETS).flatMap(([what, target]) => {
    const [own, rates] = [taken[name][what], taken[name][what].map((it) => it.rate)];
    const ratio = median(rates.map((rate, round) => taken.leaseq[what][round].rate / rate));
    const isMissed = name !== "leaseq" && !name.includes("appendfsync") && ratio < target;
    if (isMissed) process.exitCode = 1;
    const verdict = `${ratio.toFixed(2)}${isMissed ? `, short of ${target}` : ""}`;
    return [
      showRates(rates),
      name === "leaseq" ? "" : verdict,
      whole(median(own.map((it) => it.cpu))),
    ];
  });
  console.log(`| ${name} | ${cells.join(" | ")} |`);
}
