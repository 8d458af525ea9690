"""Whether a value would reach a task as it was sent.

The sure way to tell is to decode it and compare. Plain values need only a look at their types.
"""

from __future__ import annotations

import dataclasses
import reprlib
import types
import typing
from collections import abc
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any

from .codec import Mismatch

PlainTest = Callable[[Any], bool]

_SCALARS = frozenset({int, float, str, bool, type(None)})
_are_strings = frozenset({str}).issuperset


def plain_test(hint: Any) -> PlainTest:
    """A quick test that only values pass which fit this hint and come through JSON unchanged."""
    return _plain_test(hint) or (lambda _: False)


def _plain_test(hint: Any) -> PlainTest | None:
    origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (Any, object):
        return _is_json
    if scalars := _scalars(hint):
        return lambda value: type(value) in scalars
    if origin in (typing.Union, types.UnionType):
        # Another kind of member, such as a date, might take a plain value for its own.
        tests = [test for member in args if (test := _plain_test(member))]
        return (lambda value: any(it(value) for it in tests)) if len(tests) == len(args) else None
    if origin in (list, abc.Sequence) and (items := _items_test(args[0] if args else Any)):
        return lambda value: type(value) is list and items(value)
    if origin in (dict, abc.Mapping):
        key, item = args or (str, Any)
        if key in (str, Any) and (values := _items_test(item)):
            return lambda value: (
                type(value) is dict and _are_strings(map(type, value)) and values(value.values())
            )
    return None


def _scalars(hint: Any) -> frozenset[type] | None:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    members = typing.get_args(hint) if is_union else (hint,)
    are_scalars = all(type(member) is type and member in _SCALARS for member in members)
    return frozenset(members) if are_scalars else None


def _items_test(hint: Any) -> PlainTest | None:
    if hint is Any:
        return _are_json
    if scalars := _scalars(hint):
        return lambda items: scalars.issuperset(map(type, items))
    test = _plain_test(hint)
    return None if test is None else lambda items: all(map(test, items))


def _is_json(value: Any) -> bool:
    return type(value) in _SCALARS or _are_json((value,))


def _are_json(items: abc.Iterable[Any]) -> bool:
    for item in items:
        kind = type(item)
        if kind in _SCALARS:
            continue
        if kind is dict:
            if not (_are_strings(map(type, item)) and _are_json(item.values())):
                return False
        elif kind is not list or not _are_json(item):
            return False
    return True


def compare(sent: Any, arrived: Any, path: str = "") -> None:
    """Raises `Mismatch` at the first difference. It shows no values, which may be secret."""
    if (fields := _fields(arrived)) is not None:
        sent_fields = _fields(sent) if _class_of(sent) is _class_of(arrived) else None
        if sent_fields is None or sent_fields.keys() != fields.keys():
            raise _changed(sent, arrived, path)
        for name, value in sent_fields.items():
            compare(value, fields[name], f"{path}.{name}")
    elif isinstance(sent, abc.Mapping) and isinstance(arrived, dict) and len(sent) == len(arrived):
        for (key, value), (new_key, new_value) in zip(sent.items(), arrived.items(), strict=True):
            if type(key) is not str or key != new_key:
                compare(key, new_key, f"{path}, the key {reprlib.repr(key)}")
            compare(value, new_value, f"{path}.{key}")
    elif isinstance(arrived, list | tuple) and isinstance(sent, type(arrived)):
        if len(sent) != len(arrived):
            raise _changed(sent, arrived, path)
        for index, value in enumerate(sent):
            compare(value, arrived[index], f"{path}[{index}]")
    elif not _is_equal(sent, arrived):
        raise _changed(sent, arrived, path)


def _fields(value: Any) -> dict[str, Any] | None:
    """Those of a dataclass or a pydantic model, whose own `==` would not say what differs."""
    if dataclasses.is_dataclass(value):
        names = [it.name for it in dataclasses.fields(value) if it.init or it.compare]
        return {name: getattr(value, name, None) for name in names}
    if hasattr(value, "__pydantic_fields_set__"):
        # Iterating over the model would also give what a cached_property has stored.
        declared = {name: vars(value).get(name) for name in type(value).model_fields}
        return declared | (value.model_extra or {})
    return None


def _class_of(value: Any) -> Any:
    """Pydantic makes a class for each use of a generic model."""
    return getattr(value, "__pydantic_generic_metadata__", {}).get("origin") or type(value)


def _is_equal(sent: Any, arrived: Any) -> bool:
    if isinstance(sent, int | float) and type(arrived) in (int, float):
        return bool(sent == arrived)
    if isinstance(sent, abc.Set) and isinstance(arrived, abc.Set):
        return sent == arrived
    if not isinstance(sent, type(arrived)):
        return False
    if isinstance(arrived, datetime | Decimal):
        # `==` is false for a NaN, and between zones for a time in an hour that is repeated.
        return str(sent) == str(arrived) or sent == arrived
    return bool(sent == arrived)


def _changed(sent: Any, arrived: Any, path: str) -> Mismatch:
    how = "with another value"
    if type(sent) is not type(arrived):
        how = f"as {type(arrived).__name__}; send that, or give a hint that only this fits"
    elif hasattr(sent, "get_secret_value"):
        how = "masked; send an id to look it up by, or give the field a serializer"
    return Mismatch(f"this {type(sent).__name__} would arrive {how}", path)
