"""Durations, times, ids, texts and errors, between Python's forms and the wire's."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import TypeAlias, TypeVar

from google.protobuf.message import Message

from . import _limits as limits
from . import _wire as wire
from .errors import Error, InvalidArgument

T = TypeVar("T")

Duration: TypeAlias = float | timedelta
"""Seconds, or a timedelta."""

UNLIMITED = 2**64 - 1
"""The wire's "unlimited", "none" and "never"."""

_ID = re.compile(r"[0-9a-f]{16}|00000000-0000-4000-[0-9a-f]{4}-[0-9a-f]{12}", re.IGNORECASE)
_FLOW_ID = re.compile(r"(?!0{16})[0-9a-f]{16}", re.IGNORECASE)
_ERRORS = {
    kind.code: kind for kind in Error.__subclasses__() if kind.__module__ == Error.__module__
}


def seconds(duration: Duration, what: str) -> float:
    value = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(value, (int, float)):
        raise TypeError(f"{what} must be seconds or a timedelta, not {type(duration).__name__}")
    if not value >= 0:
        raise InvalidArgument(f"{what} is {value} seconds; it must be 0 or more")
    return value


def millis(duration: Duration, what: str) -> int:
    """Whole milliseconds. Only zero becomes 0, which on the wire often means "none"."""
    value = seconds(duration, what) * 1000
    if value >= UNLIMITED:
        raise InvalidArgument(f"{what} is too long")
    return round(value) or int(value > 0)


def one_wait(wait: Duration) -> float:
    """A wait that one call may ask for. Deadlines are built on it, so the client checks it."""
    value = seconds(wait, "wait")
    if value > limits.WAIT_SECONDS:
        raise InvalidArgument(f"wait is {value} seconds; the limit is {limits.WAIT_SECONDS}")
    return value


def unix_millis(at: datetime) -> int:
    if at.utcoffset() is None:
        raise InvalidArgument(f"the time {at} has no zone; give it a tzinfo, such as timezone.utc")
    return max(0, round(at.timestamp() * 1000))


def wall_time(unix_ms: int) -> datetime:
    return datetime.fromtimestamp(unix_ms / 1000, timezone.utc)


def optional_time(message: Message, field: str) -> datetime | None:
    return wall_time(getattr(message, field)) if message.HasField(field) else None


def parse_id(text: str) -> int:
    """Takes the 16 hex digits, or the UUID that an SQS client was given."""
    if not _ID.fullmatch(text):
        raise InvalidArgument(f"{text!r:.80} is not a message id, which is 16 hex digits")
    return int(text.replace("-", "")[-16:], 16)


def parse_flow_id(text: str) -> int:
    if not isinstance(text, str) or not _FLOW_ID.fullmatch(text):
        raise InvalidArgument(f"{text!r:.80} is not a flow's id, which is 16 hex digits")
    return int(text, 16)


def choice_to_wire(choice: str, choices: Mapping[T, str], what: str) -> T:
    for number, name in choices.items():
        if name == choice:
            return number
    raise InvalidArgument(f"{what} is {choice!r:.80}; use one of {', '.join(choices.values())}")


def show_id(id: int) -> str:
    return f"{id:016x}"


def to_bytes(data: bytes | str) -> bytes:
    if isinstance(data, bytes):
        return data
    if isinstance(data, str):
        return data.encode()
    if isinstance(data, (bytearray, memoryview)):
        return bytes(data)
    raise TypeError(f"expected bytes or str, not {type(data).__name__}; encode it first")


def cut(text: str, most_bytes: int) -> str:
    """The start of the text, as valid UTF-8 of at most that length."""
    data = text[:most_bytes].encode(errors="backslashreplace")
    return data[:most_bytes].decode(errors="ignore")


def error_from_wire(refusal: wire.Error) -> Error:
    error = _ERRORS.get(refusal.code, Error)(refusal.message)
    error.code = refusal.code
    error.outcome_unknown = refusal.outcome_unknown
    error.retryable = refusal.retryable
    error.retry_after = refusal.retry_after_ms / 1000 or None
    error.leader = refusal.leader or None
    return error
