"""What moto's tests leave out or get wrong: AWS's rules, rights, and crossing to native clients."""

import base64
import json

import pytest
from botocore.exceptions import ClientError
from conftest import PROTOCOL, client, leaseq, until


def refusal(call, **arguments):
    with pytest.raises(ClientError) as caught:
        call(**arguments)
    return caught.value.response["Error"]["Code"]


def name(url):
    return url.rsplit("/", 1)[1]


def arn(url):
    return f"arn:aws:sqs:us-east-1:123456789012:{name(url)}"


def receive(sqs, url, **options):
    system = "AttributeNames" if PROTOCOL == "query" else "MessageSystemAttributeNames"
    everything = {system: ["All"], "MessageAttributeNames": ["All"]}
    reply = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, **everything, **options)
    return reply.get("Messages", [])


def bodies(messages):
    return [message["Body"] for message in messages]


def test_a_queue_has_the_defaults_of_sqs(make):
    [queue] = leaseq("queue", "show", name(make()))
    defaults = {"dead_letter_queue": None, "ttl": "4d", "on_expiry": "drop"}
    assert {key: queue["settings"][key] for key in defaults} == defaults


def test_a_queue_may_be_created_again_only_with_attributes_that_it_has(sqs, make):
    url = make(VisibilityTimeout="10")
    again = {"QueueName": name(url), "Attributes": {"FifoQueue": "false"}}
    assert sqs.create_queue(**again)["QueueUrl"] == url
    again["Attributes"]["VisibilityTimeout"] = "60"
    assert refusal(sqs.create_queue, **again) == "QueueAlreadyExists"


def test_messages_cross_both_ways(sqs, make):
    url = make()
    attributes = {
        "plain": {"DataType": "String", "StringValue": "é"},
        "picture": {"DataType": "Binary.gif", "BinaryValue": b"\0\1"},
    }
    sent = sqs.send_message(QueueUrl=url, MessageBody="a\r\nb", MessageAttributes=attributes)

    [native] = leaseq("receive", name(url))
    assert native["body"] == "a\r\nb"
    assert native["headers"] == {"plain": "é", "picture": "AAE=", "sqs:type:picture": "Binary.gif"}
    assert sent["MessageId"].replace("-", "").endswith(native["id"])

    leaseq("send", name(url), "--file", "-", "--header", "tenant=acme", stdin=b"\xff\0")
    [message] = receive(sqs, url)
    assert base64.b64decode(message["Body"]) == b"\xff\0"
    values = {key: it["StringValue"] for key, it in message["MessageAttributes"].items()}
    assert values == {"tenant": "acme", "leaseq.encoding": "base64"}


def test_fifo_drains_a_group_before_the_next_and_remembers_what_was_deleted(sqs, make):
    url = make(".fifo", FifoQueue="true", ContentBasedDeduplication="true")

    def send(body):
        return sqs.send_message(QueueUrl=url, MessageBody=body, MessageGroupId=body[0])

    sent = [send(body) for body in ["a1", "b1", "a2"]]
    first = receive(sqs, url, ReceiveRequestAttemptId="once")
    send("a3")

    assert bodies(first) == ["a1", "a2", "b1"]
    assert receive(sqs, url) == []
    assert receive(sqs, url, ReceiveRequestAttemptId="once") == first
    for message in first:
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    assert send("a1")["SequenceNumber"] == sent[0]["SequenceNumber"] < sent[1]["SequenceNumber"]
    assert bodies(receive(sqs, url, ReceiveRequestAttemptId="once")) == ["a3"]

    sqs.purge_queue(QueueUrl=url)
    send("a1")
    assert bodies(receive(sqs, url)) == ["a1"]


def test_a_quiet_tenant_is_not_stuck_behind_a_noisy_one(sqs, make):
    url = make()
    leaseq("send", name(url), "--lines", "-", "--group", "noisy", stdin=b"noise\n" * 500)
    sqs.send_message(QueueUrl=url, MessageBody="quiet", MessageGroupId="quiet")
    assert "quiet" in bodies(receive(sqs, url))


