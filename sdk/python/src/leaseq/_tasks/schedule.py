"""The schedule that a task declares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._calls.schedule import Missed, Overlap, ScheduleSettings, encode_schedule
from .._values import Duration
from .task import TASK_HEADER, BaseTask


@dataclass(frozen=True, kw_only=True)
class _Options:
    missed: Missed = "latest"
    """What is sent of the times that are a minute late or more, as after downtime."""
    overlap: Overlap = "skip"
    """What a time does while the previous job waits or runs."""
    arguments: Mapping[str, object] = field(default_factory=dict)
    """The task's arguments, which are the same in every job."""
    name: str | None = None
    """The schedule's name in the broker. The default is `QUEUE.TASK`."""


@dataclass(frozen=True)
class Cron(_Options):
    """Runs a task at the times of a cron expression, such as `30 2 * * *` or `@daily`."""

    expression: str
    timezone: str = field(default="UTC", kw_only=True)
    """An IANA name, such as `Europe/Berlin`."""


@dataclass(frozen=True)
class Every(_Options):
    """Runs a task at an interval, which begins when a worker first declares it."""

    interval: Duration


def declare(task: BaseTask[Any, Any], schedule: Cron | Every) -> tuple[str, ScheduleSettings]:
    """Its name and settings in the broker, which is left to judge the expression and the zone."""
    if isinstance(schedule, Cron):
        settings = ScheduleSettings(cron=schedule.expression, timezone=schedule.timezone)
    elif isinstance(schedule, Every):
        settings = ScheduleSettings(every=schedule.interval)
    else:
        raise TypeError(f"a schedule is a leaseq.Cron or a leaseq.Every, not {schedule!r}")
    try:
        body = task._signature.encode_arguments((), dict(schedule.arguments))
    except TypeError as error:
        raise TypeError(f"{error}; a schedule gives only its arguments={{...}}") from None
    settings |= {
        "queue": task.queue,
        "body": body,
        "headers": {TASK_HEADER: task.name},
        "missed": schedule.missed,
        "overlap": schedule.overlap,
    }
    encode_schedule(settings)
    return schedule.name or f"{task.queue}.{task.name}", settings
