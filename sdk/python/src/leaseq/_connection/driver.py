"""Joins the protocol to one connection after another. A subclass says how to wait.

Callers only append to the inbox. All else happens in `_step`, which one thread runs at a time and
which never waits. Each step takes all the new calls and then writes once, which merges them without
delaying any. A broker is dialled only while some call needs it.

An exception such as KeyboardInterrupt can stop a step at any point. The next step then trusts only
the calls themselves: it drops the connection, and they go on as after any lost connection.
"""

import logging
import math
import os
import socket
import time
import weakref
from abc import ABC, abstractmethod
from collections import deque
from enum import Enum, auto
from typing import Any, Generic, Protocol, TypeVar

from .. import _wire as wire
from .._values import error_from_wire
from ..errors import Error, Unavailable
from .call import Call, did_not_happen
from .dialer import Dialer, Failed
from .dispatcher import Dispatcher
from .endpoint import Address, BrokerInfo, Endpoint
from .link import Link

UNWRITTEN_BYTES = 256 << 10
"""Sends stay in the backlog while this much is unwritten, so an ack has little to wait behind."""
CLOSE_SECONDS = 2
_CLOSED = "the client was closed"

log = logging.getLogger("leaseq.client")


class Stream(Protocol):
    """A socket that never blocks. An `OSError` from it ends the connection."""

    socket: socket.socket

    def read(self) -> bytes:
        """The bytes that have arrived, if any."""

    def write(self, data: bytes) -> int:
        """Writes what it can, keeps the rest for later, and says how much is unwritten in all."""

    def close(self) -> None: ...


S = TypeVar("S", bound=Stream)


class Action(Enum):
    SUBMIT = auto()
    ABANDON = auto()
    CLOSE = auto()


def closing_call() -> Call:
    """Goes with `Action.CLOSE`. It is never written, and is finished once all is closed."""
    return Call(wire.ClientFrame(), "")


