"""The schedule that a task declares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._calls.schedule import Missed, Overlap, ScheduleSettings, encode_schedule
from .._values import Duration
from . import codec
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


class Declared(NamedTuple):
    """A task's schedule, with its name and settings in the broker."""

    name: str
    task: BaseTask[Any, Any]
    arguments: dict[str, object]
    settings: ScheduleSettings

    def check(self) -> None:
        """This waits for the worker's start, since hints may name classes that are defined later."""
        try:
            self.task._signature.encode_arguments((), self.arguments)
        except ValueError as error:
            raise TypeError(f"the arguments of schedule {self.name!r}: {error}") from None


def declare(task: BaseTask[Any, Any], schedule: Cron | Every) -> Declared:
    """The broker is left to judge the expression and the zone."""
    if isinstance(schedule, Cron):
        if not (isinstance(schedule.expression, str) and isinstance(schedule.timezone, str)):
            raise TypeError(f"a cron expression and the name of its zone are text: {schedule!r}")
        settings = ScheduleSettings(cron=schedule.expression, timezone=schedule.timezone)
    elif isinstance(schedule, Every):
        settings = ScheduleSettings(every=schedule.interval)
    else:
        raise TypeError(f"a schedule is a leaseq.Cron or a leaseq.Every, not {schedule!r}")
    arguments = dict(schedule.arguments)
    try:
        task._signature.check_call((), arguments)
    except TypeError as error:
        raise TypeError(f"{error}; a schedule gives only its arguments={{...}}") from None
    settings |= {
        "queue": task.queue,
        "body": codec.encode(arguments),
        "headers": {TASK_HEADER: task.name},
        "missed": schedule.missed,
        "overlap": schedule.overlap,
    }
    encode_schedule(settings)
    return Declared(schedule.name or f"{task.queue}.{task.name}", task, arguments, settings)
