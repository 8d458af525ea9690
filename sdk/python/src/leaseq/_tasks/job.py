"""One run of a task, as the task sees it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from contextvars import ContextVar, Token
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import TYPE_CHECKING

from .._calls.message import Failure
from .._values import Duration, seconds
from . import codec
from .outcomes import Cancelled, Cause, JobError, Postpone, Retry

if TYPE_CHECKING:
    from typing_extensions import Self

UNKNOWN_TASK_SECONDS = 15 * 60
"""For this long after its first delivery or last run, a task that a worker lacks uses no attempt."""

CURRENT: ContextVar[Job | None] = ContextVar("leaseq_job", default=None)


def _now() -> datetime:
    return datetime.now(timezone.utc)


@dataclass(frozen=True, slots=True, kw_only=True)
class ClosedFlow:
    """How a flow ended, as its closing job sees it."""

    id: str
    succeeded: int = 0
    failed: int = 0
    incomplete: bool = False
    """Its deadline came before it was sealed, or before all its members had ended."""
    cancelled: bool = False


@dataclass(eq=False, kw_only=True)
class Job:
    """The job that `current_job()` gives. In a unit test, make one and call the task within it:

    with leaseq.Job(attempt=3) as job:
        export(account=7)
    assert job.last_progress == "half"
    """

    id: str = "0" * 16
    """The same in every attempt, so outputs that are named after it make a rerun harmless."""
    queue: str = ""
    task: str = ""
    attempt: int = 1
    """Counts from 1."""
    group: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    sent_at: datetime = field(default_factory=_now)
    first_received_at: datetime = field(default_factory=_now)
    failures: list[Failure] = field(default_factory=list)
    last_progress: str | None = None
    """The latest that this attempt or an earlier one reported, which can serve as a checkpoint."""
    scheduled_for: datetime | None = None
    """If a schedule sent it: the time that it is for, in UTC, however late it runs."""
    flow: str | None = None
    """The id of the flow that it is a member of."""
    closed_flow: ClosedFlow | None = None
    """The flow that it is the closing job of."""

    def __post_init__(self) -> None:
        self._cause: Cause | None = None
        # Whether the task has learnt of the cause. If not, it may still finish and succeed.
        self._is_told = False
        self._is_async = False
        # While the task holds this, no exception is raised in its thread from outside.
        self._lock = threading.RLock()
        self._wake: threading.Event | None = None
        self._report: Callable[[str], None] | None = None
        self._tokens: list[Token[Job | None]] = []

    @property
    def cancelled(self) -> Cause | None:
        """Why the job must stop, if it must. Once it has seen that, what it returns is no result."""
        if (cause := self._cause) is not None:
            with self._lock:
                self._is_told = True
        return cause

    def progress(self, progress: object) -> None:
        """Reports up to 4 KiB of text, or another value as JSON. It does not wait for the broker.

        In a plain task that must stop, it then raises `Cancelled`, once.
        """
        text = progress if isinstance(progress, str) else codec.encode(progress).decode()
        with self._lock:
            self.last_progress = text
            if self._report is not None:
                self._report(text)
            if not self._is_told and not self._is_async and self.cancelled:
                raise Cancelled

    def sleep(self, duration: Duration) -> None:
        """Like `time.sleep`, but raises `Cancelled` as soon as the job must stop."""
        with self._lock:
            wake = self._wake = self._wake or threading.Event()
        if self._cause is None:
            wake.wait(seconds(duration, "duration"))
        if self.cancelled:
            raise Cancelled

    def cancel(self, cause: Cause = "cancel") -> None:
        """Marks the job as one that must stop, for a unit test. `Handle.cancel` cancels real ones."""
        self._cause = self._cause or cause
        if self._wake is not None:
            self._wake.set()

    def __enter__(self) -> Self:
        self._tokens.append(CURRENT.set(self))
        return self

    def __exit__(self, *exception: object) -> None:
        CURRENT.reset(self._tokens.pop())


def current_job() -> Job:
    """The job that this thread or asyncio task is running."""
    job = CURRENT.get()
    if job is None:
        raise LookupError("no job is running here; to use one in another thread, pass it there")
    return job


def scheduled_for(headers: dict[str, str]) -> datetime | None:
    """Any sender can write the header, so one that is not a time counts as absent."""
    if (text := headers.get("leaseq-scheduled-for")) is None:
        return None
    # Before Python 3.11, `fromisoformat` takes neither a Z nor a short fraction.
    form = "%Y-%m-%dT%H:%M:%S.%f" if "." in text else "%Y-%m-%dT%H:%M:%S"
    try:
        return datetime.strptime(text, f"{form}%z").astimezone(timezone.utc)
    except (ValueError, OverflowError):
        return None


def closed_flow(headers: dict[str, str]) -> ClosedFlow | None:
    if "leaseq-flow" not in headers:
        return None
    try:
        return ClosedFlow(
            id=headers["leaseq-flow"],
            succeeded=int(headers["leaseq-flow-succeeded"]),
            failed=int(headers["leaseq-flow-failed"]),
            incomplete="leaseq-flow-incomplete" in headers,
            cancelled="leaseq-flow-cancelled" in headers,
        )
    except (KeyError, ValueError):
        return None


def unknown_task(job: Job, name: str) -> JobError:
    """A deploy may be under way, so a newer worker is given some time to take the job."""
    ran_at = [failure.at for failure in job.failures if failure.reason != "unknown_task"]
    waited = (_now() - max([job.first_received_at, *ran_at])).total_seconds()
    error: JobError = Retry("unknown_task")
    if waited < UNKNOWN_TASK_SECONDS:
        error = Postpone("unknown_task", delay=min(max(waited / 2, 1), 30))
    error.args = (f"this worker has no task {name!r:.200}",)
    return error


class JobLogFilter(logging.Filter):
    """Gives each record `job_id` and `job_task` for a format to use. Outside a job both are "-"."""

    def filter(self, record: logging.LogRecord) -> bool:
        job = CURRENT.get()
        record.job_id, record.job_task = (job.id, job.task) if job else ("-", "-")
        return True
