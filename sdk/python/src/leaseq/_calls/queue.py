"""Managing queues, and reading their figures."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from datetime import datetime
from typing import TYPE_CHECKING

from .. import _wire as wire
from .._connection.call import Call
from .._values import UNLIMITED, Duration, millis, optional_time
from .caller import Caller
from .settings import QueueSettings, decode, encode, version_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True, slots=True)
class Ledger:
    """A queue's counters. At every moment:

    accepted + moved_in =
        ready + leased + delayed + held + acked + moved_out + dropped + expired + purged
    """

    accepted: int
    moved_in: int
    acked: int
    moved_out: int
    dropped: int
    expired: int
    purged: int
    rejected: int
    """Sends that were refused."""
    deduplicated: int
    """Sends that repeated an earlier one."""


@dataclass(frozen=True, slots=True)
class QueueStats:
    """What a queue holds. Ages are in seconds."""

    ready: int
    leased: int
    delayed: int
    held: int
    bytes: int
    """The size of their bodies and headers."""
    oldest_age: float
    """The age of the oldest unfinished message, from when it was first due."""
    oldest_ready_age: float
    ledger: Ledger
    finished: int
    """The finished messages that its retention keeps. They are outside the ledger."""
    finished_bytes: int
    groups: int
    """The groups that have messages."""
    groups_paused: int
    groups_breaker_open: int


@dataclass(frozen=True, slots=True)
class Forecast:
    """What a queue's recent rates say of its future.

    A figure is None while there is too little data for it. Times are in seconds, and `math.inf`
    means "never at this rate". A worker is room for one job.
    """

    diagnosis: str
    """Stable and snake_case, such as `draining`."""
    explanation: str
    arrival_rate: float | None
    completion_rate: float | None
    job_time: float | None
    workers: float | None
    utilisation: float | None
    retry_share: float | None
    expected_wait: float | None
    drain_time: float | None
    workers_advised: int


@dataclass(frozen=True, slots=True)
class Breaker:
    """The circuit breaker of a queue or a group."""

    state: str
    """`closed`, `checking`, `open` or `recovering`. A newer broker may have others."""
    opened_at: datetime | None
    """None unless it is open, as is `next_probe_at`."""
    next_probe_at: datetime | None


@dataclass(frozen=True, slots=True)
class Queue:
    """A queue, as it was when the broker answered."""

    name: str
    settings: QueueSettings
    paused: bool
    stats: QueueStats
    forecast: Forecast
    resumes_at: datetime | None
    """When the pause ends by itself, if it does."""
    breaker: Breaker | None
    """None unless one breaker covers the whole queue."""
    breaker_reason: str | None
    """While its breaker or any group's is open: the commonest reason of the latest failures."""


class QueueCalls(Caller):
    async def create_queue(self, name: str, **settings: Unpack[QueueSettings]) -> Queue:
        """Makes a queue and its dead-letter queue. Settings that are not given take their defaults.

        Creating it again with the same settings succeeds; with others it is `QueueExists`.
        """
        encoded = encode(settings)
        frame = wire.ClientFrame(create_queue=wire.CreateQueue(name=name, settings=encoded))
        return await self._call_for_queue(frame, version_of(encoded))

    async def update_queue(self, name: str, **settings: Unpack[QueueSettings]) -> Queue:
        """Changes the given settings, and keeps the rest."""
        encoded = encode(settings)
        frame = wire.ClientFrame(update_queue=wire.UpdateQueue(name=name, settings=encoded))
        return await self._call_for_queue(frame, version_of(encoded))

    async def queue(self, name: str) -> Queue:
        """One queue's settings and figures."""
        return await self._call_for_queue(wire.ClientFrame(get_queue=wire.GetQueue(name=name)))

    async def queues(self) -> list[Queue]:
        """Every queue, by name."""
        reply = await self._call(Call(wire.ClientFrame(list_queues=wire.ListQueues()), "queues"))
        return [_queue_from_wire(queue) for queue in reply.queues.queues]

    async def pause_queue(self, name: str, *, duration: Duration | None = None) -> Queue:
        """Stops a queue's deliveries for `duration`, or until it is resumed.

        It still takes sends, and running leases go on. A new pause replaces the old one.
        """
        for_ms = None if duration is None else millis(duration, "duration")
        frame = wire.ClientFrame(pause_queue=wire.PauseQueue(name=name, paused=True, for_ms=for_ms))
        return await self._call_for_queue(frame, 1 if duration is None else 2)

    async def resume_queue(self, name: str) -> Queue:
        """Ends a queue's pause, but not its groups'. If its breaker is open, a probe goes out."""
        request = wire.PauseQueue(name=name, paused=False)
        return await self._call_for_queue(wire.ClientFrame(pause_queue=request))

    async def delete_queue(self, name: str) -> None:
        """Deletes a queue with its messages. Its dead-letter queue stays.

        A repeat could delete a new queue of the same name, so a lost reply is `OutcomeUnknown`.
        """
        frame = wire.ClientFrame(delete_queue=wire.DeleteQueue(name=name))
        await self._call(Call(frame, "done", safe_to_repeat=False))

    async def _call_for_queue(self, frame: wire.ClientFrame, version: int = 1) -> Queue:
        return _queue_from_wire((await self._call(Call(frame, "queue", version=version))).queue)


def _queue_from_wire(queue: wire.Queue) -> Queue:
    return Queue(
        name=queue.name,
        settings=decode(queue.settings),
        paused=queue.paused,
        stats=_stats_from_wire(queue.stats),
        forecast=_forecast_from_wire(queue.forecast),
        resumes_at=optional_time(queue, "resumes_at_ms"),
        breaker=breaker_from_wire(queue),
        breaker_reason=queue.breaker_reason or None,
    )


def breaker_from_wire(owner: wire.Queue | wire.Group) -> Breaker | None:
    if not owner.HasField("breaker"):
        return None
    return Breaker(
        state=owner.breaker.state,
        opened_at=optional_time(owner.breaker, "opened_at_ms"),
        next_probe_at=optional_time(owner.breaker, "next_probe_at_ms"),
    )


def _stats_from_wire(stats: wire.QueueStats) -> QueueStats:
    return QueueStats(
        ready=stats.ready,
        leased=stats.leased,
        delayed=stats.delayed,
        held=stats.held,
        bytes=stats.bytes,
        oldest_age=stats.oldest_age_ms / 1000,
        oldest_ready_age=stats.oldest_ready_age_ms / 1000,
        ledger=Ledger(*(getattr(stats.ledger, field.name) for field in fields(Ledger))),
        finished=stats.finished,
        finished_bytes=stats.finished_bytes,
        groups=stats.groups,
        groups_paused=stats.groups_paused,
        groups_breaker_open=stats.groups_breaker_open,
    )


def _forecast_from_wire(forecast: wire.Forecast) -> Forecast:
    present: dict[str, float] = {field.name: value for field, value in forecast.ListFields()}

    def span(name: str) -> float | None:
        if name not in present:
            return None
        return math.inf if present[name] == UNLIMITED else present[name] / 1000

    return Forecast(
        diagnosis=forecast.diagnosis or "unknown",
        explanation=forecast.explanation,
        arrival_rate=present.get("arrival_rate"),
        completion_rate=present.get("completion_rate"),
        job_time=span("job_time_ms"),
        workers=present.get("workers"),
        utilisation=present.get("utilisation"),
        retry_share=present.get("retry_share"),
        expected_wait=span("expected_wait_ms"),
        drain_time=span("drain_ms"),
        workers_advised=forecast.workers_advised,
    )
