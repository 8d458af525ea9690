import asyncio
import copy
import inspect
import itertools

import pytest

import leaseq

from .support import running_broker

NUMBERS = itertools.count()


class Awaited:
    """An AsyncClient behind blocking methods, so that one test serves both clients."""

    def __init__(self, url, **options):
        self.client = leaseq.AsyncClient(url, **options)
        self.loop = asyncio.new_event_loop()

    def handle(self, queue, id):
        handle = copy.copy(self)
        handle.client = self.client.handle(queue, id)
        return handle

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)

        async def collect(items):
            return [item async for item in items]

        def call(*arguments, **options):
            result = getattr(self.client, name)(*arguments, **options)
            return self.loop.run_until_complete(
                collect(result) if inspect.isasyncgen(result) else result
            )

        return call

    def close(self):
        self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        self.loop.close()


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in "URL", "TOKEN", "CA_CERT", "CLIENT_CERT", "CLIENT_KEY":
        monkeypatch.delenv(f"LEASEQ_{name}", raising=False)


@pytest.fixture(scope="package")
def url():
    with running_broker() as address:
        yield f"leaseq://{address}"


@pytest.fixture(params=[leaseq.Client, Awaited], ids=["blocking", "asyncio"])
def make_client(request):
    made = []

    def make(url, **options):
        made.append(request.param(url, **options))
        return made[-1]

    yield make
    for client in made:
        client.close()


@pytest.fixture
def client(make_client, url):
    return make_client(url)


@pytest.fixture
def observer(url):
    with leaseq.Client(url) as client:
        yield client


@pytest.fixture
def queue(observer):
    name = f"queue-{next(NUMBERS)}"
    observer.create_queue(name, visibility_timeout=3600, retention=3600, backoff=0)
    return name
