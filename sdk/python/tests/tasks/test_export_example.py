"""The export service of examples/, on a broker with a data folder."""

import importlib
import os
import socket
import subprocess
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import leaseq

EXAMPLE = Path(__file__).parents[4] / "examples/python/exports"


class Broker:
    def __init__(self, folder, until):
        self.folder, self.until = folder, until
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"leaseq://{self.address}"

    def start(self):
        binary = os.environ.get("LEASEQ_BINARY", "leaseq")
        addresses = ["--listen", self.address, "--http-listen", "127.0.0.1:0"]
        self.process = subprocess.Popen([binary, "serve", "--data-dir", self.folder, *addresses])
        self.until(self.is_up)

    def is_up(self):
        try:
            with leaseq.Client(self.url) as client:
                return client.connect()
        except leaseq.errors.Unavailable:
            return None

    def crash(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def broker(workers, tmp_path, monkeypatch, until):
    broker = Broker(tmp_path / "data", until)
    monkeypatch.setenv("LEASEQ_URL", broker.url)
    monkeypatch.setattr(leaseq.App, "_test_url", broker.url)
    broker.start()
    yield broker
    broker.crash()


def test_an_export_comes_through_a_deploy_and_a_crash(
    broker, workers, tmp_path, monkeypatch, until
):
    monkeypatch.setenv("EXPORTS_FOLDER", str(tmp_path / "exported"))
    monkeypatch.syspath_prepend(EXAMPLE)

    def start_worker():
        return workers.start("--concurrency 2 --grace 0s", app="tasks:app", cwd=EXAMPLE)

    def rows_done(export):
        return web.get(export).json()["rows_done"]

    with TestClient(importlib.import_module("api").api, headers={"Account": "acme"}) as web:
        old_worker = start_worker()
        wanted, unwanted = (
            "/exports/" + web.post("/exports", params={"rows": rows}).json()["id"]
            for rows in (8_000, 500_000)
        )
        until(lambda: rows_done(wanted) and rows_done(unwanted))
        assert web.get(f"{wanted}/file").status_code == 409
        for method in ("GET", "DELETE"):
            assert web.request(method, wanted, headers={"Account": "other"}).status_code == 404
        assert web.get("/exports/nonsense").status_code == 404

        old_worker.terminate()
        assert old_worker.wait(30) == 0
        assert web.get(wanted).json()["state"] == "ready"
        before_deploy = rows_done(wanted)
        start_worker()
        until(lambda: rows_done(wanted) != before_deploy)
        assert rows_done(wanted) > before_deploy

        broker.crash()
        broker.start()

        assert web.delete(unwanted).status_code == 202
        assert web.get(unwanted, params={"wait": 30}).json()["state"] == "cancelled"
        report = web.get(wanted, params={"wait": 30}).json()
        assert report == {"state": "acked", "rows_done": 8_000, "last_failure": None}

        broker.crash()
        broker.start()

        assert web.get(f"{wanted}/file").text == "".join(f"acme,{n}\n" for n in range(8_000))
        assert web.delete(wanted).status_code == 409
        assert len(list((tmp_path / "exported").iterdir())) == 1
