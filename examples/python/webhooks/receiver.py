"""Stands for the tenants' endpoints, on loopback. It notes every request as it arrives."""

import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from typing import NamedTuple

REQUESTS_PER_SECOND = 5


class Request(NamedTuple):
    at: float
    id: str
    status: int


class Receiver(TCPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests: dict[str, list[Request]] = defaultdict(list)
        self.down: set[str] = set()
        """These tenants answer 503."""
        self.busy: dict[str, int] = {}
        """These answer their next request with 429, and ask for a wait of so many seconds."""

    def url(self, tenant: str) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/{tenant}"

    def answer(self, tenant: str, id: str) -> tuple[int, int]:
        """The status, and the seconds to wait."""
        now, requests = time.monotonic(), self.requests[tenant]
        in_last_second = sum(now - it.at < 1 for it in requests[-REQUESTS_PER_SECOND:])
        if tenant in self.down:
            status, wait = 503, 0
        elif tenant in self.busy or in_last_second == REQUESTS_PER_SECOND:
            status, wait = 429, self.busy.pop(tenant, 1)
        else:
            status, wait = 204, 0
        requests.append(Request(now, id, status))
        return status, wait

    def accepted(self, tenant: str) -> int:
        return len({it.id for it in self.requests[tenant] if it.status == 204})

    def peak_rate(self, tenant: str) -> int:
        """The most requests that it got in any one second, whatever it answered."""
        times = [it.at for it in self.requests[tenant]]
        return max((bisect_left(times, at + 1) - n for n, at in enumerate(times)), default=0)


class Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        status, wait = self.server.answer(self.path[1:], self.headers["Webhook-Id"])
        self.send_response_only(status)
        if wait:
            self.send_header("Retry-After", str(wait))
        self.end_headers()


@contextmanager
def running_receiver() -> Iterator[Receiver]:
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
