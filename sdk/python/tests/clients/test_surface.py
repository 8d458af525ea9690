"""The package keeps up with the protocol, and keeps out of its users' way."""

import inspect
import re
from pathlib import Path

import pytest
from google.protobuf import descriptor_pool

import leaseq
from leaseq import _wire as wire
from leaseq._connection.call import Call
from leaseq._connection.producer import KEPT_PRODUCERS, MOST_REMEMBERED, Producer, Producers

REPOSITORY = Path(__file__).parents[4]


def test_both_clients_have_the_same_calls():
    def calls(client):
        methods = inspect.getmembers(client, inspect.isfunction)
        return {
            name: list(inspect.signature(method).parameters.values())
            for name, method in methods
            if not name.startswith("_")
        }

    assert calls(leaseq.Client) == calls(leaseq.AsyncClient)


def test_each_documented_error_code_has_a_class():
    page = (REPOSITORY / "docs/protocol.md").read_text()
    documented = dict(re.findall(r"^\| `(\w+)` \| (yes|no) \|", page, re.MULTILINE))
    classes = [kind for _, kind in inspect.getmembers(leaseq.errors, inspect.isclass)]
    known = {kind.code: "yes" if kind.retryable else "no" for kind in classes}
    assert len(documented) > 30
    assert documented.items() <= known.items()


def test_a_program_may_load_its_own_copy_of_the_proto_files():
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName(wire.Hello.DESCRIPTOR.full_name)


def test_one_unanswered_frame_holds_a_producers_window_until_it_is_finished():
    producer = Producer()
    slow, messages = producer.number(1), 1
    while producer.has_room:
        producer.finish(producer.number(1000))
        messages += 1000
        assert producer.lowest_unanswered == slow and messages <= MOST_REMEMBERED
    producer.finish(slow)
    assert producer.has_room and producer.lowest_unanswered == producer.number(1)


def test_idle_producers_are_forgotten_and_busy_ones_are_not():
    producers = Producers()

    def of(queue):
        return producers.of(Call(wire.ClientFrame(send=wire.Send(queue=queue)), "results", wait=1))

    busy, idle = of("busy"), of("idle")
    busy.number(1)
    for queue in range(KEPT_PRODUCERS):
        of(str(queue))
    assert of("busy") is busy and of("idle") is not idle
