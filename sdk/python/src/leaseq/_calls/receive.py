"""Receiving messages."""

from collections.abc import Iterable
from dataclasses import dataclass

from .. import _limits as limits
from .. import _wire as wire
from .._connection.call import Call
from .._values import Duration, millis, one_wait
from ..errors import Error
from .caller import outcomes_of, split
from .lease import Acked, Acks, LeaseCalls, Results, acked_from_wire
from .message import Delivery, delivery_from_wire


@dataclass(frozen=True, slots=True)
class AckedAndReceived:
    """The outcome of `ack_and_receive`."""

    acked: list[Acked | Error]
    """An outcome for each receipt, in order."""
    deliveries: list[Delivery]


class ReceiveCalls(LeaseCalls):
    async def receive(
        self,
        queue: str,
        *,
        max_messages: int = 1,
        wait: Duration = 0,
        visibility_timeout: Duration | None = None,
    ) -> list[Delivery]:
        """Leases up to `max_messages` ready messages, and at most 1,000.

        It returns as soon as it has one, or with none after `wait`, which is at most 5 minutes.
        `visibility_timeout` is the length of the leases, in place of the queue's.

        This is safe to cancel or interrupt: messages that were on their way are released without
        using an attempt. Those in a reply that is lost come back when their leases run out.
        """
        outcome = await self.ack_and_receive(
            queue, (), max_messages=max_messages, wait=wait, visibility_timeout=visibility_timeout
        )
        return outcome.deliveries

    async def ack_and_receive(
        self,
        queue: str,
        receipts: Iterable[bytes],
        *,
        results: Results | None = None,
        max_messages: int = 1,
        wait: Duration = 0,
        visibility_timeout: Duration | None = None,
    ) -> AckedAndReceived:
        """Acks messages and receives more from the same queue, in one round trip.

        The acks take effect at once, though their outcomes come only when the wait is over. If the
        call fails or is cancelled, pass the same receipts again.
        """
        wait = one_wait(wait)
        frame = wire.ClientFrame()
        request = frame.receive
        request.queue = queue
        request.max_messages = min(max(max_messages, 1), limits.BATCH)
        if visibility_timeout is not None:
            request.visibility_timeout_ms = millis(visibility_timeout, "visibility_timeout")

        acks = Acks(results, await self._max_body_bytes() if results else 0)
        *earlier, last = list(split(receipts, acks.size)) or [[]]
        acked: list[Acked | Error] = []
        if earlier:
            beyond_one_frame = [receipt for part in earlier for receipt in part]
            acked = await self.ack_batch(queue, beyond_one_frame, results=results)
        request.ack.extend(last)
        version = acks.add_results(request, last)

        received = (await self._call(Call(frame, "received", wait=wait, version=version))).received
        acked += outcomes_of(received.acked, len(last), acked_from_wire)
        return AckedAndReceived(acked, list(map(delivery_from_wire, received.messages)))
