"""A small leaseq client, written from docs/protocol.md, and a tour of a message's life.

With a broker running, from the repository's root:

    pip install -r examples/python/requirements.txt
    mkdir -p target/python
    python3 -m grpc_tools.protoc -Iproto --python_out=target/python proto/leaseq/v1/*.proto
    PYTHONPATH=target/python python3 examples/python/tour.py 127.0.0.1:7411

It makes one call at a time and does not reconnect.
"""

import select
import socket
import struct
import sys
from collections.abc import Iterable

from leaseq.v1.leaseq_pb2 import (
    Ack,
    BrokerFrame,
    ClientFrame,
    EntryResult,
    Error,
    Hello,
    Nack,
    Ping,
    Receive,
    Send,
)
from leaseq.v1.message_pb2 import NewMessage, Peek
from leaseq.v1.queue_pb2 import CreateQueue

LENGTH = struct.Struct(">I")
MISSED_HEARTBEATS = 3


class LeaseqError(Exception):
    def __init__(self, error: Error) -> None:
        super().__init__(f"{error.code}: {error.message}")
        self.code = error.code


class Connection:
    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.create_connection((host, port), timeout=10)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._last_id = 0
        self._write(ClientFrame(hello=Hello(version=1, name="python-tour", heartbeat_ms=1000)))
        self._heartbeat = checked(self._read()).welcome.heartbeat_ms / 1000
        self._socket.settimeout(MISSED_HEARTBEATS * self._heartbeat)

    def call(self, frame: ClientFrame) -> BrokerFrame:
        """Makes a call, and pings while it waits so that each end knows the other is there."""
        call_id = self._write(frame)
        while True:
            readable, _, _ = select.select([self._socket], [], [], self._heartbeat)
            if not readable:
                self._write(ClientFrame(ping=Ping()))
            reply = self._read()
            # Id 0 is the error that ends the connection. Any other answers a ping.
            if reply.id in (call_id, 0):
                return checked(reply)

    def _write(self, frame: ClientFrame) -> int:
        self._last_id += 1
        frame.id = self._last_id
        payload = frame.SerializeToString()
        self._socket.sendall(LENGTH.pack(len(payload)) + payload)
        return frame.id

    def _read(self) -> BrokerFrame:
        (length,) = LENGTH.unpack(self._read_exactly(LENGTH.size))
        return BrokerFrame.FromString(self._read_exactly(length))

    def _read_exactly(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (more := self._socket.recv(count - len(data))):
                raise ConnectionError("the broker closed the connection")
            data += more
        return bytes(data)


def checked(reply: BrokerFrame) -> BrokerFrame:
    if reply.HasField("error"):
        raise LeaseqError(reply.error)
    return reply


def check_each(entries: Iterable[EntryResult]) -> None:
    """A batch has a result per entry, and each may fail alone."""
    for entry in entries:
        if entry.HasField("error"):
            raise LeaseqError(entry.error)


def tour(broker: Connection) -> None:
    broker.call(ClientFrame(create_queue=CreateQueue(name="emails")))
    addresses = [b"ada@example.com", b"nobody", b"grace@example.com"]
    send = Send(queue="emails", messages=[NewMessage(body=address) for address in addresses])
    check_each(broker.call(ClientFrame(send=send)).results.entries)

    # The last poll finds nothing, and outlasts three heartbeats.
    poll = ClientFrame(receive=Receive(queue="emails", max_messages=10, wait_ms=4000))
    nacked = []
    while messages := broker.call(poll).received.messages:
        for message in messages:
            receipts = [message.receipt]
            if b"@" in message.body:
                print("mailed", message.body.decode())
                outcome = ClientFrame(ack=Ack(queue="emails", receipts=receipts))
            else:
                print("refused", message.body.decode())
                nack = Nack(queue="emails", receipts=receipts, reason="bad_address", permanent=True)
                outcome = ClientFrame(nack=nack)
                nacked += receipts
            check_each(broker.call(outcome).results.entries)

    peek = Peek(queue="emails.dlq", max_messages=10)
    for message in broker.call(ClientFrame(peek=peek)).peeked.messages:
        print(f"dead letter {message.body.decode()}: {message.failures[-1].reason}")

    for entry in broker.call(ClientFrame(ack=Ack(queue="emails", receipts=nacked))).results.entries:
        print("a used receipt is refused:", entry.error.code)


if __name__ == "__main__":
    host, _, port = sys.argv[1].rpartition(":")
    tour(Connection(host, int(port)))
