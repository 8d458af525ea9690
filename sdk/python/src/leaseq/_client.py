"""The two clients. Their calls are in `_calls`, and their connections in `_connection`."""

from __future__ import annotations

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from . import _wire as wire
from ._calls import Calls
from ._calls.backup import BackupChunk
from ._calls.handle import AsyncMessageHandle
from ._connection.aio import AsyncDrivers
from ._connection.blocking import BlockingDrivers
from ._connection.call import Call
from ._connection.endpoint import BrokerInfo, ClientOptions, Endpoint

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

P = ParamSpec("P")
T = TypeVar("T")


class AsyncClient(Calls):
    """A client for asyncio, which connects on first use and reconnects by itself.

    `url` is `leaseq://host[:port][,host…]`, or with TLS `leaseqs://…`. It defaults to LEASEQ_URL,
    and then to a broker on this machine. For a cluster, list every node; the client finds the
    leader and follows it. `ClientOptions` explains the other keywords.

    Share one client among all tasks: their sends and acks to a queue then share frames. Any call
    may be cancelled. Each event loop and each forked child that uses it gets its own connection.
    """

    def __init__(self, url: str | None = None, **options: Unpack[ClientOptions]) -> None:
        self._endpoint = Endpoint(url, options)
        self._drivers = AsyncDrivers(self._endpoint)

    def _call(self, call: Call) -> Awaitable[wire.BrokerFrame]:
        return self._drivers.current().call(call)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def handle(self, queue: str, id: str) -> AsyncMessageHandle:
        """A handle on the message with this id. Making one asks nothing of the broker."""
        return AsyncMessageHandle(self, queue, id)

    async def close(self) -> None:
        """Closes this event loop's connection, as the end of `asyncio.run` also does.

        Calls that are waiting fail. Other calls, and the release of what a cancelled receive had
        leased, get two seconds to finish. A later call connects again.
        """
        await self._drivers.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._endpoint.url!r})"


class _BlockingCalls(Calls):
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.drivers = BlockingDrivers(endpoint)

    async def _call(self, call: Call) -> wire.BrokerFrame:
        return self.drivers.current().call(call)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251


