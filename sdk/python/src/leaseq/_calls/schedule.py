"""Schedules, by which the broker sends a message at set times."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, cast

from .. import _wire as wire
from .._connection.call import Call
from .._values import Duration, choice_to_wire, millis, optional_time, show_id, to_bytes
from ..errors import InvalidArgument, ScheduleNotFound
from .caller import Caller, outcomes_of, succeeded
from .new_message import NewMessage, encode_template
from .send import Sent, sent_from_wire

if TYPE_CHECKING:
    from typing_extensions import Unpack

Missed: TypeAlias = Literal["latest", "all", "skip"]
Overlap: TypeAlias = Literal["skip", "allow"]

_MISSED: dict[wire.Missed, Missed] = {
    wire.MISSED_LATEST: "latest",
    wire.MISSED_ALL: "all",
    wire.MISSED_SKIP: "skip",
}
_OVERLAP: dict[wire.Overlap, Overlap] = {wire.OVERLAP_SKIP: "skip", wire.OVERLAP_ALLOW: "allow"}


class ScheduleSettings(TypedDict, total=False):
    """The keywords that set a schedule. A new one needs `queue`, and `cron` or `every`."""

    queue: str
    cron: str
    """Five fields, or six with seconds first, or a name such as `@daily`."""
    timezone: str
    """The IANA name of the zone of `cron`. The default is UTC."""
    every: Duration
    """The first time is this long after it is set."""
    body: bytes | str
    headers: Mapping[str, str]
    priority: int
    group: str
    missed: Missed
    """What is sent of the times that are a minute late or more. The default is `latest`."""
    overlap: Overlap
    """What a time does while the previous message waits or runs. The default is `skip`."""


@dataclass(frozen=True, slots=True)
class Schedule:
    """A schedule, as it was when the broker answered."""

    name: str
    settings: ScheduleSettings
    paused: bool
    next_at: datetime | None
    """None while it is paused."""
    last_at: datetime | None
    last_message: str | None
    """The id of the last message that it sent."""
    sent: int
    triggered: int
    """The part of `sent` that `trigger_schedule` asked for."""
    skipped: int
    skipped_by_cause: dict[str, int]
    skipped_since_sent: int
    late: float
    """How many seconds ago `next_at` was, or 0."""
    cause: str | None
    """Why it is not sending: `paused`, `overlap`, `clock`, or the code of its send's error."""
    explanation: str | None


class ScheduleCalls(Caller):
    async def create_schedule(
        self, name: str, *, replace: bool = False, **settings: Unpack[ScheduleSettings]
    ) -> Schedule:
        """Makes a schedule. Creating it again with the same settings succeeds.

        With other settings it is `ScheduleExists`, unless `replace` is set. The schedule then gets
        these, and defaults for the rest, and keeps its counts and its pause.
        """
        request = wire.CreateSchedule(
            name=name, settings=encode_schedule(settings), replace=replace
        )
        return await self._call_for_schedule(wire.ClientFrame(create_schedule=request))

    async def update_schedule(self, name: str, **settings: Unpack[ScheduleSettings]) -> Schedule:
        """Changes the given settings, and keeps the rest."""
        request = wire.UpdateSchedule(name=name, settings=encode_schedule(settings))
        return await self._call_for_schedule(wire.ClientFrame(update_schedule=request))

    async def schedule(self, name: str) -> Schedule:
        """One schedule's settings and counts."""
        request = wire.GetSchedule(name=name)
        return await self._call_for_schedule(wire.ClientFrame(get_schedule=request))

    async def schedules(self) -> list[Schedule]:
        """Every schedule whose queue the caller may observe, by name."""
        found: list[Schedule] = []
        cursor = ""
        while True:
            frame = wire.ClientFrame(list_schedules=wire.ListSchedules(cursor=cursor))
            page = (await self._call(Call(frame, "schedules", version=2))).schedules
            found += map(_schedule_from_wire, page.schedules)
            if not page.HasField("next_cursor"):
                return found
            cursor = page.next_cursor

    async def pause_schedule(self, name: str) -> Schedule:
        """Makes a schedule skip its times."""
        request = wire.PauseSchedule(name=name, paused=True)
        return await self._call_for_schedule(wire.ClientFrame(pause_schedule=request))

    async def resume_schedule(self, name: str) -> Schedule:
        """Lets a paused schedule send again, from its next time on."""
        request = wire.PauseSchedule(name=name, paused=False)
        return await self._call_for_schedule(wire.ClientFrame(pause_schedule=request))

    async def trigger_schedule(self, name: str, *, idempotency_key: str | None = None) -> Sent:
        """Sends its message now, even if it is paused or the previous one is running.

        The client's own retries need no key.
        """
        key = idempotency_key or secrets.token_hex(16)
        request = wire.TriggerSchedule(name=name, idempotency_key=key)
        call = Call(wire.ClientFrame(trigger_schedule=request), "results", version=2)
        entries = (await self._call(call)).results.entries
        return succeeded(outcomes_of(entries, 1, sent_from_wire)[0])

    async def delete_schedule(self, name: str) -> None:
        """Deletes a schedule. The messages that it has sent stay."""
        frame = wire.ClientFrame(delete_schedule=wire.DeleteSchedule(name=name))
        call = Call(frame, "done", version=2)
        try:
            await self._call(call)
        except ScheduleNotFound:
            if not call.lost_a_reply:
                raise

    async def _call_for_schedule(self, frame: wire.ClientFrame) -> Schedule:
        return _schedule_from_wire((await self._call(Call(frame, "schedule", version=2))).schedule)


