"""A handle on one message, which goes on to each message that replaces it."""

import math
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TypeVar

from .._values import Duration, parse_id, seconds, show_id
from ..errors import MessageEnded
from .follow import FollowCalls, MessageCancelled, MessageRescheduled
from .message import Status

T = TypeVar("T")


class NoResult(Exception):
    """The message is held, ended without an ack, or had a result that was not stored."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        status = self.status
        if status.result_error:
            return f"message {status.id} was acked, but its result is lost: {status.result_error}"
        text = f"message {status.id} is {status.state}"
        if status.failures:
            text += f"; its last failure was {status.failures[-1].reason!r}"
        return text


class AsyncMessageHandle:
    """One message of a queue, or the message that has since replaced it."""

    def __init__(self, client: FollowCalls, queue: str, id: str) -> None:
        self.queue = queue
        self.id = show_id(parse_id(id))
        """The id that the handle was made with."""
        self._client = client
        self._latest_id = self.id

    def __repr__(self) -> str:
        return f"<AsyncMessageHandle of {self.id} in {self.queue}>"

    async def status(self, *, wait: Duration = 0) -> Status:
        """The message as `get` gives it, once it has ended or `wait` is over."""
        wait_ends = time.monotonic() + seconds(wait, "wait")
        while True:
            left = max(wait_ends - time.monotonic(), 0)
            status = await self._client.get(self.queue, self._latest_id, wait=left)
            if status.replaced_by is None:
                return status
            self._latest_id = status.replaced_by

    async def result(self, timeout: Duration | None = None) -> bytes:
        """Waits for its ack, and gives its result. That is empty if the worker gave none.

        Raises `NoResult`, or `TimeoutError` if it is still ready, delayed or leased.
        """
        status = await self.status(wait=math.inf if timeout is None else timeout)
        if status.state in ("ready", "leased", "delayed"):
            raise TimeoutError(f"message {status.id} is still {status.state}")
        if status.state != "acked" or status.result_error:
            raise NoResult(status)
        return status.result or b""

    async def cancel(self) -> MessageCancelled:
        """Cancels it, as the client's `cancel` does."""
        return await self._change(lambda id: self._client.cancel(self.queue, id))

    async def reschedule(
        self, *, delay: Duration | None = None, at: datetime | None = None
    ) -> MessageRescheduled:
        """Changes when it is due, as the client's `reschedule` does."""
        return await self._change(
            lambda id: self._client.reschedule(self.queue, id, delay=delay, at=at)
        )

    async def _change(self, call: Callable[[str], Awaitable[T]]) -> T:
        """Makes a call, and makes it again whenever the message turns out to have been replaced."""
        while True:
            tried = self._latest_id
            try:
                return await call(tried)
            except MessageEnded:
                if (await self.status()).id == tried:
                    raise
