"""Picking out stored messages without leasing them: to read, count or purge them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from .. import _limits as limits
from .. import _wire as wire
from .._connection.call import Call
from .._values import parse_flow_id, parse_id
from ..errors import InvalidArgument
from .caller import Caller
from .message import ENDINGS, STATES, State, Status, status_from_wire

if TYPE_CHECKING:
    from typing_extensions import Unpack

_STATE_NUMBERS = {state: number for number, state in STATES.items()}


class Filter(TypedDict, total=False):
    """The keywords that pick messages. Every condition that is given must hold."""

    id: str
    reason: str
    """Part of the latest failure's reason or detail."""
    exact: bool
    """`reason` must be the whole reason."""
    state: State
    """An ending picks among the finished messages."""
    group: str
    """The empty one picks the messages that have no group."""
    headers: Mapping[str, str]
    source_queue: str
    """The queue that dead-lettered them."""
    flow: str
    """The flow that they joined. With this a peek covers the finished messages too."""


@dataclass(frozen=True, slots=True)
class Page:
    """One page of a peek."""

    messages: list[Status]
    """Oldest first. A page that is short, or even empty, need not be the last."""
    next: int | None
    """The `after` of the next page, unless this is the last."""


@dataclass(frozen=True, slots=True)
class ReasonCount:
    """The messages from one queue that last failed for one reason."""

    reason: str
    source_queue: str | None
    count: int


@dataclass(frozen=True, slots=True)
class FailureSummary:
    """Messages, counted by their latest failure."""

    reasons: list[ReasonCount]
    """Most frequent first."""
    others: int
    """Messages that never failed, or whose reasons did not fit the list."""


@dataclass(frozen=True, slots=True)
class Purged:
    """What a purge removed, or in a dry run would remove."""

    count: int
    """The unfinished messages."""
    finished: int
    summary: FailureSummary | None
    """In a dry run, both kinds by their latest failure."""


class PeekCalls(Caller):
    async def peek(
        self,
        queue: str,
        *,
        max_messages: int = 10,
        after: int | None = None,
        **filter: Unpack[Filter],
    ) -> Page:
        """Reads a page of up to 1,000 messages, and changes nothing.

        A filter by id also looks in the queue's dead-letter queue.
        """
        request = wire.Peek(queue=queue, filter=encode_filter(filter), cursor=after)
        request.max_messages = min(max(max_messages, 1), limits.BATCH)
        call = Call(wire.ClientFrame(peek=request), "peeked", version=filter_version(filter))
        page = (await self._call(call)).peeked
        cursor = page.next_cursor if page.HasField("next_cursor") else None
        return Page([status_from_wire(message) for message in page.messages], cursor)

    async def failure_summary(self, queue: str, **filter: Unpack[Filter]) -> FailureSummary:
        """Counts a queue's messages by their latest failure.

        The broker reads the whole queue, for which it gets 15 minutes beyond the timeout.
        """
        encoded = encode_filter(filter) if filter else None
        request = wire.SummarizeFailures(queue=queue, filter=encoded)
        frame = wire.ClientFrame(summarize_failures=request)
        reply = await self._call(Call(frame, "failure_summary", version=2 if filter else 1))
        return _summary_from_wire(reply.failure_summary)

    async def purge(self, queue: str, *, dry_run: bool = False, **filter: Unpack[Filter]) -> Purged:
        """Removes the matching messages that are in the queue now, or with `dry_run` counts them.

        The broker gets 15 minutes beyond the timeout. A repeat would remove newer messages too, so
        a lost reply is `OutcomeUnknown`.
        """
        request = wire.Purge(queue=queue, filter=encode_filter(filter), dry_run=dry_run)
        version = 2 if dry_run else filter_version(filter)
        frame = wire.ClientFrame(purge=request)
        reply = await self._call(Call(frame, "purged", version=version, safe_to_repeat=dry_run))
        summary = _summary_from_wire(reply.purged.summary) if dry_run else None
        return Purged(reply.purged.count, reply.purged.finished, summary)


def encode_filter(filter: Filter) -> wire.Filter:
    """A condition that was passed over would widen a purge, so any in doubt is refused."""
    for name, value in filter.items():
        if name not in Filter.__annotations__:
            raise TypeError(f"{name!r} is not a filter; use {', '.join(Filter.__annotations__)}")
        if value is None:
            raise InvalidArgument(f"{name} is None; to match any {name}, leave it out")
    if "state" in filter and filter["state"] not in _STATE_NUMBERS:
        raise InvalidArgument(f"a state is one of {', '.join(_STATE_NUMBERS)}")
    return wire.Filter(
        id=parse_id(filter["id"]) if "id" in filter else None,
        reason=filter.get("reason"),
        exact=filter.get("exact", False),
        state=wire.MessageState.Name(_STATE_NUMBERS[filter["state"]])
        if "state" in filter
        else None,
        group=filter.get("group"),
        headers=filter.get("headers"),
        source_queue=filter.get("source_queue"),
        flow=parse_flow_id(filter["flow"]) if "flow" in filter else None,
    )


def filter_version(filter: Filter) -> int:
    """The lowest protocol version that can carry it."""
    is_new = filter.keys() & {"group", "source_queue", "flow"} or filter.get("state") in ENDINGS
    return 2 if is_new or filter.get("exact") or filter.get("headers") else 1


def _summary_from_wire(summary: wire.FailureSummary) -> FailureSummary:
    rows = [ReasonCount(row.reason, row.source_queue or None, row.count) for row in summary.reasons]
    return FailureSummary(rows, summary.others)
