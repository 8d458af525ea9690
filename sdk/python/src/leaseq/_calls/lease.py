"""What the holder of a lease can do with it: ack, nack, release, extend and watch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .. import _limits as limits
from .. import _wire as wire
from .._connection.call import Call
from .._values import Duration, cut, error_from_wire, millis, one_wait, to_bytes
from ..errors import BatchTooLarge, Error
from .caller import Caller, outcomes_of, succeeded

Results: TypeAlias = Mapping[bytes, bytes | str]
"""What jobs gave, by their receipts."""


@dataclass(frozen=True, slots=True)
class Acked:
    """A message that is done."""

    duplicate: bool = False
    """This receipt had been acked before: perhaps by this very call, if a reply was lost."""
    not_stored: Error | None = None
    """Why its result was not stored. The ack counts all the same."""


@dataclass(frozen=True, slots=True)
class Extended:
    """A lease that goes on."""

    cancel_requested: bool = False
    """The message was cancelled, so its work should stop."""
    not_stored: Error | None = None
    """Why its progress was not stored. The lease was extended all the same."""


_PLAIN_ACK = Acked()


class LeaseCalls(Caller):
    async def ack(self, queue: str, receipt: bytes, *, result: bytes | str | None = None) -> Acked:
        """Finishes a message. A late ack works until the message is delivered again.

        A queue with a retention keeps the result, for `get`.
        """
        results = None if result is None else {receipt: result}
        return succeeded((await self.ack_batch(queue, [receipt], results=results))[0])

    async def ack_batch(
        self, queue: str, receipts: Iterable[bytes], *, results: Results | None = None
    ) -> list[Acked | Error]:
        """Acks messages, with an outcome for each. `results` holds any results, by receipt."""
        try:
            acks = Acks(results, await self._max_body_bytes() if results else 0)
        except Error as error:
            return [error for _ in receipts]

        def to_call(part: list[bytes]) -> Call:
            frame = wire.ClientFrame()
            frame.ack.queue = queue
            frame.ack.receipts.extend(part)
            version = acks.add_results(frame.ack, part)
            return Call(frame, "results", queue=queue, entries=len(part), version=version)

        return await self._call_in_frames(list(receipts), acks.size, to_call, acked_from_wire)

    async def nack(
        self,
        queue: str,
        receipt: bytes,
        reason: str = "",
        *,
        detail: str = "",
        delay: Duration | None = None,
        permanent: bool = False,
    ) -> None:
        """Records a failed attempt. The message is retried after `delay` or the queue's backoff.

        With `permanent` it goes straight to the dead-letter queue. Dead letters are counted by
        `reason`, which is cut to 256 bytes; `detail`, such as a traceback, is cut to 8 KiB.

        This ends the receipt. If the reply is lost, the client's repeat therefore fails with
        `StaleReceipt` although the nack worked. Either way the lease is no longer yours.
        """
        (outcome,) = await self.nack_batch(
            queue, [receipt], reason, detail=detail, delay=delay, permanent=permanent
        )
        succeeded(outcome)

    async def nack_batch(
        self,
        queue: str,
        receipts: Iterable[bytes],
        reason: str = "",
        *,
        detail: str = "",
        delay: Duration | None = None,
        permanent: bool = False,
    ) -> list[Error | None]:
        """Nacks messages for one reason. Gives an error for each that failed, and else None."""
        delay_ms = None if delay is None else millis(delay, "delay")

        def to_call(part: list[bytes]) -> Call:
            request = wire.Nack(queue=queue, receipts=part, delay_ms=delay_ms, permanent=permanent)
            request.reason = cut(reason, limits.REASON_BYTES)
            request.detail = cut(detail, limits.DETAIL_BYTES)
            return Call(wire.ClientFrame(nack=request), "results")

        return await self._call_in_frames(list(receipts), len, to_call, lambda _: None)

    async def release(
        self, queue: str, receipt: bytes, *, delay: Duration = 0, whole_group: bool = False
    ) -> None:
        """Hands a message back without using an attempt. It is ready again after `delay`.

        With `whole_group` its group is also paused for `delay`, which may then be up to an hour. A
        pause that lasts longer stays as it is. As with a nack, a lost reply shows as `StaleReceipt`.
        """
        (outcome,) = await self.release_batch(
            queue, [receipt], delay=delay, whole_group=whole_group
        )
        succeeded(outcome)

    async def release_batch(
        self,
        queue: str,
        receipts: Iterable[bytes],
        *,
        delay: Duration = 0,
        whole_group: bool = False,
    ) -> list[Error | None]:
        """Releases messages. Gives an error for each that failed, and else None."""
        delay_ms = millis(delay, "delay")

        def to_call(part: list[bytes]) -> Call:
            request = wire.Release(queue=queue, receipts=part, delay_ms=delay_ms)
            request.whole_group = whole_group
            return Call(
                wire.ClientFrame(release=request), "results", version=2 if whole_group else 1
            )

        return await self._call_in_frames(list(receipts), len, to_call, lambda _: None)

    async def extend(
        self, queue: str, receipt: bytes, by: Duration, *, progress: str | None = None
    ) -> Extended:
        """Makes a lease end `by` from now, and stores any `progress` of up to 4 KiB."""
        request = wire.Extend(queue=queue, receipts=[receipt], by_ms=millis(by, "by"))
        if progress is not None:
            # A character past the limit is enough for the broker to say that it is too long.
            request.progress = cut(progress, limits.PROGRESS_BYTES + 4)
        version = 1 if progress is None else 2
        reply = await self._call(Call(wire.ClientFrame(extend=request), "results", version=version))
        return succeeded(outcomes_of(reply.results.entries, 1, _extended_from_wire)[0])

    async def extend_batch(
        self, queue: str, receipts: Iterable[bytes], by: Duration
    ) -> list[Extended | Error]:
        """Extends leases, with an outcome for each."""
        by_ms = millis(by, "by")

        def to_call(part: list[bytes]) -> Call:
            request = wire.Extend(queue=queue, receipts=part, by_ms=by_ms)
            return Call(wire.ClientFrame(extend=request), "results")

        return await self._call_in_frames(list(receipts), len, to_call, _extended_from_wire)

    async def watch_leases(
        self, queue: str, receipts: Iterable[bytes], *, wait: Duration = 0
    ) -> list[bytes]:
        """The receipts, of up to 1,000, whose messages were cancelled. Waits until there is one."""
        receipts = list(receipts)
        if len(receipts) > limits.BATCH:
            raise BatchTooLarge(f"one call may watch at most {limits.BATCH} leases")
        frame = wire.ClientFrame(watch_leases=wire.WatchLeases(queue=queue, receipts=receipts))
        reply = await self._call(Call(frame, "results", wait=one_wait(wait), version=2))
        marks = outcomes_of(reply.results.entries, len(receipts), lambda it: it.cancel_requested)
        return [receipt for receipt, mark in zip(receipts, marks, strict=True) if mark is True]


class Acks:
    """The results that go with some acks."""

    def __init__(self, results: Results | None, max_body_bytes: int) -> None:
        self._results = {receipt: to_bytes(data) for receipt, data in (results or {}).items()}
        self._max_body_bytes = max_body_bytes

    def size(self, receipt: bytes) -> int:
        """What this ack adds to a frame, at most."""
        return len(receipt) + min(len(self._results.get(receipt, b"")), self._max_body_bytes)

    def add_results(self, request: wire.Ack | wire.Receive, receipts: Sequence[bytes]) -> int:
        """Adds the results of these receipts, and gives the protocol version that this needs."""
        if not self._results:
            return 1
        add = request.results.add
        for index, receipt in enumerate(receipts):
            if (result := self._results.get(receipt)) is not None:
                encoded = add()
                encoded.index = index
                encode_result(encoded, result, self._max_body_bytes)
        return 2 if request.results else 1


def encode_result(encoded: wire.AckResult, result: bytes | str, max_body_bytes: int) -> None:
    """A result that is too large must not fail its ack, so only its size is sent."""
    data = to_bytes(result)
    if len(data) > max_body_bytes:
        encoded.omitted_bytes = len(data)
    else:
        encoded.data = data


def acked_from_wire(entry: wire.EntryResult) -> Acked:
    if entry.duplicate or entry.HasField("not_stored"):
        return Acked(entry.duplicate, _not_stored(entry))
    return _PLAIN_ACK


def _extended_from_wire(entry: wire.EntryResult) -> Extended:
    return Extended(entry.cancel_requested, _not_stored(entry))


def _not_stored(entry: wire.EntryResult) -> Error | None:
    return error_from_wire(entry.not_stored) if entry.HasField("not_stored") else None
