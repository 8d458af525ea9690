"""An empty task on Dramatiq, with none of its middleware: no retries, time limits or results."""

import os

import dramatiq
from dramatiq.brokers.redis import RedisBroker

dramatiq.set_broker(RedisBroker(url=os.environ["VALKEY_URL"], middleware=[]))


@dramatiq.actor
def empty(number: int) -> None:
    pass
