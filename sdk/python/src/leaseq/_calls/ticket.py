"""Tickets: turns at a queue's tellers, for a program that does its own work."""

import os
import socket
from dataclasses import dataclass

from .. import _limits as limits
from .. import _wire as wire
from .._connection.call import Call
from .._values import Duration, cut, millis, one_wait
from .caller import Caller


@dataclass(frozen=True, slots=True)
class Turn:
    """How a ticket stands."""

    teller: int | None
    """The teller that serves it, from 1. None while it waits."""


@dataclass(frozen=True, slots=True)
class Place:
    """One ticket, as others see it."""

    job: str
    host: str
    pid: int
    command: str
    teller: int | None
    elapsed: float
    """How many seconds it has been served, or else has waited."""


@dataclass(frozen=True, slots=True)
class Line:
    """A queue's tellers and tickets, as they were when the broker answered."""

    tellers: int
    paused: bool
    places: list[Place]
    """In the order in which they were taken, so those being served come first."""


class TicketCalls(Caller):
    async def take_ticket(
        self,
        queue: str,
        ticket: bytes,
        *,
        job: str,
        lease: Duration,
        max_clones: int = 1,
        count_running: bool = False,
        tellers: int | None = None,
        command: str = "",
    ) -> Turn:
        """Joins the back of a queue's line, making the queue if there is none.

        `ticket` is 16 random bytes of your choice, such as `os.urandom(16)`, so that you can return
        it even if this call's reply is lost. It lapses if it is not renewed for the length of
        `lease`. Past `max_clones` waiting tickets of this job, the call is `TooManyCopies`.
        `tellers` changes how many tickets the queue serves at once, and `line` shows `command`.
        """
        command = cut(command, limits.KEY_BYTES)
        request = wire.TakeTicket(
            queue=queue,
            ticket=ticket,
            lease_ms=millis(lease, "lease"),
            job=job,
            max_clones=max_clones,
            count_running=count_running,
            tellers=tellers,
            holder=wire.Holder(host=socket.gethostname(), pid=os.getpid(), command=command),
        )
        reply = await self._call(Call(wire.ClientFrame(take_ticket=request), "turn"))
        return Turn(reply.turn.teller or None)

    async def renew_ticket(self, queue: str, ticket: bytes, *, wait: Duration = 0) -> Turn:
        """Starts a ticket's lease afresh, and then waits up to `wait` for its turn.

        The new lease begins no earlier than this call. To be sure that no other holder is served in
        your place, count it from there, and stop working before it ends.
        """
        frame = wire.ClientFrame(renew_ticket=wire.RenewTicket(queue=queue, ticket=ticket))
        reply = await self._call(Call(frame, "turn", wait=one_wait(wait)))
        return Turn(reply.turn.teller or None)

    async def return_ticket(self, queue: str, ticket: bytes) -> None:
        """Leaves the teller or the line. It succeeds even if the ticket has ended."""
        frame = wire.ClientFrame(return_ticket=wire.ReturnTicket(queue=queue, ticket=ticket))
        await self._call(Call(frame, "done"))

    async def line(self, queue: str) -> Line:
        """Who is being served at a queue's tellers, and who waits."""
        frame = wire.ClientFrame(get_line=wire.GetLine(queue=queue))
        line = (await self._call(Call(frame, "line"))).line
        return Line(line.tellers, line.paused, [_place_from_wire(place) for place in line.places])


def _place_from_wire(place: wire.Place) -> Place:
    holder, teller, elapsed = place.holder, place.teller or None, place.elapsed_ms / 1000
    return Place(place.job, holder.host, holder.pid, holder.command, teller, elapsed)
