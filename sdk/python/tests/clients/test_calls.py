"""Every call, by both clients, against a real broker."""

import math
import os
import threading
from datetime import datetime, timedelta, timezone

import pytest

import leaseq
from leaseq import NewMessage, Rate, Unique, errors

from .support import bodies, running_broker


def test_a_message_arrives_with_all_that_it_was_sent_with(client, queue):
    before = datetime.now(timezone.utc) - timedelta(seconds=1)
    sent = client.send(queue, "café", headers={"tenant": "acme"}, priority=7, group="g")

    (delivery,) = client.receive(queue, visibility_timeout=timedelta(minutes=2))

    assert (delivery.id, delivery.body) == (sent.id, "café".encode())
    assert (delivery.headers, delivery.priority, delivery.group) == ({"tenant": "acme"}, 7, "g")
    assert (delivery.receive_count, delivery.lease) == (1, 120)
    assert delivery.sent_at > before
    assert "receipt" not in repr(delivery)
    assert client.ack(queue, delivery.receipt) == leaseq.Acked(duplicate=False)
    assert client.ack(queue, delivery.receipt) == leaseq.Acked(duplicate=True)


def test_keys_limit_the_copies_of_a_message(client, queue):
    first = client.send(queue, "a", idempotency_key="k")
    assert client.send(queue, "b", idempotency_key="k") == leaseq.Sent(first.id, duplicate=True)
    client.send(queue, "c", unique=Unique("u"))
    with pytest.raises(errors.TooManyCopies) as refusal:
        client.send(queue, "d", unique=Unique("u"))
    assert (refusal.value.code, refusal.value.retryable) == ("too_many_copies", True)
    client.send(queue, NewMessage("e"), unique=Unique("u", replace=True))
    assert bodies(client, queue) == [b"a", b"e"]


def test_a_debounced_message_takes_the_place_of_the_last(client, queue):
    unique = Unique("u", debounce=600, debounce_max=3600)
    first, second = (client.send(queue, body, unique=unique) for body in "ab")
    assert client.get(queue, first.id).replaced_by == second.id
    assert client.get(queue, unique_key="u").state == "delayed"


def test_batches_may_be_longer_than_a_frame(client, queue):
    sent = client.send_batch(queue, (str(n) for n in range(2500)))
    deliveries = [it for _ in range(3) for it in client.receive(queue, max_messages=5000)]
    assert [delivery.id for delivery in deliveries] == [outcome.id for outcome in sent]

    results = {delivery.receipt: delivery.body for delivery in deliveries[::2]}
    receipts = [delivery.receipt for delivery in deliveries]
    outcome = client.ack_and_receive(queue, receipts, results=results)

    assert outcome == leaseq.AckedAndReceived([leaseq.Acked()] * 2500, [])
    assert [client.get(queue, sent[n].id).result for n in (2, 3, 2498)] == [b"2", None, b"2498"]


def test_a_batch_has_an_outcome_for_each_lease(client, queue):
    client.send_batch(queue, ["a", "b"])
    a, b = (delivery.receipt for delivery in client.receive(queue, max_messages=2))
    assert client.release_batch(queue, [a], delay=600) == [None]

    stale, extended = client.extend_batch(queue, [a, b], 60)
    assert (type(stale), extended) == (errors.StaleReceipt, leaseq.Extended())
    stale, nacked = client.nack_batch(queue, [a, b], "busy", delay=600)
    assert (type(stale), nacked) == (errors.StaleReceipt, None)
    assert client.queue(queue).stats.delayed == 2


def test_a_send_to_a_full_queue_waits_for_room(client, observer, queue):
    client.update_queue(queue, max_messages=1)
    client.send(queue, "first")
    with pytest.raises(errors.QueueFull):
        client.send(queue, "refused", wait=0.01)
    (first,) = observer.receive(queue)
    acker = threading.Timer(0.1, observer.ack, [queue, first.receipt])
    acker.start()
    client.send(queue, "second", wait=60)
    acker.join()
    assert bodies(client, queue) == [b"second"]


