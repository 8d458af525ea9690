import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { App, Mismatch, NotAllSent, Retry } from "leaseq";
import { z } from "zod";
import { CONCURRENTLY, HOUR, refused, sharedBroker, work } from "./support.js";

const setUp = sharedBroker();

describe("sending", CONCURRENTLY, () => {
  test("a schema is checked before the send, and reads arguments and results", async (t) => {
    const { app, queue, client } = await setUp(t);
    const day = z.iso.date().transform((it) => new Date(it));
    const args = z.object({ day }).refine(async (it) => it.day > 0);
    const task = app.task("next-day", { queue, args, result: day }, ({ day }) =>
      new Date(day.getTime() + 24 * HOUR).toISOString().slice(0, 10),
    );
    const plain = app.remoteTask("plain", { queue });
    assert.throws(() => task.prepare({ day: 7 }), Mismatch);
    task.prepare({ day: "1960-01-01" }); // It is never sent, and must leave no unhandled rejection.
    await assert.rejects(task.send({ day: "1960-01-01" }), Mismatch);
    await assert.rejects(app.sendMany([task.prepare({ day: "1960-01-01" })]), Mismatch);
    for (const bad of [[], null, "text", { n: 1n }, { tags: new Set() }, { n: Infinity }]) {
      await assert.rejects(plain.send(bad), Mismatch);
    }
    assert.equal((await client.queues.get(queue)).stats.ledger.accepted, 0);
    work(t, app);
    assert.deepEqual(
      await (await task.send({ day: "2030-01-01" })).result(),
      new Date("2030-01-02"),
    );
  });

  test("a value that JSON would change is refused by name", () => {
    const task = new App().remoteTask("any");
    const cases = [
      [new RangeError("lost"), "a RangeError"],
      [Buffer.from("x"), "a Buffer"],
      [new Uint8Array(1), "a Uint8Array"],
      [new ArrayBuffer(1), "an ArrayBuffer"],
      [new Date("never"), "an invalid Date"],
      [/x/, "a RegExp"],
    ];
    for (const [value, kind] of cases) {
      const message = new RegExp(`cannot hold ${kind}, in "value"$`);
      assert.throws(() => task.prepare({ list: [{ value }] }), { name: "Mismatch", message });
    }
    const explicit = Object.assign(new Error(), { toJSON: () => ({ code: 7 }) });
    assert.equal(
      task.prepare({ at: new Date(0), none: null, explicit }).body,
      '{"at":"1970-01-01T00:00:00.000Z","none":null,"explicit":{"code":7}}',
    );
  });

  test("a schema that wants a Date is told what JSON does to one", () => {
    const task = new App().remoteTask("any", { args: z.object({ days: z.array(z.date()) }) });
    assert.throws(() => task.prepare({ days: [new Date()] }), /round trip through JSON.*days\.0/);
    assert.throws(() => task.prepare({ days: ["soon"] }), /task "any": days\.0/);
  });

  test("a handle refuses the id of another task's job, or of another queue's", async (t) => {
    const { app, queue } = await setUp(t);
    const [task, other] = ["mine", "other"].map((name) => app.remoteTask(name, { queue }));
    const theirs = await other.send();
    for (const call of ["status", "result", "cancel"]) {
      await refused(
        task.handle(theirs.id)[call](),
        "message_not_found",
        /not a job of task "mine"/,
      );
    }
    await refused(task.handle(theirs.id).reschedule({ delay: HOUR }), "message_not_found");
    assert.equal((await theirs.status()).state, "ready");

    app.queue(`${queue}-away`);
    const { id } = await task.send({}, { queue: `${queue}-away` });
    await refused(task.handle(id).result(), "message_not_found", /another queue/);
    assert.equal(await task.handle(id, { queue: `${queue}-away` }).cancel(), true);
  });

  test("a queue is made on first use, and each job of many has an outcome", async (t) => {
    const { app, queue, client } = await setUp(t);
    const task = app.remoteTask("any", { queue: `${queue}-new` });
    app.queue(task.queue, { maxMessages: 2 });
    const jobs = [{}, { queue: "mistyped" }, {}, { queue }, {}].map((it) => task.prepare({}, it));
    const error = await app.sendMany(jobs).catch((it) => it);
    assert.ok(error instanceof NotAllSent);
    assert.deepEqual(
      error.outcomes.map((it) => it.code ?? it.queue),
      [task.queue, "queue_not_found", task.queue, queue, "queue_full"],
    );
    assert.equal((await client.queues.get(task.queue)).settings.retention, 24 * HOUR);
    await refused(task.send({}, { attempts: 3 }), "invalid_argument", /"attempts"/);
  });

  test("a mistake in a definition is refused at once", () => {
    const [app, handler] = [new App(), () => {}];
    app.task("taken", {}, handler);
    assert.throws(() => app.task("taken", {}, handler), /already/);
    assert.throws(() => app.task("a", handler), /third argument/);
    assert.throws(() => app.task("a", { timeout: 0 }, handler), /timeout/);
    assert.throws(() => app.task("a", { args: {} }, handler), /Standard Schema/);
    assert.throws(() => app.task("a", { schedule: {} }, handler), /cron or every/);
    assert.throws(() => app.queue("q", { attempts: 1 }), /"attempts"/);
    assert.throws(() => new Retry("", { delay: Number.NaN }), /number of milliseconds, not NaN$/);
  });
});
