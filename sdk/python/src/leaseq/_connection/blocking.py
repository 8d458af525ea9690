"""Not written yet."""

from .. import _wire as wire
from .call import Call
from .endpoint import Endpoint


class BlockingConnections:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def current(self) -> "BlockingConnections":
        return self

    def call(self, call: Call) -> wire.BrokerFrame:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
