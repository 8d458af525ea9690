"""A function that can be sent. Its message has the header `task` and its arguments as JSON."""

from __future__ import annotations

import copy
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from .._calls import Calls
from .._calls.new_message import MessageOptions, NewMessage
from .._values import Duration, parse_id, show_id
from ..errors import QueueNotFound
from . import tracing
from .flow import Member
from .handle import Handle
from .job import CURRENT, Job
from .signature import Signature

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from .app import App

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)
Returned_co = TypeVar("Returned_co", covariant=True)

TASK_HEADER = "task"


@dataclass(frozen=True, slots=True)
class Prepared(Generic[R_co]):
    """A task with its arguments, for `App.send_many`, as a follow-up in `Done`, or to close a flow."""

    task: BaseTask[Any, R_co]
    queue: str
    message: NewMessage


class BaseTask(Generic[P, R_co]):
    """What plain and async tasks share: the ways of sending them."""

    def __init__(
        self, app: App, function: Callable[..., Any], name: str, queue: str, timeout: float
    ) -> None:
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self.app = app
        self.function = function
        self.name = name
        self.queue = queue
        self.timeout = timeout
        self._signature = Signature(function, name)
        self._options: MessageOptions = {}
        self._headers: dict[str, str] = {}
        self._wait: Duration = 0

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} in {self.queue}>"

    def options(
        self,
        *,
        queue: str | None = None,
        wait: Duration | None = None,
        **options: Unpack[MessageOptions],
    ) -> Self:
        """The same task, to be sent with these options, which `NewMessage` explains.

        If its queue is full, `send` waits in line for up to `wait`.
        """
        if unknown := options.keys() - MessageOptions.__annotations__:
            known = ", ".join(["queue", "wait", *MessageOptions.__annotations__])
            raise TypeError(f"{unknown.pop()!r} is not an option of a send; use {known}")
        task = copy.copy(self)
        task.queue = self.queue if queue is None else queue
        task._wait = self._wait if wait is None else wait
        task._headers = {**self._headers, **(options.pop("headers", None) or {})}
        task._options = {**self._options, **options}
        return task

    def send(self, /, *args: P.args, **kwargs: P.kwargs) -> Handle[R_co]:
        """Sends a job, and returns once it is durable."""
        return self.app._block(self._send, self._message(args, kwargs))

    async def send_async(self, /, *args: P.args, **kwargs: P.kwargs) -> Handle[R_co]:
        """`send` for asyncio. Sends that are made at the same time share frames."""
        return await self._send(self.app.async_client, self._message(args, kwargs))

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> Prepared[R_co]:
        """Encodes a job and sends nothing."""
        return Prepared(self, self.queue, self._message(args, kwargs))

    def handle(self, id: str) -> Handle[R_co]:
        """The handle of a job that was sent earlier, perhaps by another process."""
        return Handle(self, self.queue, show_id(parse_id(id)))

    def _message(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NewMessage:
        message = NewMessage(self._signature.encode_arguments(args, kwargs), **self._options)
        message.headers = headers = {**self._headers, TASK_HEADER: self.name}
        tracing.inject(headers)
        for hook in self.app._send_hooks:
            hook(headers)
        return message

    async def _send(self, client: Calls, message: NewMessage) -> Handle[R_co]:
        member = Member(self, self.queue, message)
        try:
            try:
                sent = await client.send(self.queue, member.message, wait=self._wait)
            except QueueNotFound:
                await self.app._create_queue(client, self.queue)
                sent = await client.send(self.queue, member.message, wait=self._wait)
        except BaseException:
            member.send_failed()
            raise
        return Handle(self, self.queue, sent.id, sent.duplicate)

    def _job_of_direct_call(self) -> Job:
        return CURRENT.get() or Job(queue=self.queue, task=self.name)


class Task(BaseTask[P, R_co], Generic[P, R_co, Returned_co]):
    """A plain function that can be sent. Calling it runs it here and now, with no broker.

    Its type has its parameters, its result, and what it returns, which may be a `Done`.
    """

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Returned_co:
        function: Callable[P, Returned_co] = self.function
        token = CURRENT.set(self._job_of_direct_call())
        try:
            return function(*args, **kwargs)
        finally:
            CURRENT.reset(token)


class AsyncTask(BaseTask[P, R_co], Generic[P, R_co, Returned_co]):
    """An async function that can be sent. Awaiting a call runs it here and now, with no broker."""

    async def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Returned_co:
        function: Callable[P, Awaitable[Returned_co]] = self.function
        token = CURRENT.set(self._job_of_direct_call())
        try:
            return await function(*args, **kwargs)
        finally:
            CURRENT.reset(token)
