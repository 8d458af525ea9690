"""The driver for threads.

One thread at a time runs the steps: the one that holds the lock. A caller that finds it free does
its own I/O, so a lone call costs no switch between threads. Any other caller leaves its call in the
inbox and sleeps. A daemon thread takes the lock for those calls, for what abandoned calls leave to
do, and for the heartbeats of an idle connection. It ends with the connection.
"""

import atexit
import select
import socket
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from .. import _wire as wire
from .call import Call
from .driver import DRIVERS, Action, Driver, closing_call, this_process
from .endpoint import Endpoint

READ_BYTES = 64 << 10
STALE_SECONDS = 0.002
"""After this long unwatched, a socket is read before it is written: the broker may have hung up."""
LONGEST_SLEEP = 1
"""On Windows, Ctrl-C takes effect only between waits."""


class OwnedSocket(socket.socket):
    """A non-blocking socket that ends without a warning, since nobody need close a client."""

    def __init__(self, plain: socket.socket) -> None:
        super().__init__(plain.family, plain.type, plain.proto, plain.detach())
        self.setblocking(False)

    def __del__(self) -> None:
        self.close()


class SocketStream:
    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.reads_left = 0
        """How often the next step may read. The driver knows when that is worth a system call."""
        self._output = bytearray()

    def read(self) -> bytes:
        if not self.reads_left:
            return b""
        self.reads_left -= 1
        try:
            data = self.socket.recv(READ_BYTES)
        except BlockingIOError:
            self.reads_left = 0
            return b""
        if not data:
            raise ConnectionError("it closed the connection")
        return data

    def write(self, data: bytes) -> int:
        self._output += data
        try:
            del self._output[: self.socket.send(self._output)]
        except BlockingIOError:
            pass
        return len(self._output)

    def close(self) -> None:
        self.socket.close()


