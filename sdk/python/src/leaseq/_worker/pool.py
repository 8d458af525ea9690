"""The children: gives them jobs, and replaces those that die, hang or are used up.

A job loses an attempt to a dead process only if it was alone in it. When a process dies with
several, none is known to be the cause, so each keeps its lease and runs again in a process of its
own. When the supervisor kills a process for one job, the others are released.
"""

from __future__ import annotations

import asyncio
import socket
from collections import deque
from collections.abc import Callable
from typing import cast

from .._tasks.outcomes import Cause
from . import channel
from .channel import Outcome, stopped
from .lease import Lease
from .link import Link, log
from .options import Options
from .process import Launcher, Process, describe
from .watchdog import STOP_SIGNALS

PROCESS_DIED = "process_died"
MAX_EXTRA_CHILDREN = 8
"""The processes that may run beside the usual ones, for jobs that must run alone."""
EXIT_TIMEOUT = 10
"""The seconds that a child's stop hooks may take."""
RESTART_PAUSE = 1
MANY_JOBS = 16
READ_GAP = 0.001
"""The seconds between reads from a child with many jobs, so that its outcomes come in batches."""


class CannotStart(Exception):
    """The worker's first children failed before they could take a job."""


class Child(asyncio.Protocol):
    """One process, as the supervisor sees it. Once retired it gets no more jobs, and then exits."""

    def __init__(self, options: Options, slots: int, on_change: Callable[[], None]) -> None:
        self._slots, self._cleanup, self._on_change = slots, options.cleanup, on_change
        self._jobs_left = options.max_jobs_per_process
        self._loop = asyncio.get_running_loop()
        self._frames = channel.FrameReader()
        self._outbox: list[bytes] = []
        self._transport: asyncio.Transport | None = None
        self._process: Process | None = None
        self._disconnected = asyncio.Event()
        self._overdue: set[Lease] = set()
        self.is_exiting = False
        self.running: dict[int, Lease] = {}
        self.is_ready = self.is_retired = self.was_killed = self.has_had_job = False

    @property
    def free(self) -> int:
        if not self.is_ready or self.is_retired:
            return 0
        return int(min(self._slots - len(self.running), self._jobs_left))

    async def live(self, launcher: Launcher) -> int:
        """Gives the process's exit status, once all that it said has been read."""
        ours, theirs = socket.socketpair()
        transport, _ = await self._loop.create_connection(lambda: self, sock=ours)
        try:
            self._process = await launcher.launch(theirs)
            if self.was_killed:
                self._process.kill()
            status = await self._process.wait()
            self._process, self.is_retired = None, True
            # A process that a task started may have kept the socket open.
            closing = self._loop.call_later(1, transport.abort)
            await self._disconnected.wait()
            closing.cancel()
            return status
        finally:
            self._process, self.is_retired = None, True
            transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self._disconnected.set()
        if self.is_ready:
            self.is_retired = True
        if not self.is_exiting:
            # It is usually dying already, and its own exit status says more.
            self._loop.call_later(1, self._kill_process)

    def data_received(self, data: bytes) -> None:
        for kind, key, fields, result in self._frames.feed(data):
            if kind == channel.READY:
                self.is_ready = True
            elif (lease := self.running.get(key)) is None:
                continue
            elif kind == channel.PROGRESS:
                lease.report(fields[0])
            else:
                del self.running[key]
                lease.end(channel.outcome_from_frame(fields, result))
        if len(self.running) >= MANY_JOBS and self._transport is not None:
            self._transport.pause_reading()
            self._loop.call_later(READ_GAP, self._transport.resume_reading)
        if self.is_retired:
            self.retire()
        self._on_change()

    def start(self, lease: Lease) -> None:
        self.running[lease.key], self.has_had_job = lease, True
        self._outbox.append(channel.run_frame(lease.key, lease.source.name, lease.delivery))
        lease.start(self)
        self._jobs_left -= 1
        if not self._jobs_left:
            self.retire()

    def flush(self) -> None:
        if self._outbox and self._transport is not None:
            self._transport.write(b"".join(self._outbox))
        self._outbox.clear()

    def stop(self, lease: Lease, cause: Cause) -> None:
        self._outbox.append(channel.frame(channel.STOP, lease.key, cause))
        self.flush()
        self._loop.call_later(self._cleanup, self._on_overdue, lease, cause)

    def _on_overdue(self, lease: Lease, cause: Cause) -> None:
        """Only a kill stops the job now. For a cancel, that waits for its neighbours to finish."""
        if lease.host is not self:
            return
        log.warning("%s did not stop within %g s, so its process must go", lease, self._cleanup)
        self._overdue.add(lease)
        if cause in ("timeout", "shutdown"):
            self.kill()
        self.retire()

    def retire(self) -> None:
        self.is_retired = True
        if not self.is_ready or (self.running and self._overdue.issuperset(self.running.values())):
            self.kill()
        elif not self.running and not self.is_exiting:
            self.is_exiting = True
            self._outbox.append(channel.frame(channel.EXIT))
            self.flush()
            self._loop.call_later(EXIT_TIMEOUT, self.kill)
        self._on_change()

    def kill(self) -> None:
        self.was_killed = self.is_retired = True
        self._kill_process()

    def _kill_process(self) -> None:
        if self._process is not None:
            self._process.kill()


