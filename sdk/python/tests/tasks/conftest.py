import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import leaseq


def wait_until(condition, seconds=30):
    ends = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < ends, "it never happened"
        time.sleep(0.01)
    return value


class Workers:
    """Workers of the app in jobs.py, and what their tasks have noted."""

    until = staticmethod(wait_until)

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        (folder / "events").touch()

    def start(self, flags="", app="jobs:app", cwd=Path(__file__).parent, **options):
        command = [sys.executable, "-m", "leaseq", "worker", app, *flags.split()]
        env = {**os.environ, "EVENTS": str(self.folder / "events")}
        self.processes.append(subprocess.Popen(command, env=env, cwd=cwd, text=True, **options))
        return self.processes[-1]

    def run(self, flags="", **options):
        worker = self.start(flags, stderr=subprocess.PIPE, **options)
        said = worker.communicate(timeout=30)[1]
        return worker.returncode, said

    def events(self, start=""):
        lines = (self.folder / "events").read_text().splitlines()
        return [line for line in lines if line.startswith(start)]

    def wait_for(self, start, count=1):
        """The last words of the events that begin so, once there are enough."""
        wait_until(lambda: len(self.events(start)) >= count)
        return [line.split()[-1] for line in self.events(start)]

    def open(self, gate):
        (self.folder / gate).touch()

    def wait_until_gone(self, pid):
        def is_gone():
            state = subprocess.run(
                ["ps", "-o", "stat=", "-p", pid], capture_output=True, check=False
            )
            return state.stdout.strip()[:1] in (b"", b"Z")

        wait_until(is_gone)


@pytest.fixture
def workers(leaseq_broker, tmp_path):
    workers = Workers(tmp_path)
    yield workers
    for process in workers.processes:
        process.kill()
        process.wait()


@pytest.fixture
def app(leaseq_broker):
    return leaseq.App()


@pytest.fixture
def until():
    return wait_until
