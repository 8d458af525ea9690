"""Tasks that declare their schedules."""

import json
import os
import runpy
import subprocess
from datetime import datetime, time, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import leaseq
from leaseq import errors
from leaseq._tasks.job import closed_flow, scheduled_for

EXAMPLE = Path(__file__).parents[4] / "examples/python/nightly_report.py"


def app_with(schedule, runs=None):
    app = leaseq.App()

    @app.task(queue="chores", schedule=schedule)
    def sweep(room: str = "hall") -> None:
        runs.append((room, leaseq.current_job().scheduled_for))

    return app


def test_the_nightly_report_mails_once_when_its_thousand_pieces_are_done(leaseq_broker):
    app, client = runpy.run_path(str(EXAMPLE))["app"], leaseq_broker.client
    leaseq_broker.drain(app)
    due = client.schedule("reports.start_report").next_at.astimezone(ZoneInfo("Europe/Berlin"))
    assert due.time() in (time(2, 30), time(3))  # The second is for the night that has no 02:30.
    assert client.queue("pieces").stats.ledger.accepted == 0

    leaseq_broker.advance_clock(due - datetime.now(timezone.utc) + timedelta(seconds=1))
    leaseq_broker.drain(app, concurrency=50, timeout=120)

    (mail,) = client.peek("mail", state="acked").messages
    assert mail.result.decode() == f'"The report for {due.date()} is ready, in 1000 pieces"'
    assert client.queue("pieces").stats.ledger.acked == 1000


def test_a_job_has_the_schedules_arguments_and_the_time_that_it_is_for(leaseq_broker):
    runs, every = [], leaseq.Every(3600, missed="all", overlap="allow", arguments={"room": "attic"})
    app = app_with(every, runs)
    with leaseq_broker.worker(app):
        first = leaseq_broker.client.schedule("chores.sweep").next_at
    leaseq_broker.advance_clock(2.5 * 3600)
    leaseq_broker.drain(app)
    assert runs == [("attic", first), ("attic", first + timedelta(hours=1))]


def test_a_restart_keeps_a_schedule_a_change_replaces_it_and_a_removal_leaves_it(leaseq_broker):
    def after_a_start(schedule):
        leaseq_broker.drain(app_with(schedule))
        (found,) = leaseq_broker.client.schedules()
        return found

    first = after_a_start(leaseq.Every(3600, name="sweep"))
    assert after_a_start(leaseq.Every(3600, name="sweep")).next_at == first.next_at
    leaseq_broker.client.pause_schedule("sweep")
    changed = after_a_start(leaseq.Cron("@daily", name="sweep"))
    assert (changed.settings["cron"], changed.paused) == ("@daily", True)
    assert after_a_start(None).settings == changed.settings


def test_a_schedule_that_cannot_work_is_refused_where_it_is_declared():
    app = leaseq.App()

    def export(account: int) -> None: ...

    for schedule, error, cause in [
        (leaseq.Cron("@daily"), TypeError, "'account'.*arguments="),
        (leaseq.Cron("@daily", arguments={"account": 1, "acount": 1}), TypeError, "'acount'"),
        (leaseq.Every(5, overlap="no", arguments={"account": 1}), ValueError, "skip, allow"),
        ("@daily", TypeError, "leaseq.Cron"),
        (leaseq.Cron("@daily", timezone=2), TypeError, "name of its zone"),
    ]:
        with pytest.raises(error, match=cause):
            app.task(schedule=schedule)(export)

    schedule = leaseq.Every(5, name="same", arguments={"account": 1})
    app.task(schedule=schedule)(export)
    with pytest.raises(ValueError, match="'export' already has the schedule 'same'"):
        app.task(name="other", schedule=schedule)(export)


def test_a_scheduled_tasks_hints_may_name_a_class_that_is_defined_later(leaseq_broker):
    app, module = leaseq.App(), {}
    exec("def count() -> 'Later': ...", module)  # noqa: S102
    app.task(schedule=leaseq.Every(3600))(module["count"])
    module["Later"] = int
    leaseq_broker.drain(app)
    assert [it.name for it in leaseq_broker.client.schedules()] == ["default.count"]


def test_a_worker_does_not_start_with_a_bad_zone_or_arguments_that_do_not_fit(leaseq_broker):
    with pytest.raises(errors.InvalidArgument, match="chores.sweep.*Europe/Berlin"):
        leaseq_broker.drain(app_with(leaseq.Cron("@daily", timezone="Europe/Berln")))
    with pytest.raises(TypeError, match="chores.sweep.*room"):
        leaseq_broker.drain(app_with(leaseq.Every(5, arguments={"room": 7})))


def test_the_brokers_headers_are_read_in_each_form_and_others_count_as_absent():
    def read(text):
        return scheduled_for({"leaseq-scheduled-for": text})

    whole = datetime(2027, 1, 5, 1, 30, tzinfo=timezone.utc)
    assert read("2027-01-05T01:30:00Z") == whole
    assert read("2027-01-05T01:30:00.1Z") == whole + timedelta(milliseconds=100)
    assert read("soon") is read("0001-01-01T00:00:00+01:00") is None
    assert closed_flow({"leaseq-flow": "mine"}) is None


def test_a_worker_that_may_not_declare_goes_on_unless_it_sees_the_schedule_missing(
    workers, tmp_path, monkeypatch
):
    rights = {"admin": 'admin = "*"', "blind": 'consume = "*"'}
    rights["seeing"] = 'consume = "*"\nobserve = "*"'
    tokens = [f'[tokens.{it}]\nsecret = "{it * 4}"\n{rights[it]}\n' for it in rights]
    (tmp_path / "tokens").write_text("".join(tokens))
    (tmp_path / "chores.py").write_text(
        "import leaseq\napp = leaseq.App()\n"
        "app.task(name='sweep', schedule=leaseq.Every(3600))(lambda: None)"
    )

    def start_as(token):
        monkeypatch.setenv("LEASEQ_TOKEN", token * 4)
        return workers.run("--until-empty --concurrency 1", app="chores:app", cwd=tmp_path)

    binary = os.environ.get("LEASEQ_BINARY", "leaseq")
    command = [binary, "serve", "--temporary", "--json", "--until-stdin-closes"]
    command += ["--tokens-file", tmp_path / "tokens"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as broker:
        monkeypatch.setenv("LEASEQ_URL", json.loads(broker.stdout.readline())["url"])
        with leaseq.Client(token="admin" * 4) as admin:
            admin.create_queue("default")
            status, said = start_as("seeing")
            assert status == 1 and "there is no schedule 'default.sweep'" in said
            status, said = start_as("blind")
            assert status == 0 and "default.sweep was not declared" in said
            admin.create_schedule("default.sweep", queue="default", every=60)
            status, said = start_as("seeing")
            assert status == 0 and "default.sweep was not declared" in said