class BlockingDriver(Driver[SocketStream]):
    def __init__(self, endpoint: Endpoint) -> None:
        # Unlike a plain lock it knows its owner, so it can be let go after an interrupt that may
        # have come just before or just after it was taken.
        self._lock = threading.RLock()
        self._stepping_thread: int | None = None
        self._watched_at = 0.0
        self._wake_reader, self._wake_writer = map(OwnedSocket, socket.socketpair())
        self._daemon_requests: SimpleQueue[None] = SimpleQueue()
        self._daemon_running = threading.Lock()
        super().__init__(endpoint)

    def call(self, call: Call, action: Action = Action.SUBMIT) -> wire.BrokerFrame:
        thread = threading.get_ident()
        if self._stepping_thread == thread:
            return self._call_from_signal_handler(call)
        try:
            if self._lock.acquire(blocking=False):
                self._stepping_thread = thread
                self._submit(call, action)
                self._step_until(lambda: call.outcome is not None)
                if self._link is None or self._dispatcher.is_busy:
                    self._call_daemon()
                self._stepping_thread = None
                self._lock.release()
            else:
                self._wait_for(call, action)
            self._calls.pop(call, None)
        except BaseException:
            self._calls.pop(call, None)
            self._inbox.append((Action.ABANDON, call))
            if self._stepping_thread == thread:
                self._stepping_thread = None
            with suppress(RuntimeError):
                self._lock.release()
            self._wake()
            self._call_daemon()
            raise
        return call.reply()

    def close(self) -> None:
        if self._stepping_thread == threading.get_ident():
            self.close_soon()
        else:
            self.call(closing_call(), Action.CLOSE)

    def close_soon(self) -> None:
        """Safe at any point of any thread. While there is a connection, the daemon is running."""
        self._submit(closing_call(), Action.CLOSE)
        self._wake()
        self._daemon_requests.put(None)

    def close_at_exit(self) -> None:
        """Lets a script that was interrupted in a receive release what was on its way to it.

        Daemon threads that are still in a call are left alone, so that they end quietly.
        """
        if not self._calls and not self._is_idle():
            self.close()

    def _call_from_signal_handler(self, call: Call) -> wire.BrokerFrame:
        """This thread is part way through another call, whose state must be left as it is."""
        spare = BlockingDriver(self._endpoint)
        try:
            return spare.call(call)
        finally:
            spare.close()

    def _wait_for(self, call: Call, action: Action) -> None:
        finished: SimpleQueue[None] = SimpleQueue()
        call.on_outcome = lambda: finished.put(None)
        self._submit(call, action)
        self._wake()
        while call.outcome is None:
            self._call_daemon()
            with suppress(Empty):
                finished.get(timeout=LONGEST_SLEEP)

    def _step_until(self, is_done: Callable[[], bool]) -> None:
        if self._stream is not None and time.monotonic() > self._watched_at + STALE_SECONDS:
            self._stream.reads_left = 2  # The reply to a ping may come before the end.
        while True:
            self._step()
            if is_done():
                return
            self._watch(min(max(self._next_step() - time.monotonic(), 0), LONGEST_SLEEP))

    def _watch(self, timeout: float) -> None:
        """Waits until the socket can move some bytes, or `_wake` is called."""
        stream, waker = self._stream, self._wake_reader.fileno()
        socket_fd = -1 if stream is None else stream.socket.fileno()
        readable = _readable(waker, socket_fd, self._unwritten > 0, timeout)
        self._watched_at = time.monotonic()
        if stream is not None and socket_fd in readable:
            stream.reads_left = 1
        if waker in readable:
            self._wake_reader.recv(READ_BYTES)

    def _wake(self) -> None:
        with suppress(OSError):  # If it is full, a wake is on its way already.
            self._wake_writer.send(b"\0")

    def _open_stream(self, sock: socket.socket) -> SocketStream:
        self._call_daemon()
        return SocketStream(OwnedSocket(sock))

    def _leave_to_parent(self) -> None:
        super()._leave_to_parent()
        self._wake_reader.close()
        self._wake_writer.close()

    def _is_idle(self) -> bool:
        has_work = self._inbox or self._closers or self._unwritten or self._is_mid_step
        return not (has_work or self._dispatcher.is_busy)

    def _call_daemon(self) -> None:
        if self._daemon_requests.empty():
            self._daemon_requests.put(None)
        if not self._daemon_running.locked():
            # Python 3.12 starts no thread while it exits. A lone caller needs none.
            with suppress(RuntimeError):
                threading.Thread(target=self._run_daemon, name="leaseq", daemon=True).start()

    def _run_daemon(self) -> None:
        # A request that comes as this thread ends has started no other, so it looks once more.
        while not self._daemon_requests.empty() and self._daemon_running.acquire(blocking=False):
            try:
                while (due := self._attend()) is not None:
                    with suppress(Empty):
                        self._daemon_requests.get(timeout=min(max(due - time.monotonic(), 0), 60))
            finally:
                self._daemon_running.release()

    def _attend(self) -> float | None:
        """Does all that there is to do, and says when to look again, if there is a connection."""
        with self._lock:
            try:
                self._stepping_thread = threading.get_ident()
                while not self._daemon_requests.empty():
                    self._daemon_requests.get()
                if not self._is_idle() or time.monotonic() >= self._next_step():
                    self._step_until(self._is_idle)
                return None if self._link is None else self._next_step()
            finally:
                self._stepping_thread = None


def _readable(waker: int, sock: int, wants_to_write: bool, timeout: float) -> list[int]:
    """Waits on a new poll object, since the kernel would share an epoll with a forked child."""
    if not hasattr(select, "poll"):
        socks = [sock] if sock >= 0 else []
        return select.select([waker, *socks], socks if wants_to_write else [], [], timeout)[0]
    poll = select.poll()
    poll.register(waker, select.POLLIN)
    if sock >= 0:
        poll.register(sock, select.POLLIN | select.POLLOUT if wants_to_write else select.POLLIN)
    return [fd for fd, events in poll.poll(timeout * 1000) if events != select.POLLOUT]


class BlockingDrivers:
    """A client's driver in each process. The connection is closed when this is dropped."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._drivers: dict[tuple[int, int], BlockingDriver] = {}
        weakref.finalize(self, _close_dropped, self._drivers).atexit = False

    def current(self) -> BlockingDriver:
        process = this_process()
        driver = self._drivers.get(process)
        return driver or self._drivers.setdefault(process, BlockingDriver(self._endpoint))

    def close(self) -> None:
        if driver := self._drivers.get(this_process()):
            driver.close()


def _close_dropped(drivers: dict[tuple[int, int], BlockingDriver]) -> None:
    if driver := drivers.get(this_process()):
        driver.close_soon()


@atexit.register
def _close_at_exit() -> None:
    for driver in list(DRIVERS):
        if isinstance(driver, BlockingDriver) and driver.process == this_process():
            driver.close_at_exit()
