"""Redrives: moving dead letters back to work. One runs in the broker, and outlives its client."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from .. import _wire as wire
from .._connection.call import Call
from .caller import Caller
from .peek import Filter, encode_filter, filter_version
from .settings import Rate, encode_rate

if TYPE_CHECKING:
    from typing_extensions import Unpack

RedriveState: TypeAlias = Literal["running", "blocked", "done", "cancelled", "dry_run", "other"]

_STATES: dict[int, RedriveState] = {
    wire.REDRIVE_STATE_RUNNING: "running",
    wire.REDRIVE_STATE_BLOCKED: "blocked",
    wire.REDRIVE_STATE_DONE: "done",
    wire.REDRIVE_STATE_CANCELLED: "cancelled",
    wire.REDRIVE_STATE_DRY_RUN: "dry_run",
}


@dataclass(frozen=True, slots=True)
class Redrive:
    """A redrive, as it was when the broker answered."""

    id: int
    queue: str
    to: str | None
    """Where it moves messages; None for each one's source queue."""
    state: RedriveState
    """`blocked` is waiting for room in its target, and `other` is from a newer broker."""
    total: int
    """How many messages matched."""
    moved: int
    skipped: int
    """How many it left where they were."""
    skipped_by_cause: dict[str, int]

    @property
    def has_ended(self) -> bool:
        return self.state in ("done", "cancelled", "dry_run")


class RedriveCalls(Caller):
    async def redrive(
        self,
        queue: str,
        *,
        to: str | None = None,
        rate: Rate | None = None,
        dry_run: bool = False,
        **filter: Unpack[Filter],
    ) -> Redrive:
        """Starts moving the matching messages that are in `queue` now. Follow it with `redrives`.

        Each goes back to its source queue, unless `to` names another. The broker gets 15 minutes
        beyond the timeout to find them. A repeat would start a second redrive, so a lost reply is
        `OutcomeUnknown`.
        """
        request = wire.StartRedrive(
            queue=queue,
            filter=encode_filter(filter) if filter else None,
            to=to,
            rate=None if rate is None else encode_rate(rate),
            dry_run=dry_run,
        )
        frame = wire.ClientFrame(start_redrive=request)
        call = Call(frame, "redrive", version=filter_version(filter), safe_to_repeat=dry_run)
        return _from_wire((await self._call(call)).redrive)

    async def redrives(self) -> list[Redrive]:
        """The redrives that are running or have lately ended."""
        frame = wire.ClientFrame(list_redrives=wire.ListRedrives())
        reply = await self._call(Call(frame, "redrives"))
        return [_from_wire(redrive) for redrive in reply.redrives.redrives]

    async def cancel_redrive(self, id: int) -> Redrive:
        """Stops a redrive. What it has moved stays moved."""
        frame = wire.ClientFrame(cancel_redrive=wire.CancelRedrive(id=id))
        return _from_wire((await self._call(Call(frame, "redrive"))).redrive)


def _from_wire(redrive: wire.Redrive) -> Redrive:
    return Redrive(
        id=redrive.id,
        queue=redrive.queue,
        to=redrive.to or None,
        state=_STATES.get(redrive.state, "other"),
        total=redrive.total,
        moved=redrive.moved,
        skipped=redrive.skipped,
        skipped_by_cause=dict(redrive.skipped_by_cause),
    )