def test_follow_ups_and_a_result_go_with_the_ack(client, queue):
    sent = client.send(queue, "order")
    (order,) = client.receive(queue)
    outcome = client.ack_and_send(queue, order.receipt, [(queue, "ship")], result="")
    assert [it.id for it in outcome.sent] == [it.id for it in client.peek(queue).messages]
    assert client.get(queue, sent.id).result == b""
    repeat = client.ack_and_send(queue, order.receipt, [(queue, "ship")])
    assert repeat == leaseq.AckedAndSent(leaseq.Acked(duplicate=True), [])


def test_a_job_is_followed_through_its_progress_to_its_result(client, observer, queue):
    sent = client.send(queue, "export", idempotency_key="k", awaited=True)
    (job,) = observer.receive(queue)
    assert client.extend(queue, job.receipt, 60, progress="half") == leaseq.Extended()
    running = client.get(queue, idempotency_key="k", wait=0.01)
    assert (running.state, running.progress, running.has_ended) == ("leased", "half", False)

    acker = threading.Timer(0.1, lambda: observer.ack(queue, job.receipt, result="7.csv"))
    acker.start()
    done = client.get(queue, sent.id, wait=math.inf)
    acker.join()

    assert (done.state, done.result, done.has_ended) == ("acked", b"7.csv", True)
    assert done.ended_at >= done.sent_at
    with pytest.raises(errors.MessageEnded):
        client.cancel(queue, sent.id)


def test_a_wait_may_be_longer_than_one_call(client, observer, queue, monkeypatch):
    monkeypatch.setattr("leaseq._limits.WAIT_SECONDS", 0.02)
    sent = client.send(queue, "x", unique=Unique("u"))
    canceller = threading.Timer(0.3, observer.cancel, [queue, sent.id])
    canceller.start()
    assert client.get(queue, sent.id, wait=60).state == "cancelled"
    canceller.join()


def test_what_is_too_large_to_store_fails_neither_an_extend_nor_an_ack(client, queue):
    sent = client.send(queue, "x")
    (job,) = client.receive(queue)
    extended = client.extend(queue, job.receipt, 60, progress="🙂" * 10_000_000)
    acked = client.ack(queue, job.receipt, result=bytes(40 << 20))
    assert type(extended.not_stored) is type(acked.not_stored) is errors.MessageTooLarge
    status = client.get(queue, sent.id)
    assert (status.state, status.result, status.progress) == ("acked", None, None)
    assert status.result_error


def test_a_worker_hears_that_its_job_was_cancelled(client, queue):
    _, unwanted = client.send_batch(queue, ["kept", "unwanted"])
    receipts = [delivery.receipt for delivery in client.receive(queue, max_messages=2)]
    assert client.watch_leases(queue, receipts) == []

    assert client.cancel(queue, unwanted.id) == leaseq.MessageCancelled(unwanted.id, running=True)

    assert client.watch_leases(queue, receipts, wait=60) == receipts[1:]
    assert client.extend(queue, receipts[1], 60).cancel_requested
    client.release(queue, receipts[1])
    assert client.get(queue, unwanted.id).state == "cancelled"


def test_a_message_is_due_when_it_was_last_told_to_be(client, queue):
    tomorrow = datetime.now(timezone(timedelta(hours=5))).replace(microsecond=0) + timedelta(days=1)
    sent = client.send(queue, "x", at=tomorrow)
    assert abs(client.get(queue, sent.id).due_at - tomorrow) < timedelta(seconds=1)
    later = tomorrow + timedelta(hours=1)
    assert abs(client.reschedule(queue, sent.id, at=later).due_at - later) < timedelta(seconds=1)
    assert client.receive(queue) == []
    client.reschedule(queue, sent.id, delay=0)
    assert len(client.receive(queue)) == 1


