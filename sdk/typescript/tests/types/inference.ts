// What the compiler infers, and what it refuses. This is compiled and never run.

import { App, Done, type Handle, type LeaseqError, type Task } from "leaseq";
import { runTask } from "leaseq/testing";
import { z } from "zod";

type Equal<A, B> =
  (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...wrong: Equal<Actual, Expected> extends true ? [] : [{ actual: Actual }]): void;
};
// @ts-expect-error: the check itself can fail
typeOf(JSON.parse("1")).is<number>();

const app = new App();

// Arguments and results come from the handler.
const exportTask = app.task(
  "export",
  { queue: "exports" },
  async (args: { account: number }, job) => {
    typeOf(job.signal).is<AbortSignal>();
    return `exports/${args.account}.csv`;
  },
);
typeOf(exportTask).is<Task<{ account: number }, string>>();
typeOf(await exportTask.send({ account: 7 }, { delay: 5 })).is<Handle<string>>();

typeOf((await runTask(exportTask, { account: 7 })).result).is<string>();
// @ts-expect-error: the wrong type
await exportTask.send({ account: "7" });
// @ts-expect-error: a missing argument
await exportTask.send();
// @ts-expect-error: a mistyped argument
exportTask.prepare({ account: 7, acount: 7 });
// @ts-expect-error: a mistyped option
await exportTask.send({ account: 7 }, { dely: 5 });
// @ts-expect-error: arguments are one object
app.task("scalar", {}, (account: number) => account);

interface Order {
  id: string;
  lines: { sku: string; count?: number }[];
  notes: Record<string, unknown> | null;
}
const ship = app.task("ship", {}, (order: Order) => order.lines);
typeOf(ship).is<Task<Order, { sku: string; count?: number }[]>>();

// A task without arguments takes none.
const tick = app.task("tick", { schedule: { every: 1000 } }, async () => {});
typeOf(await (await tick.send()).result()).is<void>();
// @ts-expect-error: it has none
await tick.send({ account: 7 });
const attempt = app.task("attempt", {}, (_, job) => job.attempt);
typeOf(await (await attempt.send()).result()).is<number>();

// Jobs of several tasks go together, and each keeps its type.
const [one, other] = [exportTask.prepare({ account: 7 }), attempt.prepare()];
const mixed = [one, other];
typeOf(await app.sendMany([one, other])).is<[Handle<string>, Handle<number>]>();
typeOf(await app.sendMany(mixed)).is<(Handle<string> | Handle<number>)[]>();
typeOf(await app.sendMany([1, 2].map(() => one))).is<Handle<string>[]>();
typeOf(await app.sendMany(new Set([one]))).is<Handle<string>[]>();
await app.flow(one, {}, async (flow) => {
  typeOf(await flow.sendMany([one, other])).is<[Handle<string>, Handle<number>]>();
});
// @ts-expect-error: arguments are no job
await app.sendMany([{ account: 7 }]);

// Results are as JSON gives them back, and arguments must not change on the way.
const stamp = app.task("stamp", {}, () => ({ at: new Date(), tags: ["a"] }));
typeOf(await stamp.handle("id").result()).is<{ at: string; tags: string[] }>();
const dated = app.task("dated", {}, (args: { day: Date }) => args.day.getTime());
// @ts-expect-error: the handler would get a string
await dated.send({ day: new Date() });
// @ts-expect-error: and does not expect one
await dated.send({ day: "2030-01-01" });
const binary = app.task("binary", {}, (args: { data: Uint8Array }) => args.data.length);
// @ts-expect-error: JSON has no bytes
await binary.send({ data: new Uint8Array() });

// Follow-ups do not change the result's type.
const chain = app.task("chain", {}, async (args: { again: boolean }) =>
  args.again ? new Done(1, [exportTask.prepare({ account: 7 })]) : 2,
);
typeOf(await chain.handle("id").result()).is<number>();

// A send takes a schema's input, and a reader gets its output.
const day = z.iso.date().transform((text) => new Date(text));
const next = app.task("next", { args: z.object({ day }), result: day }, async (args) => {
  typeOf(args).is<{ day: Date }>();
  return args.day.toISOString();
});
typeOf(next).is<Task<{ day: string }, Date>>();
const count = app.task("count", { args: z.object({ n: z.number().default(1) }) }, ({ n }) => [n]);
typeOf(await (await count.send()).result()).is<number[]>();
// @ts-expect-error: it does not fit its schema
app.task("wrong", { result: z.string() }, async () => 7);
// @ts-expect-error: nor does this
app.task("wrong", { args: z.object({ n: z.string() }) }, (args: { n: number }) => args.n);

// A schedule gives the arguments that its task needs.
app.task(
  "report",
  { schedule: { cron: "@daily", args: { n: 1 } } },
  (args: { n: number }) => args.n,
);
// @ts-expect-error: they are missing
app.task("report", { schedule: { cron: "@daily" } }, (args: { n: number }) => args.n);

typeOf(app.remoteTask<{ n: number }, string>("python")).is<Task<{ n: number }, string>>();
typeOf(app.remoteTask("python", { args: z.object({ day }), result: day })).is<
  Task<{ day: string }, Date>
>();

declare const error: LeaseqError;
// @ts-expect-error: there is no such code
export const isFull = error.code === "queue_ful";
