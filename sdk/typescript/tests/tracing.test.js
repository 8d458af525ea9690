import assert from "node:assert/strict";
import { test } from "node:test";
import { context, propagation, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import { App, Done } from "leaseq";
import { ownBroker, recorder } from "./support.js";

test("a job runs in a span within its sender's, and so do its follow-ups", async (t) => {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  const app = new App({ logger: recorder() });
  const broker = await ownBroker(t, { apps: [app] });
  const second = app.task("second", {}, () => Promise.reject(new RangeError("no")));
  const first = app.task("first", {}, async () => {
    const tenant = propagation.getActiveBaggage().getEntry("tenant").value;
    return new Done(tenant, [second.prepare()]);
  });
  app.queue("default", { maxReceiveCount: 1 });

  const request = trace.getTracer("test").startSpan("request");
  const baggage = propagation.createBaggage({ tenant: { value: "acme" } });
  const active = propagation.setBaggage(trace.setSpan(context.active(), request), baggage);
  const handle = await context.with(active, () => first.send());
  await broker.drain(app);

  assert.equal(await handle.result(), "acme");
  const [a, b, ...more] = exporter.getFinishedSpans();
  assert.deepEqual(
    [a.name, a.kind, b.name, more],
    ["process first", SpanKind.CONSUMER, "process second", []],
  );
  assert.equal(a.attributes["messaging.message.id"], handle.id);
  assert.equal(a.parentSpanContext.spanId, request.spanContext().spanId);
  assert.equal(b.parentSpanContext.spanId, a.spanContext().spanId);
  assert.deepEqual([b.status.code, b.events[0].name], [SpanStatusCode.ERROR, "exception"]);
});
