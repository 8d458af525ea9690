// The JavaScript v3 SDK, which checks every body's MD5 itself.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { SQS, QueueDoesNotExist, paginateListQueues } = require("@aws-sdk/client-sqs");

const sqs = new SQS({ endpoint: process.env.AWS_ENDPOINT_URL });

test("a long poll gets a batch, which is then deleted", async () => {
  const { QueueUrl } = await sqs.createQueue({ QueueName: "batch" });
  const MessageAttributes = { raw: { DataType: "Binary", BinaryValue: Uint8Array.of(0, 255) } };
  const options = { WaitTimeSeconds: 20, MaxNumberOfMessages: 10, MessageAttributeNames: ["All"] };

  const poll = sqs.receiveMessage({ QueueUrl, ...options });
  const bodies = ["ünïcode 🎉", "<xml> & \r\n"];
  const entry = (MessageBody, at) => ({ Id: `${at}`, MessageBody, MessageAttributes });
  await sqs.sendMessageBatch({ QueueUrl, Entries: bodies.map(entry) });
  const { Messages } = await poll;

  assert.deepEqual(
    Messages.map((message) => [message.Body, message.MessageAttributes]),
    bodies.map((body) => [body, MessageAttributes]),
  );
  const Entries = Messages.map(({ ReceiptHandle }, at) => ({ Id: `${at}`, ReceiptHandle }));
  assert.equal((await sqs.deleteMessageBatch({ QueueUrl, Entries })).Successful.length, 2);
});

test("errors have their classes, and lists their pages", async () => {
  await assert.rejects(sqs.getQueueUrl({ QueueName: "nowhere" }), QueueDoesNotExist);

  await Promise.all(["a", "b", "c"].map((it) => sqs.createQueue({ QueueName: `paged-${it}` })));
  const sizes = [];
  const pages = paginateListQueues({ client: sqs, pageSize: 2 }, { QueueNamePrefix: "paged" });
  for await (const page of pages) sizes.push(page.QueueUrls.length);
  assert.deepEqual(sizes, [2, 1]);
});
