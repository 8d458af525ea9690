"""Messages as they are sent."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from datetime import datetime
from typing import Literal, TypedDict

from .. import _limits as limits
from .. import _wire as wire
from .._values import Duration, millis, parse_flow_id, to_bytes, unix_millis
from ..errors import InvalidArgument, MessageTooLarge


@dataclass(frozen=True, slots=True)
class Unique:
    """A limit on the copies of one job. A send past it fails with `TooManyCopies`."""

    key: str
    _: KW_ONLY
    max_copies: int = 1
    """How many messages with this key may be waiting."""
    count_running: bool = False
    """Counts leased copies as well as waiting ones."""
    replace: bool = False
    """At the limit, takes the place of the newest waiting copy."""
    debounce: Duration = 0
    """Replaces, and is due this long from now."""
    debounce_max: Duration = 0
    """But is due no later than this after the first send that was replaced."""


@dataclass(slots=True)
class NewMessage:
    """A message to send, with its options."""

    body: bytes | str
    """Any bytes. Text is sent as UTF-8."""
    _: KW_ONLY
    headers: Mapping[str, str] | None = None
    delay: Duration = 0
    """Keeps it from being delivered for this long."""
    at: datetime | None = None
    """In place of a delay: when it is due. The time must have a zone."""
    ttl: Duration | None = None
    """Expires it this long after the send, unless the queue's ttl is shorter."""
    priority: int = 0
    """From 0 to 9. Higher goes first."""
    group: str | None = None
    """Groups share deliveries fairly, and an ordered queue keeps each in order."""
    idempotency_key: str | None = None
    """Within the queue's window, another send with this key adds nothing and gets the first id.

    The client's own retries need no key.
    """
    unique: Unique | None = None
    awaited: bool = False
    """Refuses the send unless the sender will be able to wait for its result."""
    flow: str | Literal[False] | None = None
    """The id of the flow that it joins, or False for none.

    By default a follow-up joins the flow of the message that is acked, and a task that is sent in
    a flow's block joins that flow.
    """


class MessageOptions(TypedDict, total=False):
    """The options of `NewMessage`, as keywords of `send`."""

    headers: Mapping[str, str] | None
    delay: Duration
    at: datetime | None
    ttl: Duration | None
    priority: int
    group: str | None
    idempotency_key: str | None
    unique: Unique | None
    awaited: bool
    flow: str | Literal[False] | None


def encode(encoded: wire.NewMessage, message: NewMessage | bytes | str, max_body_bytes: int) -> int:
    """Fills in `encoded`, and gives the lowest protocol version that can carry it.

    Refuses what is too large, which could burst a frame that other messages share, and what the
    wire cannot carry. The rest is for the broker to judge.
    """
    try:
        body = to_bytes(message.body if isinstance(message, NewMessage) else message)
        _check_size(len(body), "bytes in its body", max_body_bytes)
        encoded.body = body
        return _encode_options(message, encoded) if isinstance(message, NewMessage) else 1
    except InvalidArgument:
        raise
    except ValueError as error:
        raise InvalidArgument(f"the message cannot be encoded: {error}") from error


def encode_template(message: NewMessage | bytes | str) -> wire.NewMessage:
    """A message that the broker is to send later, for a schedule or to close a flow."""
    for field in fields(message) if isinstance(message, NewMessage) else ():
        is_allowed = field.name in ("body", "headers", "priority", "group")
        if not is_allowed and getattr(message, field.name) != field.default:
            raise InvalidArgument(
                f"a message that the broker sends later cannot have the option {field.name}; "
                "it may have headers, a priority and a group"
            )
    encoded = wire.NewMessage()
    encode(encoded, message, limits.TEMPLATE_BYTES)
    return encoded


def _encode_options(message: NewMessage, encoded: wire.NewMessage) -> int:
    if message.headers:
        _check_size(len(message.headers), "headers", limits.HEADERS)
        headers, length = encoded.headers, 0
        for name, value in message.headers.items():
            if not isinstance(name, str) or not isinstance(value, str):
                raise TypeError(f"the header {name!r:.80} must have text as its name and value")
            headers[name] = value
            length += len(name) + len(value)
        _check_size(length, "characters in its headers", limits.HEADER_BYTES)
    if message.delay:
        encoded.delay_ms = millis(message.delay, "delay")
    if message.at is not None:
        encoded.due_at_ms = unix_millis(message.at)
    if message.ttl is not None:
        encoded.ttl_ms = millis(message.ttl, "ttl")
    if message.priority:
        if not 0 <= message.priority <= limits.PRIORITY:
            raise InvalidArgument(f"priority must be from 0 to {limits.PRIORITY}")
        encoded.priority = message.priority
    if message.group is not None:
        encoded.group = check_key(message.group, "group")
    if message.idempotency_key is not None:
        encoded.idempotency_key = check_key(message.idempotency_key, "idempotency key")
    if message.awaited:
        encoded.awaited = True
    if message.flow is not None:
        encoded.flow = 0 if message.flow is False else parse_flow_id(message.flow)
    if (unique := message.unique) is not None:
        if not isinstance(unique, Unique):
            raise TypeError(f"unique must be a leaseq.Unique, not {type(unique).__name__}")
        encoded.unique.key = check_key(unique.key, "unique key")
        encoded.unique.max_copies = unique.max_copies
        encoded.unique.count_running = unique.count_running
        encoded.unique.replace = unique.replace
        encoded.unique.debounce_ms = millis(unique.debounce, "debounce")
        encoded.unique.debounce_max_ms = millis(unique.debounce_max, "debounce_max")
    debounced = unique is not None and (unique.debounce or unique.debounce_max)
    is_new = message.at is not None or message.flow is not None or message.awaited or debounced
    return 2 if is_new else 1


def _check_size(has: int, what: str, most: int) -> None:
    if has > most:
        raise MessageTooLarge(
            f"the message has {has} {what} and the limit is {most}; "
            "store large data elsewhere and send a reference to it"
        )


def check_key(key: str, what: str) -> str:
    if not isinstance(key, str):
        raise TypeError(f"the {what} must be a str, not {type(key).__name__}")
    if len(key) > limits.KEY_BYTES:
        raise InvalidArgument(f"the {what} is over {limits.KEY_BYTES} bytes; use a hash of it")
    return key
