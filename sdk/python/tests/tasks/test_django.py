"""The backend for django.tasks, which needs Django 6 and so Python 3.12."""

import asyncio
import importlib
import json
from datetime import datetime, timedelta, timezone

import pytest

pytest.importorskip("django.tasks")

from django.tasks import signals
from django.tasks.exceptions import TaskResultDoesNotExist

import leaseq.django


@pytest.fixture
def shop(leaseq_broker, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "shop_settings")
    leaseq.django.app()
    return importlib.import_module("shop_tasks")


def test_a_worker_runs_django_s_tasks_and_keeps_their_results(shop, workers):
    added = shop.add.enqueue(1, 2, start=4)
    retried = asyncio.run(shop.second_time.aenqueue())
    failed = shop.parse.enqueue("{")
    assert shop.add.get_result(added.id).status == "READY"

    assert workers.run("--concurrency 1 --until-empty", app="leaseq.django:app")[0] == 0

    for result in (added, retried, failed):
        result.refresh()
    assert (added.status, added.return_value, added.attempts) == ("SUCCESSFUL", 7, 1)
    assert added.enqueued_at - timedelta(seconds=1) < added.finished_at
    assert (retried.return_value, retried.attempts) == ([retried.id, "builtins.KeyError"], 2)
    assert (failed.status, failed.errors[0].exception_class) == ("FAILED", json.JSONDecodeError)
    assert "json.loads(text)" in failed.errors[0].traceback


def test_priority_run_after_and_signals_hold(shop, leaseq_broker):
    heard = []

    def hear(signal, task_result, **_):
        if signal is not signals.task_enqueued or task_result.args == [0]:
            heard.append((task_result.args[0], task_result.status))

    for signal in (signals.task_enqueued, signals.task_started, signals.task_finished):
        signal.connect(hear)
    later = shop.add.using(run_after=datetime.now(timezone.utc) + timedelta(hours=1)).enqueue(9)
    for priority in (-100, -1, 0, 1, 100):
        shop.add.using(priority=priority).enqueue(priority)
    leaseq_broker.drain(leaseq.django.app())

    ran = [(n, status) for n in (100, 1, 0, -1, -100) for status in ("RUNNING", "SUCCESSFUL")]
    assert heard == [(0, "READY"), *ran]
    leaseq_broker.advance_clock(3601)
    leaseq_broker.drain(leaseq.django.app())
    assert shop.add.get_result(later.id).return_value == 9


def test_a_task_postpones_its_tenants_group(shop, leaseq_broker):
    refused = shop.call.enqueue(tenant="acme", is_refused=True)
    behind, other = shop.call.enqueue(tenant="acme"), shop.call.enqueue(tenant="other")
    leaseq_broker.drain(leaseq.django.app())

    for result in (refused, behind, other):
        result.refresh()
    assert (refused.status, refused.errors, behind.status) == ("READY", [], "READY")
    assert other.return_value == "other"


@pytest.mark.parametrize("id", ["", "7", "default:7", "default:" + "f" * 16, "other:" + "0" * 16])
def test_an_unknown_id_does_not_exist(shop, id):
    shop.add.enqueue()
    with pytest.raises(TaskResultDoesNotExist):
        shop.add.get_result(id)


def test_a_path_that_is_no_task_is_not_called(shop, leaseq_broker, tmp_path):
    app = leaseq.django.app()
    handle = app._tasks["django"].send("os.mkdir", [str(tmp_path / "made")], {})
    leaseq_broker.drain(app)

    assert (handle.status().has_ended, (tmp_path / "made").exists()) == (False, False)
