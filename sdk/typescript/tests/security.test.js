// Tokens, TLS and client certificates. The certificates are made with the openssl program.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { App, Client } from "leaseq";
import { clientOf, HOUR, ownBroker, recorder, refused, temporaryFolder, work } from "./support.js";

function issueCertificates(cwd) {
  const issue = (name, more = "") => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const flags = `req -x509 ${key} -subj /CN=${name} -out ${name}.pem ${more}`;
    execFileSync("openssl", flags.trim().split(" "), { cwd, stdio: "pipe" });
  };
  const leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
  const signedBy = (ca) => `-CA ${ca}.pem -CAkey ${ca}.key ${leaf}`;
  issue("ca");
  issue("other-ca");
  issue("broker", signedBy("ca"));
  issue("client", signedBy("ca"));
  issue("stranger", signedBy("other-ca"));
}

test("TLS", async (t) => {
  const folder = temporaryFolder(t);
  issueCertificates(folder);
  const identity = ["--tls-cert", `${folder}/broker.pem`, "--tls-key", `${folder}/broker.key`];
  const broker = await ownBroker(t, {
    flags: [...identity, "--tls-client-ca", `${folder}/ca.pem`],
  });
  const url = broker.url.replace("leaseq:", "leaseqs:");
  const read = (name) => readFileSync(`${folder}/${name}`);
  const tls = (ca, name) => ({
    ca: read(`${ca}.pem`),
    ...(name && { cert: read(`${name}.pem`), key: read(`${name}.key`) }),
  });

  await t.test("carries large messages, with the files that the environment names", async (t) => {
    const files = { CA_CERT: "ca.pem", CLIENT_CERT: "client.pem", CLIENT_KEY: "client.key" };
    for (const [name, file] of Object.entries(files))
      process.env[`LEASEQ_${name}`] = `${folder}/${file}`;
    const client = clientOf(t, { url });
    for (const name of Object.keys(files)) delete process.env[`LEASEQ_${name}`];
    const sent = [1, 2, 3].map(() => randomBytes(1 << 20));
    await client.queues.create("q");
    await client.sendBatch("q", sent);
    assert.deepEqual(
      (await client.receive("q", { maxMessages: 3 })).map((it) => it.body),
      sent,
    );
  });

  await t.test("reaches a worker's thread", async (t) => {
    const app = new App({ url, tls: tls("ca", "client") });
    const task = app.task("answer", {}, () => 42);
    work(t, app);
    assert.equal(await (await task.send()).result(), 42);
  });

  await t.test("names the side that is not trusted", async (t) => {
    const connect = (options) => clientOf(t, { url, ...options }).connect();
    await refused(connect({ tls: tls("other-ca", "client") }), "unauthenticated", /authorities/);
    await refused(connect({ tls: tls("ca", "stranger") }), "unauthenticated", /certificate/);
    await refused(connect({ tls: tls("ca") }), "unauthenticated", /certificate/);
    const byName = { url: url.replace("127.0.0.1", "localhost"), tls: tls("ca", "client") };
    await refused(connect(byName), "unauthenticated", /localhost/);
    assert.throws(() => new Client({ url, tls: { ca: `${folder}/ca.pem` } }), /PEM/);
  });

  await t.test("names the wrong scheme", async (t) => {
    const plain = (await ownBroker(t)).url;
    const connect = (url) => clientOf(t, { url, tls: tls("ca", "client") }).connect();
    await assert.rejects(connect(url.replace("leaseqs:", "leaseq:")), /leaseqs:\/\//);
    await assert.rejects(connect(plain.replace("leaseq:", "leaseqs:")), /leaseq:\/\//);
  });
});

test("tokens", async (t) => {
  const [admin, limited] = [1, 2].map(() => randomBytes(16).toString("hex"));
  const file = `${temporaryFolder(t)}/tokens`;
  writeFileSync(
    file,
    `[tokens.admin]\nsecret = "${admin}"\nadmin = ["*"]\n` +
      `[tokens.app]\nsecret = "${limited}"\nsend = ["*"]\nconsume = ["*"]\nfollow = ["*"]\n`,
  );
  const { url } = await ownBroker(t, { flags: ["--tokens-file", file] });
  const appWith = (token, options = {}) => {
    const logger = recorder();
    const app = new App({ url, token, logger });
    return { app, logs: logger.lines, task: app.task("answer", options, () => 42) };
  };

  await t.test("a worker with a wrong one fails, and does not wait", async () => {
    await refused(appWith("wrong").app.work(), "unauthenticated");
  });

  await t.test("one without admin works once the queue is made", async (t) => {
    const { app, task } = appWith(`${limited}\n`);
    await refused(task.send(), "queue_not_found", /leaseq queue create default/);
    await refused(app.work(), "queue_not_found", /may not create it/);
    await clientOf(t, { url, token: admin }).queues.create("default", { retention: HOUR });
    work(t, app);
    assert.equal(await (await task.send()).result(), 42);
  });

  await t.test("one that may not declare a schedule says so", async (t) => {
    const { app, task, logs } = appWith(limited, { schedule: { every: HOUR } });
    await clientOf(t, { url, token: admin }).schedules.create("default.answer", {
      queue: "default",
      every: 2 * HOUR,
    });
    work(t, app);
    assert.equal(await (await task.send()).result(), 42);
    assert.ok(logs.some((it) => it.schedule === "default.answer" && it.code === "forbidden"));
  });
});
