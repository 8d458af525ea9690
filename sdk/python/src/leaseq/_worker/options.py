"""How a worker is to work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

MAX_CONCURRENCY = 10_000


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each is explained by the flag of the same name. Durations are in seconds."""

    queues: Sequence[str]
    concurrency: int
    processes: int
    grace: float = 25
    cleanup: float = 3
    max_jobs_per_process: float = math.inf
    visibility_timeout: float | None = None
    until_empty: bool = False

    @property
    def slots_per_process(self) -> int:
        return math.ceil(self.concurrency / self.processes)
