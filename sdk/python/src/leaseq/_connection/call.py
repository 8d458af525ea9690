"""One caller's call, from the time it is asked for until it has its outcome."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING

from .. import _limits as limits
from .. import _wire as wire
from ..errors import Error, FrameTooLarge, OutcomeUnknown, Unavailable

if TYPE_CHECKING:
    from .exchange import Exchange

ENVELOPE_BYTES = 96
"""Covers what is added to a frame when it is written: its length, id, wait and send identity."""


class CallClass(IntEnum):
    """Calls of one class are written in order, and never wait behind those of another.

    The classes are written in this order, so that an ack makes room for the receive beside it.
    """

    PROMPT = 0
    """Acks, extends and all else that neither waits nor needs credit."""
    POLL = 1
    """Polls for messages, a ticket's turn or a cancel."""
    FOLLOWING = 2
    """Waits for a message's end."""
    WAITING_SEND = 3
    """Sends that wait for room in their queue."""
    SEND = 4


WAITING_CLASSES = frozenset({CallClass.POLL, CallClass.FOLLOWING, CallClass.WAITING_SEND})
"""Their calls have a `wait_ms`, which a Cancel ends early."""

_POLLS = dict.fromkeys(["receive", "renew_ticket", "watch_leases"], CallClass.POLL)
_CLASS_WITHOUT_WAIT = {**_POLLS, "send": CallClass.SEND}
_CLASS_WITH_WAIT = {**_POLLS, "send": CallClass.WAITING_SEND, "get_message": CallClass.FOLLOWING}


class Call:
    """A frame to write, and the place for its outcome. It is answered at most once.

    `version` is the lowest protocol version in which the frame means what it says. `entries` counts
    the messages of a send or the receipts of an ack, which may share a frame with others to the same
    `queue`. They then share the reply too, in which this call's entries begin at `first_entry`.
    """

    __slots__ = (
        "call_class",
        "deadline",
        "entries",
        "exchange",
        "expects",
        "first_entry",
        "frame",
        "is_abandoned",
        "kind",
        "lost_a_reply",
        "merge_key",
        "on_outcome",
        "outcome",
        "safe_to_repeat",
        "size",
        "version",
        "wait_ends",
    )

    def __init__(
        self,
        frame: wire.ClientFrame,
        expects: str,
        *,
        queue: str | None = None,
        entries: int = 0,
        wait: float = 0,
        version: int = 1,
        safe_to_repeat: bool = True,
    ) -> None:
        self.size = frame.ByteSize() + ENVELOPE_BYTES
        if self.size > limits.FRAME_BYTES:
            raise FrameTooLarge(f"a call may have at most {limits.FRAME_BYTES} bytes")
        self.frame = frame
        self.kind: str = frame.WhichOneof("call") or ""
        self.expects = expects
        self.entries = entries
        self.first_entry = 0
        self.merge_key = None if wait else queue
        """A send that waits shares with none, since one caller's Cancel would end the wait of all."""
        self.version = version
        self.safe_to_repeat = safe_to_repeat
        classes = _CLASS_WITH_WAIT if wait else _CLASS_WITHOUT_WAIT
        self.call_class = classes.get(self.kind, CallClass.PROMPT)
        self.wait_ends = self.deadline = time.monotonic() + wait
        self.exchange: Exchange | None = None
        self.outcome: wire.BrokerFrame | Error | None = None
        self.on_outcome: Callable[[], object] | None = None
        self.is_abandoned = False
        self.lost_a_reply = False
        """An earlier try may have happened, so a refusal may be of the repeat alone."""

    @property
    def is_wanted(self) -> bool:
        """Whether it is still worth making. A release is, even if nobody waits for its reply."""
        return self.outcome is None and (not self.is_abandoned or self.kind == "release")

    def finish(self, outcome: wire.BrokerFrame | Error) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.exchange = None  # With no cycle between them, both are freed at once.
            if self.on_outcome is not None:
                self.on_outcome()

    def reply(self) -> wire.BrokerFrame:
        """The reply of a call that is finished. Callers may share an error, so each gets a copy."""
        assert self.outcome is not None
        if isinstance(self.outcome, Error):
            raise copy.copy(self.outcome)
        return self.outcome


def did_not_happen(cause: str) -> Error:
    return Unavailable(f"the call did not happen: {cause}")


def may_have_happened(cause: str) -> Error:
    return OutcomeUnknown(f"the call may or may not have happened: {cause}")


def unexpected_reply() -> Error:
    """The error for a reply that is not of the kind or the length that its call asks for."""
    return may_have_happened("the broker's reply makes no sense to this client")
