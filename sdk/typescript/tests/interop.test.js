// Tasks between languages. LEASEQ_PYTHON, or else python3, must have protobuf.

import assert from "node:assert/strict";
import { delimiter } from "node:path";
import { describe, test } from "node:test";
import { z } from "zod";
import {
  BINARY,
  CONCURRENTLY,
  HOUR,
  PACKAGE,
  REPOSITORY,
  run,
  sharedBroker,
  start,
  until,
  work,
} from "./support.js";

const setUp = sharedBroker();
const PYTHON = process.env.LEASEQ_PYTHON || "python3";

async function setUpBoth(t) {
  const { app, queue, url } = await setUp(t, { maxReceiveCount: 1 });
  const notes = [];
  const args = z.object({ day: z.coerce.date(), note: z.string().nullish() });
  app.task("next_day", { queue, args }, ({ day, note }) => {
    if (note === "fail") throw new RangeError("as asked");
    notes.push(note);
    return new Date(day.getTime() + 24 * HOUR);
  });
  work(t, app);
  const path = [`${REPOSITORY}/sdk/python/src`, `${PACKAGE}/tests/programs`].join(delimiter);
  const env = { ...process.env, LEASEQ_URL: url, QUEUE: queue, PYTHONPATH: path };
  return { app, queue, notes, env };
}

describe("a task", CONCURRENTLY, () => {
  test("that Python sends runs here, and Python reads its result or its failure", async (t) => {
    const { env } = await setUpBoth(t);
    const output = await run(PYTHON, ["-m", "python_tasks"], { env });
    assert.deepEqual(JSON.parse(output), ["2030-01-02T00:00:00+00:00", "RangeError"]);
  });

  test("that is sent here runs in Python, whose follow-up comes back", async (t) => {
    const { app, queue, notes, env } = await setUpBoth(t);
    const total = app.remoteTask("total", { queue: `${queue}-python` });
    const flags = ["--queue", total.queue, "--concurrency", "1", "--until-empty"];
    const good = await total.send({ amounts: [1, 2], label: "é" });
    const bad = await total.send({ amounts: "many", label: "" });
    const worker = start(t, PYTHON, ["-m", "leaseq", "worker", "python_tasks:app", ...flags], env);
    assert.equal(await worker.exit, 0, worker.output());
    assert.deepEqual(await good.result(), { é: 3 });
    await assert.rejects(bad.result(), { reason: "invalid_arguments" });
    await until(() => notes.includes("é"));
  });

  test("that the command line sends runs here", async (t) => {
    const { queue, env } = await setUpBoth(t);
    const send = ["send", queue, '{"day": "2030-01-01"}', "--header", "task=next_day"];
    assert.equal(
      await run(BINARY, [...send, "--await", "1m"], { env }),
      '"2030-01-02T00:00:00.000Z"',
    );
  });

  test("that is sent here runs under `leaseq work`", async (t) => {
    const { app, queue, env } = await setUpBoth(t);
    const echo = app.remoteTask("echo", { queue: `${queue}-shell` });
    const handle = await echo.send({ n: 7 });
    const flags = ["--until-empty", "--result", "stdout", "--", "cat"];
    assert.equal(await start(t, BINARY, ["work", echo.queue, ...flags], env).exit, 0);
    assert.deepEqual(await handle.result(), { n: 7 });
  });
});
