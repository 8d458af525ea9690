"""A pytest plugin that runs moto's and kombu's own SQS tests against leaseq."""

import tomllib
from pathlib import Path

import pytest

LEFT_OUT = tomllib.loads((Path(__file__).parent / "left_out.toml").read_text())


@pytest.fixture
def account_id():
    """moto's own asks STS."""
    return "123456789012"


def pytest_collection_modifyitems(config, items):
    suite = "moto" if "moto" in config.rootpath.name else "kombu"
    names = {name for group in LEFT_OUT[suite] for name in group["tests"]}
    assert not names - {item.originalname for item in items}, "a test that is left out is gone"
    config.hook.pytest_deselected(items=[item for item in items if item.originalname in names])
    items[:] = [item for item in items if item.originalname not in names]
