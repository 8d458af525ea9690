"""A real broker for a test, and a worker in the test's own process.

With pytest, ask for the fixture `leaseq_broker`. Elsewhere, write `with TemporaryBroker() as ...`.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from . import _limits as limits
from ._calls.group import Group
from ._calls.queue import Queue
from ._client import Client
from ._tasks.app import App
from ._values import Duration, seconds
from ._worker.options import Options
from ._worker.process import Process
from ._worker.runner import Runner
from ._worker.supervisor import Supervisor

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["TemporaryBroker"]


class TemporaryBroker:
    """Runs `leaseq serve --temporary`, from LEASEQ_BINARY or else PATH.

    While it runs, LEASEQ_URL names it, and every `App` uses it whatever URL it was given.
    """

    url: str
    client: Client

    def __enter__(self) -> Self:
        binary = os.environ.get("LEASEQ_BINARY") or shutil.which("leaseq")
        if binary is None:
            raise FileNotFoundError("put the program leaseq on PATH, or name it in LEASEQ_BINARY")
        command = [binary, "serve", "--temporary", "--json", "--until-stdin-closes"]
        with contextlib.ExitStack() as stack:
            broker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            stack.enter_context(broker)
            stack.callback(broker.kill)
            assert broker.stdout is not None
            if not (line := broker.stdout.readline()):
                raise RuntimeError(f"{binary} serve --temporary ended with status {broker.wait()}")
            self.url = json.loads(line)["url"]
            self.client = stack.enter_context(Client(self.url))
            stack.callback(_point_at, os.environ.get("LEASEQ_URL"), App._test_url)
            _point_at(self.url, self.url)
            self._stack = stack.pop_all()
        self._seconds_ahead = 0.0
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def advance_clock(self, by: Duration) -> None:
        """Moves the broker's time on, for delays, backoffs, leases, pauses, schedules and the like."""
        self.client.advance_clock(by)
        self._seconds_ahead += seconds(by, "by")

    @contextlib.contextmanager
    def worker(self, app: App, *, concurrency: int = 1) -> Iterator[None]:
        """Runs the app's tasks in the background, with its hooks and middleware.

        They run on threads of this process, so they see the test's mocks. Leaving the block stops
        and releases the jobs that are running.
        """
        with self._worker(app, concurrency):
            yield

    def drain(self, app: App, *, concurrency: int = 1, timeout: Duration = 30) -> None:
        """Runs a worker until no job is ready or running.

        Delayed jobs and retries stay, and so do the jobs that a pause or an open breaker holds back.
        """
        ends, served = time.monotonic() + seconds(timeout, "timeout"), app._served_queues()
        with self._worker(app, concurrency) as working:
            while busy := self._busy_queues(served):
                if working.done():
                    break
                if time.monotonic() > ends:
                    raise TimeoutError(f"jobs are still ready or running in {', '.join(busy)}")
                time.sleep(0.005)

    def _busy_queues(self, names: list[str]) -> list[str]:
        """Reads them twice, since a flow's closing message is sent just after its last ack."""

        def read() -> dict[str, Queue]:
            return {it.name: it for it in self.client.queues() if it.name in names}

        before = read()
        if busy := [name for name, queue in before.items() if self._is_busy(queue)]:
            return busy
        self.advance_clock(0)  # It returns once all that is due has happened.
        return [
            name
            for name, queue in read().items()
            if self._is_busy(queue)
            or name not in before
            or queue.stats.ledger != before[name].stats.ledger
        ]

    def _is_busy(self, queue: Queue) -> bool:
        stats = queue.stats
        if stats.leased:
            return True
        if not stats.ready or self._is_held_back(queue):
            return False
        if not (stats.groups_paused or stats.groups_breaker_open):
            return True
        listed = self.client.groups(queue.name, max_groups=limits.BATCH)
        return listed.total > len(listed.groups) or any(
            it.leased or (it.ready and not self._is_held_back(it)) for it in listed.groups
        )

    def _is_held_back(self, it: Queue | Group) -> bool:
        if it.paused or it.breaker is None or it.breaker.next_probe_at is None:
            return it.paused
        return it.breaker.next_probe_at.timestamp() > time.time() + self._seconds_ahead

    @contextlib.contextmanager
    def _worker(self, app: App, concurrency: int) -> Iterator[Future[None]]:
        app._check()
        options = Options(queues=app._served_queues(), concurrency=concurrency, processes=1)
        threads, started, leave = _Threads(app), threading.Event(), threading.Event()

        async def work() -> None:
            supervisor = Supervisor(app, threads, options)
            leaving = asyncio.get_running_loop().run_in_executor(None, leave.wait)
            leaving.add_done_callback(lambda _: supervisor.end_grace())
            serving = asyncio.create_task(supervisor.serving.wait())
            serving.add_done_callback(lambda _: started.set())
            try:
                await supervisor.run()
            finally:
                leave.set()

        with ThreadPoolExecutor(1, "leaseq-supervisor") as executor:
            working = executor.submit(lambda: asyncio.run(work()))
            working.add_done_callback(lambda _: started.set())
            try:
                # A test may move the clock next, so the app's schedules must be there by then.
                started.wait()
                yield working
            finally:
                leave.set()
        if threads.failure is not None:
            raise threads.failure
        working.result()


def _point_at(url: str | None, test_url: str | None) -> None:
    App._test_url = test_url
    if url is None:
        os.environ.pop("LEASEQ_URL", None)
    else:
        os.environ["LEASEQ_URL"] = url


class _Threads:
    """Launches threads in place of child processes."""

    def __init__(self, app: App) -> None:
        self._app = app
        self.failure: BaseException | None = None

    async def launch(self, connection: socket.socket) -> Process:
        child = _Thread(connection)

        def run() -> None:
            try:
                Runner(self._app, connection, on_fatal=child.kill).run()
            except BaseException as error:  # noqa: BLE001
                self.failure = error
            finally:
                child.kill()
                connection.close()

        threading.Thread(target=run, name="leaseq-job-1", daemon=True).start()
        return child


class _Thread:
    """A thread cannot be killed, so one that will not stop is cut off and left behind."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._loop, self._ended = asyncio.get_running_loop(), asyncio.Event()

    async def wait(self) -> int:
        await self._ended.wait()
        return 0

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(RuntimeError):  # The worker has ended, and closed its loop.
            self._loop.call_soon_threadsafe(self._ended.set)