def test_a_dead_letter_keeps_its_count_and_a_move_task_takes_it_back(sqs, make):
    dlq = make()
    url = make(RedrivePolicy=json.dumps({"deadLetterTargetArn": arn(dlq), "maxReceiveCount": 2}))
    sent = sqs.send_message(QueueUrl=url, MessageBody="poison")
    for _ in range(2):
        assert receive(sqs, url, VisibilityTimeout=0, WaitTimeSeconds=20)

    [dead] = receive(sqs, dlq, VisibilityTimeout=0, WaitTimeSeconds=20)
    assert dead["MessageId"] == sent["MessageId"]
    assert dead["Attributes"]["ApproximateReceiveCount"] == "3"
    assert dead["Attributes"]["DeadLetterQueueSourceArn"] == arn(url)
    assert sqs.list_dead_letter_source_queues(QueueUrl=dlq)["queueUrls"] == [url]

    until(lambda: leaseq("stats", name(dlq))[0]["ready"])
    assert refusal(sqs.start_message_move_task, SourceArn=arn(url)) == "InvalidParameterValue"
    sqs.start_message_move_task(SourceArn=arn(dlq))
    [back] = receive(sqs, url, WaitTimeSeconds=20)
    assert back["Attributes"]["ApproximateReceiveCount"] == "1"
    [task] = sqs.list_message_move_tasks(SourceArn=arn(dlq))["Results"]
    assert (task["Status"], task["ApproximateNumberOfMessagesMoved"]) == ("COMPLETED", 1)


def test_a_paced_move_task_runs_alone_and_can_be_cancelled(sqs, make):
    dlq, elsewhere = make(), make()
    make(RedrivePolicy=json.dumps({"deadLetterTargetArn": arn(dlq), "maxReceiveCount": "1"}))
    leaseq("send", name(dlq), "--lines", "-", stdin=b"dead\n" * 500)
    move = {"SourceArn": arn(dlq), "DestinationArn": arn(elsewhere)}

    handle = sqs.start_message_move_task(**move, MaxNumberOfMessagesPerSecond=1)["TaskHandle"]

    assert refusal(sqs.start_message_move_task, **move) == "InvalidParameterValue"
    [task] = sqs.list_message_move_tasks(SourceArn=arn(dlq))["Results"]
    assert (task["TaskHandle"], task["MaxNumberOfMessagesPerSecond"]) == (handle, 1)
    assert sqs.cancel_message_move_task(TaskHandle=handle)["ApproximateNumberOfMessagesMoved"] < 500
    assert sqs.list_message_move_tasks(SourceArn=arn(dlq))["Results"][0]["Status"] == "CANCELLED"


def test_a_redrive_allow_policy_is_enforced(make):
    dlq = make(RedriveAllowPolicy='{"redrivePermission": "denyAll"}')
    policy = json.dumps({"deadLetterTargetArn": arn(dlq), "maxReceiveCount": 1})
    assert refusal(make, RedrivePolicy=policy) == "InvalidParameterValue"


def test_a_bad_entry_fails_alone(sqs, make):
    url = make(MaximumMessageSize="1024")
    texts = {"good": "x", "large": "x" * 1025, "control": "\0"}
    entries = [{"Id": key, "MessageBody": text} for key, text in texts.items()]

    reply = sqs.send_message_batch(QueueUrl=url, Entries=entries)

    codes = {entry["Id"]: entry["Code"] for entry in reply["Failed"]}
    assert codes == {"large": "InvalidParameterValue", "control": "InvalidMessageContents"}
    assert bodies(receive(sqs, url)) == ["x"]


@pytest.mark.parametrize("is_fifo", [False, True])
def test_a_superseded_handle_deletes_on_a_standard_queue_and_does_nothing_else(sqs, make, is_fifo):
    url, other = make(".fifo" * is_fifo, FifoQueue=str(is_fifo)), make()
    leaseq("send", name(url), "work")
    [old] = receive(sqs, url, VisibilityTimeout=0)
    [new] = receive(sqs, url, WaitTimeSeconds=20)
    handle = {"ReceiptHandle": old["ReceiptHandle"]}
    change = sqs.change_message_visibility
    assert refusal(change, QueueUrl=url, VisibilityTimeout=0, **handle) == "InvalidParameterValue"
    assert refusal(sqs.delete_message, QueueUrl=other, **handle) == "ReceiptHandleIsInvalid"

    sqs.delete_message(QueueUrl=url, **handle)

    assert leaseq("stats", name(url))[0]["leased"] == int(is_fifo)
    sqs.delete_message(QueueUrl=url, ReceiptHandle=new["ReceiptHandle"])
    assert leaseq("stats", name(url))[0]["ledger"]["acked"] == 1


