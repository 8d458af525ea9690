"""The driver for asyncio. Its steps are callbacks of the event loop, so it keeps no task."""

import asyncio
import contextvars
import math
import socket
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import Any, TypeAlias, cast

from .. import _wire as wire
from .call import Call
from .driver import UNWRITTEN_BYTES, Action, Driver, closing_call, this_process
from .endpoint import Endpoint


class TransportStream(asyncio.Protocol):
    def __init__(self, sock: socket.socket, step: Callable[[], None]) -> None:
        self.socket = sock
        self._step = step
        self._transport: asyncio.Transport | None = None
        self._input = b""
        self._early_output = b""
        """What was written before the transport was ready."""
        self._end: OSError | None = None
        loop = asyncio.get_running_loop()
        self._opening = loop.create_task(loop.create_connection(lambda: self, sock=sock))
        self._opening.add_done_callback(self._opened)

    def _opened(self, opening: asyncio.Future[Any]) -> None:
        if opening.cancelled() or opening.exception():
            if self._transport is None:
                self.socket.close()
            self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # The transport then calls `resume_writing` after any time that sends were held back.
        self._transport.set_write_buffer_limits(high=UNWRITTEN_BYTES // 2)
        self._transport.write(self._early_output)
        self._early_output = b""
        self._step()

    def data_received(self, data: bytes) -> None:
        self._input += data
        self._step()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._end is None:
            self._end = ConnectionError(exc or "it closed the connection")
            self._step()

    def resume_writing(self) -> None:
        # The transport is in the middle of a write, and does not expect to be closed.
        asyncio.get_running_loop().call_soon(self._step)

    def read(self) -> bytes:
        data, self._input = self._input, b""
        if not data and self._end is not None:
            raise self._end
        return data

    def write(self, data: bytes) -> int:
        if self._transport is None:
            self._early_output += data
            return len(self._early_output)
        if self._transport.is_closing():
            raise ConnectionError("it closed the connection")
        self._transport.write(data)
        return self._transport.get_write_buffer_size()

    def close(self) -> None:
        self._end = ConnectionError("the client closed the connection")
        if self._transport is None:
            self._opening.cancel()
        else:
            self._transport.abort()


class AsyncDriver(Driver[TransportStream]):
    def __init__(self, endpoint: Endpoint, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(endpoint)
        self._loop = loop
        self._context = contextvars.Context()
        """Steps serve every task, so they must not keep the context of the one that woke them."""
        self._is_scheduled = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf

    async def call(self, call: Call, action: Action = Action.SUBMIT) -> wire.BrokerFrame:
        finished = self._loop.create_future()
        call.on_outcome = lambda: None if finished.done() else finished.set_result(None)
        try:
            self._submit(call, action)
            self._schedule()
            await finished
        except BaseException:
            if self.process == this_process() and not self._loop.is_closed():
                self._inbox.append((Action.ABANDON, call))
                self._schedule()
            raise
        self._calls.pop(call, None)
        return call.reply()

    def _schedule(self) -> None:
        if not self._is_scheduled:
            self._loop.call_soon(self._run_step, context=self._context)
            self._is_scheduled = True

    def _run_step(self) -> None:
        self._is_scheduled = False
        self._step()
        if (due := self._next_step()) < self._timer_due or due == math.inf:
            if self._timer is not None:
                self._timer.cancel()
            self._timer, self._timer_due = None, due
            if due < math.inf:
                self._timer = self._loop.call_later(due - time.monotonic(), self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._timer_due = None, math.inf
        self._run_step()

    def _wake(self) -> None:
        try:
            self._loop.call_soon_threadsafe(self._run_step, context=self._context)
        except RuntimeError:  # The loop was closed while a broker was being dialled.
            self._stop_dialling()

    def _open_stream(self, sock: socket.socket) -> TransportStream:
        return TransportStream(sock, self._run_step)


_Key: TypeAlias = tuple[tuple[int, int], asyncio.AbstractEventLoop]


class AsyncDrivers:
    """A client's driver in each process and event loop."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._drivers: dict[_Key, tuple[AsyncDriver, AsyncGenerator[None, None]]] = {}

    def current(self) -> AsyncDriver:
        key = this_process(), asyncio.get_running_loop()
        if (entry := self._drivers.get(key)) is None:
            for other in list(self._drivers):
                if other[1].is_closed():
                    self._drivers.pop(other, None)
            driver = AsyncDriver(self._endpoint, key[1])
            entry = self._drivers[key] = driver, _close_at_the_end(driver)
            with suppress(StopIteration):
                entry[1].asend(None).send(None)
        return entry[0]

    async def close(self) -> None:
        await self.current().call(closing_call(), Action.CLOSE)


async def _close_at_the_end(driver: AsyncDriver) -> AsyncGenerator[None, None]:
    """A loop closes a started generator when that is dropped, and at the end of `asyncio.run`.

    That is after the tasks have been cancelled, so what their receives leased is still released.
    """
    try:
        yield
    finally:
        if driver.process == this_process():
            await driver.call(closing_call(), Action.CLOSE)
