"""Backups, clusters and crashes, which need brokers that keep their data."""

import contextlib
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

import leaseq
from leaseq._calls import follow

from .support import BINARY, PATIENCE, bodies, until


def free_addresses(count):
    """A cluster's nodes must know each other's ports before they start."""
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]


@contextlib.contextmanager
def serving(folder, address, *arguments, keep=False):
    ports = ["--listen", address, "--http-listen", "127.0.0.1:0"]
    command = [BINARY, "serve", "--data-dir", folder, *ports, *arguments]
    with subprocess.Popen(command, env={"PATH": os.environ["PATH"]}) as broker:
        try:
            yield
        finally:
            broker.kill()
    if not keep:
        shutil.rmtree(folder)


def connected(client):
    with contextlib.suppress(leaseq.errors.Unavailable):
        return client.connect()


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    addresses = free_addresses(3)
    peers = ",".join(f"{id}={address}" for id, address in enumerate(addresses))
    with contextlib.ExitStack() as stack:
        for id, address in enumerate(addresses):
            folder = tmp_path_factory.mktemp("node")
            stack.enter_context(serving(folder, address, "--node-id", str(id), "--peers", peers))
        client = stack.enter_context(leaseq.Client(f"leaseq://{','.join(addresses)}"))
        until(lambda: connected(client))
        until(lambda: all(n.role != "learner" and not n.trouble for n in client.cluster().nodes))
        yield addresses


def test_any_node_leads_to_the_leader_or_describes_the_cluster(make_client, nodes):
    for id, address in enumerate(nodes):
        seen = make_client(f"leaseq://{address}").cluster()
        assert seen.answered_by == seen.leader.id
        assert [node.address for node in seen.nodes] == nodes
        assert make_client(f"leaseq://{address}", any_node=True).cluster().answered_by == id


def test_a_backup_can_be_restored(make_client, nodes, tmp_path):
    client, queue = make_client(f"leaseq://{','.join(nodes)}"), tmp_path.name
    sent = [os.urandom(1 << 20) for _ in range(10)]
    client.create_queue(queue)
    client.send_batch(queue, sent)

    chunks = [chunk.data for chunk in client.backup()]

    assert len(chunks) > 1
    (tmp_path / "backup").write_bytes(b"".join(chunks))
    restore = [BINARY, "restore", tmp_path / "backup", "--data-dir", tmp_path / "data"]
    subprocess.run(restore, check=True, timeout=PATIENCE)
    (address,) = free_addresses(1)
    with serving(tmp_path / "data", address):
        restored = make_client(f"leaseq://{address}")
        until(lambda: connected(restored))
        assert bodies(restored, queue) == sent


def test_a_wait_outlasts_a_crash_and_the_clients_own_timeout(make_client, tmp_path, monkeypatch):
    (address,) = free_addresses(1)
    worker = make_client(f"leaseq://{address}")
    hasty = make_client(f"leaseq://{address}", timeout=0.5)
    with serving(tmp_path / "data", address, keep=True):
        until(lambda: connected(worker) and connected(hasty))
        worker.create_queue("q", retention=3600, visibility_timeout=3600)
        sent = worker.send("q", "x")
        (job,) = worker.receive("q")
        worker.extend("q", job.receipt, 3600, progress="half")
    monkeypatch.setattr("leaseq._limits.WAIT_SECONDS", 0.05)
    monkeypatch.setattr(follow, "Call", calls := Mock(wraps=follow.Call))

    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(hasty.get, "q", sent.id, wait=PATIENCE)
        until(lambda: calls.call_count > 1 or waiting.done())
        with serving(tmp_path / "data", address):
            worker.ack("q", job.receipt, result="done")
            status = waiting.result()

    assert (status.state, status.progress, status.result) == ("acked", "half", b"done")
