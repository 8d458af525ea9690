"""Tasks that postpone their group, and the test helpers beside pauses and breakers."""

import pytest

import leaseq
from leaseq._connection import endpoint


@pytest.fixture
def calls(app):
    """Sends jobs of a task whose first run postpones its group. Gives the list of runs."""
    runs = []

    @app.task
    def call(delay: float):
        job = leaseq.current_job()
        runs.append((job.group, job.attempt))
        if len(runs) == 1:
            raise leaseq.Postpone("rate_limited", delay=delay, whole_group=True)

    def send(groups, delay):
        for group in groups:
            call.options(group=group).send(delay)
        return runs

    return send


@pytest.mark.parametrize(("group", "delay"), [("acme", 3600), (None, 3600), ("acme", 86_400)])
def test_a_job_postpones_its_group_for_up_to_an_hour(app, leaseq_broker, calls, group, delay):
    runs = calls([group, group, "other"], delay)
    leaseq_broker.drain(app)
    leaseq_broker.advance_clock(3000)
    leaseq_broker.drain(app)
    assert runs == [(group, 1), ("other", 1)]

    leaseq_broker.advance_clock(601)
    leaseq_broker.drain(app)
    assert runs[2:] == [(group, 1)] * 2


def test_on_an_older_broker_the_job_is_postponed_alone(
    app, leaseq_broker, calls, monkeypatch, caplog
):
    leaseq_broker.client.create_queue("default", visibility_timeout=3600)
    monkeypatch.setattr(endpoint, "VERSION", 1)
    runs = calls(["acme", "acme"], 600)
    leaseq_broker.drain(app)

    assert (len(runs), leaseq_broker.client.queue("default").stats.delayed) == (2, 1)
    assert "postponed without its group" in caplog.text


def test_drain_leaves_the_jobs_of_a_paused_queue(app, leaseq_broker):
    handle = app.task(name="one")(lambda: 1).send()
    leaseq_broker.client.pause_queue("default", duration=600)
    leaseq_broker.drain(app)
    assert handle.status().state == "ready"

    leaseq_broker.advance_clock(601)
    leaseq_broker.drain(app)
    assert handle.result(0) == 1


@pytest.mark.parametrize("scope", ["queue", "group"])
def test_drain_ends_at_an_open_breaker_and_runs_a_probe_that_is_due(app, leaseq_broker, scope):
    app.queue("default", breaker=scope, backoff=600, max_backoff=600)
    is_down = True

    @app.task
    def call():
        if is_down:
            raise ConnectionError

    app.send_many(call.prepare() for _ in range(20))
    leaseq_broker.drain(app)
    queue = leaseq_broker.client.queue("default")
    assert queue.breaker_reason == "ConnectionError" and queue.stats.ready > 0

    is_down = False
    leaseq_broker.advance_clock(1200)
    leaseq_broker.drain(app)
    assert leaseq_broker.client.queue("default").stats.ledger.acked == 20
