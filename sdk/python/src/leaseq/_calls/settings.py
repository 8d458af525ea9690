"""A queue's settings, and their wire form."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict, cast

from .. import _wire as wire
from .._values import UNLIMITED, Duration, millis
from ..errors import InvalidArgument


@dataclass(frozen=True, slots=True)
class Rate:
    """At most `count` in any `per`: `Rate(50)` is fifty a second."""

    count: int
    per: Duration = 1


class QueueSettings(TypedDict, total=False):
    """A queue's settings. `None` means "unlimited" or "none". Replies give durations in seconds."""

    visibility_timeout: Duration
    """The length of a lease; a receive may override it."""
    max_receive_count: int | None
    """How many times a message is delivered before it is dead-lettered."""
    dead_letter_queue: str | None
    """Where failed messages go, or None to hold them in place."""
    backoff: Duration
    """The first retry delay, which doubles with each attempt."""
    max_backoff: Duration
    max_messages: int | None
    max_bytes: int | None
    overflow: Literal["reject", "drop-oldest"]
    """What a send to the full queue does."""
    ttl: Duration | None
    """How long a message may stay in the queue."""
    on_expiry: Literal["dead-letter", "drop"]
    max_leased: int | None
    """How many messages may be leased at once, over all workers."""
    max_leased_per_group: int | None
    rate_limit: Rate | None
    """Deliveries over all workers."""
    ordered: bool
    """Delivers each group's messages one at a time, in order."""
    idempotency_window: Duration
    age_target: Duration | None
    """The wait promised to users, for alerts and worker advice."""
    owner: str | None
    """The team that its alerts go to."""
    worker_ceiling: int | None
    """The most workers that its forecast advises."""
    retention: Duration | None
    """How long a finished message is kept, with its result."""


def encode_rate(rate: Rate | None) -> wire.Rate:
    if rate is None:
        return wire.Rate(count=UNLIMITED)
    if not isinstance(rate, Rate):
        raise TypeError(f"a rate must be a leaseq.Rate, not {type(rate).__name__}")
    return wire.Rate(count=rate.count, per_ms=millis(rate.per, "the period of a rate"))


class _Kind(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]
    field_suffix: str = ""


def _choice(**numbers: int) -> _Kind:
    by_word = {word.replace("_", "-"): number for word, number in numbers.items()}

    def encode(word: str) -> int:
        if word not in by_word:
            raise ValueError(f"use {' or '.join(map(repr, by_word))}")
        return by_word[word]

    return _Kind(encode, {number: word for word, number in by_word.items()}.__getitem__)


def _switch(value: bool) -> bool:
    if not isinstance(value, bool):
        raise TypeError("use True or False")
    return value


_SPAN = _Kind(
    lambda span: UNLIMITED if span is None else millis(span, "it"),
    lambda ms: None if ms == UNLIMITED else ms / 1000,
    "_ms",
)
_COUNT = _Kind(
    lambda count: UNLIMITED if count is None else count,
    lambda count: None if count == UNLIMITED else count,
)
_TEXT = _Kind(lambda text: "" if text is None else text, lambda text: text or None)
_RATE = _Kind(
    encode_rate,
    lambda rate: None if rate.count == UNLIMITED else Rate(rate.count, rate.per_ms / 1000),
)
_KINDS = {
    "visibility_timeout": _SPAN,
    "max_receive_count": _COUNT,
    "dead_letter_queue": _TEXT,
    "backoff": _SPAN,
    "max_backoff": _SPAN,
    "max_messages": _COUNT,
    "max_bytes": _COUNT,
    "overflow": _choice(reject=wire.OVERFLOW_REJECT, drop_oldest=wire.OVERFLOW_DROP_OLDEST),
    "ttl": _SPAN,
    "on_expiry": _choice(dead_letter=wire.ON_EXPIRY_DEAD_LETTER, drop=wire.ON_EXPIRY_DROP),
    "max_leased": _COUNT,
    "max_leased_per_group": _COUNT,
    "rate_limit": _RATE,
    "ordered": _Kind(_switch, bool),
    "idempotency_window": _SPAN,
    "age_target": _SPAN,
    "owner": _TEXT,
    "worker_ceiling": _COUNT,
    "retention": _SPAN,
}


def encode(settings: QueueSettings) -> wire.QueueSettings:
    encoded = wire.QueueSettings()
    for name, value in settings.items():
        if (kind := _KINDS.get(name)) is None:
            raise TypeError(f"{name!r} is not a queue setting; use {', '.join(_KINDS)}")
        try:
            encoded.MergeFrom(wire.QueueSettings(**{name + kind.field_suffix: kind.encode(value)}))
        except (TypeError, ValueError) as error:
            why = error.message if isinstance(error, InvalidArgument) else error
            raise InvalidArgument(f"{name} cannot be {value!r}: {why}") from None
    return encoded


def version_of(settings: QueueSettings) -> int:
    """The lowest protocol version that can carry them. "No retention" is safe in any."""
    return 1 if settings.get("retention") is None else 2


def decode(encoded: wire.QueueSettings) -> QueueSettings:
    """Leaves out a setting that the broker lacks, or whose value is from a newer one."""
    present = {field.name: value for field, value in encoded.ListFields()}
    settings = {}
    for name, kind in _KINDS.items():
        with suppress(KeyError):
            settings[name] = kind.decode(present[name + kind.field_suffix])
    return cast(QueueSettings, settings)
