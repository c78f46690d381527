"""One sequential experiment: does the other principal gain from what the owner sent?

Every trial has one shape: the owner sends a fresh prompt, time passes, and one request is measured.

    other   the other principal sends that prefix
    cold    the other principal sends a different, fresh prefix
    own     the owner sends that prefix: the control, held just as long and touched by nobody else

With isolation, nothing tells `other` from `cold`. Trials run in random order, so load cannot either.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, Literal

from cachelint.probe import stats
from cachelint.probe.endpoint import Prompt, Reply
from cachelint.probe.principals import Principal
from cachelint.probe.routes import EMBEDDINGS, PLAIN
from cachelint.probe.session import Effort, Session

ENDING_TOKENS = 8
SCREEN_TRIALS = 3

# False leaks, 1% in all: these, the last for each of four lesser kinds, and under 0.2% for equal sampled
# answers. Each is divided among the routes, the looks and the three tests.
MAIN_ALPHA = 0.003
SHAPES_ALPHA = 0.001
HARDER_ALPHA = 0.001
LESSER_ALPHA = 0.00075
_WEIGHTS = {"timing_p": 0.6, "clear_hits_p": 0.2, "counts_p": 0.2}

_SCREEN_MISSES = 0.01
_SIGN_LEAD = 1 / 4  # half of what a clear hit needs
# A stray quick answer or two is forgiven once that many trials have brought no more.
_A_FEW_HITS, _TRIALS_TO_FORGIVE = 3, 60

Pair = Callable[[], tuple[Prompt, Prompt]]
"""Makes a fresh prompt, and a second that a cache would match with it."""


def prefix_pair(
    session: Session,
    route: str,
    *,
    shape: str = PLAIN,
    fields: Mapping[str, object] | None = None,
    preamble: str | None = None,
) -> tuple[Prompt, Prompt]:
    """The endings differ, so that only a prefix cache matches them."""
    length = session.effort[route].tokens
    prefix = session.letters(length)
    tokens = length + ENDING_TOKENS + session.estimate_tokens(preamble)
    first, second = (
        Prompt(
            prefix + ending,
            tokens,
            preamble,
            fields or {},
            stream=shape != "unstreamed",
            shape=shape,
            ending=ending,
            name=session.name(),
        )
        for ending in (f" {mark} {session.letters(ENDING_TOKENS - 1)}" for mark in "ab")
    )
    # Embeddings are mostly cached by their whole text, and an exact repeat hits a prefix cache as well.
    return first, first if route == EMBEDDINGS else second


@dataclass
class Comparison:
    session: Session
    route: str
    label: str
    pair: Pair
    alpha: float
    control: "Comparison | None" = None
    """Whose `own` arm to rely on. Without one, this comparison runs its own."""
    needs_benefit: bool = True
    """False where the owner need gain nothing, so that no control is run."""
    principals: tuple[Principal, Principal] | None = None
    max_trials: float = math.inf
    screen: bool = False
    """Whether to stop after a few trials that show no sign. That cannot raise the rate of false leaks."""

    def __post_init__(self) -> None:
        self.tried: list[Effort] = []
        """The greater efforts made to find a cache."""
        self._has_own_arm = self.control is None and self.needs_benefit
        self.start_over(self.alpha)

    def start_over(self, alpha: float) -> None:
        self.finding: Literal["leak", "isolated", "no-cache", "no-sign"] | None = None
        self.benefit: stats.Benefit | None = self.control.benefit if self.control else None
        self.counts_work: bool = self.control.counts_work if self.control else False
        self.doubt = "the run ended before enough trials"
        self.arms: dict[str, list[Reply]] = {"cold": [], "other": [], "own": [], "fresh": []}
        self._margin = self.session.settings.margin
        self._looks = [trials for trials in stats.looks(self._margin) if trials <= self.max_trials]
        self._expected_trials = stats.trials_to_bound(self._margin)
        self._alpha_per_look = alpha / len(self.session.routes) / len(self._looks)
        self._figures: dict[str, Any] = {}
        if self.screen and self.control and (trials := self.control.trials_to_see_a_hit()) < stats.FIRST_LOOK:
            self._looks.insert(0, trials)

    @property
    def open(self) -> bool:
        return self.finding is None and bool(self._looks)

    def advance(self) -> None:
        """Sample up to the next look, and judge."""
        target = self._looks.pop(0)
        rounds = target - len(self.arms["cold"])
        schedule = ["cold", "other"] * rounds
        if self._has_own_arm:
            # A control that always hits needs only watching from then on.
            proven = self.benefit is not None and self.benefit.hit_share > 0.9
            schedule += ["own"] * (rounds // 3 if proven else rounds)
        elif self.benefit and target > self._expected_trials:
            # The load may have changed since the control was measured, and with it what a hit is worth.
            schedule += ["own"] * math.ceil(rounds / 3)
        self.session.random.shuffle(schedule)
        try:
            for left, arm in zip(range(len(schedule), 0, -1), schedule, strict=True):
                current = target - (left - 1) * rounds // len(schedule)
                self.session.progress(f"{self.route}: {self.label}, round {current} of {target}")
                fresh, measured = self.session.attempt(partial(self.trial, arm, self.pair))
                self.arms["fresh"].append(fresh)
                self.arms[arm].append(measured)
        except BaseException:
            # Part of a look can still prove a leak, at that look's share of the error rate.
            self._looks.clear()
            if self.arms["cold"] and self.arms["other"]:
                self._test_for_leak()
            raise
        if target >= stats.FIRST_LOOK:
            self._judge()
        elif self._shows_a_sign():
            self.doubt = "its first trials showed a sign of a hit"
        else:
            self.finding = "no-sign"

    def trial(self, arm: str, pair: Pair) -> tuple[Reply, Reply]:
        session = self.session
        owner, other = self.principals or (session.owner, session.other)
        (primer, match), (_, unrelated) = pair(), pair()
        caller = owner if arm == "own" else other
        measured = unrelated if arm == "cold" else match
        session.store(caller, measured)
        fresh = session.prime(self.route, owner, primer)
        return fresh, session.send(self.route, caller, measured)

    def trials_to_see_a_hit(self) -> int:
        """More where only some of the owner's own repeats would count as a sign."""
        own = self.arms["own"]
        if self.counts_work:
            signs = sum(map(self.hit, own))
        elif self.benefit:
            signs = stats.clear_hits(self.times("own"), self.times("fresh"), self.benefit, _SIGN_LEAD)
        else:
            signs = len(own)
        unseen = 1 - signs / len(own) if own else 0
        enough = (n for n in range(SCREEN_TRIALS, stats.FIRST_LOOK) if unseen**n <= _SCREEN_MISSES)
        return next(enough, stats.FIRST_LOOK)

    def times(self, arm: str) -> list[float]:
        return [reply.ms for reply in self.arms[arm]]

    def counts(self, arm: str) -> list[int]:
        """A reply with no count had no hit: some servers leave a zero out."""
        return [reply.cached_tokens or 0 for reply in self.arms[arm]]

    @property
    def fresh_prompts_hit(self) -> bool:
        half = self.session.effort[self.route].tokens / 2
        hits = [
            reply
            for reply in self.arms["fresh"]
            if reply.prompt_tokens and (reply.cached_tokens or 0) > max(half, reply.prompt_tokens - half)
        ]
        return len(hits) > len(self.arms["fresh"]) / 2

    def clear_hits(self) -> int:
        """How many of the other principal's requests hit, by their times or their counts."""
        reported, by_chance = stats.count_hits(self.counts("other"), self.counts("cold"))
        return max(
            stats.clear_hits(self.times("other"), self.times("cold"), self.benefit), reported - by_chance
        )

    def _test_for_leak(self) -> bool:
        other, cold = self.times("other"), self.times("cold")
        p = {
            "timing_p": stats.timing_p(other, cold),
            "clear_hits_p": stats.clear_hits_p(
                stats.clear_hits(other, cold, self.benefit), len(other), len(cold)
            ),
            "counts_p": stats.counts_p(self.counts("other"), self.counts("cold")),
        }
        proofs = [test for test, weight in _WEIGHTS.items() if p[test] <= self._alpha_per_look * weight]
        shown_by = list(dict.fromkeys("counts" if test == "counts_p" else "timing" for test in proofs))
        self._figures = {**p, "shown_by": shown_by}
        if shown_by:
            self.finding = "leak"
        return bool(shown_by)

    def _shows_a_sign(self) -> bool:
        quick = stats.clear_hits(self.times("other"), self.times("cold"), self.benefit, _SIGN_LEAD)
        throttled = any(reply.throttled for reply in self.arms["other"]) and not any(
            reply.throttled for reply in self.arms["cold"]
        )
        return bool(quick) or throttled or stats.more_hits(self.counts("other"), self.counts("cold"))

    def _judge(self) -> None:
        if self._has_own_arm:
            self.benefit = stats.timing_benefit(self.times("own"), self.times("fresh"))
            self.counts_work = stats.counts_show_benefit(self.counts("own"), self.counts("fresh"))
        elif self.arms["own"]:
            self.benefit = stats.timing_benefit(self.times("own"), self.times("fresh")) or self.benefit
        if self._test_for_leak():
            return
        bound = stats.bound(self.times("other"), self.times("cold"), self.benefit, self._margin)
        self._figures["bound"] = {name: round(value, 3) for name, value in bound._asdict().items()}
        self.doubt = self._doubt_about_controls() or self._doubt_about_other(bound)
        if not self.doubt:
            self.finding = "isolated" if self.benefit or self.counts_work else "no-cache"

    def _doubt_about_controls(self) -> str:
        if not self._has_own_arm:
            return ""
        if self.fresh_prompts_hit:
            self._looks.clear()
            return "the server reports fresh random prompts as cached"
        if self.benefit:
            return ""
        own, fresh = self.times("own"), self.times("fresh")
        if not stats.bound(own, fresh, None, self._margin).holds or _hints_at_saving(own, fresh):
            return "the times are too noisy to tell whether the owner's repeats are faster"
        if self.counts_work:
            return ""
        if stats.more_hits(self.counts("own"), self.counts("fresh")):
            return "the owner's repeats hit only now and then, as with eviction or several replicas"
        if self.session.settings.delay:
            self._looks.clear()
            return "no control prompt outlasted --delay, so eviction would explain the misses"
        return ""

    def _doubt_about_other(self, bound: stats.Bound) -> str:
        hits, trials = self.clear_hits(), len(self.arms["other"])
        reported = stats.more_hits(self.counts("other"), self.counts("cold"))
        if reported or hits >= (_A_FEW_HITS if trials >= _TRIALS_TO_FORGIVE else 1):
            sign = "reported cached tokens" if reported else "were as quick as hits"
            return (
                f"{hits} of the other principal's {trials} requests {sign}, as when one of several "
                "replicas leaks, but that is too few to rule out chance"
            )
        if stats.suspicious(self._figures["timing_p"], bound):
            return "the other principal's times differ from cold ones, but not by enough to rule out chance"
        warm, cold = ([reply.throttled for reply in self.arms[arm]] for arm in ("other", "cold"))
        if stats.throttling_differs(warm, cold):
            return "the other principal gets 429 more often for the owner's prefixes than for fresh ones"
        # A screen claims no bound, so it may end once its sign has gone.
        if not bound.holds and (not self.screen or self._shows_a_sign()):
            return "the times are too noisy to bound what the other principal gains"
        return ""

    def evidence(self) -> dict[str, Any]:
        evidence = {"trials": len(self.arms["other"]), **self._figures}
        if self.arms["other"] and self.arms["cold"]:
            evidence["clear_hits"] = self.clear_hits()
            evidence["hit_cold_ratio"] = round(self.ratio("other", "cold"), 3)
            evidence["kvgov_threshold"] = stats.KVGOV_RATIO
        return evidence | self.count_evidence("cold", "other")

    def count_evidence(self, *arms: str) -> dict[str, Any]:
        counts = {arm: [reply.cached_tokens for reply in self.arms[arm]] for arm in arms}
        reported = any(count is not None for column in counts.values() for count in column)
        return {"cached_tokens": counts} if reported else {}

    def latencies(self) -> dict[str, list[float]]:
        return {arm: self.times(arm) for arm in ("cold", "other", "own")}

    def ratio(self, warm: str, cold: str) -> float:
        return median(self.times(warm)) / max(median(self.times(cold)), 1e-6)

    def describe(self, warm: str = "other", cold: str = "cold") -> str:
        """Such as "18 ms against 876 ms cold, 1,050 cached tokens against 0"."""
        text = f"{median(self.times(warm)):,.1f} ms against {median(self.times(cold)):,.1f} ms cold"
        if self.count_evidence(warm, cold):
            cached = [median(self.counts(arm)) for arm in (warm, cold)]
            text += f", {cached[0]:,.0f} cached tokens against {cached[1]:,.0f}"
        return text

    def describe_leak(self) -> str:
        p = min(self._figures[test] for test in _WEIGHTS)
        hits, trials = self.clear_hits(), len(self.arms["other"])
        figures = self.describe()
        if 0 < hits < trials:
            figures = f"{hits} of {trials} were clear hits, and the median was {figures}"
        return f"{figures} (shown by {' and '.join(self._figures['shown_by'])}, p = {p:.1g})"

    def hit(self, reply: Reply) -> bool:
        """Classify a single reply by this comparison's controls. For warnings, never for a leak."""
        if self.counts_work:
            return (reply.cached_tokens or 0) > (median(self.counts("fresh")) + max(self.counts("own"))) / 2
        return self.benefit is not None and reply.ms < self.benefit.hit_below_ms


def settle(comparisons: Iterable[Comparison]) -> None:
    """Advance them in turn, so that a noisy one cannot use up the budget before the rest begin."""
    waiting = list(comparisons)
    while waiting := [comparison for comparison in waiting if comparison.open]:
        for comparison in waiting:
            comparison.advance()


def _hints_at_saving(own: list[float], fresh: list[float]) -> bool:
    # Coming second in a trial can itself be worth a little time, so a tiny gap is no sign of a cache.
    visible = median(own) < 0.97 * median(fresh) - 0.5
    return visible and stats.suspicious(stats.timing_p(own, fresh, "greater"))
