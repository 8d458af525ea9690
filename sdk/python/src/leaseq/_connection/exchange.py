"""One frame, from when it is first written until it is answered, and the calls that share it.

A frame keeps its id and its entries through every repeat. A call is told "did not happen" only if
no copy of its frame can have taken effect.
"""

import math

from .. import _wire as wire
from ..errors import Error, OutcomeUnknown, Overloaded, Unavailable
from .call import WAITING_CLASSES, Call, did_not_happen, may_have_happened, unexpected_reply
from .producer import Producer

WALK_SECONDS = 15 * 60
"""The extra time for a call that walks a whole queue, while a live broker is at work on it."""
_WALKS = frozenset({"purge", "summarize_failures", "start_redrive", "cancel_flow"})


class Exchange:
    __slots__ = (
        "calls",
        "entries",
        "first",
        "frame",
        "id",
        "in_doubt_since",
        "is_cancelled",
        "number",
        "producer",
        "size",
        "written_at",
    )

    def __init__(self, id: int, calls: list[Call], producer: Producer | None) -> None:
        """The calls have the same kind, queue and version, and the first has the deadline of all."""
        self.id = id
        self.calls = calls
        self.first = first = calls[0]
        if len(calls) == 1:
            self.frame, self.size, self.entries = first.frame, first.size, first.entries
        else:
            self.frame = _merge(calls)
            self.size = sum([call.size for call in calls])
            self.entries = sum([call.entries for call in calls])
        self.frame.id = id
        self.written_at: float | None = None
        """When the copy was written that is unanswered on the current connection."""
        self.in_doubt_since: float | None = None
        """When the first copy was written whose reply was lost."""
        self.is_cancelled = False
        self.producer = producer
        self.number = 0
        if producer is not None:
            identity = self.frame.send.identity
            identity.producer = producer.id
            identity.number = self.number = producer.number(self.entries)
            identity.lowest_unanswered = producer.lowest_unanswered
        self.claim_calls()

    def claim_calls(self) -> None:
        for call in self.calls:
            call.exchange = self

    @property
    def deadline(self) -> float:
        if self.written_at is not None and self.first.kind in _WALKS:
            return self.first.deadline + WALK_SECONDS
        return self.first.deadline

    @property
    def is_wanted(self) -> bool:
        return any(call.is_wanted for call in self.calls)

    def write(self, now: float) -> wire.ClientFrame:
        """Its frame, with what is left of its wait."""
        first, frame = self.first, self.frame
        if first.call_class in WAITING_CLASSES:
            getattr(frame, first.kind).wait_ms = max(0, math.ceil((first.wait_ends - now) * 1000))
        if self.in_doubt_since is not None and first.kind == "send":
            frame.send.identity.first_tried_ms_ago = math.ceil((now - self.in_doubt_since) * 1000)
            if self.producer is not None:
                frame.send.identity.lowest_unanswered = self.producer.lowest_unanswered
        self.written_at = now
        return frame

    def should_cancel(self) -> bool:
        """Whether to send a Cancel, since nobody waits for the reply now. True at most once."""
        waits = self.first.call_class in WAITING_CLASSES
        if self.is_cancelled or not waits or self.written_at is None or self.is_wanted:
            return False
        self.is_cancelled = True
        return True

    def turned_away(self) -> None:
        """The broker said that this copy did not happen."""
        self.written_at = None

    def reply_lost(self) -> None:
        """This copy's reply will never come."""
        if self.in_doubt_since is None:
            self.in_doubt_since = self.written_at
        self.written_at = None

    def is_worth_repeating(self, error: Error) -> bool:
        """The broker did not take the call, or it ended or lost the lead part way through."""
        if isinstance(error, OutcomeUnknown):
            return error.retry_after is not None and self.first.safe_to_repeat
        return isinstance(error, Unavailable) and not error.outcome_unknown

    def give_up(self, cause: str) -> None:
        """Fails the calls for want of a reply."""
        is_in_doubt = self.written_at is not None or self.in_doubt_since is not None
        self._fail(may_have_happened(cause) if is_in_doubt else did_not_happen(cause))

    def refuse(self, error: Error) -> None:
        """Fails the calls with `error`, unless an earlier try may have happened."""
        self._fail(error if self.in_doubt_since is None else may_have_happened(str(error)))

    def answer(self, reply: wire.BrokerFrame | Error) -> None:
        """Gives each call its part of the reply."""
        if isinstance(reply, Overloaded):
            # The broker did not look at this copy, so it says nothing of an earlier one.
            self.refuse(reply)
        elif isinstance(reply, Error):
            self._fail(reply)
        elif not self._is_answered_by(reply):
            self._fail(unexpected_reply())
        else:
            start = 0
            for call in self.calls:
                call.first_entry = start
                start += call.entries
                call.finish(reply)

    def end(self) -> None:
        """Its frame will never be written again."""
        if self.producer is not None:
            self.producer.finish(self.number)

    def _is_answered_by(self, reply: wire.BrokerFrame) -> bool:
        has_all_entries = not self.entries or len(reply.results.entries) == self.entries
        return has_all_entries and reply.WhichOneof("reply") == self.first.expects

    def _fail(self, error: Error) -> None:
        for call in self.calls:
            call.lost_a_reply = self.in_doubt_since is not None
            call.finish(error)


def _merge(calls: list[Call]) -> wire.ClientFrame:
    merged = wire.ClientFrame()
    for call in calls:
        if call.kind == "ack" and call.frame.ack.results:
            # A result names its receipt by its place in the frame.
            receipts, results = len(merged.ack.receipts), len(merged.ack.results)
            merged.MergeFrom(call.frame)
            for result in merged.ack.results[results:]:
                result.index += receipts
        else:
            merged.MergeFrom(call.frame)
    return merged
