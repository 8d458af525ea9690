"""The threads that run a child's plain tasks.

Handing a job to another thread costs more than a short job does. So one thread takes job after job
for as long as they are short, and once they are not, every waiting job gets a thread of its own.
There are never more threads than there have been jobs at once.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable

from .attempt import Attempt
from .channel import Outcome

CHECK_EVERY = 0.001
SHORT_JOBS = 4
"""Jobs count as short while at least this many start between two checks."""


class JobThreads:
    def __init__(
        self,
        run: Callable[[Attempt], Outcome],
        on_end: Callable[[Attempt, Outcome], None],
        start_thread: Callable[[str, Callable[[], None]], object],
    ) -> None:
        self._run, self._on_end, self._start_thread = run, on_end, start_thread
        self._waiting: deque[Attempt] = deque()
        self._unfinished: set[Attempt] = set()
        self._added = 0
        self._threads = 1
        self._lock = threading.Lock()
        # True wakes a thread, and False ends them all.
        self._wake_ups: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._has_backlog = threading.Event()
        self._is_closed = False

    def add(self, attempts: list[Attempt]) -> None:
        with self._lock:
            self._unfinished.update(attempts)
            self._waiting.extend(attempts)
            self._added += len(attempts)
        self._wake(1)
        if len(self._unfinished) > 1:
            self._has_backlog.set()

    def close(self) -> None:
        self._is_closed = True
        self._has_backlog.set()
        self._wake_ups.put(False)

    def run(self) -> None:
        """Makes this thread the first, until `close`. It runs every job of a child with one slot."""
        self._start_thread("leaseq-threads", self._watch_backlog)
        self._work()

    def _work(self) -> None:
        while self._wake_ups.get():
            while (attempt := self._take()) is not None:
                outcome = self._run(attempt)
                self._unfinished.remove(attempt)
                self._on_end(attempt, outcome)
        self._wake_ups.put(False)

    def _take(self) -> Attempt | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None

    def _wake(self, count: int) -> None:
        with self._lock:
            waiting = len(self._waiting)
            count = min(count, waiting)
            running = len(self._unfinished) - waiting
            while self._threads < running + count:
                self._threads += 1
                self._start_thread(f"leaseq-job-{self._threads}", self._work)
            for _ in range(count):
                self._wake_ups.put(True)

    def _watch_backlog(self) -> None:
        while not self._is_closed:
            self._has_backlog.wait()
            self._has_backlog.clear()
            while self._waiting and not self._is_closed:
                started = self._added - len(self._waiting)
                time.sleep(CHECK_EVERY)
                if self._added - len(self._waiting) < started + SHORT_JOBS:
                    self._wake(len(self._waiting))
