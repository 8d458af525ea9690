"""A worker's calls to the broker, repeated through outages of any length."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

from .._calls import settings
from .._calls.lease import Acked
from .._calls.message import Delivery
from .._calls.schedule import ScheduleSettings
from .._tasks.app import App
from ..errors import Error, Forbidden, NoRetention, QueueNotFound, ScheduleNotFound, Unsupported

log = logging.getLogger("leaseq.worker")

T = TypeVar("T")

WARNING_GAP = 10
"""The least seconds between two warnings of an outage, however many calls it holds up."""
SIGNAL_LAG = 1
"""A signal for every process of a service may reach the supervisor this long after a child."""

Acks = dict[bytes, bytes]
"""The receipts of finished jobs, with their results. An empty result stands for none."""


class Link:
    """Also owns the supervisor's asyncio tasks. `on_failure` is given what any of them raises."""

    def __init__(self, app: App, on_failure: Callable[[BaseException], None]) -> None:
        self.app, self.client = app, app.async_client
        self._on_failure = on_failure
        self._tasks: set[asyncio.Task[Any]] = set()
        self._warned_at = -math.inf
        self._without_retention: set[str] = set()
        self.stopping = asyncio.Event()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self._on_failure(error)

    async def close(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)
        await self.client.close()

    async def is_about_to_stop(self) -> bool:
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), SIGNAL_LAG)
        return self.stopping.is_set()

    @property
    def keeps_results(self) -> bool:
        """An older broker knows nothing of results, progress and cancels."""
        return self.client.broker is None or self.client.broker.protocol_version >= 2

    async def retry(self, call: Callable[[], Awaitable[T]]) -> T:
        """Makes a call until it works, or fails in a way that no retry can help."""
        pause = 0.05
        while True:
            kept_results = self.keeps_results
            try:
                return await call()
            except Error as error:
                met_older_broker = (
                    isinstance(error, Unsupported) and kept_results > self.keeps_results
                )
                if not error.retryable and not met_older_broker:
                    raise
                if time.monotonic() > self._warned_at + WARNING_GAP:
                    self._warned_at = time.monotonic()
                    log.warning("repeating a call until the broker takes it: %s", error)
                await asyncio.sleep(pause * random.uniform(0.5, 1))
                pause = min(pause * 2, 1)

    async def create_queue(self, name: str) -> None:
        await self.retry(lambda: self.app._create_queue(self.client, name))

    async def prepare_queue(self, name: str) -> None:
        """Creates the queue if it is missing, and otherwise says how it differs from the app's."""
        try:
            queue = await self.retry(lambda: self.client.queue(name))
        except QueueNotFound:
            return await self.create_queue(name)
        declared = settings.decode(settings.encode(self.app._queues.get(name, {})))
        for setting, value in declared.items():
            if (actual := queue.settings.get(setting)) != value:
                text = "queue %s keeps its %s of %r, though the app declares %r"
                log.warning(text, name, setting, actual, value)

    async def declare_schedule(self, name: str, declared: ScheduleSettings) -> None:
        """Without the right to, the worker goes on, unless it can see that the schedule is missing."""
        try:
            await self.retry(lambda: self.client.create_schedule(name, replace=True, **declared))
        except Forbidden as refusal:
            try:
                with contextlib.suppress(Forbidden):
                    await self.retry(lambda: self.client.schedule(name))
            except ScheduleNotFound:
                raise Forbidden(
                    f"there is no schedule {name!r}, and this token may not create it; "
                    f"start a worker once with one that has admin on queue {declared['queue']!r}"
                ) from refusal
            log.warning(
                "schedule %s was not declared, and may differ from the app's: %s", name, refusal
            )
        except Error as error:
            error.message = f"schedule {name!r}: {error.message}"
            raise

    async def ack_and_receive(
        self, queue: str, acks: Acks, count: int, wait: float, lease: float | None
    ) -> list[Delivery]:
        """Empties `acks` once the broker has answered."""
        outcome = await self.retry(
            lambda: self.client.ack_and_receive(
                queue,
                acks,
                results=self._results(acks),
                max_messages=count,
                wait=wait,
                visibility_timeout=lease,
            )
        )
        acks.clear()
        self.log_acks(queue, outcome.acked)
        return outcome.deliveries

    async def ack(self, queue: str, acks: Acks) -> None:
        async def call() -> list[Acked | Error]:
            outcomes = await self.client.ack_batch(queue, acks, results=self._results(acks))
            for outcome in outcomes:
                if isinstance(outcome, Error) and (
                    outcome.retryable or type(outcome) is Unsupported
                ):
                    raise outcome
            return outcomes

        try:
            self.log_acks(queue, await self.retry(call))
        except Error as error:
            self.log_acks(queue, [error])

    def _results(self, acks: Acks) -> Acks | None:
        return {key: data for key, data in acks.items() if data} if self.keeps_results else None

    def log_acks(self, queue: str, outcomes: Iterable[Acked | Error]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Error):
                log.warning("a finished job could not be acked, and may run again: %s", outcome)
            elif outcome.not_stored is None:
                continue
            elif not isinstance(outcome.not_stored, NoRetention):
                log.warning("a result in %s was not stored: %s", queue, outcome.not_stored)
            elif queue not in self._without_retention:
                self._without_retention.add(queue)
                log.warning("results in %s are not stored: %s", queue, outcome.not_stored)
