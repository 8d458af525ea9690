"""Not written yet."""

from .. import _wire as wire
from .call import Call
from .endpoint import Endpoint


class AsyncConnections:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def current(self) -> "AsyncConnections":
        return self

    async def call(self, call: Call) -> wire.BrokerFrame:
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError
