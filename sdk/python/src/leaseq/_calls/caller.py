"""What all calls build on: the way to a broker, and batches of any length.

Every entry of a batch gets exactly one result, in order. Its frames go one after another, and none
follows a frame that failed as a whole, so a later entry never overtakes an earlier one.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from .. import _limits as limits
from .. import _wire as wire
from .._connection.call import Call, unexpected_reply
from .._connection.endpoint import BrokerInfo, Endpoint
from .._values import error_from_wire
from ..errors import Error, Unavailable

E = TypeVar("E")
T = TypeVar("T")

FULL_BYTES = 4 << 20
"""Only a frame of one entry is larger than this, so every broker has the memory for each."""


class Caller(ABC):
    _endpoint: Endpoint

    @abstractmethod
    def _call(self, call: Call) -> Awaitable[wire.BrokerFrame]:
        """Makes the call. Gives a reply of the kind that it expects, or raises an `Error`."""

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    @property
    def broker(self) -> BrokerInfo | None:
        """What the broker said of itself when it was last reached, if it ever was."""
        return self._endpoint.broker

    async def connect(self) -> BrokerInfo:
        """Connects now. Otherwise the first call does.

        If no broker has ever answered this client, its absence is `Unavailable` at once, since the
        URL is likely wrong. One that is starting, an election or a later outage is waited for, up
        to the timeout.
        """
        reply = await self._call(Call(wire.ClientFrame(hello=wire.Hello()), "welcome"))
        return BrokerInfo.from_wire(reply.welcome)

    async def _max_body_bytes(self) -> int:
        return (self._endpoint.broker or await self.connect()).max_body_bytes

    async def _call_in_frames(
        self,
        entries: Sequence[E | Error],
        size: Callable[[E], int],
        to_call: Callable[[list[E]], Call],
        to_outcome: Callable[[wire.EntryResult], T],
    ) -> list[T | Error]:
        """Sends `entries` in calls made by `to_call`. One that is already an error fails alone."""
        good = [entry for entry in entries if not isinstance(entry, Error)]
        outcomes: list[T | Error] = []
        for part in split(good, size):
            try:
                call = to_call(part)
                results: Sequence[wire.EntryResult] = (await self._call(call)).results.entries
                if call.entries:
                    results = results[call.first_entry : call.first_entry + call.entries]
                outcomes += outcomes_of(results, len(part), to_outcome)
            except Error as error:
                outcomes += [error] * len(part)
                outcomes += [_not_tried(error)] * (len(good) - len(outcomes))
                break
        if len(good) == len(entries):
            return outcomes
        rest = iter(outcomes)
        return [entry if isinstance(entry, Error) else next(rest) for entry in entries]


def split(entries: Iterable[E], size: Callable[[E], int]) -> Iterator[list[E]]:
    """The entries, in lists that each fit a frame."""
    part: list[E] = []
    part_bytes = 0
    for entry in entries:
        entry_bytes = size(entry)
        if part and (len(part) == limits.BATCH or part_bytes + entry_bytes > FULL_BYTES):
            yield part
            part, part_bytes = [], 0
        part.append(entry)
        part_bytes += entry_bytes
    if part:
        yield part


def outcomes_of(
    entries: Sequence[wire.EntryResult], expected: int, to_outcome: Callable[[wire.EntryResult], T]
) -> list[T | Error]:
    if len(entries) != expected:
        raise unexpected_reply()
    return [
        error_from_wire(entry.error) if entry.HasField("error") else to_outcome(entry)
        for entry in entries
    ]


def succeeded(outcome: T | Error) -> T:
    if isinstance(outcome, Error):
        raise outcome
    return outcome


def _not_tried(earlier: Error) -> Error:
    if not earlier.outcome_unknown:
        return earlier
    return Unavailable("not tried, since the broker did not answer an earlier part of the batch")
