"""Send identities, by which the broker knows a repeated frame.

The broker remembers the ids of a producer's messages from its lowest unanswered frame on, and only
so many. A send that waits for room stays unanswered for long, so such sends get a producer for each
queue, where they hold back no others.
"""

import os

from .. import _limits as limits
from .call import Call, CallClass

MOST_REMEMBERED = 64 * limits.BATCH
"""The ids that the broker is asked to remember for one producer; it allows 100,000."""
KEPT_PRODUCERS = 1024
"""Past this many producers, the idle ones are forgotten."""


class Producer:
    def __init__(self) -> None:
        self.id = os.urandom(16)
        self.lowest_unanswered = 1
        self._window: dict[int, int] = {}
        """How many messages each frame has, by number, from the lowest unanswered one on."""
        self._finished: set[int] = set()
        self._remembered = 0

    @property
    def is_idle(self) -> bool:
        return not self._window

    @property
    def has_room(self) -> bool:
        """Whether another frame, even a full one, may be numbered."""
        return self._remembered + limits.BATCH <= MOST_REMEMBERED

    def number(self, messages: int) -> int:
        number = self.lowest_unanswered + len(self._window)
        self._window[number] = messages
        self._remembered += messages
        return number

    def finish(self, number: int) -> None:
        """The frame with this number will never be written again."""
        self._finished.add(number)
        while self.lowest_unanswered in self._finished:
            self._finished.remove(self.lowest_unanswered)
            self._remembered -= self._window.pop(self.lowest_unanswered)
            self.lowest_unanswered += 1


class Producers:
    def __init__(self) -> None:
        self._prompt = Producer()
        self._waiting: dict[str, Producer] = {}

    def of(self, send: Call) -> Producer:
        if send.call_class is not CallClass.WAITING_SEND:
            return self._prompt
        queue = send.frame.send.queue
        if queue not in self._waiting:
            if len(self._waiting) >= KEPT_PRODUCERS:
                self._waiting = {name: it for name, it in self._waiting.items() if not it.is_idle}
            self._waiting[queue] = Producer()
        return self._waiting[queue]
