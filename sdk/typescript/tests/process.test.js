// A worker in a process of its own, whose event loop can be blocked and which can be signalled.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { describe, test } from "node:test";
import { JobCancelled } from "leaseq";
import {
  CONCURRENTLY,
  failures,
  HOUR,
  LEASE,
  PACKAGE,
  sharedBroker,
  start,
  temporaryFolder,
  untilState,
} from "./support.js";

const setUp = sharedBroker();
describe("a worker's process", CONCURRENTLY, () => {
  async function setUpProcess(t, settings) {
    const { app, queue, url, client } = await setUp(t, settings);
    const untilExists = `${temporaryFolder(t)}/unblock`;
    const program = `${PACKAGE}/tests/programs/worker.js`;
    return {
      client,
      queue,
      send: (name) => app.remoteTask(name, { queue }).send({ untilExists }),
      unblock: () => writeFileSync(untilExists, ""),
      startWorker: (options = {}, env = {}) =>
        start(t, process.execPath, [program, queue, JSON.stringify(options)], {
          LEASEQ_URL: url,
          ...env,
        }),
    };
  }

  test("a blocked event loop loses no lease, and its progress is stored", async (t) => {
    const { client, queue, send, startWorker, unblock } = await setUpProcess(t, {
      visibilityTimeout: LEASE,
      backoff: 0,
    });
    const handle = await send("block");
    await startWorker().says("blocking");
    const wait = Number(process.env.LEASEQ_BLOCK_MS ?? 2.5 * LEASE);
    assert.deepEqual(await client.receive(queue, { wait }), []);
    assert.equal((await handle.status()).progress, "blocking");
    unblock();
    assert.equal(await handle.result(), 1);
    assert.deepEqual(await failures(handle), []);
  });

  test("a blocked handler's timeout is recorded while it still blocks", async (t) => {
    const { send, startWorker, unblock } = await setUpProcess(t);
    const handle = await send("block-past-timeout");
    startWorker({ cleanup: 100 });
    await untilState(handle, "delayed");
    unblock();
    await (await send("quick")).result();
    assert.deepEqual(
      [(await handle.status()).state, await failures(handle)],
      ["delayed", ["timeout"]],
    );
  });

  test("a failure names the worker by its program and its process", async (t) => {
    const { send, startWorker } = await setUpProcess(t);
    const [handle, worker] = [await send("block-past-timeout"), startWorker({ cleanup: 0 })];
    await untilState(handle, "delayed");
    const [failure] = (await handle.status()).failures;
    assert.equal(failure.worker, `worker.js[${worker.pid}]@${hostname()}`);
  });

  test("one that returns after its timeout has not succeeded", async (t) => {
    const { send, startWorker, unblock } = await setUpProcess(t, { maxReceiveCount: 1 });
    const handle = await send("block-past-timeout");
    await startWorker({ cleanup: HOUR }).says("blocking");
    assert.equal((await handle.status({ wait: 2000 })).state, "leased");
    unblock();
    await assert.rejects(handle.result(), { reason: "timeout" });
  });

  test("a blocked handler can see a cancel", async (t) => {
    const { send, startWorker } = await setUpProcess(t);
    const [handle, worker] = [await send("block-until-stopped"), startWorker({ cleanup: HOUR })];
    await worker.says("blocking");
    await handle.cancel();
    await worker.says("stopped by cancel");
    await assert.rejects(handle.result(), JobCancelled);
  });

  test("jobs beside a blocked one are not timed out, and go to another worker", async (t) => {
    const { send, startWorker, unblock } = await setUpProcess(t);
    const before = await send("quick-with-timeout");
    const [blocker, behind] = [await send("block"), await send("quick")];
    await startWorker({ concurrency: 8, cleanup: 0 }).says("blocking");
    await untilState(behind, "ready");
    const other = startWorker();
    assert.equal(await behind.result(), other.pid);
    assert.equal((await behind.status()).receiveCount, 1);
    unblock();
    assert.deepEqual([await before.result(), await blocker.result()], ["in time", 1]);
    assert.deepEqual(await failures(before), []);
  });

  test("a job that blocks after an await uses up its own timeout, and no other's", async (t) => {
    const { send, startWorker, unblock } = await setUpProcess(t);
    const neighbour = await send("wait-for-blocker");
    const worker = startWorker({ concurrency: 2, cleanup: 0 });
    await worker.says("waiting");
    const blocker = await send("block-later-past-timeout");
    await untilState(blocker, "delayed");
    assert.equal((await neighbour.status({ wait: 4000 })).state, "leased");
    unblock();
    assert.equal(await neighbour.result(), 1);
    assert.deepEqual([await failures(neighbour), await failures(blocker)], [[], ["timeout"]]);
  });

  test("SIGTERM waits for a blocked event loop, whose job finishes", async (t) => {
    const { send, startWorker, unblock } = await setUpProcess(t);
    const [handle, worker] = [await send("block"), startWorker({ grace: 0 })];
    await worker.says("blocking");
    worker.kill("SIGTERM");
    assert.equal((await handle.status({ wait: 300 })).state, "leased");
    unblock();
    assert.deepEqual([await worker.exit, await handle.result()], [0, 1]);
  });

  test("a shutdown ends without a job that ignores it, and leaves the process alone", async (t) => {
    const { send, startWorker } = await setUpProcess(t);
    const [handle, worker] = [await send("ignore-signal"), startWorker({ grace: 0, cleanup: 0 })];
    await worker.says("waiting");
    worker.kill("SIGTERM");
    await worker.says("done");
    const { state, receiveCount } = await handle.status();
    assert.deepEqual([state, receiveCount], ["ready", 0]);
    worker.kill("SIGTERM");
    assert.equal(await worker.exit, "SIGTERM");
  });

  test("SIGTERM begins a shutdown, and a second signal ends the grace period", async (t) => {
    const { send, startWorker } = await setUpProcess(t);
    const [handle, worker] = [await send("wait"), startWorker({ grace: HOUR })];
    await worker.says("waiting");
    worker.kill("SIGTERM");
    await worker.says("shutting down");
    assert.equal((await handle.status({ wait: 200 })).state, "leased");
    worker.kill("SIGINT");
    assert.equal(await worker.exit, 0);
    assert.match(worker.output(), /stopped by shutdown.*done/s);
    const { state, receiveCount } = await handle.status();
    assert.deepEqual([state, receiveCount], ["ready", 0]);
  });

  test("an unknown task fails once a deploy would be over", async (t) => {
    const { send, startWorker } = await setUpProcess(t, { maxReceiveCount: 1 });
    const handle = await send("retired");
    startWorker({}, { CLOCK_AHEAD: 16 * 60_000 });
    await assert.rejects(handle.result(), { reason: "unknown_task", detail: /no task "retired"/ });
  });
});
