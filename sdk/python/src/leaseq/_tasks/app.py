"""An application's tasks, queues and hooks, and its way to the broker."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Concatenate,
    NamedTuple,
    ParamSpec,
    Protocol,
    TypeVar,
    overload,
)

from .._calls import Calls, settings
from .._calls.flow import OnFailure
from .._calls.settings import QueueSettings
from .._client import AsyncClient, Client, _run
from .._connection.endpoint import ClientOptions
from .._values import Duration, seconds
from ..errors import Error, Forbidden, QueueExists, QueueNotFound
from .flow import FlowBlock, Member
from .handle import Handle
from .job import Job
from .outcomes import MAX_DELAY, Done
from .schedule import Cron, Declared, Every, declare
from .task import AsyncTask, BaseTask, Prepared, Task

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")
R = TypeVar("R")
Hook = TypeVar("Hook", bound=Callable[[], object])
SendHook = TypeVar("SendHook", bound=Callable[[dict[str, str]], None])
Middleware = TypeVar("Middleware", bound=Callable[[Job], Iterator[None]])

DEFAULT_QUEUE = "default"
DEFAULT_RETENTION = 24 * 3600
DEFAULT_TIMEOUT = 3600


class TaskDecorator(Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, Done[R]]], /
    ) -> AsyncTask[P, R, Done[R]]: ...
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> AsyncTask[P, R, R]: ...
    @overload
    def __call__(self, function: Callable[P, Done[R]], /) -> Task[P, R, Done[R]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Task[P, R, R]: ...


class NotAllSent(Exception):
    """Some jobs of `send_many` failed. `outcomes` has a handle or an error for each, in order."""

    def __init__(self, outcomes: list[Handle[Any] | Error]) -> None:
        super().__init__(outcomes)
        self.outcomes = outcomes

    def __str__(self) -> str:
        errors = [outcome for outcome in self.outcomes if isinstance(outcome, Error)]
        return f"{len(errors)} of {len(self.outcomes)} sends failed, the first with {errors[0]}"


class _Clients(NamedTuple):
    test_url: str | None
    blocking: Client
    asyncio: AsyncClient


class App:
    """A set of tasks. It takes the arguments of `Client`, and connects on first use."""

    _test_url: ClassVar[str | None] = None
    """While a test's broker runs, every app uses it, whatever it was given."""

    def __init__(self, url: str | None = None, **options: Unpack[ClientOptions]) -> None:
        self._url, self._options = url, options
        self._clients: _Clients | None = None
        self._tasks: dict[str, BaseTask[Any, Any]] = {}
        self._queues: dict[str, QueueSettings] = {}
        self._schedules: list[Declared] = []
        self._start_hooks: list[Callable[[], object]] = []
        self._stop_hooks: list[Callable[[], object]] = []
        self._send_hooks: list[Callable[[dict[str, str]], None]] = []
        self._middleware: list[Callable[[Job], contextlib.AbstractContextManager[None]]] = []

    @overload
    def task(  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, Done[R]]], /
    ) -> AsyncTask[P, R, Done[R]]: ...
    @overload
    def task(  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> AsyncTask[P, R, R]: ...
    @overload
    def task(self, function: Callable[P, Done[R]], /) -> Task[P, R, Done[R]]: ...
    @overload
    def task(self, function: Callable[P, R], /) -> Task[P, R, R]: ...
    @overload
    def task(
        self,
        /,
        *,
        name: str | None = ...,
        queue: str = ...,
        timeout: Duration = ...,
        schedule: Cron | Every | None = ...,
    ) -> TaskDecorator: ...

    def task(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        queue: str = DEFAULT_QUEUE,
        timeout: Duration = DEFAULT_TIMEOUT,
        schedule: Cron | Every | None = None,
    ) -> Any:
        """Makes a plain or async function a task, named after it unless `name` is given.

        A job that runs past `timeout` is stopped, which uses an attempt. A worker of its queue
        gives the broker its `schedule`, which stays there until it is deleted.
        """
        limit = seconds(timeout, "timeout")
        if not 0 < limit <= MAX_DELAY:
            raise ValueError("timeout must be more than 0 and at most 365 days")

        def register(function: Callable[..., Any]) -> BaseTask[Any, Any]:
            if not callable(function):
                raise TypeError(f"expected a function, not {function!r}; write task(name=...)")
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError(f"{function.__name__} is a generator, and so cannot be a task")
            kind = AsyncTask if inspect.iscoroutinefunction(function) else Task
            task: BaseTask[Any, Any] = kind(self, function, name or function.__name__, queue, limit)
            other = self._tasks.get(task.name)
            if other is not None and _path(other.function) != _path(function):
                raise ValueError(
                    f"{_path(other.function)} is already the task {task.name!r}; "
                    f"give {_path(function)} another with name=..."
                )
            self._set_schedule(task, schedule)
            self._tasks[task.name] = task
            self._queues.setdefault(queue, {})
            return task

        return register if function is None else register(function)

    def queue(self, name: str, **declared: Unpack[QueueSettings]) -> None:
        """Declares the settings to create a queue with. Its retention defaults to a day.

        A queue that exists is never changed. A worker logs the settings in which it differs.
        """
        settings.encode(declared)
        self._queues.setdefault(name, {}).update(declared)

    def on_start(self, hook: Hook) -> Hook:
        """Runs a plain or async function in each process of a worker, before its first job."""
        self._start_hooks.append(hook)
        return hook

    def on_stop(self, hook: Hook) -> Hook:
        """Runs one after the process's last job, unless it is killed. Later hooks run first."""
        self._stop_hooks.append(hook)
        return hook

    def on_send(self, hook: SendHook) -> SendHook:
        """Calls a function with the headers of each job that is sent, which it may add to."""
        self._send_hooks.append(hook)
        return hook

    def middleware(self, middleware: Middleware) -> Middleware:
        """Wraps each job, plain or async, in a generator that takes the `Job` and yields once.

        The task's exception is raised at the `yield`. Earlier middleware wraps later middleware.
        """
        is_generator = inspect.isgeneratorfunction(middleware)
        if not is_generator:
            raise TypeError("middleware must be a plain function that yields once")
        self._middleware.append(contextlib.contextmanager(middleware))
        return middleware

    def send_many(self, jobs: Iterable[Prepared[R]], *, wait: Duration = 0) -> list[Handle[R]]:
        """Sends jobs in batches, in order within each queue. Raises `NotAllSent` if any fails."""
        return self._block(self._send_many, list(jobs), wait)

    async def send_many_async(
        self, jobs: Iterable[Prepared[R]], *, wait: Duration = 0
    ) -> list[Handle[R]]:
        return await self._send_many(self.async_client, list(jobs), wait)

    def flow(
        self,
        *,
        then: Prepared[Any],
        key: str | None = None,
        on_failure: OnFailure = "wait",
        deadline: Duration | None = None,
    ) -> FlowBlock:
        """A block, for `with` or `async with`. `then` is sent when all that it sent have ended.

        A clean exit seals the flow. An exception cancels it, unless it has a `key`: it then stays
        open, and running the block again sends only what is missing. A block within another is a
        child flow. `Client.create_flow` explains the other keywords.
        """
        if not isinstance(then, Prepared):
            raise TypeError(f"then must be a task's prepare(...), not {then!r:.200}")
        return FlowBlock(self, then, key, on_failure, deadline)

    @property
    def client(self) -> Client:
        """The client that its blocking calls use."""
        return self._current_clients().blocking

    @property
    def async_client(self) -> AsyncClient:
        """The client that its async calls use."""
        return self._current_clients().asyncio

    def _check(self) -> None:
        """Raises `TypeError` if a worker could not run it."""
        if not self._tasks:
            raise TypeError("the app has no tasks; import the modules that define them beside it")
        for task in self._tasks.values():
            task._signature.check()
        for declared in self._schedules:
            declared.check()

    def _set_schedule(self, task: BaseTask[Any, Any], schedule: Cron | Every | None) -> None:
        """A task that is defined again, as by a reload, loses the schedule that it had."""
        others = [it for it in self._schedules if it.task.name != task.name]
        if schedule is None:
            self._schedules = others
            return
        declared = declare(task, schedule)
        for other in others:
            if other.name == declared.name:
                raise ValueError(
                    f"task {other.task.name!r} already has the schedule {other.name!r}"
                )
        self._schedules = [*others, declared]

    def _served_queues(self) -> list[str]:
        """A worker's by default. Serving a declared dead-letter queue would undo its purpose."""
        dead_letters = {
            declared.get("dead_letter_queue", f"{name}.dlq")
            for name, declared in self._queues.items()
        }
        dead_letters -= {task.queue for task in self._tasks.values()}
        return [name for name in self._queues if name not in dead_letters]

    def _current_clients(self) -> _Clients:
        clients, test_url = self._clients, App._test_url
        if clients is None or clients.test_url is not test_url:
            url = test_url or self._url
            blocking, asyncio = Client(url, **self._options), AsyncClient(url, **self._options)
            clients = self._clients = _Clients(test_url, blocking, asyncio)
        return clients

    def _block(
        self, call: Callable[Concatenate[Calls, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Runs a coroutine that awaits only its client's calls, with the blocking client."""
        return _run(call(self.client._calls, *args, **kwargs))

    async def _create_queue(self, client: Calls, name: str) -> None:
        """Creates a queue that was not found, if it is this app's. A mistyped name is not."""
        if name not in self._queues:
            raise QueueNotFound(f"there is no queue {name!r}, and the app does not declare it")
        defaults: QueueSettings = {"retention": DEFAULT_RETENTION}
        try:
            await client.create_queue(name, **(defaults | self._queues[name]))
        except QueueExists:
            pass
        except Forbidden as error:
            raise QueueNotFound(
                f"there is no queue {name!r}, and this token may not create it; "
                f"run `leaseq queue create {name} --retention 1d` with one that may"
            ) from error

    async def _send_many(
        self, client: Calls, jobs: list[Prepared[R]], wait: Duration
    ) -> list[Handle[R]]:
        members = [Member(job.task, job.queue, job.message) for job in jobs]
        by_queue: dict[str, list[tuple[Prepared[R], Member]]] = {}
        for job, member in zip(jobs, members, strict=True):
            by_queue.setdefault(job.queue, []).append((job, member))
        try:
            sent = {
                queue: iter(await self._send_batch(client, batch, wait))
                for queue, batch in by_queue.items()
            }
        except BaseException:
            for member in members:
                member.send_failed()
            raise
        outcomes = [next(sent[job.queue]) for job in jobs]
        handles = [outcome for outcome in outcomes if isinstance(outcome, Handle)]
        if len(handles) < len(jobs):
            for member, outcome in zip(members, outcomes, strict=True):
                if isinstance(outcome, Error):
                    member.send_failed()
            raise NotAllSent(outcomes)
        return handles

    async def _send_batch(
        self, client: Calls, batch: list[tuple[Prepared[R], Member]], wait: Duration
    ) -> list[Handle[R] | Error]:
        jobs, messages = [job for job, _ in batch], [member.message for _, member in batch]
        queue = jobs[0].queue
        outcomes = await client.send_batch(queue, messages, wait=wait)
        is_missing = any(isinstance(outcome, QueueNotFound) for outcome in outcomes)
        if is_missing and all(isinstance(outcome, Error) for outcome in outcomes):
            try:
                await jobs[0].task.app._create_queue(client, queue)
            except Error as error:
                return [error] * len(jobs)
            outcomes = await client.send_batch(queue, messages, wait=wait)
        return [
            sent if isinstance(sent, Error) else Handle(job.task, queue, sent.id, sent.duplicate)
            for job, sent in zip(jobs, outcomes, strict=True)
        ]


def _path(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"
