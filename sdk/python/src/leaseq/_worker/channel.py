"""What a supervisor and a child say to each other over their socket.

A frame is its kind, a number that names a job, and two lengths; then a tuple of plain values,
which is left out if it is empty, and some bytes. Both ends are the same Python, so the tuple is in
`marshal`'s form, which is several times as quick as JSON. No message's own bytes are read so.
"""

from __future__ import annotations

import json
import marshal
import struct
from datetime import datetime, timezone
from typing import Any, Literal, NamedTuple

from .._calls.message import Delivery, Failure
from .._tasks import codec
from .._tasks.job import Job, closed_flow, scheduled_for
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

Frame = tuple[int, int, tuple[Any, ...], bytes]

_HEADER = struct.Struct("!BQIQ")
_decode_failures = codec.decoder(list[Failure])


class Outcome(NamedTuple):
    """How a job ended, and so what to tell the broker."""

    action: Literal["ack", "retry", "release", "release_group", "dead_letter"]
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


def frame(kind: int, key: int = 0, *fields: Any, data: bytes = b"") -> bytes:
    values = marshal.dumps(fields) if fields else b""
    return _HEADER.pack(kind, key, len(values), len(data)) + values + data


def ended_frame(key: int, outcome: Outcome) -> bytes:
    is_plain = outcome.action == "ack" and not outcome.follow_ups
    return frame(ENDED, key, *(() if is_plain else outcome[:-1]), data=outcome.result)


def outcome_from_frame(fields: tuple[Any, ...], result: bytes) -> Outcome:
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
        codec.encode(delivery.failures) if delivery.failures else b"",
        delivery.progress,
        delivery.flow,
        data=delivery.body,
    )


def job_from_frame(fields: tuple[Any, ...]) -> Job:
    queue, id, attempt, group, headers, sent_at, received_at, failures, progress, flow = fields
    return Job(
        id=id,
        queue=queue,
        task=headers.get(TASK_HEADER, ""),
        attempt=attempt,
        group=group,
        headers=headers,
        sent_at=datetime.fromtimestamp(sent_at, timezone.utc),
        first_received_at=datetime.fromtimestamp(received_at, timezone.utc),
        failures=_decode_failures(json.loads(failures)) if failures else [],
        last_progress=progress,
        scheduled_for=scheduled_for(headers),
        flow=flow,
        closed_flow=closed_flow(headers),
    )


class FrameReader:
    """Finds the frames in a stream of bytes."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, received: bytes) -> list[Frame]:
        buffer, start, frames = self._buffer, 0, []
        buffer += received
        while (values_at := start + _HEADER.size) <= len(buffer):
            kind, key, values_bytes, data_bytes = _HEADER.unpack_from(buffer, start)
            data_at = values_at + values_bytes
            if data_at + data_bytes > len(buffer):
                break
            start = data_at + data_bytes
            fields = marshal.loads(buffer[values_at:data_at]) if values_bytes else ()
            frames.append((kind, key, fields, bytes(buffer[data_at:start])))
        del buffer[:start]
        return frames
