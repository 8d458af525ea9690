"""The webhook service of examples/, with its rates measured at the receiving end."""

import importlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[4] / "examples/python/webhooks"
BACKLOG = 5_000
EVENTS = 8
"""Enough that four are still untried when the breaker must tell an outage from poison."""
ATTEMPTS = 3


@pytest.fixture
def demo(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return importlib.import_module("demo")


@pytest.fixture
def receiver(demo):
    with demo.running_receiver() as receiver:
        yield receiver


def test_200_tenants_are_kept_apart(demo, receiver, workers, leaseq_broker, until):
    def have_all(*tenants):
        return all(receiver.accepted(tenant) == EVENTS for tenant in tenants)

    def listed(only):
        return [group.name for group in client.groups("webhooks", only=only).groups]

    def dead_letters():
        return client.queue("webhooks").stats.ledger.moved_out

    client, quiet = leaseq_broker.client, [f"tenant-{n}" for n in range(197)]
    receiver.down.add("down")
    receiver.busy["busy"] = 3600
    demo.send(receiver, "flood", BACKLOG)
    for tenant in ["down", "busy", *quiet]:
        demo.send(receiver, tenant, EVENTS)
    # So that a short outage outlasts a job's attempts. The clock must not jump, as rates are real.
    client.update_queue("webhooks", max_receive_count=ATTEMPTS, backoff=0.1, max_backoff=0.1)
    workers.start("--concurrency 20 --processes 1", app="webhooks:app", cwd=EXAMPLE)

    # The flood was sent first, and holds nobody up.
    until(lambda: have_all(*quiet), seconds=60)
    assert receiver.accepted("flood") < BACKLOG / 10

    # One 429 has stopped its tenant, and no other.
    assert until(lambda: listed("paused")) == ["busy"]
    (refused,) = receiver.requests["busy"]
    assert (refused.status, client.get("webhooks", refused.id).state) == (429, "delayed")
    # The job has a delay of its own, beside its group's pause.
    client.reschedule("webhooks", refused.id, delay=0)
    client.resume_group("webhooks", "busy")

    # The outage lasts until some webhook has failed more often than its attempts allow.
    def most_failures():
        return max(Counter(it.id for it in receiver.requests["down"]).values(), default=0)

    until(lambda: dead_letters() or most_failures() > ATTEMPTS)
    assert dead_letters() == 0
    assert listed("breaker-open") == ["down"]
    assert client.queue("webhooks").breaker_reason == "http_503"
    receiver.down.clear()
    until(lambda: have_all("down", "busy"))
    assert dead_letters() == 0

    until(lambda: receiver.accepted("flood") > EVENTS)
    deepest = client.groups("webhooks").groups[0].name
    purged = client.purge("webhooks", group=deepest)
    assert deepest == "flood"
    assert BACKLOG - receiver.accepted("flood") <= purged.count < BACKLOG
    until(lambda: client.queue("webhooks").stats.groups == 0)

    assert len(receiver.requests) == 200
    assert {it: rate for it in receiver.requests if (rate := receiver.peak_rate(it)) > 5} == {}
    statuses = Counter(it.status for requests in receiver.requests.values() for it in requests)
    assert statuses[429] == 1


def test_the_receiver_refuses_and_counts_a_sixth_request_in_a_second(receiver, monkeypatch):
    times = [0.0, 0.6, 0.7, 0.8, 0.9, 1.1, 1.5, 2.6]
    with monkeypatch.context() as patch:
        patch.setattr("receiver.time", type("Clock", (), {"monotonic": iter(times).__next__}))
        statuses = [receiver.answer("acme", str(at))[0] for at in times]
    assert (statuses, receiver.peak_rate("acme")) == ([204] * 6 + [429, 204], 6)


def test_the_demo_runs_to_its_end(workers):
    workers.start("--concurrency 5 --processes 1", app="webhooks:app", cwd=EXAMPLE)
    command = [sys.executable, "demo.py", "--tenants", "5", "--backlog", "500", "--outage", "0"]
    printed = subprocess.check_output(command, cwd=EXAMPLE, text=True, timeout=60)
    assert "dead letters: 0\n" in printed and "The deepest group is 'flood'" in printed
