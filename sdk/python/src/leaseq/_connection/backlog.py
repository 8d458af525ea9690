"""The calls of one class that wait to be written, and how they are merged into frames."""

import bisect
from collections import deque

from .. import _limits as limits
from .call import Call, CallClass
from .exchange import Exchange

MERGE_LOOKAHEAD = 64
"""How many calls to other queues a merge looks past."""
DEADLINE_SLACK = 0.01
"""A shared frame has its first call's deadline. Another may lose this share of its timeout."""


class Backlog:
    def __init__(self, call_class: CallClass) -> None:
        self.has_sends = call_class in (CallClass.SEND, CallClass.WAITING_SEND)
        self.repeats: deque[Exchange] = deque()
        """These go first, in the order in which they were first written."""
        self.calls: deque[Call] = deque()
        self.unanswered = 0
        self.unanswered_bytes = 0
        # Together the classes keep under the broker's limit, with room for pings. Version 1 allows
        # half of that, and has no call of the largest class.
        share = 2 if call_class is CallClass.FOLLOWING else 8
        self.most_unanswered = limits.CALLS_IN_FLIGHT // share - 16

    def repeat(self, exchange: Exchange) -> None:
        if self.repeats and exchange.id < self.repeats[-1].id:
            bisect.insort(self.repeats, exchange, key=lambda it: it.id)
        else:
            self.repeats.append(exchange)

    def take_frame(self, now: float, most_bytes: int) -> list[Call]:
        """Takes the first call, with the later ones that can share its frame.

        Calls of different versions stay apart, or an older broker or format would fail them both.
        """
        calls = self.calls
        first = calls.popleft()
        taken = [first]
        if not calls or (queue := first.merge_key) is None:
            return taken
        passed: list[Call] = []
        entries, size = first.entries, first.size
        latest_deadline = first.deadline + (first.deadline - first.wait_ends) * DEADLINE_SLACK
        while calls and len(passed) < MERGE_LOOKAHEAD:
            later = calls[0]
            if later.merge_key != queue or not later.is_wanted or later.deadline <= now:
                passed.append(calls.popleft())
                continue
            entries, size = entries + later.entries, size + later.size
            fits = entries <= limits.BATCH and size <= most_bytes
            if not fits or later.version != first.version or later.deadline > latest_deadline:
                break
            taken.append(calls.popleft())
        calls.extendleft(reversed(passed))
        return taken