def test_a_delete_after_the_last_timeout_leaves_no_dead_letter(sqs, make):
    dlq = make()
    url = make(RedrivePolicy=json.dumps({"deadLetterTargetArn": arn(dlq), "maxReceiveCount": 1}))
    leaseq("send", name(url), "--lines", "-", stdin=b"failed\ndone\n")
    [_, done] = receive(sqs, url, VisibilityTimeout=0)
    until(lambda: leaseq("stats", name(dlq))[0]["ready"] == 2)

    sqs.delete_message(QueueUrl=url, ReceiptHandle=done["ReceiptHandle"])

    assert bodies(receive(sqs, dlq)) == ["failed"]


def test_a_released_fifo_head_comes_again_at_once(sqs, make):
    url = make(".fifo", FifoQueue="true", ContentBasedDeduplication="true")
    for body in ["first", "second"]:
        sqs.send_message(QueueUrl=url, MessageBody=body, MessageGroupId="g")
    [head, _] = receive(sqs, url, VisibilityTimeout=600)

    handle = head["ReceiptHandle"]
    sqs.change_message_visibility(QueueUrl=url, ReceiptHandle=handle, VisibilityTimeout=0)

    assert bodies(receive(sqs, url)) == ["first"]


@pytest.mark.parametrize("kind, unit", [("Binary", b"\xff"), ("String", "x")])
def test_an_attribute_counts_by_its_own_size(sqs, make, kind, unit):
    url = make()

    def send(size):
        attributes = {"a": {"DataType": kind, f"{kind}Value": unit * size}}
        sqs.send_message(QueueUrl=url, MessageBody="x", MessageAttributes=attributes)
        return attributes

    largest = send(64 * 1024 - len("a"))

    assert refusal(send, size=64 * 1024) == "InvalidParameterValue"
    assert [it["MessageAttributes"] for it in receive(sqs, url)] == [largest]


@pytest.mark.parametrize("attribute", ["Policy", "KmsMasterKeyId"])
def test_what_cannot_be_honoured_is_refused(make, attribute):
    assert refusal(make, **{attribute: "true"}) == "AWS.SimpleQueueService.UnsupportedOperation"


def test_encryption_may_be_asked_for_and_is_never_claimed(sqs, make):
    url = make(SqsManagedSseEnabled="true")
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"SqsManagedSseEnabled": "True"})

    again = sqs.create_queue(QueueName=name(url), Attributes={"SqsManagedSseEnabled": "true"})

    assert again["QueueUrl"] == url
    reply = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["SqsManagedSseEnabled"])
    assert reply["Attributes"] == {"SqsManagedSseEnabled": "false"}


@pytest.mark.parametrize("suffix", ["", ".fifo"])
@pytest.mark.parametrize("attribute", ["FifoQueue", "SqsManagedSseEnabled"])
def test_a_boolean_attribute_is_true_or_false(sqs, make, suffix, attribute):
    good, bad = {"FifoQueue": str(bool(suffix))}, {attribute: "banana"}
    url = make(suffix, **good)
    assert refusal(make, suffix=suffix, **good | bad) == "InvalidAttributeValue"
    assert (
        refusal(sqs.set_queue_attributes, QueueUrl=url, Attributes=bad) == "InvalidAttributeValue"
    )


def test_the_trace_id_of_a_request_goes_to_each_message_that_has_none(sqs, make):
    url, of_request, own = make(), "Root=1-5759e988-bd862e3f;Sampled=1", "Root=1-5759e988-0"

    def trace(request, **_):
        request.headers["X-Amzn-Trace-Id"] = of_request

    sqs.send_message(QueueUrl=url, MessageBody="untraced")
    sqs.meta.events.register("before-sign.sqs", trace)
    sent = sqs.send_message(QueueUrl=url, MessageBody="single")
    system = {"AWSTraceHeader": {"DataType": "String", "StringValue": own}}
    entries = [
        {"Id": "a", "MessageBody": "batched"},
        {"Id": "b", "MessageBody": "own", "MessageSystemAttributes": system},
    ]
    sqs.send_message_batch(QueueUrl=url, Entries=entries)

    traces = {it["Body"]: it["Attributes"].get("AWSTraceHeader") for it in receive(sqs, url)}
    assert traces == {"untraced": None, "single": of_request, "batched": of_request, "own": own}
    assert "MD5OfMessageSystemAttributes" not in sent


