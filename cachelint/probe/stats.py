"""The tests and bounds behind each verdict. docs/probe.md explains how they combine."""

import math
import warnings
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, median
from typing import Literal, NamedTuple

from scipy import stats  # type: ignore[import-untyped, unused-ignore]

FIRST_LOOK = 12
_LOOKS = (FIRST_LOOK, 19, 25, 40, 60, 90, 135)
_TRIALS_TIMES_MARGIN = 44  # a margin half as wide takes twice the trials

KVGOV_RATIO = 0.40

_CONTROL_ALPHA = 0.001
_BOUND_RISK_FIRST, _BOUND_RISK_LATER = 0.02, 0.03  # 5% over all the looks
_SUSPICIOUS_P = 0.05
_ASSUMED_SAVING = 3 / 4  # of the cold time, where no hit was seen to measure by
_RESOLUTION = 0.05
_RESOLUTION_MS = 0.5
_TEMPLATE_TOKENS = 32

Times = Sequence[float]


class Benefit(NamedTuple):
    """What the cache does for its owner."""

    saving_ms: float
    hit_share: float
    hit_below_ms: float
    lead_ms: float
    """How far a typical hit is ahead of the quickest misses."""


class Bound(NamedTuple):
    """Upper confidence limits on what an arm gains over cold requests, and the margins they must meet."""

    saving_ms: float
    saving_margin_ms: float
    fast_share: float
    fast_share_margin: float

    @property
    def holds(self) -> bool:
        return self.saving_ms <= self.saving_margin_ms and self.fast_share <= self.fast_share_margin


