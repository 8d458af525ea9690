"""A child's work: takes jobs from the supervisor and runs them, as many at once as it is given.

One thread reads the channel. Plain tasks run on the thread that calls `run`, and on more threads
when there are more jobs. Async tasks and hooks share one event loop, on a thread of its own.

Each outcome is written at once, since the next job may hold the GIL or crash the process.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import inspect
import logging
import queue
import socket
import threading
from collections.abc import Awaitable, Callable

from .. import _limits as limits
from .._tasks.app import App
from .._tasks.job import Job
from .._tasks.outcomes import Cancelled, Cause
from . import channel
from .attempt import Attempt
from .forks import ForkGuard
from .threads import JobThreads

log = logging.getLogger("leaseq.worker")

INTERRUPT_AFTER = 0.4
"""The seconds that a plain task has to notice by itself that it must stop."""


class Runner:
    """`on_fatal` is called if the supervisor is gone or one of the runner's threads fails."""

    def __init__(self, app: App, connection: socket.socket, on_fatal: Callable[[], None]) -> None:
        self._app, self._connection, self._on_fatal = app, connection, on_fatal
        self._write_lock = threading.Lock()
        self._forks = ForkGuard()
        self._running: dict[int, Attempt] = {}
        self._threads = JobThreads(self._run_plain_job, self._end, self._start_thread)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._loop_thread: threading.Thread | None = None
        self._loop_ends = asyncio.Event()
        self._asyncio_tasks: set[asyncio.Task[None]] = set()
        self._context = contextvars.Context()
        self.takes_signals = False

    def run(self) -> None:
        """Returns once the supervisor has asked for that, and the stop hooks have run."""
        try:
            for hook in self._app._start_hooks:
                self._call_hook(hook)
            # Each job starts from a copy, so none sees what another has set.
            self._context = contextvars.copy_context()
            self._start_thread("leaseq-channel", self._read)
            self._write(channel.frame(channel.READY))
            self._threads.run()
            for hook in reversed(self._app._stop_hooks):
                try:
                    self._call_hook(hook)
                except Exception:
                    log.exception("a stop hook failed")
        finally:
            if self._loop is not None and self._loop_thread is not None:
                self._loop.call_soon_threadsafe(self._loop_ends.set)
                self._loop_thread.join()

    def on_stop_signal(self, *_: object) -> None:
        """The supervisor leads a shutdown, so this process only notes the signal."""
        for attempt in list(self._running.values()):
            attempt.was_signalled = True

    def on_interrupt_signal(self, *_: object) -> None:
        if any(attempt.is_interrupted_here() for attempt in list(self._running.values())):
            raise Cancelled

    def _read(self) -> None:
        frames = channel.FrameReader()
        while received := self._receive():
            plain_attempts: list[Attempt] = []
            async_attempts: list[Attempt] = []
            for kind, key, fields, body in frames.feed(received):
                if kind == channel.RUN:
                    attempt = self._accept(key, channel.job_from_frame(fields), body)
                    (async_attempts if attempt.is_async else plain_attempts).append(attempt)
                elif kind == channel.STOP:
                    self._stop(key, fields[0])
                else:
                    self._threads.close()
                    return
            if plain_attempts:
                self._threads.add(plain_attempts)
            if async_attempts:
                self._event_loop().call_soon_threadsafe(
                    self._start_async, async_attempts, context=self._context.copy()
                )
        self._threads.close()
        self._on_fatal()

    def _receive(self) -> bytes:
        try:
            return self._connection.recv(1 << 16)
        except OSError:
            return b""

    def _write(self, frame: bytes) -> None:
        # If the supervisor is gone, the thread that reads finds out.
        with self._write_lock, contextlib.suppress(OSError):
            self._connection.sendall(frame)

    def _accept(self, key: int, job: Job, body: bytes) -> Attempt:
        job._report = functools.partial(self._report_progress, key)
        attempt = self._running[key] = Attempt(self._app, key, job, body, self._forks)
        return attempt

    def _report_progress(self, key: int, text: str) -> None:
        if not self._forks.is_in_fork:
            self._write(channel.frame(channel.PROGRESS, key, text[: limits.PROGRESS_BYTES + 1]))

    def _end(self, attempt: Attempt, outcome: channel.Outcome) -> None:
        del self._running[attempt.key]
        self._write(channel.ended_frame(attempt.key, outcome))

    def _stop(self, key: int, cause: Cause) -> None:
        if (attempt := self._running.get(key)) is None:
            return
        attempt.job.cancel(cause)
        if attempt.is_async:
            self._event_loop().call_soon_threadsafe(attempt.cancel_async)
        else:
            timer = threading.Timer(INTERRUPT_AFTER, attempt.interrupt, [self.takes_signals])
            timer.daemon = True
            timer.start()

    def _run_plain_job(self, attempt: Attempt) -> channel.Outcome:
        return self._context.copy().run(attempt.run)

    def _start_async(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            task = asyncio.create_task(self._run_async_job(attempt))
            self._asyncio_tasks.add(task)
            task.add_done_callback(self._asyncio_tasks.discard)

    async def _run_async_job(self, attempt: Attempt) -> None:
        self._end(attempt, await attempt.run_async())

    def _call_hook(self, hook: Callable[[], object]) -> None:
        async def wait(awaitable: Awaitable[object]) -> None:
            with self._forks:
                await awaitable

        with self._forks:
            returned = hook()
        if inspect.isawaitable(returned):
            asyncio.run_coroutine_threadsafe(wait(returned), self._event_loop()).result()

    def _event_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            started: queue.SimpleQueue[asyncio.AbstractEventLoop] = queue.SimpleQueue()

            async def serve() -> None:
                started.put(asyncio.get_running_loop())
                await self._loop_ends.wait()

            self._loop_thread = self._start_thread("leaseq-asyncio", lambda: asyncio.run(serve()))
            self._loop = started.get()
        return self._loop

    def _start_thread(self, name: str, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except BaseException:
                log.exception("the thread %s failed", name)
                self._on_fatal()

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        return thread
