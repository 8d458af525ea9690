"""Declaring, sending and following tasks."""

import asyncio
import json
import os
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pytest

import leaseq
from leaseq import errors


@pytest.fixture
def add(app):
    @app.task(queue="sums")
    def add(a: int, b: int = 1) -> int:
        return a + b

    return add


def test_a_task_is_a_header_and_named_arguments_and_its_result_is_json(add, app, leaseq_broker):
    handle = add.options(group="acme", headers={"by": "ada"}).options(priority=3).send(2, b=3)

    status = handle.status()
    assert (status.headers, status.group) == ({"task": "add", "by": "ada"}, "acme")
    assert (json.loads(status.body), status.priority) == ({"a": 2, "b": 3}, 3)
    with pytest.raises(TimeoutError, match="still ready"):
        handle.result(timeout=0.01)
    leaseq_broker.drain(app)
    assert (handle.status().result, add.handle(handle.id).result()) == (b"5", 5)
    assert not handle.cancel()
    assert add.send(1).status().group is None


def test_every_call_has_an_async_form(add, app, leaseq_broker):
    async def main():
        sent = await asyncio.gather(*(add.send_async(a) for a in range(50)))
        sent += await app.send_many_async([add.prepare(50)])
        late = await add.options(delay=3600).send_async(0)
        due = datetime.now(timezone.utc).replace(microsecond=0) + timedelta(minutes=30)
        assert await late.reschedule_async(at=due) == (await late.status_async()).due_at == due
        assert (await late.progress_async(), await late.cancel_async()) == (None, True)
        with leaseq_broker.worker(app, concurrency=8):
            return [await handle.result_async(30) for handle in sent]

    assert asyncio.run(main()) == list(range(1, 52))


def test_a_bulk_send_keeps_its_order_and_says_which_jobs_failed(add, app):
    app.queue("narrow", max_messages=1)
    narrow = add.options(queue="narrow")

    with pytest.raises(leaseq.NotAllSent, match="1 of 2502") as failed:
        app.send_many([narrow.prepare(0), *map(add.prepare, range(2500)), narrow.prepare(1)])

    first, *rest, last = failed.value.outcomes
    assert (first.queue, type(last)) == ("narrow", errors.QueueFull)
    assert json.loads(rest[2499].status().body) == {"a": 2499}


def test_a_handle_follows_the_jobs_that_replace_its_own(add, app, leaseq_broker):
    def send(key, a):
        return add.options(unique=leaseq.Unique(key, replace=True), delay=3600).send(a)

    kept, _, _ = (send("kept", a) for a in range(3))
    cancelled, latest = (send("cancelled", a) for a in range(2))

    kept.reschedule(delay=0)
    assert (cancelled.cancel(), cancelled.cancel()) == (True, True)
    leaseq_broker.drain(app)

    assert (add.handle(kept.id).result(0), latest.status().state) == (3, "cancelled")


def test_a_missing_queue_is_made_and_an_operator_s_is_left_alone(add, app, leaseq_broker, caplog):
    client = leaseq_broker.client
    app.queue("sums", max_receive_count=9)
    app.queue("theirs", max_receive_count=9)
    client.create_queue("theirs", max_receive_count=2)

    add.send(1)
    add.options(queue="theirs").send(1)
    leaseq_broker.drain(app)

    def settings(name):
        return [client.queue(name).settings[key] for key in ("max_receive_count", "retention")]

    assert (settings("sums"), settings("theirs")) == ([9, 86400], [2, None])
    assert "keeps its max_receive_count of 2" in caplog.text
    with pytest.raises(errors.QueueNotFound, match="does not declare"):
        add.options(queue="typo").send(1)


