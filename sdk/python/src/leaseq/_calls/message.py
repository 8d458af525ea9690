"""Messages as the broker hands them back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias, get_args

from .. import _wire as wire
from .._values import optional_time, show_id, wall_time

State: TypeAlias = Literal[
    "ready",
    "leased",
    "delayed",
    "held",
    "acked",
    "cancelled",
    "dead_lettered",
    "expired",
    "dropped",
    "purged",
    "other",
]
"""Where a message is in its life. `other` is a state from a newer broker."""

STATES: dict[int, State] = {
    wire.MessageState.Value(f"MESSAGE_STATE_{state.upper()}"): state
    for state in get_args(State)
    if state != "other"
}
ENDINGS = frozenset({"acked", "cancelled", "dead_lettered", "expired", "dropped", "purged"})


@dataclass(frozen=True, slots=True)
class Failure:
    """One failed attempt at a message."""

    at: datetime
    reason: str
    """The nack's reason, or the broker's own, such as `lease_expired`."""
    detail: str
    worker: str
    """The name of the client that held the lease."""
    attempt: int
    """The message's receive count at the time."""


@dataclass(slots=True)
class Message:
    """A message that the broker has stored."""

    id: str
    """16 hex digits, the same for its whole life and in whichever queue."""
    body: bytes
    headers: dict[str, str]
    receive_count: int
    """The attempts used in this queue, counting a delivery that is under way."""
    sent_at: datetime
    priority: int
    group: str | None
    failures: list[Failure]
    """Its first failure and its last nine, oldest first."""
    failures_left_out: int
    source_queue: str | None
    """The queue that dead-lettered it."""
    progress: str | None
    """The latest that a worker reported, in any attempt."""
    flow: str | None
    """The id of the flow that it joined."""


@dataclass(slots=True)
class Delivery(Message):
    """A leased message. If nothing is done with it the lease runs out, which uses an attempt."""

    receipt: bytes = field(repr=False)
    """What to ack, nack, release or extend it with. Its `hex()` is the command line's form."""
    lease: float
    """The length of the lease, in seconds."""
    first_received_at: datetime
    """Its first delivery, in any queue."""


@dataclass(slots=True)
class Status(Message):
    """A message and what has become of it, as `get` and `peek` find it."""

    queue: str
    """Where it is now."""
    state: State
    due_at: datetime | None
    unique_key: str | None
    cancel_requested: bool
    """It is leased, and was cancelled."""
    ended_at: datetime | None
    result: bytes | None
    result_error: str | None
    """Why the result that its worker gave is not here."""
    replaced_by: str | None
    """The id of the message that took its place."""
    partial: bool
    """Only its id, its state and how it ended are known: it was not kept, or may not be shown."""

    @property
    def has_ended(self) -> bool:
        return self.state in ENDINGS


_SharedFields: TypeAlias = tuple[
    str,
    bytes,
    dict[str, str],
    int,
    datetime,
    int,
    str | None,
    list[Failure],
    int,
    str | None,
    str | None,
    str | None,
]


def delivery_from_wire(message: wire.Message) -> Delivery:
    lease, first_received_at = message.lease_ms / 1000, wall_time(message.first_received_at_ms)
    return Delivery(*_shared_fields(message), message.receipt, lease, first_received_at)


def status_from_wire(message: wire.Message) -> Status:
    details = message.details
    has = details.HasField
    return Status(
        *_shared_fields(message),
        queue=message.queue,
        state=STATES.get(message.state, "other"),
        due_at=optional_time(details, "due_at_ms"),
        unique_key=details.unique_key or None,
        cancel_requested=details.cancel_requested,
        ended_at=optional_time(details, "ended_at_ms"),
        result=details.result if has("result") else None,
        result_error=details.result_error or None,
        replaced_by=show_id(details.replaced_by) if has("replaced_by") else None,
        partial=details.partial,
    )


def _shared_fields(message: wire.Message) -> _SharedFields:
    """The fields of `Message`, in order."""
    headers, failures = message.headers, message.failures
    return (
        show_id(message.id),
        message.body,
        {name: headers[name] for name in headers},
        message.receive_count,
        wall_time(message.sent_at_ms),
        message.priority,
        message.group or None,
        [_failure_from_wire(failure) for failure in failures] if failures else [],
        message.failures_left_out,
        message.source_queue or None,
        message.progress if message.HasField("progress") else None,
        show_id(message.flow) if message.flow else None,
    )


def _failure_from_wire(failure: wire.Failure) -> Failure:
    at = wall_time(failure.at_ms)
    return Failure(at, failure.reason, failure.detail, failure.worker, failure.attempt)
