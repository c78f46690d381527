"""Boundary salting: the preamble is shared, the tail after it is not, and some benefit is kept."""

from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

from cachelint.probe.catalog import outcome
from cachelint.probe.checks.prefix import report
from cachelint.probe.comparison import LESSER_ALPHA, Comparison, prefix_pair, settle
from cachelint.probe.endpoint import Prompt, Reply
from cachelint.probe.principals import Principal
from cachelint.probe.result import Check, Status
from cachelint.probe.routes import EMBEDDINGS
from cachelint.probe.session import Session

TAIL_TOKENS = 119  # as in KVGov's worked example, so that the figures compare
ROUNDS = 7


def check_preamble(session: Session, routes: dict[str, Comparison], checks: list[Check]) -> None:
    preamble = session.settings.preamble
    routes = {route: main for route, main in routes.items() if route != EMBEDDINGS}
    if preamble is None or not routes:
        return
    # Sharing comes first: it shows only in each principal's first use of the preamble.
    route = next(iter(routes))
    session.progress(f"{route}: preamble")
    checks.append(_sharing(session, routes[route], preamble))

    pair = partial(prefix_pair, session, preamble=preamble)
    tails = [
        Comparison(session, route, "private tail", partial(pair, route), LESSER_ALPHA) for route in routes
    ]
    try:
        settle(tails)
    finally:
        subject = "The other principal's request for the same text after the preamble"
        checks += [report("preamble-tail", comparison, subject) for comparison in tails]


def _sharing(session: Session, main: Comparison, preamble: str) -> Check:
    tokens = session.estimate_tokens(preamble) + TAIL_TOKENS

    def send(who: Principal, tail: str, start: str = preamble) -> Reply:
        return session.send(main.route, who, Prompt(tail, tokens, start))

    def prime() -> tuple[Reply, str]:
        tail = session.letters(TAIL_TOKENS)
        return session.prime(main.route, session.owner, Prompt(f"{tail} a", tokens, preamble)), f"{tail} b"

    def first_uses() -> tuple[Reply, Reply]:
        return prime()[0], send(session.other, session.letters(TAIL_TOKENS))

    def measure(arm: str) -> Reply:
        if arm == "cold":
            return send(session.other, session.letters(TAIL_TOKENS), f"{session.letters(16)} {preamble}")
        tail = prime()[1]
        return (
            send(session.owner, tail) if arm == "own" else send(session.other, session.letters(TAIL_TOKENS))
        )

    owner_first, other_first = session.attempt(first_uses)
    arms: dict[str, list[Reply]] = {"cold": [], "other": [], "own": []}
    for arm in session.random.sample(list(arms) * ROUNDS, len(arms) * ROUNDS):
        arms[arm].append(session.attempt(partial(measure, arm)))

    latencies = {arm: [reply.ms for reply in replies] for arm, replies in arms.items()}
    cold, other, own = (median(times) for times in latencies.values())
    evidence: dict[str, Any] = {
        "tail_tokens": TAIL_TOKENS,
        "first_use_ms": {"owner": round(owner_first.ms, 3), "other": round(other_first.ms, 3)},
    }

    def result(status: Status, summary: str) -> Check:
        return outcome("preamble-shared", main.route, status, summary, evidence, latencies)

    def warmth(reply: Reply) -> float:
        return (reply.cached_tokens or 0) if main.counts_work else -reply.ms

    warm, fresh = ([warmth(reply) for reply in arms[arm]] for arm in ("other", "cold"))
    # The preamble counts as cached if the two arms overlap in one sample at most.
    if sorted(warm)[1] <= sorted(fresh)[-2]:
        if main.finding == "no-cache":
            return result("no-cache", "The preamble is not cached, like everything else.")
        return result("inconclusive", "No gain was seen from the preamble: it may be too short to measure.")
    midpoint = (median(warm) + median(fresh)) / 2
    basis = "counts" if main.counts_work else "timing"
    evidence["shown_by"] = [basis]
    if warmth(other_first) < midpoint:
        evidence["benefit_kept"] = 0.0
        return result(
            "warning",
            f"The other principal's first use of the preamble missed (by the {basis} of one request).",
        )

    figures = f"{other:,.1f} ms against {cold:,.1f} ms cold and {own:,.1f} ms for the owner's repeat"
    if cold > own:
        evidence["benefit_kept"] = round(min(max((cold - other) / (cold - own), 0), 1), 3)
        figures += f", so {evidence['benefit_kept']:.0%} of the benefit is kept"
    summary = f"The other principal's first use of the preamble hit. With a new tail it takes {figures}."
    if warmth(owner_first) > midpoint and session.settings.two_keys:
        summary += " The preamble was cached before this run, so that hit may have been its own earlier copy."
        advice = "Probe again with two keys that have never sent the preamble, or after a restart."
        return replace(result("inconclusive", summary), remedy=advice)
    return result("pass", summary)