def test_batches_change_visibility_with_or_without_a_timeout_and_delete(sqs, make):
    url = make()
    leaseq("send", name(url), "--lines", "-", stdin=b"released\nkept\n")
    handles = [{"Id": it["Body"], "ReceiptHandle": it["ReceiptHandle"]} for it in receive(sqs, url)]
    entries = [handles[0], handles[1] | {"VisibilityTimeout": 600}]

    changed = sqs.change_message_visibility_batch(QueueUrl=url, Entries=entries)

    assert changed["Successful"] == [{"Id": "released"}, {"Id": "kept"}]
    assert bodies(receive(sqs, url, WaitTimeSeconds=20)) == ["released"]
    entries = [handles[1], {"Id": "bad", "ReceiptHandle": "bad"}]
    deleted = sqs.delete_message_batch(QueueUrl=url, Entries=entries)
    assert deleted["Successful"] == [{"Id": "kept"}]
    assert [(it["Id"], it["SenderFault"]) for it in deleted["Failed"]] == [("bad", True)]
    empty = refusal(sqs.delete_message_batch, QueueUrl=url, Entries=[])
    assert empty == "AWS.SimpleQueueService.EmptyBatchRequest"


def test_text_comes_back_as_it_was_sent(sqs):
    text = " <a b='c'>&amp; ]]> \"+%20=\r\n\t\r é 🦀 "
    url = sqs.create_queue(QueueName="text", tags={"a.1": text, "gone": "x"})["QueueUrl"]
    attributes = {
        "Attributes": {"DataType": "String", "StringValue": text},
        "a.1": {"DataType": "Binary", "BinaryValue": bytes(range(256))},
    }
    sqs.send_message(QueueUrl=url, MessageBody=text, MessageAttributes=attributes)
    sqs.tag_queue(QueueUrl=url, Tags={"<empty>": ""})
    sqs.untag_queue(QueueUrl=url, TagKeys=["gone"])

    [message] = receive(sqs, url)
    assert (message["Body"], message["MessageAttributes"]) == (text, attributes)
    assert sqs.list_queue_tags(QueueUrl=url)["Tags"] == {"a.1": text, "<empty>": ""}
    sqs.delete_queue(QueueUrl=url)
    with pytest.raises(sqs.exceptions.QueueDoesNotExist) as caught:
        sqs.get_queue_url(QueueName="text")
    assert ("for this wsdl version" in str(caught.value)) == (PROTOCOL == "query")


def test_a_key_has_the_rights_of_its_token(sqs, make):
    url, hidden = sqs.create_queue(QueueName="shop-orders")["QueueUrl"], make()
    shop, message = client("shop"), {"MessageBody": "order"}

    assert shop.create_queue(QueueName="shop-orders")["QueueUrl"] == url
    assert shop.list_queues()["QueueUrls"] == [url]
    shop.send_message(QueueUrl=url, **message)

    assert refusal(shop.send_message, QueueUrl=hidden, **message) == "AccessDenied"
    assert refusal(shop.create_queue, QueueName="shop-new") == "AccessDenied"
    assert refusal(shop.tag_queue, QueueUrl=url, Tags={"a": "b"}) == "AccessDenied"
    for call in [shop.receive_message, shop.purge_queue, shop.delete_queue]:
        assert refusal(call, QueueUrl=url) == "AccessDenied"
    [held] = receive(sqs, url)
    handle = held["ReceiptHandle"]
    assert refusal(shop.delete_message, QueueUrl=url, ReceiptHandle=handle) == "AccessDenied"
    assert refusal(client("nobody").list_queues) == "InvalidClientTokenId"
    assert refusal(client("root", "a wrong secret").list_queues) == "SignatureDoesNotMatch"


@pytest.mark.parametrize("part", ["body", "action", "url", "time"])
def test_a_request_that_is_changed_after_signing_is_refused(sqs, make, part):
    url = make()

    def tamper(request, **_):
        body = request.body if PROTOCOL == "query" else request.body.decode()
        if part == "body":
            request.body = body.replace("honest", "forged").encode()
        elif part == "action" and PROTOCOL == "query":
            request.body = body.replace("SendMessage", "DeleteQueue").encode()
        elif part == "action":
            request.headers["X-Amz-Target"] = "AmazonSQS.DeleteQueue"
        elif part == "url":
            request.url += "?DelaySeconds=0"
        else:
            request.headers["X-Amz-Date"] = "20200101T000000Z"

    sqs.meta.events.register("before-send.sqs.SendMessage", tamper)
    assert refusal(sqs.send_message, QueueUrl=url, MessageBody="honest") == "SignatureDoesNotMatch"
    assert receive(sqs, url) == []
