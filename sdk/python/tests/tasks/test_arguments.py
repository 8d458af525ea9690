"""An argument arrives as it was sent, or the send is refused."""

import enum
import re
from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from http import HTTPStatus
from typing import Any

import pytest

import leaseq
from leaseq._tasks.signature import Signature

DAY = date(2027, 1, 5)


class Colour(enum.Enum):
    RED = "red"


@dataclass(eq=False)
class Note:
    text: str | bytes
    seen: int = field(default=0, init=False)


class Urgent(Note):
    pass


class Autumn(tzinfo):
    """A zone in the hour that it has twice, when its times equal none of another zone."""

    def utcoffset(self, at):
        return timedelta(hours=2 - at.fold)


def seen(note):
    note.seen = 1
    return note


def task_that_takes(hint):
    def take(x: hint, **rest: hint): ...

    return leaseq.App("leaseq://127.0.0.1:1").task(take)


@pytest.mark.parametrize(
    ("hint", "value", "cause"),
    [
        (int, "7", "x: expected an integer"),
        (int, True, "x: expected an integer"),
        (str, None, "x: expected a string"),
        (list[int], [1, "2"], "x[1]: expected an integer"),
        (dict[str, list[int]] | None, {"a": ["2"]}, "a[0]: expected an integer"),
        (str | bytes | date, b"ab", "x: this bytes would arrive as str"),
        (str | bytes | date, DAY, "x: this date would arrive as str"),
        (date | str, "2027-01-05", "x: this str would arrive as date"),
        (list[date] | list[str], ["2027-01-05"], "x[0]: this str would arrive as date"),
        (datetime | date, DAY, "x: this date would arrive as datetime"),
        (Decimal | int, 7, "x: this int would arrive as Decimal"),
        (set[int] | list[int], [1, 1], "x: this list would arrive as set"),
        (set[str | date], {DAY}, "x: this set would arrive with another value"),
        (str, Colour.RED, "x: this Colour would arrive as str"),
        (float, 2**60 + 1, "x: this int would arrive as float"),
        (Any, {"a": [DAY]}, "x.a[0]: this date would arrive as str"),
        (Any, [(1, 2)], "x[0]: this tuple would arrive as list"),
        (dict, {1: "a"}, "x, the key 1: this int would arrive as str"),
        (dict, {1: "a", "1": "b"}, "x: this dict would arrive with another value"),
        (Note, Note(b"ab"), "x.text: this bytes would arrive as str"),
        (Note, Urgent("a"), "x: this Urgent would arrive as Note"),
        (Note, seen(Note("a")), "x.seen: this int would arrive with another value"),
    ],
)
def test_what_would_not_arrive_as_it_was_sent_is_refused(hint, value, cause):
    with pytest.raises(ValueError, match=f"task 'take'.*{re.escape(cause)}") as refused:
        task_that_takes(hint).prepare(value)
    assert refused.type is leaseq.Mismatch


def test_further_keywords_are_checked_too():
    with pytest.raises(ValueError, match="y: expected an integer"):
        task_that_takes(int).prepare(1, y="2")


@pytest.mark.parametrize(
    ("hint", "value", "arrives"),
    [
        (int | float, 7.0, "7.0"),
        (int | float, 7, "7"),
        (float, 7, "7.0"),
        (int, HTTPStatus.OK, "200"),
        (bytes | None, b"ab", "b'ab'"),
        (date | datetime, DAY, repr(DAY)),
        (Decimal, Decimal("NaN"), "Decimal('NaN')"),
        (dict[int, tuple[int, ...]], OrderedDict({1: (2,)}), "{1: (2,)}"),
        (frozenset[int], {1}, "frozenset({1})"),
        (Note, Note("a"), "Note(text='a', seen=0)"),
        (datetime, datetime(2027, 10, 31, 2, 30, tzinfo=Autumn()), "seconds=7200"),
    ],
)
def test_what_arrives_equal_is_sent(hint, value, arrives):
    task = task_that_takes(hint)
    arrived = task._signature.decode_arguments(task.prepare(value).message.body)["x"]
    assert arrives in repr(arrived)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (int, 7),
        (str | None, None),
        (list[int] | None, [1]),
        (dict[str, list[float]], {"a": [1.5]}),
        (dict, {"a": 1}),
        (Any, [{"a": [True, "b"]}]),
    ],
)
def test_plain_arguments_are_not_decoded_at_a_send(monkeypatch, hint, value):
    monkeypatch.setattr(Signature, "decode_arguments", lambda *_: pytest.fail("it was decoded"))
    task_that_takes(hint).prepare(value, more=value)


def test_a_result_that_does_not_fit_its_hint_is_a_mismatch_for_its_reader(app, leaseq_broker):
    @app.task
    def count() -> int:
        return "s"

    handle = count.send()
    leaseq_broker.drain(app)

    with pytest.raises(leaseq.Mismatch, match="expected an integer"):
        handle.result(0)
    assert (handle.status().state, handle.status().result) == ("acked", b'"s"')