class Pool:
    """`on_change` is called when there may be room for more jobs, or a child has gone."""

    def __init__(
        self, link: Link, launcher: Launcher, options: Options, on_change: Callable[[], None]
    ) -> None:
        self._link, self._launcher, self._options = link, launcher, options
        self._on_change = on_change
        self._children: list[Child] = []
        self._extra_children: list[Child] = []
        self._waiting: deque[Lease] = deque()
        self._waiting_alone: deque[Lease] = deque()
        self._failed_starts = 0
        self._has_worked = self._is_closing = False

    @property
    def free(self) -> int:
        """How many more jobs could start now."""
        return sum(child.free for child in self._children) - len(self._waiting)

    @property
    def is_empty(self) -> bool:
        return not self._children and not self._extra_children

    def add(self, lease: Lease) -> None:
        failures = lease.delivery.failures
        if failures and failures[-1].reason == PROCESS_DIED and self._options.slots_per_process > 1:
            self._run_alone(lease)
        else:
            self._waiting.append(lease)

    def close(self) -> None:
        """Lets running jobs finish, and releases those that have not started."""
        self._is_closing = True
        for child in self._children + self._extra_children:
            child.retire()

    def kill(self) -> None:
        for child in self._children + self._extra_children:
            child.kill()

    def dispatch(self) -> None:
        """Starts the jobs and the children that there is room for."""
        if self._is_closing:
            for line in (self._waiting, self._waiting_alone):
                while (lease := _next(line)) is not None:
                    lease.end(stopped("shutdown"))
            return
        everyone = self._children + self._extra_children
        room = self._options.concurrency - sum(len(child.running) for child in everyone)
        if self._waiting_alone or self._extra_children:
            room = self._dispatch_alone(room)
        self._dispatch_shared(room)
        for child in everyone:
            child.flush()
        in_service = sum(not child.is_retired for child in self._children) + self._failed_starts
        for _ in range(self._options.processes - in_service):
            self._add_child(self._children, self._options.slots_per_process)

    def _dispatch_shared(self, room: int) -> None:
        """Deals jobs out in rounds, the emptiest child first."""
        children = sorted(self._children, key=lambda child: len(child.running))
        while self._waiting and (children := [child for child in children if child.free]):
            for child in children:
                if room <= 0 or (lease := _next(self._waiting)) is None:
                    return
                child.start(lease)
                room -= 1

    def _dispatch_alone(self, room: int) -> int:
        for child in self._extra_children:
            if child.free and room > 0:
                if (lease := _next(self._waiting_alone)) is None:
                    child.retire()
                else:
                    child.start(lease)
                    room -= 1
        starting = sum(not child.is_ready for child in self._extra_children)
        allowed = MAX_EXTRA_CHILDREN - len(self._extra_children)
        if not self._failed_starts:
            for _ in range(min(len(self._waiting_alone) - starting, allowed)):
                self._add_child(self._extra_children, 1)
        return room

    def _run_alone(self, lease: Lease) -> None:
        lease.wait_to_run_alone()
        self._waiting_alone.append(lease)

    def _add_child(self, children: list[Child], slots: int) -> None:
        child = Child(self._options, slots, self._on_change)
        children.append(child)
        self._link.spawn(self._attend(child, children))

    async def _attend(self, child: Child, children: list[Child]) -> None:
        status = None
        try:
            status = await child.live(self._launcher)
            ending = describe(status)
        except OSError as error:
            ending = repr(error)
        finally:
            self._has_worked |= any(other.is_ready for other in children)
            children.remove(child)
            self._on_change()
        was_signalled = status is not None and -status in STOP_SIGNALS
        self._account_for_jobs(child, ending, was_signalled)
        if child.was_killed or child.has_had_job or child.is_exiting:
            return
        if not self._has_worked and not was_signalled:
            raise CannotStart(f"a child process ended with {ending} before it took a job")
        log.error("a child process ended with %s before it took a job", ending)
        self._failed_starts += 1
        await asyncio.sleep(RESTART_PAUSE)
        self._failed_starts -= 1
        self._on_change()

    def _account_for_jobs(self, child: Child, ending: str, was_signalled: bool) -> None:
        leases = list(child.running.values())
        child.running.clear()
        for lease in leases:
            if lease.cause is not None:
                lease.end(stopped(lease.cause, "the job did not stop, so its process was killed"))
            elif child.was_killed:
                log.info("releasing %s, whose process had to go", lease)
                lease.end(Outcome("release"))
            elif len(leases) == 1:
                log.error("the process of %s died with %s", lease, ending)
                detail = f"its process died with {ending}"
                lease.end(Outcome("retry", PROCESS_DIED, detail, signalled=was_signalled))
            else:
                log.warning("%s shared a process that died with %s; it runs again", lease, ending)
                self._run_alone(lease)


def _next(line: deque[Lease]) -> Lease | None:
    """The first that has not been stopped or released while it waited."""
    while line:
        if (lease := line.popleft()).outcome is None:
            return lease
    return None