@pytest.mark.parametrize("name", ["sums.dlq", "failed"])
def test_a_declared_dead_letter_queue_is_not_served(app, leaseq_broker, name):
    app.queue("sums", **({} if name == "sums.dlq" else {"dead_letter_queue": name}))
    app.queue(name, owner="shop")

    @app.task(queue="sums")
    def refuse():
        raise leaseq.Permanent

    handle = refuse.send()
    leaseq_broker.drain(app)

    assert (handle.status().queue, len(handle.status().failures)) == (name, 1)


def test_the_fixture_takes_over_an_app_that_is_set_up_for_production(leaseq_broker):
    app = leaseq.App("leaseqs://127.0.0.1:1", token="s" * 16, ca_cert="missing.pem")
    handle = app.task(name="one")(lambda: 1).send()
    leaseq_broker.drain(app)

    assert handle.result(0) == 1


def test_a_hint_may_name_a_class_that_is_defined_later(app, leaseq_broker):
    hint = "Later" if sys.version_info >= (3, 14) else "'Later'"
    module = {"app": app}
    exec(f"@app.task\ndef double(it: {hint}) -> int: return it * 2\nLater = int", module)  # noqa: S102

    handle = module["double"].send(4)
    leaseq_broker.drain(app)

    assert handle.result(0) == 8


def test_a_token_that_may_not_create_queues_works_once_they_exist(tmp_path, workers, monkeypatch):
    operator, shop = "o" * 16, "s" * 16
    (tmp_path / "tokens.toml").write_text(
        f'[tokens.operator]\nsecret = "{operator}"\nadmin = "*"\n'
        f'[tokens.shop]\nsecret = "{shop}"\nsend = "*"\nconsume = "*"\nfollow = "*"\n'
    )
    binary = os.environ.get("LEASEQ_BINARY", "leaseq")
    serve = [binary, "serve", "--temporary", "--json", "--until-stdin-closes", "--tokens-file"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*serve, tmp_path / "tokens.toml"], **pipes) as broker:
        monkeypatch.setenv("LEASEQ_URL", json.loads(broker.stdout.readline())["url"])
        monkeypatch.setenv("LEASEQ_TOKEN", shop)
        monkeypatch.setattr(leaseq.App, "_test_url", None)
        pid = leaseq.App().task(name="pid")(lambda: 0)

        with pytest.raises(errors.QueueNotFound, match="leaseq queue create default"):
            pid.send()
        assert workers.run("--queue default")[0] == 1

        leaseq.Client(token=operator).create_queue("default", retention=60)
        handle = pid.send()
        assert workers.run("--queue default --concurrency 1 --until-empty")[0] == 0
        assert handle.result(0) > 0


def test_mistakes_are_refused_before_anything_is_sent(add, app, leaseq_broker):
    mistakes = {
        "missing a required argument": lambda: add.send(),
        "unexpected keyword": lambda: add.send(1, c=2),
        "no JSON form": lambda: add.send(object()),
        "not an option": lambda: add.options(countdown=5),
        "not a queue setting": lambda: app.queue("sums", retries=5),
        "by name": lambda: app.task(lambda *numbers: 0),
        "already the task": lambda: app.task(name="add")(lambda: 0),
        "not a message id": lambda: add.handle("7"),
        "yields once": lambda: app.middleware(lambda job: None),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises((TypeError, ValueError), match=cause):
            mistake()
    assert leaseq_broker.client.queues() == []


def test_a_task_is_a_plain_function_with_no_broker():
    app = leaseq.App("leaseq://127.0.0.1:1")

    @app.task
    def export(account: int):
        """Exports."""
        leaseq.current_job().progress("half")
        return account, leaseq.current_job().attempt

    @app.task
    async def name():
        return leaseq.current_job().task

    assert (export(7), asyncio.run(name()), export.__doc__) == ((7, 1), "name", "Exports.")
    with leaseq.Job(attempt=3) as job:
        assert (export(7), job.last_progress) == ((7, 3), "half")
        job.cancel()
        with pytest.raises(leaseq.Cancelled):
            export(7)
    with pytest.raises(LookupError):
        leaseq.current_job()