def test_the_clock_of_a_temporary_broker_can_be_advanced(make_client):
    with running_broker() as address:
        client = make_client(f"leaseq://{address}")
        client.create_queue("q")
        client.send("q", "x", delay=timedelta(hours=1))
        client.advance_clock(3600)
        assert len(client.receive("q")) == 1


def test_dead_letters_are_counted_filtered_redriven_and_purged(client, queue):
    dead = f"{queue}.dlq"
    for group, reason in ("a", "timeout"), ("a", "timeout at login"), ("b", "\udcff" * 999):
        client.send(queue, "x", group=group, headers={"group": group})
        (job,) = client.receive(queue)
        client.nack(queue, job.receipt, reason, detail="é" * 9000, permanent=True)

    first = client.peek(dead, max_messages=1)
    (failure,) = first.messages[0].failures
    assert (failure.reason, failure.detail, failure.attempt) == ("timeout", "é" * 4096, 1)
    assert str(os.getpid()) in failure.worker
    assert len(client.peek(dead, after=first.next, source_queue=queue).messages) == 2
    assert len(client.peek(dead, headers={"group": "b"}, state="ready").messages) == 1
    assert len(client.failure_summary(dead, group="a").reasons) == 2
    exact = client.purge(dead, reason="timeout", exact=True, dry_run=True)
    assert exact.summary.reasons == [leaseq.ReasonCount("timeout", queue, 1)]
    assert client.redrive(dead, dry_run=True).total == 3

    assert client.purge(dead, group="b").count == 1
    started = client.redrive(dead, rate=Rate(1, per=3600))
    assert started.id in [redrive.id for redrive in client.redrives()]
    assert client.cancel_redrive(started.id).state == "cancelled"


def test_every_setting_survives_the_round_trip(client, queue):
    settings = leaseq.QueueSettings(
        visibility_timeout=1.5,
        max_receive_count=None,
        dead_letter_queue=None,
        backoff=0.1,
        max_backoff=7,
        max_messages=8,
        max_bytes=9000,
        overflow="drop-oldest",
        ttl=100,
        on_expiry="drop",
        max_leased=11,
        max_leased_per_group=1,
        rate_limit=Rate(5, per=10),
        ordered=True,
        idempotency_window=13,
        age_target=14,
        owner="payments",
        worker_ceiling=15,
        retention=None,
        rate_limit_per_group=Rate(16, per=17),
        max_messages_per_group=18,
        breaker="group",
        breaker_max=19,
    )
    assert settings.keys() == leaseq.QueueSettings.__annotations__.keys()
    assert len(settings) == len(leaseq._wire.QueueSettings.DESCRIPTOR.fields)
    assert client.update_queue(queue, **settings).settings == settings
    assert client.update_queue(queue, rate_limit=None).settings["rate_limit"] is None


def test_a_queue_is_paused_listed_and_deleted(client, queue):
    client.send(queue, "x")
    paused = client.pause_queue(queue)
    assert (paused.paused, paused.stats.ready, paused.stats.ledger.accepted) == (True, 1, 1)
    assert client.queue(queue).forecast.diagnosis == "paused"
    assert not client.resume_queue(queue).paused
    assert queue in [it.name for it in client.queues()]
    client.delete_queue(queue)
    with pytest.raises(errors.QueueNotFound, match=queue):
        client.send(queue, "x")


def test_tickets_take_turns(client, queue):
    first, second = os.urandom(16), os.urandom(16)
    assert client.take_ticket(queue, first, job="a", lease=60, command="make").teller == 1
    assert client.take_ticket(queue, second, job="b", lease=60).teller is None
    served, waiting = client.line(queue).places
    assert (served.command, served.pid, waiting.job) == ("make", os.getpid(), "b")
    client.return_ticket(queue, first)
    assert client.renew_ticket(queue, second, wait=60).teller == 1


def test_a_single_broker_has_no_nodes(client):
    for call in client.cluster, lambda: client.add_node(1, "a:1"), lambda: client.remove_node(1):
        with pytest.raises(errors.Unsupported):
            call()
