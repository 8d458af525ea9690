// What the tests share. They need the program leaseq, on PATH or in LEASEQ_BINARY.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { App, Client, LeaseqError } from "leaseq";
import { TemporaryBroker } from "leaseq/testing";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const REPOSITORY = join(PACKAGE, "../..");
export const BINARY = process.env.LEASEQ_BINARY || "leaseq";
export const HOUR = 3_600_000;
/** Turns a hang into a failure. */
export const PATIENCE = 60_000;
/** Short, yet long enough for a busy machine to extend it. */
export const LEASE = 2000;
export const CONCURRENTLY = { concurrency: true, timeout: 2 * PATIENCE };

for (const name of ["URL", "TOKEN", "CA_CERT", "CLIENT_CERT", "CLIENT_KEY"]) {
  delete process.env[`LEASEQ_${name}`];
}

/** A logger that keeps its lines. */
export function recorder() {
  const lines = [];
  const at = (level) => (fields, message) => lines.push({ level, message, ...fields });
  return { lines, debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

/** One broker for a file's tests, each of which takes queues of its own. */
export function sharedBroker() {
  let [broker, queues] = [undefined, 0];
  before(async () => {
    broker = await TemporaryBroker.start();
  });
  after(() => broker.stop());
  return async (t, settings = {}) => {
    const { url, client } = broker;
    const [queue, logger] = [`queue-${++queues}`, recorder()];
    await client.queues.create(queue, {
      retention: HOUR,
      backoff: HOUR,
      maxBackoff: HOUR,
      ...settings,
    });
    const app = new App({ url, logger });
    t.after(() => app.close());
    return { url, client, queue, app, logs: logger.lines };
  };
}

export async function ownBroker(t, options) {
  const broker = await TemporaryBroker.start(options);
  t.after(() => broker.stop());
  return broker;
}

/** Starts a worker, and gives a function that shuts it down. */
export function work(t, app, options = {}) {
  const controller = new AbortController();
  const working = app.work({ grace: 0, ...options, signal: controller.signal });
  const stop = () => {
    controller.abort();
    return working;
  };
  t.after(stop);
  return stop;
}

export function clientOf(t, options) {
  const client = new Client({ logger: recorder(), ...options });
  t.after(() => client.close());
  return client;
}

export function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), "leaseq-test-"));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A server that accepts connections and says nothing. */
export async function silentServer(t) {
  const server = createServer((socket) => socket.on("error", () => {}).resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return { server, url: `leaseq://127.0.0.1:${server.address().port}` };
}

/** Gives the first truthy value of `check`. */
export async function until(check) {
  for (const ends = Date.now() + PATIENCE; ; await sleep(10)) {
    const value = await check();
    if (value) return value;
    assert.ok(Date.now() < ends, `gave up waiting for ${check}`);
  }
}

export const failures = async (handle) => (await handle.status()).failures.map((it) => it.reason);
export const untilState = (handle, state) =>
  until(async () => (await handle.status()).state === state);

/** A promise, with the function that resolves it. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

export function refused(promise, code, message = /./) {
  return assert.rejects(promise, (error) => {
    assert.ok(error instanceof LeaseqError, error);
    assert.equal(error.code, code, error);
    assert.match(error.message, message);
    return true;
  });
}

/** Runs a program that must end by itself with no complaint, and gives its output. */
export async function run(program, args, options = {}) {
  const ran = await promisify(execFile)(program, args, { timeout: PATIENCE, ...options });
  assert.equal(ran.stderr, "");
  return ran.stdout.trim();
}

export function runScript(script, url) {
  const env = { ...process.env, LEASEQ_URL: url };
  return run(process.execPath, ["--input-type=module", "-e", script], { cwd: PACKAGE, env });
}

/** Starts a program, which is killed when the test ends. */
export function start(t, program, args, env = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output += chunk;
    });
  }
  const exit = once(child, "close").then(([status, signal]) => status ?? signal);
  t.after(() => child.kill("SIGKILL") && exit);
  return Object.assign(child, {
    exit,
    output: () => output,
    says: (text) =>
      until(() => {
        assert.ok(output.includes(text) || child.exitCode === null, output);
        return output.includes(text);
      }),
  });
}
