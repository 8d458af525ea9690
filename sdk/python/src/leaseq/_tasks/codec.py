"""Python values as JSON, and back again by their type hints.

Only a hint decides which class is built, and never the data, so a message cannot run code.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import decimal
import enum
import json
import reprlib
import sys
import types
import typing
import uuid
from collections import abc
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from pathlib import PurePath
from typing import Any

Decoder = Callable[[Any], Any]


class Mismatch(ValueError):
    """A value that does not fit its type. `path` leads to it from the outermost value."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(f"{path.lstrip('.')}: {problem}" if path else problem)
        self.problem, self.path = problem, path

    def within(self, step: str) -> Mismatch:
        return Mismatch(self.problem, step + self.path)


def _jsonable(value: Any) -> Any:
    if hasattr(value, "__pydantic_serializer__") and hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, round_trip=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {it.name: getattr(value, it.name) for it in dataclasses.fields(value) if it.init}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, uuid.UUID | decimal.Decimal | PurePath):
        return str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, abc.Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        # A set's own order differs between processes, and a flow's keys come from the arguments.
        return sorted(value, key=encode)
    if isinstance(value, abc.Set | abc.Sequence):
        return list(value)
    if hasattr(value, "__get_pydantic_core_schema__"):
        return _adapter(type(value)).dump_python(value, mode="json")
    raise TypeError(f"{type(value).__qualname__} has no JSON form; use a dataclass or an id")


def _make_encoder() -> Callable[[object, int], abc.Iterable[str]]:
    """`JSONEncoder` makes CPython's encoder anew for each value, which triples a small one's cost."""
    with contextlib.suppress(AttributeError, TypeError):
        make: Any = json.encoder.c_make_encoder  # type: ignore[attr-defined]
        quote = json.encoder.encode_basestring
        return make(None, _jsonable, quote, None, ":", ",", False, False, False)  # type: ignore[no-any-return]
    portable = json.JSONEncoder(
        default=_jsonable, separators=(",", ":"), allow_nan=False, ensure_ascii=False
    )
    return lambda value, _: portable.iterencode(value)


_encode_parts = _make_encoder()


def encode(value: object) -> bytes:
    """Raises `TypeError` or `ValueError` for a value that JSON cannot hold."""
    try:
        text = "".join(_encode_parts(value, 0))
    except TypeError:
        text = "".join(_encode_parts(_with_plain_keys(value), 0))
    except RecursionError:
        raise ValueError("the value contains itself, or is nested too deeply") from None
    # This spells a lone surrogate, as in a file's name, the way that JSON does.
    return text.encode(errors="backslashreplace")


