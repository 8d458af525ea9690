"""The export service of examples/, under uvicorn, on a broker with a data folder."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest

import leaseq

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

EXAMPLE = Path(__file__).parents[4] / "examples/python/exports"


class Broker:
    def __init__(self, folder, address, until):
        self.folder, self.address, self.until = folder, address, until

    def start(self):
        command = [os.environ.get("LEASEQ_BINARY", "leaseq"), "serve"]
        command += ["--data-dir", self.folder, "--listen", self.address]
        command += ["--http-listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(command)
        self.until(self.is_up)

    def is_up(self):
        with contextlib.suppress(leaseq.errors.Unavailable), leaseq.Client() as client:
            return client.connect()

    def crash(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def broker(workers, tmp_path, monkeypatch, until):
    # A socket that is bound and does not listen keeps the port for the broker through its restarts.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        broker = Broker(tmp_path / "data", f"127.0.0.1:{reserved.getsockname()[1]}", until)
        monkeypatch.setenv("LEASEQ_URL", f"leaseq://{broker.address}")
        broker.start()
        yield broker
        broker.crash()


@pytest.fixture
def web(broker, tmp_path, monkeypatch):
    """Makes a request of the service, and gives the status and the body."""

    def request(method, path, account="acme"):
        connection = HTTPConnection(*address, timeout=60)
        try:
            connection.request(method, path, headers={"Account": account})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    monkeypatch.setenv("EXPORTS_FOLDER", str(tmp_path / "exported"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, fd = listener.getsockname(), listener.fileno()
        command = [sys.executable, "-m", "uvicorn", "api:api", "--no-access-log", "--fd", str(fd)]
        server = subprocess.Popen(command, cwd=EXAMPLE, pass_fds=[fd])
    yield request
    server.kill()
    server.wait()


def test_an_export_comes_through_a_deploy_and_a_crash(
    broker, web, workers, tmp_path, monkeypatch, until
):
    allowed_rows = tmp_path / "rows"
    monkeypatch.setenv("ROWS", str(allowed_rows))
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLE), prepend=os.pathsep)

    def start_worker():
        return workers.start("--concurrency 2 --grace 0s --cleanup 1m", app="paced_exports:app")

    def report(export):
        return json.loads(web("GET", export)[1])

    def run_to_row(rows):
        allowed_rows.write_text(str(rows))
        until(lambda: report(wanted)["rows_done"] == report(unwanted)["rows_done"] == rows)

    wanted, unwanted = (
        "/exports/" + json.loads(web("POST", f"/exports?rows={rows}")[1])["id"]
        for rows in (800, 500_000)
    )
    allowed_rows.touch()
    old_worker = start_worker()
    run_to_row(200)
    assert web("GET", f"{wanted}/file")[0] == 409
    assert web("GET", wanted, "other")[0] == web("DELETE", wanted, "other")[0] == 404
    assert web("GET", "/exports/nonsense")[0] == 404

    old_worker.terminate()
    assert old_worker.wait(30) == 0
    assert report(wanted) == {"state": "ready", "rows_done": 200, "last_failure": None}
    new_worker = start_worker()
    run_to_row(400)
    read = [tmp_path / f"read-{first}-{new_worker.pid}" for first in (100, 200)]
    assert [page.exists() for page in read] == [False, True]

    broker.crash()
    allowed_rows.write_text("600")
    until((tmp_path / f"read-600-{new_worker.pid}").exists)
    broker.start()
    run_to_row(600)

    assert web("DELETE", unwanted)[0] == 202
    assert report(f"{unwanted}?wait=30")["state"] == "cancelled"
    allowed_rows.write_text("800")
    ended = report(f"{wanted}?wait=30")
    assert ended == {"state": "acked", "rows_done": 800, "last_failure": None}

    broker.crash()
    broker.start()

    assert web("GET", f"{wanted}/file") == (200, "".join(f"acme,{n}\n" for n in range(800)))
    assert web("DELETE", wanted)[0] == 409
    assert len(list((tmp_path / "exported").iterdir())) == 1
