"""Keep a conversation's cache warm while its agent is silent."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise

from solpi.core.errors import describe
from solpi.hosts.problems import logger
from solpi.system.keys import mask_keys

_LATE = 0.1
"""A ping that is late by this share of its interval, as after a suspend, would miss the cache."""


class KeepAlive:
    """For the proxy's event loop alone."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, name: str, times: Sequence[float], ping: Callable[[], Awaitable[None]]) -> None:
        """`times` are those of the request itself and of each ping after it."""
        self.stop(name)
        self._tasks = {other: task for other, task in self._tasks.items() if not task.done()}
        self._tasks[name] = asyncio.create_task(_ping_at(times, ping))

    def stop(self, name: str) -> None:
        if task := self._tasks.pop(name, None):
            task.cancel()

    def close(self) -> None:
        for name in list(self._tasks):
            self.stop(name)


async def _ping_at(times: Sequence[float], ping: Callable[[], Awaitable[None]]) -> None:
    for last, due in pairwise(times):
        await asyncio.sleep(due - time.time())
        if time.time() > due + _LATE * (due - last):
            return
        try:
            await asyncio.shield(ping())  # Once sent, it is paid for and must be counted.
        except Exception as error:
            logger.warning("keep-alive has stopped: %s", mask_keys(describe(error)))
            return
