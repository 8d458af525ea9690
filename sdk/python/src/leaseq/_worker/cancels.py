"""Hearing that running jobs were cancelled, by a call that waits at the broker."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from .. import _limits as limits
from ..errors import Error
from .link import Link

WAIT = 60
GAP = 0.1
"""The least seconds between two calls, however fast jobs come and go."""


class CancelWatch:
    """Watches the leases of one queue. A cancel is durable, so one between two calls is heard."""

    def __init__(self, link: Link, queue: str) -> None:
        self._link, self._queue = link, queue
        self._watched: dict[bytes, Callable[[], None]] = {}
        self._changed = asyncio.Event()
        link.spawn(self._keep_calls_current())

    def add(self, receipt: bytes, on_cancel: Callable[[], None]) -> None:
        self._watched[receipt] = on_cancel
        self._changed.set()

    def remove(self, receipt: bytes) -> None:
        if self._watched.pop(receipt, None) is not None:
            self._changed.set()

    async def _keep_calls_current(self) -> None:
        calls: list[asyncio.Task[None]] = []
        while True:
            await self._changed.wait()
            self._changed.clear()
            for call in calls:
                call.cancel()
            receipts = list(self._watched) if self._link.keeps_results else []
            size = limits.BATCH
            batches = [receipts[start : start + size] for start in range(0, len(receipts), size)]
            # These are never cut short, so a slow broker is heard while jobs come and go.
            for batch in batches:
                await self._ask(batch, 0)
            calls = [self._link.spawn(self._watch(batch)) for batch in batches]
            await asyncio.sleep(GAP)

    async def _watch(self, receipts: list[bytes]) -> None:
        while await self._ask(receipts, WAIT):
            await asyncio.sleep(GAP)

    async def _ask(self, receipts: list[bytes], wait: float) -> bool:
        """False if the broker refuses. The replies to extends then still tell of a cancel."""
        link = self._link
        try:
            cancelled = await link.retry(
                lambda: link.client.watch_leases(self._queue, receipts, wait=wait)
            )
        except Error:
            return False
        for receipt in cancelled:
            if (on_cancel := self._watched.get(receipt)) is not None:
                self.remove(receipt)
                on_cancel()
        return True
