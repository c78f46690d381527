"""Before saying that there is no cache, look harder for one.

Replicas in rotation never give a prompt's second request to the replica that had its first. Some caches
admit a prompt only at its second sight, and some services cache nothing under 4,096 tokens.
"""

from collections.abc import Iterator
from functools import partial

from cachelint.probe import stats
from cachelint.probe.comparison import HARDER_ALPHA, SCREEN_TRIALS, Comparison, settle
from cachelint.probe.endpoint import Prompt
from cachelint.probe.errors import Faulted, Refused, TooLong
from cachelint.probe.session import Effort, Session
from cachelint.probe.settings import SHORTEST_PREFIX

FEW_PRIMES, _MANY_PRIMES = 4, 16
_LONG_TOKENS = 4200
_SPARE_TOKENS = 48  # for an ending or a question, and for the lengths of random text to vary
_STEPS = 3


def look_harder(comparison: Comparison) -> None:
    """If some greater effort shows the owner a cache, measure again with it, and keep it for the route."""
    session, route = comparison.session, comparison.route
    if comparison.finding != "no-cache":
        return
    usual = session.effort[route]
    for effort in _greater_efforts(session, route, usual):
        session.effort[route] = effort
        comparison.tried.append(effort)
        session.progress(f"{route}: no cache seen; trying {effort}")
        if _owner_may_gain(comparison):
            comparison.start_over(HARDER_ALPHA / _STEPS)
            settle([comparison])
            if comparison.finding != "no-cache":
                session.note(f"On {route}, a cache showed only with {effort}, so later checks used those.")
                return
    session.effort[route] = usual


def longest_accepted(session: Session, route: str, tokens: int, least: int) -> int | None:
    """Halve the length until the route serves it."""

    def send() -> None:
        size = tokens + _SPARE_TOKENS
        session.send(route, session.owner, Prompt(session.letters(size), size, name=session.name()))

    while tokens >= least:
        try:
            session.attempt(send, record_faults=False)
        except (TooLong, Refused, Faulted):
            tokens //= 2
        else:
            return tokens
    return None


def _greater_efforts(session: Session, route: str, usual: Effort) -> Iterator[Effort]:
    """The cheapest first."""
    if usual.primes < FEW_PRIMES:
        yield usual._replace(primes=FEW_PRIMES)
    if longer := longest_accepted(session, route, _LONG_TOKENS, max(usual.tokens + 1, SHORTEST_PREFIX)):
        yield Effort(max(usual.primes, 2), longer)
    if usual.primes < _MANY_PRIMES:
        yield usual._replace(primes=_MANY_PRIMES)


def _owner_may_gain(comparison: Comparison) -> bool:
    trial = partial(comparison.trial, "own", comparison.pair)
    fresh, own = zip(*(comparison.session.attempt(trial) for _ in range(SCREEN_TRIALS)), strict=True)
    counts = ([reply.cached_tokens or 0 for reply in arm] for arm in (own, fresh))
    quick = stats.clear_hits([reply.ms for reply in own], [reply.ms for reply in fresh], None)
    return stats.more_hits(*counts) or quick > SCREEN_TRIALS / 2
