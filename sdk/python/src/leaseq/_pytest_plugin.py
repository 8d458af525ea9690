"""The fixture that pytest offers wherever this package is installed."""

from collections.abc import Iterator

import pytest

from .testing import TemporaryBroker


@pytest.fixture
def leaseq_broker() -> Iterator[TemporaryBroker]:
    """An empty broker for this test, which every `leaseq.App` then uses."""
    with TemporaryBroker() as broker:
        yield broker
