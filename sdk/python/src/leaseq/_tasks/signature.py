"""A task's parameters and return type: how a call becomes a body, and a body a call."""

from __future__ import annotations

import inspect
import json
import sys
import types
import typing
from collections.abc import Callable
from functools import cached_property
from inspect import Parameter
from typing import Any

from . import codec, round_trip
from .outcomes import Done


class Signature:
    """Hints are read on first use, since they may name classes that are defined later."""

    def __init__(self, function: Callable[..., Any], task: str) -> None:
        self._function, self._task = function, task
        self._signature = _signature_without_hints(function)
        self._names: list[str] = []
        self._required: set[str] = set()
        self._rest: str | None = None
        for name, parameter in self._signature.parameters.items():
            if parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
                raise TypeError(f"task {task!r} takes its arguments by name, and {name} has none")
            if parameter.kind is Parameter.VAR_KEYWORD:
                self._rest = name
                continue
            self._names.append(name)
            if parameter.default is Parameter.empty:
                self._required.add(name)
        self._known = frozenset(self._names)

    def check_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Raises `TypeError` for an argument that is missing or unknown. It reads no hint."""
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"task {self._task!r}: {error}") from None

    def encode_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes:
        """Raises `Mismatch` unless the task would get them as they are."""
        if args or not self._required <= kwargs.keys() <= self._known:
            self.check_call(args, kwargs)
            kwargs = dict(zip(self._names, args, strict=False), **kwargs)
        body = codec.encode(kwargs)
        tests, test_rest = self._plain_tests
        try:
            for name, value in kwargs.items():
                if not tests.get(name, test_rest)(value):
                    round_trip.compare(kwargs, self.decode_arguments(body))
                    break
        except codec.Mismatch as error:
            raise codec.Mismatch(f"task {self._task!r}: {error}") from None
        except RecursionError:
            raise ValueError(f"task {self._task!r}: an argument is nested too deeply") from None
        return body

    def decode_arguments(self, body: bytes) -> dict[str, Any]:
        """Raises `ValueError` for a body that does not fit."""
        arguments: dict[str, Any] = self._decoders[0](json.loads(body) if body else {})
        return arguments

    def decode_result(self, data: bytes | None) -> Any:
        return self._decoders[1](json.loads(data)) if data else None

    def check(self) -> None:
        """Raises `TypeError` if a hint cannot be resolved, or has no JSON form."""
        _ = self._decoders

    @cached_property
    def _plain_tests(self) -> tuple[dict[str, round_trip.PlainTest], round_trip.PlainTest]:
        """One for each named parameter, and one for further keywords."""
        self.check()
        hints = typing.get_type_hints(self._function, include_extras=True)
        tests = {name: round_trip.plain_test(hints.get(name, Any)) for name in self._names}
        return tests, round_trip.plain_test(hints.get(self._rest or "", Any))

    @cached_property
    def _decoders(self) -> tuple[codec.Decoder, codec.Decoder]:
        try:
            hints = typing.get_type_hints(self._function, include_extras=True)
            fields = {name: codec.decoder(hints.get(name, Any)) for name in self._names}
            rest = codec.decoder(hints.get(self._rest, Any)) if self._rest else None
            result = codec.decoder(_result_hint(hints.get("return", Any)))
        except (NameError, TypeError) as error:
            raise TypeError(f"the type hints of task {self._task!r}: {error}") from error
        return codec.fields_decoder(fields, self._required, rest), result


def _signature_without_hints(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def _result_hint(returned: Any) -> Any:
    origin, args = typing.get_origin(returned) or returned, typing.get_args(returned)
    if origin is Done:
        return args[0] if args else Any
    if origin in (typing.Union, types.UnionType):
        return typing.Union[tuple(map(_result_hint, args))]  # noqa: UP007
    return Any if origin in (typing.NoReturn, getattr(typing, "Never", Any)) else returned
