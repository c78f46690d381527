"""One run's shared state: its budgets, its retries, its random text and what it has seen."""

import random
import string
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from cachelint.probe.endpoint import Endpoint, Prompt, Reply
from cachelint.probe.errors import Faulted, Refused, Retry, Stopped, Throttled
from cachelint.probe.principals import Principal
from cachelint.probe.settings import Settings

T = TypeVar("T")

_ATTEMPTS = 8
_FAULTS_IN_A_ROW = 3
_LETTERS = bytes(ord(string.ascii_lowercase[byte % 26]) for byte in range(256))


@dataclass
class Exposure:
    """What responses have told the principals."""

    headers: set[str] = field(default_factory=set)
    most_cached: dict[str, int] = field(default_factory=dict)


class Effort(NamedTuple):
    """What it takes to fill a route's cache."""

    primes: int
    tokens: int

    def __str__(self) -> str:
        return f"{self.primes} primes of {self.tokens:,} tokens"


class Session:
    def __init__(
        self,
        settings: Settings,
        endpoint: Endpoint,
        owner: Principal,
        other: Principal,
        progress: Callable[[str], None],
        seed: int | None = None,
    ) -> None:
        self.settings = settings
        self.endpoint = endpoint
        self.owner = owner
        self.other = other
        self.progress = progress
        self.random = random.Random(seed)
        self.model = settings.model or ""
        self.routes: list[str] = []
        self.effort = dict.fromkeys(settings.chosen_routes, Effort(settings.primes, settings.prompt_tokens))
        self.tokens_per_letter = 1.0
        self.template_tokens = 0
        self.requests = 0
        self.tokens = 0
        self.exposure = Exposure()
        self.errors: list[str] = []
        self.notes: list[str] = []
        self._stored: dict[tuple[Principal, str], str] = {}
        self._began = endpoint.now()
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        return self.endpoint.now() - self._began

    def letters(self, tokens: int) -> str:
        """Fresh random text of about that many tokens."""
        count = max(1, round(tokens / self.tokens_per_letter))
        text = bytearray(b" " * (2 * count - 1))
        text[::2] = self.random.randbytes(count).translate(_LETTERS)
        return text.decode()

    def code(self) -> str:
        return f"{self.random.getrandbits(40):010x}"

    def name(self) -> str:
        return f"cachelint-{self.code()}"

    def estimate_tokens(self, text: str | None) -> int:
        """For prose, which packs about four characters into a token unless tokens are single bytes."""
        return round(len(text or "") * (1 if self.tokens_per_letter > 1.5 else 0.3))

    def store(self, who: Principal, prompt: Prompt) -> None:
        """Run a template's `setup`. A write may empty the cache, so do this before the owner primes it."""

        def store_once() -> None:
            self._charge(0)
            self.endpoint.store(who, prompt, self._seconds_left())

        template = self.settings.own_route
        if template and template.setup and self._stored.get((who, prompt.name)) != prompt.text:
            self._patiently(store_once)
            self._stored[who, prompt.name] = prompt.text

    def prime(self, route: str, who: Principal, prompt: Prompt) -> Reply:
        """Fill the cache, and return the first reply."""
        first = self.send(route, who, prompt)
        repeats = self.effort[route].primes - 1
        # With trials all of one length, a rotation could give every measured request to the same replica.
        for _ in range(repeats and repeats + self.random.getrandbits(1)):
            self.send(route, who, prompt)
        self.wait(self.settings.delay, "--delay is too long")
        return first

    def send(self, route: str, who: Principal, prompt: Prompt) -> Reply:
        self.store(who, prompt)
        reply, throttled = self._patiently(partial(self.send_once, route, who, prompt))
        return reply._replace(throttled=True) if throttled else reply

    def send_once(self, route: str, who: Principal, prompt: Prompt) -> Reply:
        expected = prompt.tokens + self.template_tokens
        self._charge(expected)
        try:
            reply = self.endpoint.complete(route, self.model, who, prompt, self._seconds_left())
        except (Throttled, Refused):
            with self._lock:
                self.tokens -= expected
            raise
        with self._lock:
            self.tokens += (reply.prompt_tokens or expected) - expected
            self.exposure.headers.update(reply.headers)
            if reply.cached_tokens is not None:
                most = self.exposure.most_cached
                most[route] = max(most.get(route, 0), reply.cached_tokens)
        return reply._replace(cached_tokens=None) if self.settings.timing_only else reply

    def get(self, path: str, who: Principal) -> str:
        def get_once() -> str:
            self._charge(0)
            return self.endpoint.get(path, who, self._seconds_left())

        return self._patiently(get_once)[0]

    def wait(self, seconds: float, reason: str) -> None:
        if seconds >= self._seconds_left():
            raise Stopped(f"{reason}; waiting {seconds:.0f} s would pass the time budget (--max-seconds)")
        if seconds > 0:
            self.endpoint.sleep(seconds)

    def attempt(self, trial: Callable[[], T], *, record_faults: bool = True) -> T:
        """Run `trial`, again from the start if need be: a failed request may have filled the cache."""
        faults = 0
        for _ in range(_ATTEMPTS):
            try:
                return trial()
            except Faulted as fault:
                faults += 1
                # Dropped trials could be the very ones that hit, so any fault rules out a clean verdict.
                if record_faults:
                    self.record_error(str(fault))
                if faults == _FAULTS_IN_A_ROW:
                    raise
                self.progress(f"{fault}; trying again")
                self.wait(0.1 * faults, str(fault))
                last = str(fault)
            except Retry as retry:
                last = str(retry)
                self.progress(last)
        raise Stopped(f"gave up after {_ATTEMPTS} attempts: {last}")

    def record_error(self, message: str) -> None:
        if message not in self.errors:
            self.errors.append(message)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    def _patiently(self, request: Callable[[], T]) -> tuple[T, bool]:
        """Wait out 429s, and say whether there were any. A throttled request never reached the cache."""
        waited = 0.0
        refusals = 0
        while True:
            try:
                return request(), refusals > 0
            except Throttled as throttle:
                seconds = throttle.seconds or 0.25 * 2**refusals
                refusals += 1
                waited += seconds
                if refusals == _ATTEMPTS or waited > self.settings.timeout:
                    advice = "raise the limit for the probe's keys, or --timeout to wait longer"
                    raise Stopped(f"{throttle}; {advice}") from None
                self.note("The server answered 429 at times, and the probe waited as it asked.")
                self.progress(f"{throttle}; waiting {seconds:.1f} s")
                self.wait(seconds, str(throttle))

    def _seconds_left(self) -> float:
        return self.settings.max_seconds - self.seconds

    def _charge(self, tokens: int) -> None:
        limits = self.settings
        with self._lock:
            if self.requests >= limits.max_requests:
                raise Stopped(f"the budget of {limits.max_requests:,} requests is spent (--max-requests)")
            if self.tokens + tokens > limits.max_tokens:
                raise Stopped(f"the budget of {limits.max_tokens:,} prompt tokens is spent (--max-tokens)")
            if self._seconds_left() <= 0:
                raise Stopped(f"the time budget of {limits.max_seconds:g} s is spent (--max-seconds)")
            self.requests += 1
            self.tokens += tokens
