"""A queue's settings and a group's limits, and their wire form."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict, cast

from google.protobuf.message import Message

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
    rate_limit_per_group: Rate | None
    """Deliveries of one group over all workers."""
    max_messages_per_group: int | None
    """How many messages one group may store, in all states."""
    breaker: Literal["off", "queue", "group"]
    """Holds deliveries back while attempts keep failing: for the queue, or for each group."""
    breaker_max: Duration
    """How long a breaker is open before its probes use attempts again."""


class GroupLimits(TypedDict, total=False):
    """One group's limits, in place of its queue's limits for each group. `None` is "unlimited"."""

    rate_limit: Rate | None
    max_leased: int | None
    max_messages: int | None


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
    "rate_limit_per_group": _RATE,
    "max_messages_per_group": _COUNT,
    "breaker": _choice(
        off=wire.BREAKER_SCOPE_OFF, queue=wire.BREAKER_SCOPE_QUEUE, group=wire.BREAKER_SCOPE_GROUP
    ),
    "breaker_max": _SPAN,
}
_LIMIT_KINDS = {"rate_limit": _RATE, "max_leased": _COUNT, "max_messages": _COUNT}
_DEFAULTS_SINCE_2 = {
    "retention": None,
    "rate_limit_per_group": None,
    "max_messages_per_group": None,
    "breaker": "off",
    "breaker_max": 6 * 3600,
}


def encode(settings: QueueSettings) -> wire.QueueSettings:
    encoded = wire.QueueSettings()
    _encode_into(encoded, settings, _KINDS, "a queue setting")
    return encoded


def encode_limits(limits: GroupLimits) -> wire.GroupLimits:
    encoded = wire.GroupLimits()
    _encode_into(encoded, limits, _LIMIT_KINDS, "a limit of a group")
    return encoded


def _encode_into(
    encoded: Message, values: Mapping[str, object], kinds: dict[str, _Kind], what: str
) -> None:
    for name, value in values.items():
        if (kind := kinds.get(name)) is None:
            raise TypeError(f"{name!r} is not {what}; use {', '.join(kinds)}")
        try:
            encoded.MergeFrom(type(encoded)(**{name + kind.field_suffix: kind.encode(value)}))
        except (TypeError, ValueError) as error:
            why = error.message if isinstance(error, InvalidArgument) else error
            raise InvalidArgument(f"{name} cannot be {value!r}: {why}") from None


def version_of(encoded: wire.QueueSettings) -> int:
    """The lowest protocol version that can carry them.

    An older broker ignores a newer setting, which does no harm if its value is the default.
    """
    given = _decode(encoded, _KINDS)
    return 2 if any(given.get(name, it) != it for name, it in _DEFAULTS_SINCE_2.items()) else 1


def decode(encoded: wire.QueueSettings) -> QueueSettings:
    return cast(QueueSettings, _decode(encoded, _KINDS))


def decode_limits(encoded: wire.GroupLimits) -> GroupLimits:
    return cast(GroupLimits, _decode(encoded, _LIMIT_KINDS))


def _decode(encoded: Message, kinds: dict[str, _Kind]) -> dict[str, object]:
    """Leaves out a value that is absent, or is from a newer broker."""
    present = {field.name: value for field, value in encoded.ListFields()}
    values = {}
    for name, kind in kinds.items():
        with suppress(KeyError):
            values[name] = kind.decode(present[name + kind.field_suffix])
    return values
