"""Keep one principal's large bodies from holding up the event loop, and with it everybody else."""

import asyncio
import weakref
from collections.abc import Callable
from typing import TypeVar

_INLINE_BYTES = 64 << 10

T = TypeVar("T")


class Workload:
    def __init__(self) -> None:
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def run(self, principal: str, work: Callable[[bytes], T], data: bytes) -> T:
        """Do large work in a thread, one piece at a time for each principal."""
        if len(data) <= _INLINE_BYTES:
            return work(data)
        async with self._locks.setdefault(principal, asyncio.Lock()):
            return await asyncio.to_thread(work, data)