class Driver(ABC, Generic[S]):
    def __init__(self, endpoint: Endpoint) -> None:
        self.process = this_process()
        self._endpoint = endpoint
        self._inbox: deque[tuple[Action, Call]] = deque()
        self._calls: dict[Call, None] = {}
        """Those taken from the inbox, in order. Each caller removes its own."""
        self._closers: list[Call] = []
        self._dispatcher = Dispatcher(endpoint.url)
        self._dialer: Dialer | None = None
        self._stream: S | None = None
        self._link: Link | None = None
        self._lost: Address | None = None
        self._unwritten = 0
        self._is_mid_step = False
        DRIVERS.add(self)

    @abstractmethod
    def _open_stream(self, sock: socket.socket) -> S: ...

    @abstractmethod
    def _wake(self) -> None:
        """Has a step run soon. Any thread may call this."""

    def _submit(self, call: Call, action: Action) -> None:
        call.deadline += CLOSE_SECONDS if action is Action.CLOSE else self._endpoint.timeout
        self._inbox.append((action, call))

    def _next_step(self) -> float:
        """When a step is due, if nothing else happens."""
        due = min(
            self._dispatcher.next_sweep, self._link.next_heartbeat if self._link else math.inf
        )
        return min(due, self._closers[0].deadline) if self._closers else due

    def _step(self) -> None:
        was_interrupted, self._is_mid_step = self._is_mid_step, True
        if was_interrupted:
            self._recover()
        now = time.monotonic()
        self._take_inbox(now)
        if self._dialer is not None:
            self._take_dialled(self._dialer)
        stream, link = self._stream, self._link
        if stream is not None and link is not None:
            try:
                self._read(stream, link, now)
                self._sweep(now)
                self._write(stream, link, now)
            except OSError as error:
                self._lose(link.lost(error))
        self._sweep(now)
        if self._closers and (not self._dispatcher.is_busy or now >= self._closers[0].deadline):
            self._close()
        if self._link is None:
            self._dial_if_needed()
        self._is_mid_step = False

    def _take_inbox(self, now: float) -> None:
        """An entry leaves only once it has been acted on, so that an interrupt loses none."""
        while self._inbox:
            action, call = self._inbox[0]
            if action is Action.ABANDON:
                self._calls.pop(call, None)
                self._dispatcher.abandon(call, now)
            elif action is Action.CLOSE:
                self._closers.append(call)
                self._dispatcher.end_waits(_CLOSED)
            elif call not in self._calls:
                self._calls[call] = None
                self._dispatcher.submit(call)
            self._inbox.popleft()

    def _sweep(self, now: float) -> None:
        if now >= self._dispatcher.next_sweep:
            self._dispatcher.sweep(now)

    def _read(self, stream: S, link: Link, now: float) -> None:
        while data := stream.read():
            for frame in link.decode(data):
                if frame.id:
                    self._dispatcher.on_reply(frame, now)
                elif frame.HasField("error"):
                    raise ConnectionError(error_from_wire(frame.error))
                elif frame.HasField("done"):
                    self._dispatcher.none_was_read()
                    raise ConnectionError("it is stopping, or no longer takes this client's calls")

    def _write(self, stream: S, link: Link, now: float) -> None:
        """Writes until the socket is full or nothing more may go."""
        if self._unwritten:
            before, self._unwritten = self._unwritten, stream.write(b"")
            if self._unwritten < before:
                link.took_bytes()
        if now >= link.next_heartbeat:
            link.count_heartbeat(now)
            self._unwritten = stream.write(link.encode([self._dispatcher.ping()]))
        while frames := self._dispatcher.frames(now, UNWRITTEN_BYTES - self._unwritten):
            self._unwritten = stream.write(link.encode(frames))

    def _dial_if_needed(self) -> None:
        if not self._dispatcher.is_busy:
            self._stop_dialling()
        elif self._dialer is None:
            self._dialer = Dialer(self._endpoint, self._wake, self._lost)
            self._dialer.start()

    def _take_dialled(self, dialer: Dialer) -> None:
        while dialer.outcomes:
            outcome = dialer.outcomes.popleft()
            if isinstance(outcome, Failed):
                self._dispatcher.disconnected(outcome.error)
                is_for_now = outcome.was_refused and isinstance(outcome.error, Unavailable)
                if self._endpoint.broker is None and not is_for_now:
                    self._dispatcher.refuse_all(outcome.error)
                continue
            self._dialer, self._link = None, outcome.link
            self._stream = self._open_stream(outcome.socket)
            self._endpoint.broker = BrokerInfo.from_wire(outcome.link.welcome)
            self._dispatcher.connected(outcome.link.welcome)
            if self._lost is not None:
                log.info("reconnected to the broker at %s", outcome.link.address)

    def _stop_dialling(self) -> None:
        if self._dialer is not None:
            self._dialer.stop()
            self._dialer = None

    def _hang_up(self) -> None:
        if self._stream is not None:
            self._stream.close()
        self._stream, self._link, self._unwritten = None, None, 0

    def _lose(self, cause: Error) -> None:
        log.log(logging.WARNING if self._calls else logging.INFO, "%s", cause.message)
        self._lost = self._link.address if self._link else None
        self._hang_up()
        self._dispatcher.disconnected(cause)

    def _close(self) -> None:
        self._hang_up()
        self._lost = None
        self._dispatcher.disconnected(Unavailable(_CLOSED))
        self._dispatcher.refuse_all(did_not_happen(_CLOSED))
        self._dispatcher = Dispatcher(self._endpoint.url)
        for closer in self._closers:
            closer.finish(wire.BrokerFrame())
        self._closers.clear()

    def _recover(self) -> None:
        self._hang_up()
        self._stop_dialling()
        self._dispatcher = Dispatcher(self._endpoint.url)
        calls = list(self._calls)
        unfinished = [call for call in calls if call.outcome is None]
        self._dispatcher.adopt(unfinished, Unavailable("the client was interrupted"))
        for call in calls:
            if call.outcome is not None and call.on_outcome is not None:
                call.on_outcome()

    def _leave_to_parent(self) -> None:
        """Closes a child's copy of the socket. The parent's is unaffected, and can now end."""
        if self._stream is not None:
            self._stream.socket.close()


DRIVERS: weakref.WeakSet[Driver[Any]] = weakref.WeakSet()
_forks = 0


def this_process() -> tuple[int, int]:
    """Differs in a forked child, which must not share its parent's socket or producer ids.

    Neither part is enough: process ids are reused, and a fork from C runs no hook.
    """
    return os.getpid(), _forks


def _after_fork() -> None:
    global _forks
    _forks += 1
    for driver in DRIVERS:
        driver._leave_to_parent()
    DRIVERS.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
