"""Notice, and slow down, a principal who guesses at cached text."""

import logging
import math
from collections.abc import Mapping
from typing import Any

from cachelint.guard.asgi import Refusal
from cachelint.guard.guesses import Fingerprint
from cachelint.guard.keys import key_prefix
from cachelint.guard.throttle_stores import MemoryStore, RedisStore

DEFAULT_LIMIT = 20
DEFAULT_WINDOW = 60.0

_log = logging.getLogger("cachelint.guard")


class Throttle:
    """Allow a principal `limit` nearly identical prompts in any `window` seconds.

    `redis` is a `redis.asyncio` client, to share the counts between replicas. With `enforce=False`,
    bursts are flagged but let through.
    """

    def __init__(
        self,
        *,
        limit: int = DEFAULT_LIMIT,
        window: float = DEFAULT_WINDOW,
        enforce: bool = True,
        redis: Any = None,
    ) -> None:
        if limit < 1 or not 0 < window < math.inf:
            raise ValueError("Throttle needs limit >= 1 and window > 0, in seconds")
        self._limit = limit
        self._window = window
        self._enforce = enforce
        self._store = MemoryStore(limit, window) if redis is None else RedisStore(redis, limit, window)

    async def flags(self) -> dict[str, int]:
        """Return how many requests of each tenant were flagged."""
        return await self._store.flags()

    async def _admit(self, identities: Mapping[str, object], prompt: Fingerprint) -> None:
        prefix = key_prefix(**identities)
        # With no tenant, the widest identity may be a credential, which must not be logged.
        name = str(identities["tenant"]) if "tenant" in identities else prefix
        try:
            if not (wait := await self._store.admit(prompt, prefix)):
                return
            await self._store.flag(name)
        except Exception as error:  # The client library's errors cannot be named without importing it.
            _log.error("The throttle's store failed: %r", error)
            if self._enforce:
                raise Refusal(503, "throttle_unavailable", "Try again shortly.", retry_after=1) from error
            return
        _log.warning("%r sent over %d endings for one prefix in %g s", name, self._limit, self._window)
        if self._enforce:
            reason = "Too many prompts that differ only in a word, or in their last few characters."
            raise Refusal(429, "prefix_burst", reason, retry_after=math.ceil(wait))
