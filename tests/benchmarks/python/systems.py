"""The three systems: how each is served, sent to and worked, and the settings that it may try."""

import asyncio
import contextlib
import importlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import leaseq
import redis

PYTHON = shlex.quote(sys.executable)
SENDS_AT_ONCE = 1024


@dataclass(frozen=True)
class Setting:
    """One way of running a system's jobs: the workers to start, and what to send them."""

    name: str
    commands: list[str]
    fill: Callable[[int], object]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class System:
    name: str
    jobs: int
    """A backlog that takes it a few seconds."""
    sends: dict[str, tuple[Callable[[int], object], int]]
    """Each way of sending, with a count that takes about a second."""
    settings: list[Setting]
    unfinished: Callable[[], int]
    """The jobs that its server has not had an ack for."""
    clear: Callable[[], object]


@contextlib.contextmanager
def running(command: str, env: dict[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        shlex.split(command),
        cwd=Path(__file__).parent,
        env={**os.environ, **(env or {})},
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(call: Callable[[], object]) -> None:
    for _ in range(200):
        with contextlib.suppress(leaseq.Error, redis.ConnectionError):
            call()
            return
        time.sleep(0.05)
    call()


@contextlib.contextmanager
def servers() -> Iterator[None]:
    """A broker that syncs every step, and a Valkey that writes nothing to disk."""
    port, valkey_port = free_port(), free_port()
    os.environ["LEASEQ_URL"] = f"leaseq://127.0.0.1:{port}"
    os.environ["VALKEY_URL"] = f"redis://127.0.0.1:{valkey_port}"
    binary = shlex.quote(os.environ.get("LEASEQ_BINARY", "leaseq"))
    with (
        tempfile.TemporaryDirectory() as folder,
        running(
            f"{binary} serve --listen 127.0.0.1:{port} --http-listen 127.0.0.1:0",
            {"LEASEQ_DATA_DIR": folder, "LEASEQ_LOG": "error"},
        ),
        running(f"valkey-server --bind 127.0.0.1 --port {valkey_port} --save '' --appendonly no"),
    ):
        wait_for(leaseq.Client().connect)
        wait_for(redis.from_url(os.environ["VALKEY_URL"]).ping)
        yield


def one_at_a_time(send: Callable[[int], object]) -> Callable[[int], None]:
    def send_all(count: int) -> None:
        for number in range(count):
            send(number)

    return send_all


def leaseq_system(processes: int) -> System:
    tasks = importlib.import_module("leaseq_app")
    app = tasks.app
    tasks.empty.send(0)

    def in_bulk(task: leaseq.Task | leaseq.AsyncTask) -> Callable[[int], object]:
        return lambda count: app.send_many(task.prepare(number=n) for n in range(count))

    async def concurrently(count: int) -> None:
        async def sender() -> None:
            for number in numbers:
                await tasks.empty.send_async(number=number)

        numbers = iter(range(count))
        await asyncio.gather(*(sender() for _ in range(SENDS_AT_ONCE)))

    def unfinished() -> int:
        stats = app.client.queue("default").stats
        return stats.ready + stats.leased + stats.delayed

    worker = f"{PYTHON} -m leaseq worker leaseq_app:app --log-level warning -p {processes}"
    return System(
        name="leaseq",
        jobs=80_000,
        sends={
            "blocking": (one_at_a_time(lambda number: tasks.empty.send(number=number)), 2_000),
            "asyncio": (lambda count: asyncio.run(concurrently(count)), 25_600),
            "bulk": (in_bulk(tasks.empty), 50_000),
        },
        settings=[
            Setting(f"{kind} tasks, {at_once} at once", [f"{worker} -c {at_once}"], in_bulk(task))
            for kind, task, at_once in [
                ("plain", tasks.empty, 1024),
                ("plain", tasks.empty, 2048),
                ("async", tasks.empty_async, 1024),
            ]
        ],
        unfinished=unfinished,
        clear=lambda: app.client.purge("default"),
    )


def dramatiq_system(processes: int) -> System:
    valkey = redis.from_url(os.environ["VALKEY_URL"])
    send = one_at_a_time(importlib.import_module("dramatiq_app").empty.send)
    worker = f"{PYTHON} -m dramatiq dramatiq_app --log-file {os.devnull} --processes {processes}"
    return System(
        name="Dramatiq",
        jobs=12_000,
        sends={"blocking": (send, 3_000)},
        settings=[
            Setting(
                f"{threads} threads, prefetch {prefetch}",
                [f"{worker} --threads {threads}"],
                send,
                {"dramatiq_queue_prefetch": str(prefetch)},
            )
            for threads, prefetch in [(8, 16), (1, 1000), (4, 1000)]
        ],
        unfinished=lambda: valkey.hlen("dramatiq:default.msgs"),
        clear=valkey.flushall,
    )


def celery_system(processes: int) -> System:
    valkey = redis.from_url(os.environ["VALKEY_URL"])
    send = one_at_a_time(importlib.import_module("celery_app").empty.delay)
    worker = (
        f"{PYTHON} -m celery --quiet -A celery_app worker --without-gossip --without-mingle "
        "--without-heartbeat --prefetch-multiplier 128"
    )
    as_root = {"C_FORCE_ROOT": "1", "PYTHONWARNINGS": "ignore"}
    solo = [f"{worker} --pool solo -n solo{number}" for number in range(processes)]
    return System(
        name="Celery",
        jobs=3_000,
        sends={"blocking": (send, 1_500)},
        settings=[
            Setting("prefork", [f"{worker} -c {processes}"], send, as_root),
            Setting("solo workers", solo, send, as_root),
        ],
        unfinished=lambda: valkey.llen("celery") + valkey.hlen("unacked"),
        clear=valkey.flushall,
    )
