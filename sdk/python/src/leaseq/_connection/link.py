"""The bytes of one connection: TLS, frames and signs of life. It reads no clock or socket.

Every `OSError` from here ends the connection.
"""

import math
import ssl
from collections.abc import Iterable, Iterator
from contextlib import suppress

from google.protobuf.message import DecodeError

from .. import _limits as limits
from .. import _wire as wire
from ..errors import Error, Unavailable
from .endpoint import Address

MISSED_HEARTBEATS = 3
_GARBLED = "its reply is not in the leaseq protocol"
_TLS_RECORD_BYTES = 16 << 10


class Tls:
    """A TLS session in memory, so that one kind of socket serves every driver on every system."""

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)

    def shake_hands(self, received: bytes) -> tuple[bytes, bool]:
        """Gives the bytes to write, and whether the handshake is over."""
        self._incoming.write(received)
        try:
            self._session.do_handshake()
        except ssl.SSLWantReadError:
            return self._outgoing.read(), False
        return self._outgoing.read(), True

    def encrypt(self, data: bytes) -> bytes:
        rest = memoryview(data)
        while rest:
            rest = rest[self._session.write(rest) :]
        return self._outgoing.read()

    def decrypt(self, data: bytes) -> bytes:
        """The peer's last words must not be lost to its goodbye, so the socket reports the end."""
        self._incoming.write(data)
        records = []
        with suppress(ssl.SSLWantReadError, ssl.SSLZeroReturnError):
            while record := self._session.read(_TLS_RECORD_BYTES):
                records.append(record)
        return b"".join(records)


class Link:
    def __init__(self, address: Address, tls: Tls | None) -> None:
        self.address = address
        self.welcome = wire.Welcome()
        self.next_heartbeat = math.inf
        self._tls = tls
        self._input = bytearray()
        self._most_frame_bytes = limits.HANDSHAKE_FRAME_BYTES
        self._silent_heartbeats = 0

    def welcomed(self, welcome: wire.Welcome, now: float) -> None:
        self.welcome = welcome
        self._most_frame_bytes = limits.FRAME_BYTES
        self._start_interval(now)

    def encode(self, frames: Iterable[wire.ClientFrame]) -> bytes:
        parts = []
        for frame in frames:
            body = frame.SerializeToString()
            parts += [len(body).to_bytes(4, "big"), body]
        data = b"".join(parts)
        return data if self._tls is None else self._tls.encrypt(data)

    def decode(self, data: bytes) -> Iterator[wire.BrokerFrame]:
        """Takes bytes from the socket, and gives the frames that have now fully arrived."""
        self._silent_heartbeats = 0
        buffer = self._input
        buffer += data if self._tls is None else self._tls.decrypt(data)
        while len(buffer) >= 4:
            length = int.from_bytes(buffer[:4], "big")
            if length > self._most_frame_bytes:
                raise ConnectionError(_GARBLED)
            if len(buffer) < 4 + length:
                return
            try:
                frame = wire.BrokerFrame.FromString(bytes(buffer[4 : 4 + length]))
            except DecodeError:
                raise ConnectionError(_GARBLED) from None
            del buffer[: 4 + length]
            yield frame

    def took_bytes(self) -> None:
        """The broker has read from a full socket. However large the frame, it is still alive."""
        self._silent_heartbeats = 0

    def count_heartbeat(self, now: float) -> None:
        """Counts one interval, and fails once too many whole ones have been silent."""
        self._silent_heartbeats += 1
        if self._silent_heartbeats > MISSED_HEARTBEATS:
            raise ConnectionError(f"it was silent for {MISSED_HEARTBEATS} heartbeats")
        self._start_interval(now)

    def _start_interval(self, now: float) -> None:
        """From now, since if this process was suspended, the silence was its own."""
        self.next_heartbeat = now + max(self.welcome.heartbeat_ms, 1) / 1000

    def lost(self, cause: object) -> Error:
        return Unavailable(f"lost the broker at {self.address}: {cause}")