def looks(margin: float) -> list[int]:
    """Trials per arm at which the data are tested. They divide the error rates, so stopping is free."""
    trials = list(_LOOKS)
    while trials[-1] * margin < _TRIALS_TIMES_MARGIN:
        trials.append(trials[-1] * 3 // 2)
    return trials


@cache
def trials_to_bound(margin: float) -> int:
    """The first look at which an arm with no quick answer is within the margin."""
    return next(
        trials for trials in looks(margin) if _share_limit(0, trials, _risk(trials, margin)) <= margin
    )


def timing_p(warm: Times, cold: Times, side: Literal["two-sided", "greater"] = "two-sided") -> float:
    """Kolmogorov-Smirnov. Two-sided, as hits that a mask makes slower give the cache away as well."""
    with warnings.catch_warnings():
        # SciPy warns when rounding takes an exact p past 1, and falls back on the asymptotic one.
        warnings.simplefilter("ignore", RuntimeWarning)
        return float(stats.ks_2samp(warm, cold, alternative=side).pvalue)


def clear_hits(warm: Times, cold: Times, benefit: Benefit | None, share_of_lead: float = 1 / 2) -> int:
    """How many answers are ahead of every cold one by that share of a hit's lead."""
    quickest = min(cold)
    lead = benefit.lead_ms if benefit else quickest / 2
    gap = max(lead * share_of_lead, _RESOLUTION * quickest, _RESOLUTION_MS)
    return sum(ms < quickest - gap for ms in warm)


def clear_hits_p(hits: int, warm_total: int, cold_total: int) -> float:
    """The chance that so many of the very quickest answers all fall in one arm."""
    return _fisher(hits, warm_total, 0, cold_total)


def count_hits(warm: Sequence[int], cold: Sequence[int]) -> tuple[int, int]:
    """How many of each arm report clearly more cached tokens than the template explains."""
    pooled = sorted([*warm, *cold])
    if not warm or not cold:
        return 0, 0
    threshold = pooled[len(pooled) // 8] + _TEMPLATE_TOKENS
    return sum(count > threshold for count in warm), sum(count > threshold for count in cold)


def more_hits(warm: Sequence[int], cold: Sequence[int]) -> bool:
    warm_hits, cold_hits = count_hits(warm, cold)
    return warm_hits * len(cold) > cold_hits * len(warm)


def counts_p(warm: Sequence[int], cold: Sequence[int]) -> float:
    """Fisher's exact test that the first arm reports hits more often."""
    warm_hits, cold_hits = count_hits(warm, cold)
    return _fisher(warm_hits, len(warm), cold_hits, len(cold))


def counts_show_benefit(own: Sequence[int], fresh: Sequence[int]) -> bool:
    return counts_p(own, fresh) <= _CONTROL_ALPHA


def timing_benefit(own: Times, fresh: Times) -> Benefit | None:
    """None unless the owner's repeats are clearly faster than its fresh prompts."""
    typical = median(fresh)
    floor = _floor(fresh, 0)
    hits = [ms for ms in own if ms < floor]
    if not hits or timing_p(own, fresh, "greater") > _CONTROL_ALPHA:
        return None
    saving = typical - median(hits)
    if saving < max(_RESOLUTION * typical, 2 * _RESOLUTION_MS):
        return None
    return Benefit(saving, len(hits) / len(own), typical - saving / 2, floor - median(hits))


def bound(warm: Times, cold: Times, benefit: Benefit | None, margin: float) -> Bound:
    """Bound the typical saving, and the share of unusually fast answers, which a median would hide.

    `margin` is the share of the owner's benefit that may go unseen.
    """
    risk = _risk(len(warm), margin)
    if benefit:
        scale, share = benefit.saving_ms, benefit.hit_share
        margin_ms = scale * margin
    else:
        scale, share = median(cold), 1.0
        margin_ms = max(scale * _ASSUMED_SAVING * margin, 2 * _RESOLUTION_MS)
    floor = _floor(cold, max(scale * _RESOLUTION, _RESOLUTION_MS))
    fast = sum(ms < floor for ms in warm)
    return Bound(
        _saving_limit(warm, cold, risk),
        margin_ms,
        _share_limit(fast, len(warm), risk),
        share * margin,
    )


def suspicious(p: float, bound: Bound | None = None) -> bool:
    """Too weak for a leak, but a reason to keep sampling. A gap bounded near zero must be clearer."""
    tiny = bound is not None and abs(bound.saving_ms) < bound.saving_margin_ms / 4
    return p < (_SUSPICIOUS_P / 5 if tiny else _SUSPICIOUS_P)


def throttling_differs(warm: Sequence[bool], cold: Sequence[bool]) -> bool:
    return _fisher(sum(warm), len(warm), sum(cold), len(cold)) < _SUSPICIOUS_P / 5


def _risk(trials: int, margin: float) -> float:
    return _BOUND_RISK_FIRST if trials <= FIRST_LOOK else _BOUND_RISK_LATER / (len(looks(margin)) - 1)


@cache
def _fisher(warm: int, warm_total: int, cold: int, cold_total: int) -> float:
    if not warm:
        return 1.0
    table = [[warm, warm_total - warm], [cold, cold_total - cold]]
    return float(stats.fisher_exact(table, alternative="greater").pvalue)


def _floor(cold: Times, slack: float) -> float:
    """Load only ever slows a request, so the 5th percentile is the steady edge of the cold times."""
    return sorted(cold)[len(cold) // 20] - slack


def _saving_limit(warm: Times, cold: Times, risk: float) -> float:
    """The upper limit of the Hodges-Lehmann shift."""
    savings = sorted(slow - quick for slow in cold for quick in warm)
    spread = math.sqrt(len(savings) * (len(warm) + len(cold) + 1) / 12)
    rank = math.ceil(len(savings) / 2 + NormalDist().inv_cdf(1 - risk) * spread)
    return savings[min(rank, len(savings) - 1)]


@cache
def _share_limit(count: int, total: int, risk: float) -> float:
    """The upper Clopper-Pearson limit."""
    return 1.0 if count == total else float(stats.beta.ppf(1 - risk, count + 1, total - count))