def _with_plain_keys(value: Any) -> Any:
    """The encoder asks `_jsonable` about values only, and refuses a key such as a UUID."""
    if isinstance(value, dict):
        return {_with_plain_keys(key): _with_plain_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(_with_plain_keys, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return _with_plain_keys(_jsonable(value))


def decoder(hint: Any) -> Decoder:
    """A function from parsed JSON to a value of this type, which raises `Mismatch`.

    Raises `TypeError` if JSON cannot carry the type.
    """
    return _Compiler().compile(hint)


def fields_decoder(
    fields: dict[str, Decoder], required: abc.Set[str], others: Decoder | None = None
) -> Decoder:
    """Decodes an object into a dict. Names that are not among `fields` need `others`."""

    def decode(value: Any) -> dict[str, Any]:
        _expect(value, dict, "an object")
        if not value.keys() >= required:
            raise Mismatch("is missing", f".{min(required - value.keys())}")
        decoded = {}
        for name, item in value.items():
            decode_item = fields.get(name, others)
            if decode_item is None:
                raise Mismatch(f"{reprlib.repr(name)} is not expected")
            try:
                decoded[name] = decode_item(item)
            except Mismatch as error:
                raise error.within(f".{name}") from None
        return decoded

    return decode


def _unchanged(value: Any) -> Any:
    return value


def _expect(value: Any, kind: type, name: str) -> Any:
    if type(value) is not kind:
        raise Mismatch(f"expected {name}, got {reprlib.repr(value)}")
    return value


def _integer(value: Any) -> Any:
    # JSON has one kind of number, and some encoders write 7 as 7.0.
    if type(value) is float and value.is_integer():
        return int(value)
    return _expect(value, int, "an integer")


def _number(value: Any) -> Any:
    return value if type(value) is int else _expect(value, float, "a number")


def _text(value: Any) -> Any:
    return _expect(value, str, "a string")


def _iso(value: Any) -> Any:
    # Python 3.10 does not read the Z that JavaScript writes.
    return _text(value).replace("Z", "+00:00")


def _built(build: Callable[[Any], Any], decode: Decoder = _unchanged) -> Decoder:
    """Decodes, and gives the outcome to a constructor that may refuse it."""

    def decode_and_build(value: Any) -> Any:
        parts = decode(value)
        try:
            return build(parts)
        except (ValueError, TypeError, ArithmeticError) as error:
            raise Mismatch(str(error)) from None

    return decode_and_build


_SCALARS: dict[Any, Decoder] = {
    Any: _unchanged,
    object: _unchanged,
    None: lambda value: _expect(value, type(None), "null"),
    type(None): lambda value: _expect(value, type(None), "null"),
    bool: lambda value: _expect(value, bool, "true or false"),
    int: _integer,
    float: _built(float, _number),
    str: _text,
    bytes: _built(lambda text: base64.b64decode(text, validate=True), _text),
    datetime: _built(datetime.fromisoformat, _iso),
    date: _built(date.fromisoformat, _text),
    time: _built(time.fromisoformat, _iso),
    timedelta: _built(lambda seconds: timedelta(seconds=seconds), _number),
    uuid.UUID: _built(uuid.UUID, _text),
    decimal.Decimal: _built(lambda value: decimal.Decimal(str(value))),
}

_COLLECTIONS: dict[Any, type] = {
    list: list,
    set: set,
    frozenset: frozenset,
    abc.Iterable: list,
    abc.Collection: list,
    abc.Sequence: list,
    abc.MutableSequence: list,
    abc.Set: frozenset,
    abc.MutableSet: set,
}


def _adapter(hint: Any) -> Any:
    import pydantic

    return pydantic.TypeAdapter(hint)


def _by_pydantic(hint: Any) -> Decoder:
    # From JSON text, since a strict model takes a date as a string only there.
    adapter = _adapter(hint)
    return _built(lambda value: adapter.validate_json(json.dumps(value)))


def _is_pydantic_constraint(metadata: object) -> bool:
    package = type(metadata).__module__.partition(".")[0]
    return package in ("pydantic", "annotated_types") and "pydantic" in sys.modules


def _items(decoders: Callable[[int], abc.Iterable[Decoder]]) -> Decoder:
    """Decodes an array with the decoders that are given for its length."""

    def decode(value: Any) -> list[Any]:
        _expect(value, list, "an array")
        decoded: list[Any] = []
        try:
            for decode_item, item in zip(decoders(len(value)), value, strict=True):
                decoded.append(decode_item(item))
        except Mismatch as error:
            raise error.within(f"[{len(decoded)}]") from None
        except ValueError:
            raise Mismatch(f"{len(value)} is the wrong number of items") from None
        return decoded

    return decode


def _first_that_fits(decoders: list[Decoder]) -> Decoder:
    def decode(value: Any) -> Any:
        problems = []
        for decode_member in decoders:
            try:
                return decode_member(value)
            except Mismatch as error:
                problems.append(str(error))
        raise Mismatch("; or ".join(problems))

    return decode


def _literal(choices: tuple[Any, ...]) -> Decoder:
    def decode(value: Any) -> Any:
        for choice in choices:
            plain = choice.value if isinstance(choice, enum.Enum) else choice
            if type(plain) is type(value) and plain == value:
                return choice
        raise Mismatch(f"expected one of {list(choices)}, got {reprlib.repr(value)}")

    return decode


def _substitute(hint: Any, bound: dict[Any, Any]) -> Any:
    """Puts the arguments of a generic type in place of its variables."""
    if isinstance(hint, typing.TypeVar):
        return bound.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if typing.get_args(hint) else ()
    return hint[tuple(bound.get(it, it) for it in variables)] if variables else hint


def _field_hints(kind: type, bound: dict[Any, Any]) -> dict[str, Any]:
    hints = typing.get_type_hints(kind, include_extras=True)
    return {name: _substitute(hint, bound) for name, hint in hints.items()}


class _Compiler:
    """Remembers the classes and aliases that it has begun, since they may refer to themselves."""

    def __init__(self) -> None:
        self._named: dict[Any, Decoder] = {}

    def compile(self, hint: Any) -> Decoder:
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        if origin is typing.Annotated:
            is_constrained = any(map(_is_pydantic_constraint, args[1:]))
            return _by_pydantic(hint) if is_constrained else self.compile(args[0])
        if origin in _SCALARS:
            return _SCALARS[origin]
        if origin in (typing.Union, types.UnionType):
            # 7 fits a float and 7.0 an integer, and each should stay what it was.
            ordered = sorted(args, key=lambda member: member is float)
            members = [self.compile(member) for member in ordered]
            if int in args and float in args:
                members[ordered.index(int)] = lambda value: _expect(value, int, "an integer")
            return _first_that_fits(members)
        if origin is typing.Literal:
            return _literal(args)
        if origin in _COLLECTIONS or (origin is tuple and args[1:] == (...,)) or hint is tuple:
            item = self.compile(args[0] if args else Any)
            return _built(_COLLECTIONS.get(origin, tuple), _items(lambda count: [item] * count))
        if origin is tuple:
            members = [self.compile(member) for member in args]
            return _built(tuple, _items(lambda _: members))
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            return self._mapping(*(args or (Any, Any)))
        if isinstance(hint, typing.TypeVar):
            return self.compile(hint.__bound__ or Any)
        if isinstance(hint, typing.NewType):
            return self.compile(hint.__supertype__)
        if getattr(origin, "_name", None) in ("Required", "NotRequired", "ReadOnly", "Final"):
            return self.compile(args[0])
        if hint not in self._named:
            self._named[hint] = lambda value: self._named[hint](value)
            self._named[hint] = self._named_type(origin, args)
        return self._named[hint]

    def _mapping(self, key_hint: Any, value_hint: Any) -> Decoder:
        decode_text = self.compile(key_hint)
        # JSON spells every key as a string, and a number too.
        decode_key = _first_that_fits([decode_text, _built(decode_text, _built(json.loads))])
        return _built(
            lambda items: {decode_key(key): item for key, item in items.items()},
            fields_decoder({}, frozenset(), self.compile(value_hint)),
        )

    def _named_type(self, hint: Any, args: tuple[Any, ...]) -> Decoder:
        bound = dict(zip(getattr(hint, "__parameters__", ()), args, strict=False))
        if type(hint).__name__ == "TypeAliasType":
            return self.compile(_substitute(hint.__value__, bound))
        if hasattr(hint, "__get_pydantic_core_schema__") or hasattr(hint, "__pydantic_validator__"):
            return _by_pydantic(hint[args] if args else hint)
        if isinstance(hint, type):
            if issubclass(hint, enum.Enum):
                return _built(hint)
            if issubclass(hint, PurePath):
                return _built(hint, _text)
            if dataclasses.is_dataclass(hint):
                return self._dataclass(hint, _field_hints(hint, bound))
            if hasattr(hint, "__required_keys__"):
                return self._typed_dict(hint, _field_hints(hint, bound))
            if issubclass(hint, tuple) and hasattr(hint, "_fields"):
                hints = _field_hints(hint, bound)
                members = [self.compile(hints.get(name, Any)) for name in hint._fields]
                return _built(lambda items: hint(*items), _items(lambda _: members))
        raise TypeError(f"{hint!r} has no JSON form; use a dataclass or an id")

    def _dataclass(self, kind: Any, hints: dict[str, Any]) -> Decoder:
        fields = [field for field in dataclasses.fields(kind) if field.init]
        decoders = {field.name: self.compile(hints[field.name]) for field in fields}
        required = {
            field.name
            for field in fields
            if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
        }
        return _built(lambda values: kind(**values), fields_decoder(decoders, required))

    def _typed_dict(self, kind: Any, hints: dict[str, Any]) -> Decoder:
        # Where annotations are strings, __required_keys__ does not see NotRequired.
        optional = {
            name
            for name, hint in hints.items()
            if getattr(typing.get_origin(hint), "_name", None) == "NotRequired"
        }
        decoders = {name: self.compile(hint) for name, hint in hints.items()}
        return fields_decoder(decoders, kind.__required_keys__ - optional)
