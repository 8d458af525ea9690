"""A real Celery worker."""

import contextlib
import subprocess
import sys
from pathlib import Path

import celery_app
from conftest import leaseq, until


@contextlib.contextmanager
def worker():
    command = [sys.executable, "-m", "celery", "-A", "celery_app", "worker", "--pool", "threads"]
    with subprocess.Popen(command, cwd=Path(__file__).parent) as process:
        try:
            yield
        finally:
            process.kill()


def holds(path, *lines):
    until(lambda: path.exists() and path.read_text().splitlines()[-1:] == [lines[-1]])
    assert path.read_text().splitlines() == list(lines)


def test_a_task_a_retry_and_a_worker_that_is_killed_in_mid_task(tmp_path):
    with worker():
        celery_app.add.delay(str(tmp_path / "sum"), 2, 3)
        holds(tmp_path / "sum", "5")
        celery_app.fail_once.delay(str(tmp_path / "tries"))
        holds(tmp_path / "tries", "try 0", "try 1")
        until(lambda: leaseq("stats", "celery")[0]["ledger"]["acked"] == 3)
        celery_app.hang_once.delay(str(tmp_path / "hang"))
        holds(tmp_path / "hang", "started")

    with worker():
        holds(tmp_path / "hang", "started", "started", "finished")
        until(lambda: leaseq("stats", "celery")[0]["ledger"]["acked"] == 4)


def test_its_visibility_timeout_applies_only_to_a_queue_that_it_creates(sqs):
    leaseq("queue", "create", "native")
    timeouts = {}
    for queue in ["native", "its-own"]:
        celery_app.add.apply_async(("unused", 1, 1), queue=queue)
        timeouts[queue] = leaseq("queue", "show", queue)[0]["settings"]["visibility_timeout"]
    assert timeouts == {"native": "30s", "its-own": "5s"}
