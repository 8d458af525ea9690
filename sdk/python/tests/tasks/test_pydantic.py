"""Pydantic's models and types as arguments and results."""

import json
from dataclasses import dataclass
from datetime import datetime, timezone

import pytest

import leaseq
from leaseq._tasks import codec

pydantic = pytest.importorskip("pydantic")

NOON = datetime(2027, 1, 5, 12, tzinfo=timezone.utc)


class Order(pydantic.BaseModel, strict=True):
    placed: datetime = pydantic.Field(alias="placedAt")
    count: pydantic.PositiveInt


@dataclass
class Basket:
    orders: list[Order]


def test_a_task_gets_and_gives_models_and_one_that_is_invalid_fails_for_good(app, leaseq_broker):
    @app.task
    def first(basket: Basket) -> Order | None:
        return basket.orders[0]

    order = Order(placedAt=NOON, count=2)
    valid = first.send(Basket([order]))
    invalid = first.send({"orders": [{"placedAt": NOON, "count": 0}]})
    leaseq_broker.drain(app)

    assert valid.result(0) == order
    with pytest.raises(leaseq.TaskFailed, match="(?s)invalid_arguments.*greater than 0"):
        invalid.result(0)


def test_pydantic_s_own_types_and_constraints_hold():
    url = pydantic.HttpUrl("https://example.com/")
    assert codec.decoder(pydantic.HttpUrl)(json.loads(codec.encode(url))) == url
    with pytest.raises(codec.Mismatch, match="greater than 0"):
        codec.decoder(pydantic.PositiveInt)(0)
