"""Values through JSON and back, by their hints."""

from __future__ import annotations

import enum
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, TypedDict, TypeVar
from uuid import UUID

import pytest

import leaseq
from leaseq._tasks import codec

NOON = datetime(2027, 1, 5, 12, tzinfo=timezone.utc)
T = TypeVar("T")


class Colour(enum.Enum):
    RED = "red"


@dataclass(frozen=True)
class Tree:
    size: int
    children: list[Tree] = field(default_factory=list)

    def __post_init__(self):
        if self.size < 0:
            raise ValueError("a size cannot be negative")


class Point(NamedTuple):
    x: int
    on: date


class Row(TypedDict):
    at: datetime


@dataclass
class Page(Generic[T]):
    first: T
    rest: list[T]


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Tree, Tree(1, [Tree(2)])),
        (Tree | None, None),
        (Page[Tree], Page(Tree(1), [Tree(2)])),
        (Page[dict[UUID, date]], Page({UUID(int=7): NOON.date()}, [])),
        (dict[Colour, dict[date, int]], {Colour.RED: {NOON.date(): 1}}),
        (dict[int, set[Colour]], {7: {Colour.RED}}),
        (Mapping[str, Sequence[Decimal]], {"7": [Decimal("0.10")]}),
        (tuple[UUID, Path, bytes], (UUID(int=7), Path("a/b"), b"\xff")),
        (tuple[timedelta, ...], (timedelta(days=1.5),)),
        (Point, Point(1, NOON.date())),
        (Row, {"at": NOON}),
        (Literal[Colour.RED, 1], Colour.RED),
        (Annotated[NewType("Id", int), "a note"], 2**70),
        (float | int, 7),
        (str, "é\udcff"),
        (Any, {"a": [None, 1.5]}),
    ],
    ids=ascii,
)
def test_a_value_comes_back_as_it_was(hint, value):
    decoded = codec.decoder(hint)(json.loads(codec.encode(value)))
    assert (decoded, type(decoded)) == (value, type(value))


@pytest.mark.parametrize("has_c_encoder", [True, False])
def test_json_is_compact_and_standard_with_either_encoder(monkeypatch, has_c_encoder):
    if not has_c_encoder:
        monkeypatch.setattr(json.encoder, "c_make_encoder", None)
        monkeypatch.setattr(codec, "_encode_parts", codec._make_encoder())
    circle = []
    circle.append(circle)

    assert codec.encode({"b": "é", NOON.date(): [1.5]}).decode() == '{"b":"é","2027-01-05":[1.5]}'
    for value in (float("nan"), circle):
        with pytest.raises(ValueError):
            codec.encode(value)


def test_what_javascript_writes_fits():
    decode = codec.decoder(tuple[datetime, int, float])
    assert decode(["2027-01-05T12:00:00.000Z", 7.0, 7]) == (NOON, 7, 7.0)


@pytest.mark.parametrize(
    ("hint", "value", "cause"),
    [
        (int, True, "expected an integer"),
        (int, 1.5, "expected an integer"),
        (list[str], "abc", "expected an array"),
        (tuple[int, int], [1], "wrong number"),
        (Tree, {"size": 1, "children": [{"size": "2"}]}, "children[0].size: expected"),
        (Tree, {"size": -1}, "cannot be negative"),
        (Colour, "blue", "not a valid Colour"),
        (Literal[1], True, "expected one of"),
        (Decimal, [], "decimal"),
        (dict[int, int], {"a": 1}, "expected an integer"),
    ],
)
def test_a_value_that_does_not_fit_says_where_and_why(hint, value, cause):
    with pytest.raises(codec.Mismatch, match=re.escape(cause)):
        codec.decoder(hint)(value)


def test_a_hint_that_json_cannot_carry_keeps_a_worker_from_starting(app, leaseq_broker):
    @app.task
    def listen(on: leaseq.Client): ...

    with pytest.raises(TypeError, match="task 'listen'.*no JSON form"):
        leaseq_broker.drain(app)


def test_a_task_gets_and_gives_its_own_types(app, leaseq_broker):
    @app.task
    def grow(since: Point, **trees: Tree) -> tuple[date, Tree]:
        return since.on, Tree(trees["oak"].size + 1)

    handle = grow.send(Point(1, NOON.date()), oak=Tree(3))
    leaseq_broker.drain(app)

    assert handle.result(0) == (NOON.date(), Tree(4))
