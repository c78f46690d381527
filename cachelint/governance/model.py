"""The simulated engine: its latency, its block cache, and the defences that can be put around it."""

import functools
import math
import random
from dataclasses import dataclass

from cachelint.guard.chain import block_hashes
from cachelint.guard.guesses import Fingerprint, fingerprint
from cachelint.guard.throttle import DEFAULT_LIMIT, DEFAULT_WINDOW
from cachelint.guard.throttle_stores import RecentPrompts

Tokens = tuple[int, ...]

BLOCK_SIZE = 16
_CENTRAL_LIMIT_FROM = 12


@dataclass(frozen=True)
class Model:
    """The first four values are the paper's. It gives none of the others."""

    cold_ms: float = 149.6
    cached_ms: float = 32.8
    shared_tokens: int = 2000
    private_tokens: int = 119
    noise_ms: float = 0.0
    jitter_ms: float = 100.0
    overlap: float = 0.5  # The chance that the victim's session is still open when the attack starts.
    session_s: float = 60.0
    lifetime_s: float = 300.0
    block_size: int | None = None  # By default, each attack meets the cache that it was designed for.

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be a finite number, zero or more")
        if self.cached_ms >= self.cold_ms:
            raise ValueError("the cached time must be less than the cold time")
        if self.private_tokens < 1 or self.overlap > 1 or not self.session_s:
            raise ValueError("private_tokens and session_s must be positive, and overlap at most 1")

    @property
    def ms_per_token(self) -> float:
        return (self.cold_ms - self.cached_ms) / (self.shared_tokens + self.private_tokens)


@dataclass(frozen=True)
class Defence:
    name: str
    salt_from: str | None = None  # "root" or "boundary"
    flushes: bool = False
    jitters: bool = False
    throttles: bool = False
    rounds: int = 1  # How often the adversary can time each guess. Its own probe fills the cache in between.


DEFENCES = (
    Defence("none"),
    Defence("session-flush", flushes=True),
    Defence("jitter", jitters=True),
    Defence("jitter-averaged", jitters=True, rounds=10_000),
    Defence("admission-control", throttles=True),
    Defence("root-salt", salt_from="root"),
    Defence("boundary-salt", salt_from="boundary"),
)


class Engine:
    """One trial's prefix cache and clock. Prompts are the shared preamble and then a `tail`."""

    def __init__(self, model: Model, defence: Defence, block_size: int, rng: random.Random) -> None:
        self._model = model
        self._defence = defence
        self._block_size = block_size
        self._rng = rng
        self._expiry: dict[bytes, float] = {}
        self._now = 0.0
        self._throttle = RecentPrompts(DEFAULT_LIMIT, DEFAULT_WINDOW)

    def serve_victim(self, tail: Tokens) -> None:
        lifetime = self._model.lifetime_s
        if self._defence.flushes:
            is_open = self._rng.random() < self._model.overlap
            lifetime = min(lifetime, self._rng.expovariate(1 / self._model.session_s) if is_open else 0.0)
        self.uncached_tokens("victim", tail, lifetime)

    def probe(self, tail: Tokens) -> float:
        """Serve the adversary, and return the latency that it measures, in milliseconds."""
        if self._defence.throttles and (prompt := _fingerprint(self._model.shared_tokens, tail)):
            while wait := self._throttle.admit(prompt, self._now):
                self._now += math.ceil(wait)  # As Retry-After asks.
        uncached = self.uncached_tokens("adversary", tail, self._model.lifetime_s)
        latency = self._model.cached_ms + uncached * self._model.ms_per_token + self._disturbance()
        self._now += max(0.0, latency) / 1000
        return latency

    def uncached_tokens(self, principal: str, tail: Tokens, lifetime: float) -> int:
        """Count the tokens that must be computed, and cache their blocks."""
        salt_from, shared = self._defence.salt_from, self._model.shared_tokens
        salt = principal if salt_from else "everyone"
        cached = 0
        is_hit = True
        for block, size in _blocks(salt, salt_from == "boundary", shared, self._block_size, tail):
            is_hit = is_hit and self._expiry.get(block, 0.0) > self._now
            cached += size * is_hit
            self._expiry[block] = self._now + lifetime
        return shared + len(tail) - cached

    def _disturbance(self) -> float:
        """Draw the mean, over the rounds, of the noise and the jitter."""
        rounds, model = self._defence.rounds, self._model
        total = self._rng.gauss(0, model.noise_ms / math.sqrt(rounds)) if model.noise_ms else 0.0
        if not self._defence.jitters:
            return total
        if rounds >= _CENTRAL_LIMIT_FROM:
            return total + self._rng.gauss(model.jitter_ms / 2, model.jitter_ms / math.sqrt(12 * rounds))
        return total + model.jitter_ms * sum(self._rng.random() for _ in range(rounds)) / rounds


@functools.lru_cache(maxsize=4096)
def _blocks(
    salt: str, at_boundary: bool, shared: int, block_size: int, tail: Tokens
) -> list[tuple[bytes, int]]:
    """Return each block's hash and size. The preamble's blocks hit or miss together, so count as one."""
    parent, left_over = _preamble(salt, at_boundary, shared, block_size)
    tokens = left_over + tail
    is_salted_already = bool(parent) and not at_boundary
    boundary = len(tokens) if is_salted_already else len(left_over)
    hashes = block_hashes(tokens, salt=salt, boundary=boundary, block_size=block_size, parent=parent)
    return [(parent, shared - len(left_over)), *((block, block_size) for block in hashes)]


@functools.lru_cache(maxsize=4096)
def _fingerprint(shared: int, tail: Tokens) -> Fingerprint | None:
    """What the gateway's throttle sees, with a token as a word of four characters."""
    preamble = " the" * min(shared, 100)  # The throttle treats all longer preambles alike.
    return fingerprint([preamble + "".join(f" {token:03}" for token in tail)], [preamble], b"")


@functools.lru_cache(maxsize=32)
def _preamble(salt: str, at_boundary: bool, shared: int, block_size: int) -> tuple[bytes, Tokens]:
    """Return the hash of the preamble's last whole block, and the tokens after it."""
    tokens = tuple(range(shared))
    hashes = block_hashes(tokens, salt=salt, boundary=shared if at_boundary else 0, block_size=block_size)
    return hashes[-1] if hashes else b"", tokens[len(hashes) * block_size :]
