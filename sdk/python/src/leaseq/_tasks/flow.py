"""A flow as a `with` block, which the tasks that are sent within it join.

The block is found through a context variable, and at the send, not when a job is prepared. In a
flow with a key, a member's key comes from what it is and not from when it is sent, so another run
of the producer may send the same members in any order.
"""

from __future__ import annotations

import dataclasses
import hashlib
import heapq
import json
import logging
import os
import threading
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from .._calls import Calls
from .._calls.flow import Flow, OnFailure
from .._calls.new_message import NewMessage
from .._values import Duration
from ..errors import Error, InvalidArgument, QueueNotFound

if TYPE_CHECKING:
    from typing_extensions import Self

    from .app import App
    from .task import BaseTask, Prepared

log = logging.getLogger("leaseq")

_INNERMOST: ContextVar[FlowBlock | None] = ContextVar("leaseq_flow", default=None)
_OPEN: dict[str, FlowBlock] = {}
"""The open blocks by id, for a send from another thread that names its flow."""


class _Keys:
    """Numbers the equal jobs of a flow. It has an entry for each distinct one, as the broker has."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[bytes, int] = {}
        self._returned: dict[bytes, list[int]] = {}

    def take(self, kind: str, task: str, queue: str, message: NewMessage) -> str:
        # Headers are left out, since a trace or a request id differs from run to run.
        identity = [kind, task, queue, message.group, json.loads(message.body)]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).digest()[:16]
        with self._lock:
            if returned := self._returned.get(digest):
                number = heapq.heappop(returned)
            else:
                number = self._counts.get(digest, 0)
                self._counts[digest] = number + 1
        return f"{digest.hex()}-{number}"

    def give_back(self, key: str) -> None:
        """After a failure, so that a retry has the key that a run without failures would give it."""
        digest, _, number = key.partition("-")
        with self._lock:
            heapq.heappush(self._returned.setdefault(bytes.fromhex(digest), []), int(number))


class Member:
    """A job's message as it is to be sent: in the open block's flow, if there is one."""

    __slots__ = ("_keys", "message")

    def __init__(self, task: BaseTask[Any, Any], queue: str, message: NewMessage) -> None:
        self.message = message
        self._keys: _Keys | None = None
        block = _open_block(task.app, message.flow)
        if block is None:
            return
        key = message.idempotency_key
        if key is None and block._keys is not None:
            self._keys, key = block._keys, block._keys.take("member", task.name, queue, message)
        self.message = dataclasses.replace(message, flow=block.id, idempotency_key=key)

    def send_failed(self) -> None:
        if self._keys is not None and self.message.idempotency_key is not None:
            self._keys.give_back(self.message.idempotency_key)


class FlowBlock:
    """What `App.flow` gives, for one `with` or `async with`."""

    id: str
    """The flow's id, from the start of the block."""
    duplicate: bool
    """An earlier run had made the flow with this key."""

    def __init__(
        self,
        app: App,
        then: Prepared[Any],
        key: str | None,
        on_failure: OnFailure,
        deadline: Duration | None,
    ) -> None:
        if key is not None and (not isinstance(key, str) or not key):
            raise InvalidArgument(f"a flow's key is text that is not empty, not {key!r}")
        self._app, self._then, self._key = app, then, key
        self._on_failure, self._deadline = on_failure, deadline
        self._is_used = False
        self._open_in_process: int | None = None
        self._outer: FlowBlock | None = None
        self._keys: _Keys | None = None
        # The numbered key that it took from its parent, for want of a key of its own.
        self._taken: tuple[_Keys, str] | None = None

    def __enter__(self) -> Self:
        self._app._block(self._open)
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._app._block(self._close, kind is None)

    async def __aenter__(self) -> Self:
        await self._open(self._app.async_client)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        await self._close(self._app.async_client, kind is None)

    async def _open(self, client: Calls) -> None:
        if self._is_used:
            raise RuntimeError("a flow's block can be entered once; call app.flow() again")
        self._is_used = True
        parent, key, then = _open_block(self._app, None), self._key, self._then
        if parent is not None and key is None and parent._keys is not None:
            key = parent._keys.take("child", then.task.name, then.queue, then.message)
            self._taken = (parent._keys, key)
        if parent is not None and key is not None:
            # Otherwise the key could give the child of some other flow.
            key = f"{parent.id}/{key}"
        try:
            flow = await self._create(client, None if parent is None else parent.id, key)
        except BaseException:
            self._give_back_key()
            raise
        self.id, self.duplicate = flow.id, flow.duplicate and key is not None
        self._keys = None if key is None else _Keys()
        self._outer, self._open_in_process = _INNERMOST.get(), os.getpid()
        _OPEN[self.id] = self
        _INNERMOST.set(self)

    async def _create(self, client: Calls, parent: str | None, key: str | None) -> Flow:
        async def create() -> Flow:
            return await client.create_flow(
                self._then.queue,
                self._then.message,
                on_failure=self._on_failure,
                deadline=self._deadline,
                parent=parent,
                key=key,
            )

        try:
            return await create()
        except QueueNotFound:
            await self._then.task.app._create_queue(client, self._then.queue)
            return await create()

    async def _close(self, client: Calls, is_clean: bool) -> None:
        has_key, self._keys, self._open_in_process = self._keys is not None, None, None
        if _OPEN.get(self.id) is self:
            _OPEN.pop(self.id, None)
        if _INNERMOST.get() is self:
            _INNERMOST.set(self._outer)
        if is_clean:
            try:
                await client.seal_flow(self.id)
            except BaseException:
                self._give_back_key()
                raise
        elif has_key:
            self._give_back_key()
        else:
            try:
                await client.cancel_flow(self.id)
            except Error as error:
                # The block's own exception is the one that its caller must see.
                log.warning("flow %s was not cancelled after its block failed: %s", self.id, error)

    def _give_back_key(self) -> None:
        if self._taken is not None:
            keys, key = self._taken
            keys.give_back(key)


def _open_block(app: App, named: str | bool | None) -> FlowBlock | None:
    """The innermost open block on the app's broker, or the one with the id `named`.

    An asyncio task that outlives a block, or a forked child, still has it in its context.
    """
    block = _INNERMOST.get()
    while block is not None:
        is_meant = block._app._url == app._url if named is None else block.id == named
        if is_meant and block._open_in_process == os.getpid():
            return block
        block = block._outer
    block = _OPEN.get(named) if isinstance(named, str) else None
    return block if block is not None and block._open_in_process == os.getpid() else None
