"""What a supervisor and a child say to each other over their socket.

A frame is its kind, a number that names a job, and two lengths; then a JSON array, which is left
out if it is empty, and some bytes.
"""

from __future__ import annotations

import json
import struct
from datetime import datetime, timezone
from typing import Any, Literal, NamedTuple

from .._calls.message import Delivery, Failure
from .._tasks import codec
from .._tasks.job import Job
from .._tasks.outcomes import Cause
from .._tasks.task import TASK_HEADER

RUN = 1
"""From the supervisor: the job's fields, and its body."""
STOP = 2
"""From the supervisor: the cause."""
EXIT = 3
READY = 4
PROGRESS = 5
"""From the child: the text."""
ENDED = 6
"""From the child: the fields of an `Outcome`, or none for a plain success; and the result."""

Frame = tuple[int, int, list[Any], bytes]

_HEADER = struct.Struct("!BQIQ")
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode
_decode_failures = codec.decoder(list[Failure])


class Outcome(NamedTuple):
    """How a job ended, and so what to tell the broker."""

    action: Literal["ack", "retry", "release", "dead_letter"]
    reason: str = ""
    detail: str = ""
    delay: float | None = None
    follow_ups: str = ""
    """Pairs of a queue and a `NewMessage`, as JSON."""
    signalled: bool = False
    """A stop signal may have caused the failure. In a shutdown the job is then released."""
    result: bytes = b""


def stopped(cause: Cause, detail: str = "") -> Outcome:
    """Only a timeout is the job's fault. A release ends a message that was cancelled."""
    return Outcome("retry" if cause == "timeout" else "release", cause, detail)


def frame(kind: int, key: int = 0, *fields: object, data: bytes = b"") -> bytes:
    array = _encode(fields).encode() if fields else b""
    return _HEADER.pack(kind, key, len(array), len(data)) + array + data


def ended_frame(key: int, outcome: Outcome) -> bytes:
    is_plain = outcome.action == "ack" and not outcome.follow_ups
    return frame(ENDED, key, *(() if is_plain else outcome[:-1]), data=outcome.result)


def outcome_from_frame(fields: list[Any], result: bytes) -> Outcome:
    return Outcome._make([*fields, result]) if fields else Outcome("ack", result=result)


def run_frame(key: int, queue: str, delivery: Delivery) -> bytes:
    return frame(
        RUN,
        key,
        queue,
        delivery.id,
        delivery.receive_count,
        delivery.group,
        delivery.headers,
        delivery.sent_at.timestamp(),
        delivery.first_received_at.timestamp(),
        codec.encode(delivery.failures).decode() if delivery.failures else "",
        delivery.progress,
        data=delivery.body,
    )


def job_from_frame(fields: list[Any]) -> Job:
    queue, id, attempt, group, headers, sent_at, first_received_at, failures, progress = fields
    return Job(
        id=id,
        queue=queue,
        task=headers.get(TASK_HEADER, ""),
        attempt=attempt,
        group=group,
        headers=headers,
        sent_at=datetime.fromtimestamp(sent_at, timezone.utc),
        first_received_at=datetime.fromtimestamp(first_received_at, timezone.utc),
        failures=_decode_failures(json.loads(failures)) if failures else [],
        last_progress=progress,
    )


class FrameReader:
    """Finds the frames in a stream of bytes."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, received: bytes) -> list[Frame]:
        buffer, start, frames = self._buffer, 0, []
        buffer += received
        while (array_at := start + _HEADER.size) <= len(buffer):
            kind, key, array_bytes, data_bytes = _HEADER.unpack_from(buffer, start)
            data_at = array_at + array_bytes
            if data_at + data_bytes > len(buffer):
                break
            start = data_at + data_bytes
            fields = _decode(buffer[array_at:data_at].decode())[0] if array_bytes else []
            frames.append((kind, key, fields, bytes(buffer[data_at:start])))
        del buffer[:start]
        return frames
