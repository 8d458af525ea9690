"""Handles, and what is left of a message that has ended."""

import threading

import pytest

import leaseq
from leaseq import Unique, errors

from .support import PATIENCE

REPLACE = Unique("u", replace=True)


def test_a_handle_goes_on_to_the_message_that_replaced_its_own(client, queue):
    first = client.send(queue, "a", unique=REPLACE, delay=600)
    handle = client.handle(queue, first.id)
    second = client.send(queue, "b", unique=REPLACE)
    assert handle.status().id == second.id
    *_, fourth = (client.send(queue, body, unique=REPLACE) for body in "cd")
    assert handle.reschedule(delay=60).id == fourth.id
    fifth = client.send(queue, "e", unique=REPLACE)
    assert handle.cancel().id == fifth.id
    with pytest.raises(errors.MessageEnded):
        handle.reschedule(delay=0)
    with pytest.raises(leaseq.NoResult, match=f"{fifth.id} is cancelled"):
        handle.result()


def test_a_wait_for_a_result_outlasts_a_replacement(client, observer, queue):
    def replace_and_work():
        observer.send(queue, "b", unique=REPLACE)
        (job,) = observer.receive(queue)
        observer.ack(queue, job.receipt, result=job.body)

    handle = client.handle(queue, client.send(queue, "a", unique=REPLACE).id)
    with pytest.raises(TimeoutError, match="still ready"):
        handle.result(0.01)
    worker = threading.Timer(0.1, replace_and_work)
    worker.start()
    assert handle.result(PATIENCE) == b"b"
    worker.join()


def test_a_missing_result_is_explained(client, queue):
    silent, large, failed = (
        client.handle(queue, it.id) for it in client.send_batch(queue, [""] * 3)
    )
    receipts = [job.receipt for job in client.receive(queue, max_messages=3)]
    client.ack_batch(queue, receipts[:2], results={receipts[1]: bytes(20 << 20)})
    client.nack(queue, receipts[2], "no such account", permanent=True)

    assert silent.result() == b""
    with pytest.raises(leaseq.NoResult, match="was acked, but its result is lost"):
        large.result()
    with pytest.raises(leaseq.NoResult, match="dead_lettered.*no such account") as failure:
        failed.result()
    assert failure.value.status.source_queue == queue


def test_an_unknown_id_names_the_retention_that_would_have_kept_it(client, queue):
    client.update_queue(queue, retention=None)
    with pytest.raises(errors.NoRetention):
        client.send(queue, "x", awaited=True)
    sent = client.send(queue, "x")
    acked = client.ack(queue, client.receive(queue)[0].receipt, result="lost")
    assert type(acked.not_stored) is errors.NoRetention
    with pytest.raises(errors.MessageNotFound, match="retention"):
        client.get(queue, sent.id)