def encode_schedule(settings: ScheduleSettings) -> wire.ScheduleSettings:
    known = ScheduleSettings.__annotations__
    for name, value in settings.items():
        if name not in known:
            raise TypeError(f"{name!r} is not a setting of a schedule; use {', '.join(known)}")
        if value is None:
            raise InvalidArgument(f"{name} is None; to leave it as it is, leave it out")
    if "cron" in settings and "every" in settings:
        raise InvalidArgument("give a schedule either cron or every, not both")
    body, priority = to_bytes(settings.get("body", b"")), settings.get("priority", 0)
    message = encode_template(NewMessage(body, headers=settings.get("headers"), priority=priority))
    encoded = wire.ScheduleSettings(
        queue=settings.get("queue"),
        cron=settings.get("cron"),
        every_ms=millis(settings["every"], "every") if "every" in settings else None,
        timezone=settings.get("timezone"),
        body=body if "body" in settings else None,
        headers=wire.Headers(entries=message.headers) if "headers" in settings else None,
        priority=settings.get("priority"),
        group=settings.get("group"),
    )
    if "missed" in settings:
        encoded.missed = choice_to_wire(settings["missed"], _MISSED, "missed")
    if "overlap" in settings:
        encoded.overlap = choice_to_wire(settings["overlap"], _OVERLAP, "overlap")
    return encoded


def _settings_from_wire(encoded: wire.ScheduleSettings) -> ScheduleSettings:
    """A timing or a rule from a newer broker is left out."""
    settings: dict[str, Any] = {
        "queue": encoded.queue,
        "cron": encoded.cron or None,
        "timezone": encoded.timezone or None,
        "every": encoded.every_ms / 1000 or None,
        "body": encoded.body,
        "headers": dict(encoded.headers.entries),
        "priority": encoded.priority,
        "group": encoded.group,
        "missed": _MISSED.get(encoded.missed),
        "overlap": _OVERLAP.get(encoded.overlap),
    }
    return cast(ScheduleSettings, {name: it for name, it in settings.items() if it is not None})


def _schedule_from_wire(schedule: wire.Schedule) -> Schedule:
    has = schedule.HasField
    return Schedule(
        name=schedule.name,
        settings=_settings_from_wire(schedule.settings),
        paused=schedule.paused,
        next_at=optional_time(schedule, "next_at_ms"),
        last_at=optional_time(schedule, "last_at_ms"),
        last_message=show_id(schedule.last_message) if has("last_message") else None,
        sent=schedule.sent,
        triggered=schedule.triggered,
        skipped=schedule.skipped,
        skipped_by_cause=dict(schedule.skipped_by_cause),
        skipped_since_sent=schedule.skipped_since_sent,
        late=schedule.late_ms / 1000,
        cause=schedule.cause or None,
        explanation=schedule.explanation or None,
    )