def _run(call: Awaitable[T]) -> T:
    """Runs one of `_BlockingCalls` to its end."""
    try:
        next(call.__await__())
    except StopIteration as returned:
        result: T = returned.value
        return result
    raise AssertionError("a blocking call was suspended")


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[Client | MessageHandle, P], T]:
    @functools.wraps(method)
    def call(self: Client | MessageHandle, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _run(method(self._calls, *args, **kwargs))

    return call


class MessageHandle:
    """One message of a queue, or the message that has since replaced it."""

    def __init__(self, calls: AsyncMessageHandle) -> None:
        self._calls = calls
        self.queue = calls.queue
        self.id = calls.id
        """The id that the handle was made with."""

    def __repr__(self) -> str:
        return f"<MessageHandle of {self.id} in {self.queue}>"

    status = _blocking(AsyncMessageHandle.status)
    result = _blocking(AsyncMessageHandle.result)
    cancel = _blocking(AsyncMessageHandle.cancel)
    reschedule = _blocking(AsyncMessageHandle.reschedule)


class Client:
    """A blocking client, which connects on first use and reconnects by itself.

    `url` is `leaseq://host[:port][,host…]`, or with TLS `leaseqs://…`. It defaults to LEASEQ_URL,
    and then to a broker on this machine. For a cluster, list every node; the client finds the
    leader and follows it. `ClientOptions` explains the other keywords.

    Share one client among all threads: their sends and acks to a queue then share frames. Any call
    may be interrupted. A forked child that uses it gets its own connection.
    """

    def __init__(self, url: str | None = None, **options: Unpack[ClientOptions]) -> None:
        self._endpoint = Endpoint(url, options)
        self._calls = _BlockingCalls(self._endpoint)

    connect = _blocking(Calls.connect)

    send = _blocking(Calls.send)
    send_batch = _blocking(Calls.send_batch)
    receive = _blocking(Calls.receive)
    ack = _blocking(Calls.ack)
    ack_batch = _blocking(Calls.ack_batch)
    ack_and_receive = _blocking(Calls.ack_and_receive)
    ack_and_send = _blocking(Calls.ack_and_send)
    nack = _blocking(Calls.nack)
    nack_batch = _blocking(Calls.nack_batch)
    release = _blocking(Calls.release)
    release_batch = _blocking(Calls.release_batch)
    extend = _blocking(Calls.extend)
    extend_batch = _blocking(Calls.extend_batch)
    watch_leases = _blocking(Calls.watch_leases)

    get = _blocking(Calls.get)
    cancel = _blocking(Calls.cancel)
    reschedule = _blocking(Calls.reschedule)
    advance_clock = _blocking(Calls.advance_clock)

    create_queue = _blocking(Calls.create_queue)
    update_queue = _blocking(Calls.update_queue)
    queue = _blocking(Calls.queue)
    queues = _blocking(Calls.queues)
    pause_queue = _blocking(Calls.pause_queue)
    resume_queue = _blocking(Calls.resume_queue)
    delete_queue = _blocking(Calls.delete_queue)

    groups = _blocking(Calls.groups)
    group = _blocking(Calls.group)
    set_group = _blocking(Calls.set_group)
    unset_group = _blocking(Calls.unset_group)
    pause_group = _blocking(Calls.pause_group)
    resume_group = _blocking(Calls.resume_group)

    peek = _blocking(Calls.peek)
    failure_summary = _blocking(Calls.failure_summary)
    purge = _blocking(Calls.purge)
    redrive = _blocking(Calls.redrive)
    redrives = _blocking(Calls.redrives)
    cancel_redrive = _blocking(Calls.cancel_redrive)

    create_schedule = _blocking(Calls.create_schedule)
    update_schedule = _blocking(Calls.update_schedule)
    schedule = _blocking(Calls.schedule)
    schedules = _blocking(Calls.schedules)
    pause_schedule = _blocking(Calls.pause_schedule)
    resume_schedule = _blocking(Calls.resume_schedule)
    trigger_schedule = _blocking(Calls.trigger_schedule)
    delete_schedule = _blocking(Calls.delete_schedule)

    create_flow = _blocking(Calls.create_flow)
    flow = _blocking(Calls.flow)
    flows = _blocking(Calls.flows)
    seal_flow = _blocking(Calls.seal_flow)
    cancel_flow = _blocking(Calls.cancel_flow)

    take_ticket = _blocking(Calls.take_ticket)
    renew_ticket = _blocking(Calls.renew_ticket)
    return_ticket = _blocking(Calls.return_ticket)
    line = _blocking(Calls.line)

    cluster = _blocking(Calls.cluster)
    add_node = _blocking(Calls.add_node)
    remove_node = _blocking(Calls.remove_node)

    def handle(self, queue: str, id: str) -> MessageHandle:
        """A handle on the message with this id. Making one asks nothing of the broker."""
        return MessageHandle(AsyncMessageHandle(self._calls, queue, id))

    def backup(self) -> Iterator[BackupChunk]:
        """Reads a backup of the broker as it is now. The chunks' `data`, in order, is the file.

        A client reads one backup at a time. It fails with `BackupInterrupted` if the client starts
        another, if the connection is lost, or if it is not read for two minutes.
        """
        chunks = self._calls.backup()
        try:
            while True:
                yield _run(chunks.__anext__())
        except StopAsyncIteration:
            return

    @property
    def broker(self) -> BrokerInfo | None:
        """What the broker said of itself when it was last reached, if it ever was."""
        return self._endpoint.broker

    def close(self) -> None:
        """Closes the connection, as dropping the client also does.

        Calls that are waiting fail. Other calls, and the release of what an interrupted receive had
        leased, get two seconds to finish. A later call connects again.
        """
        self._calls.drivers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._endpoint.url!r})"
