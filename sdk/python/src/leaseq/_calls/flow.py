"""Flows: a set of messages, its members, and a closing message that is sent when all have ended."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias, get_args

from .. import _wire as wire
from .._connection.call import Call
from .._values import (
    Duration,
    choice_to_wire,
    millis,
    optional_time,
    parse_flow_id,
    show_id,
    wall_time,
)
from ..errors import InvalidArgument
from .caller import Caller
from .new_message import NewMessage, encode_template

OnFailure: TypeAlias = Literal["wait", "continue", "cancel"]
FlowState: TypeAlias = Literal[
    "open", "sealed", "cancelling", "closing", "completed", "incomplete", "cancelled", "other"
]

_ON_FAILURE: Mapping[wire.OnFailure, OnFailure] = {
    wire.ON_FAILURE_WAIT: "wait",
    wire.ON_FAILURE_CONTINUE: "continue",
    wire.ON_FAILURE_CANCEL: "cancel",
}
_STATES: dict[int, FlowState] = {
    wire.FlowState.Value(f"FLOW_STATE_{state.upper()}"): state
    for state in get_args(FlowState)
    if state != "other"
}


@dataclass(frozen=True, slots=True)
class Flow:
    """A flow, as it was when the broker answered. `total = pending + succeeded + failed`."""

    id: str
    state: FlowState
    """`closing` waits for room, `incomplete` met its deadline, `other` is from a newer broker."""
    queue: str
    """The queue of its closing message."""
    on_failure: OnFailure | Literal["other"]
    parent: str | None
    total: int
    pending: int
    succeeded: int
    failed: int
    dead_letters: int
    """The pending members that are dead letters or held."""
    created_at: datetime
    deadline_at: datetime
    ended_at: datetime | None
    closing_message: str | None
    """The id of its closing message, once that is sent."""
    waits_for: str | None
    """`seal`, `members`, `dead_letters` or `room`, until it has ended."""
    explanation: str
    duplicate: bool
    """From `create_flow`: its key had been used, and this is that flow."""

    @property
    def has_ended(self) -> bool:
        return self.ended_at is not None


class FlowCalls(Caller):
    async def create_flow(
        self,
        queue: str,
        then: bytes | str | NewMessage,
        *,
        on_failure: OnFailure = "wait",
        deadline: Duration | None = None,
        parent: str | None = None,
        key: str | None = None,
    ) -> Flow:
        """Makes a flow that closes by sending `then` to `queue`. A send joins it with `flow=id`.

        `then` may have headers, a priority and a group, and is a member of the flow `parent`. A
        member that is dead-lettered keeps the flow open (`wait`), counts as failed (`continue`), or
        cancels it (`cancel`). At its `deadline`, by default in 7 days, it closes as incomplete.
        A `key` gives the same flow until a day after it ends. The client's own retries need none.
        """
        if key == "":
            raise InvalidArgument("a flow's key must not be empty; leave it out for none")
        message = encode_template(then)
        request = wire.CreateFlow(
            then=wire.ClosingMessage(
                queue=queue,
                body=message.body,
                headers=message.headers,
                priority=message.priority,
                group=message.group,
            ),
            on_failure=choice_to_wire(on_failure, _ON_FAILURE, "on_failure"),
            deadline_ms=None if deadline is None else millis(deadline, "deadline"),
            parent=None if parent is None else parse_flow_id(parent),
            key=key,
            call_id=secrets.token_hex(16) if key is None else None,
        )
        return await self._call_for_flow(wire.ClientFrame(create_flow=request))

    async def flow(self, id: str) -> Flow:
        """One flow's state and counts."""
        request = wire.GetFlow(id=parse_flow_id(id))
        return await self._call_for_flow(wire.ClientFrame(get_flow=request))

    async def flows(self, *, with_ended: bool = False) -> list[Flow]:
        """The flows whose closing queue the caller may observe, by id."""
        found: list[Flow] = []
        cursor = 0
        while True:
            request = wire.ListFlows(cursor=cursor, with_ended=with_ended)
            call = Call(wire.ClientFrame(list_flows=request), "flows", version=2)
            page = (await self._call(call)).flows
            found += map(_flow_from_wire, page.flows)
            if not page.HasField("next_cursor"):
                return found
            cursor = page.next_cursor

    async def seal_flow(self, id: str) -> Flow:
        """Says that only its members' follow-ups will still join. Sealing again succeeds."""
        request = wire.SealFlow(id=parse_flow_id(id))
        return await self._call_for_flow(wire.ClientFrame(seal_flow=request))

    async def cancel_flow(self, id: str) -> Flow:
        """Seals it, and cancels its pending members and child flows. Cancelling again succeeds.

        Its closing message is still sent. The broker gets 15 minutes beyond the timeout.
        """
        request = wire.CancelFlow(id=parse_flow_id(id))
        return await self._call_for_flow(wire.ClientFrame(cancel_flow=request))

    async def _call_for_flow(self, frame: wire.ClientFrame) -> Flow:
        return _flow_from_wire((await self._call(Call(frame, "flow", version=2))).flow)


def _flow_from_wire(flow: wire.Flow) -> Flow:
    has = flow.HasField
    return Flow(
        id=show_id(flow.id),
        state=_STATES.get(flow.state, "other"),
        queue=flow.queue,
        on_failure=_ON_FAILURE.get(flow.on_failure) or "other",
        parent=show_id(flow.parent) if has("parent") else None,
        total=flow.total,
        pending=flow.pending,
        succeeded=flow.succeeded,
        failed=flow.failed,
        dead_letters=flow.dead_letters,
        created_at=wall_time(flow.created_at_ms),
        deadline_at=wall_time(flow.deadline_at_ms),
        ended_at=optional_time(flow, "ended_at_ms"),
        closing_message=show_id(flow.closing_message) if has("closing_message") else None,
        waits_for=flow.waits_for or None,
        explanation=flow.explanation,
        duplicate=flow.duplicate,
    )
