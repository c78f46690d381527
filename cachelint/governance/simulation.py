"""Play every attack against every defence, and work out the benefit that boundary salting keeps."""

import math
import random
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from cachelint.governance.attacks import ATTACKS, Attack
from cachelint.governance.model import BLOCK_SIZE, DEFENCES, Defence, Engine, Model

RESULT_COUNT = len(ATTACKS) * len(DEFENCES)
_Z = statistics.NormalDist().inv_cdf(0.975)

# Addagada, "Governing the KV Cache" (2026). Shown beside our results, and used for nothing else.
_PAPER_BY_DEFENCE = {"none": 1.0, "root-salt": 0.0, "boundary-salt": 0.0}
_PAPER_BY_PAIR = {("PROMPTPEEK", "session-flush"): 0.195, ("InputSnatch", "session-flush"): 0.098}
PAPER_BENEFIT = {"latency_ms": 41.2, "kept": 0.93}


@dataclass(frozen=True)
class Result:
    attack: str
    defence: str
    success: float
    interval: tuple[float, float]
    chance: float
    paper: float | None


@dataclass(frozen=True)
class Benefit:
    """A principal's first request, when another has cached the preamble."""

    latency_ms: float
    kept: float


def ablate(model: Model, trials: int, seed: int) -> Iterator[Result]:
    return (_measure(attack, defence, model, trials, seed) for attack in ATTACKS for defence in DEFENCES)


def _measure(attack: Attack, defence: Defence, model: Model, trials: int, seed: int) -> Result:
    rng = random.Random(f"{seed}/{attack.name}/{defence.name}")
    success = statistics.fmean(attack.play(model, defence, rng) for _ in range(trials))
    paper = _PAPER_BY_PAIR.get((attack.name, defence.name), _PAPER_BY_DEFENCE.get(defence.name))
    return Result(attack.name, defence.name, success, wilson_interval(success, trials), attack.chance, paper)


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """95%. For scores between 0 and 1 it errs on the wide side, as they vary less than wins and losses."""
    weight = _Z**2 / trials
    centre = (share + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))


def boundary_benefit(model: Model) -> dict[str, Benefit]:
    """Price the uncached tokens in two ways: at their share of the cold time, or of the time a hit saves."""
    defence = Defence("boundary-salt", salt_from="boundary")
    engine = Engine(model, defence, model.block_size or BLOCK_SIZE, random.Random(0))
    tail = (0,) * model.private_tokens
    engine.uncached_tokens("first", tail, math.inf)
    share = engine.uncached_tokens("second", tail, math.inf) / (model.shared_tokens + model.private_tokens)
    saving = model.cold_ms - model.cached_ms
    latencies = {
        "additive": min(model.cold_ms, model.cached_ms + share * model.cold_ms),
        "interpolated": model.cached_ms + share * saving,
    }
    return {name: Benefit(ms, max(0.0, (model.cold_ms - ms) / saving)) for name, ms in latencies.items()}
