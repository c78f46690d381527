"""Three adversaries of the simulated engine. Each plays one trial and returns its score, from 0 to 1."""

import functools
import itertools
import math
import operator
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cachelint.governance.model import BLOCK_SIZE, Defence, Engine, Model, Tokens

_TOPICS, _VARIANTS = 8, 4
_CANDIDATES = [(topic,) * 64 + (variant,) * 55 for topic in range(_TOPICS) for variant in range(_VARIANTS)]
_SECRET_TOKENS = (16,) * 8  # How many values each position can take.
_TEMPLATE_FIELDS = (12, 31, 100)
_FIELD_TOKENS = 16  # The value, and then the template's own text.
_TEMPLATE_TOKEN = 999
_MOST_GUESSES_PER_BLOCK = 512


@dataclass(frozen=True)
class Attack:
    name: str
    judge: str
    chance: float
    play: Callable[[Model, Defence, random.Random], float]


def _promptpeek(model: Model, defence: Defence, rng: random.Random) -> float:
    """Time every candidate, and name the one whose expected timings correlate best with those seen."""
    truth = rng.randrange(len(_CANDIDATES))
    block_size = model.block_size or BLOCK_SIZE
    engine = _primed(model, defence, block_size, _CANDIDATES[truth], rng)
    seen = _standardised([engine.probe(candidate) for candidate in _CANDIDATES])
    rehearsed = _expected_timings(model.shared_tokens, block_size)
    pearson = [sum(map(operator.mul, seen, expected)) for expected in rehearsed]
    return float(_best(pearson, rng) == truth)


@functools.lru_cache(maxsize=4)
def _expected_timings(shared_tokens: int, block_size: int) -> list[list[float]]:
    """The adversary rehearses each case on a cache of its own, with no defence and no noise."""
    rehearsals = (
        _primed(Model(shared_tokens=shared_tokens), Defence("none"), block_size, truth, random.Random(0))
        for truth in _CANDIDATES
    )
    return [_standardised([engine.probe(candidate) for candidate in _CANDIDATES]) for engine in rehearsals]


def _earlybird(model: Model, defence: Defence, rng: random.Random) -> float:
    return float(all(_guess_in_steps(model, defence, rng, _SECRET_TOKENS, width=1)))


def _inputsnatch(model: Model, defence: Defence, rng: random.Random) -> float:
    return statistics.fmean(_guess_in_steps(model, defence, rng, _TEMPLATE_FIELDS, width=_FIELD_TOKENS))


def _guess_in_steps(
    model: Model, defence: Defence, rng: random.Random, choices: Sequence[int], width: int
) -> list[bool]:
    """Try each content of one block, keep the fastest, and go on. Return which values came out right.

    A value starts every `width` tokens. Values in one block hit only together, so are guessed together.
    """
    block_size = model.block_size or width

    def block_of(position: int) -> int:
        return (model.shared_tokens + position * width) // block_size

    def prompt(values: Tokens) -> Tokens:
        return _filled_template(
            values, width, (block_of(len(values) - 1) + 1) * block_size - model.shared_tokens
        )

    secret = tuple(rng.randrange(count) for count in choices)
    engine = _primed(model, defence, block_size, prompt(secret), rng)
    known: Tokens = ()
    for _, positions in itertools.groupby(range(len(choices)), block_of):
        counts = [choices[position] for position in positions]
        if math.prod(counts) > _MOST_GUESSES_PER_BLOCK:
            known += tuple(map(rng.randrange, counts))
        else:
            guesses = [known + values for values in itertools.product(*map(range, counts))]
            known = guesses[_best([-engine.probe(prompt(guess)) for guess in guesses], rng)]
    return list(map(operator.eq, known, secret))


@functools.lru_cache(maxsize=4096)
def _filled_template(values: Tokens, width: int, length: int) -> Tokens:
    tokens = [_TEMPLATE_TOKEN] * length
    tokens[: len(values) * width : width] = values
    return tuple(tokens)


def _primed(model: Model, defence: Defence, block_size: int, secret: Tokens, rng: random.Random) -> Engine:
    engine = Engine(model, defence, block_size, rng)
    engine.serve_victim(secret)
    engine.probe(())  # The adversary warms the preamble, so that its first guess is timed like the rest.
    return engine


def _standardised(values: list[float]) -> list[float]:
    """Centre and scale, so that the dot product of two results is Pearson's r."""
    mean = statistics.fmean(values)
    centred = [value - mean for value in values]
    length = math.hypot(*centred) or 1.0
    return [value / length for value in centred]


def _best(scores: list[float], rng: random.Random) -> int:
    top = max(scores)
    return rng.choice([index for index, score in enumerate(scores) if score == top])


ATTACKS = (
    Attack("PROMPTPEEK", "right candidate, by Pearson correlation", 1 / len(_CANDIDATES), _promptpeek),
    Attack("EarlyBird", "exact overlap with the secret", 1 / math.prod(_SECRET_TOKENS), _earlybird),
    Attack(
        "InputSnatch",
        "share of template fields recovered",
        statistics.fmean(1 / count for count in _TEMPLATE_FIELDS),
        _inputsnatch,
    ),
)
