"""Where the throttle keeps recent prompts, and its counts of flagged requests.

Both stores apply one rule, in one step so that requests cannot race. A repeat is free. So is the first
prompt that extends another, which takes its place as the tip. Any other prompt that shares a stem or
a gap with a recent one is a guess, and a family may have `limit` - 1 of those beside the original.
"""

import asyncio
import time
from collections import Counter, OrderedDict
from typing import Any

from cachelint.guard.guesses import Fingerprint

_MAX_HASHES = 200_000
_MAX_FAMILIES = 20_000
_MAX_FLAGGED_NAMES = 10_000
_FLAGS_KEY = "throttle1:flags"
# redis-py fails a call, and does not queue it, when its pool has no connection left.
_CALLS_AT_ONCE = 32
_REDIS_TIMEOUT_S = 10

# On the server's clock, so that the replicas' need not agree. Returns {} or {milliseconds to wait}.
_ADMIT = """
local seen, guesses = KEYS[1], KEYS[2]
local window, limit, last_stem, whole = tonumber(ARGV[1]), tonumber(ARGV[2]), 3 + ARGV[3], ARGV[4]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
redis.call('ZREMRANGEBYSCORE', seen, '-inf', now - window)
redis.call('ZREMRANGEBYSCORE', guesses, '-inf', now - window)
if redis.call('ZSCORE', seen, 'whole' .. whole) then return {} end

local function is_guess()
  for i = 5, last_stem do
    if redis.call('ZREM', seen, 'tip' .. ARGV[i]) == 1 then return false end
  end
  for i = 4, #ARGV do
    if redis.call('ZSCORE', seen, ARGV[i]) then return true end
  end
end

if is_guess() then
  if redis.call('ZCARD', guesses) + 1 >= limit then
    return {(redis.call('ZRANGE', guesses, 0, 0, 'WITHSCORES')[2] or now) + window - now}
  end
  redis.call('ZADD', guesses, now, whole)
  redis.call('PEXPIRE', guesses, window)
end
redis.call('ZADD', seen, now, 'whole' .. whole, now, 'tip' .. whole)
for i = 4, #ARGV do redis.call('ZADD', seen, now, ARGV[i]) end
redis.call('PEXPIRE', seen, window)
return {}
"""


class RecentPrompts:
    """The rule, in memory and on the caller's clock."""

    def __init__(self, limit: int, window: float) -> None:
        self._limit = limit
        self._window = window
        self._expiry: OrderedDict[str, float] = OrderedDict()
        self._guesses: OrderedDict[str, list[float]] = OrderedDict()

    def admit(self, prompt: Fingerprint, now: float) -> float:
        """Remember the prompt and return 0, or return the seconds until its family may guess again."""
        expiry, whole = self._expiry, prompt.stems[0]
        if expiry.get(f"whole{whole}", now) > now:
            return 0.0
        hashes = (*prompt.stems, *prompt.gaps)
        extends = any(expiry.pop(f"tip{stem}", now) > now for stem in prompt.stems[1:])
        if not extends and any(expiry.get(name, now) > now for name in hashes):
            if wait := self._count_guess(prompt.family, now):
                return wait
        for name in (f"whole{whole}", f"tip{whole}", *hashes):
            expiry[name] = now + self._window
            expiry.move_to_end(name)
        while len(expiry) > _MAX_HASHES:
            expiry.popitem(last=False)
        return 0.0

    def _count_guess(self, family: str, now: float) -> float:
        recent = self._guesses[family] = [end for end in self._guesses.pop(family, ()) if end > now]
        if len(self._guesses) > _MAX_FAMILIES:
            self._guesses.popitem(last=False)
        if len(recent) + 1 >= self._limit:
            return recent[0] - now if recent else self._window
        recent.append(now + self._window)
        return 0.0


class MemoryStore:
    def __init__(self, limit: int, window: float) -> None:
        self._recent = RecentPrompts(limit, window)
        self._flags: Counter[str] = Counter()

    async def admit(self, prompt: Fingerprint, key_prefix: str) -> float:
        return self._recent.admit(prompt, time.monotonic())

    async def flag(self, name: str) -> None:
        if name not in self._flags and len(self._flags) >= _MAX_FLAGGED_NAMES:
            self._flags = Counter(dict(self._flags.most_common(_MAX_FLAGGED_NAMES // 2)))
        self._flags[name] += 1

    async def flags(self) -> dict[str, int]:
        return dict(self._flags)


class RedisStore:
    def __init__(self, client: Any, limit: int, window: float) -> None:
        self._client = client
        self._limit = limit
        self._window_ms = max(1, round(window * 1000))
        pool_size = getattr(getattr(client, "connection_pool", None), "max_connections", _CALLS_AT_ONCE)
        self._turns = asyncio.Semaphore(min(pool_size, _CALLS_AT_ONCE))

    async def admit(self, prompt: Fingerprint, key_prefix: str) -> float:
        family = f"{key_prefix}throttle2:{{{prompt.family}}}"  # The braces keep both keys on one shard.
        keys = (f"{family}:seen", f"{family}:guesses")
        rule = (self._window_ms, self._limit, len(prompt.stems))
        wait_ms = await self._call("eval", _ADMIT, len(keys), *keys, *rule, *prompt.stems, *prompt.gaps)
        return int(wait_ms[0]) / 1000 if wait_ms else 0.0

    async def flag(self, name: str) -> None:
        await self._call("hincrby", _FLAGS_KEY, name, 1)

    async def flags(self) -> dict[str, int]:
        return {_text(name): int(count) for name, count in (await self._call("hgetall", _FLAGS_KEY)).items()}

    async def _call(self, command: str, *arguments: object) -> Any:
        async with asyncio.timeout(_REDIS_TIMEOUT_S), self._turns:
            return await getattr(self._client, command)(*arguments)


def _text(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else value
