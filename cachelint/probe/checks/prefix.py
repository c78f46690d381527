"""The main question, on each route: is one principal's prefix a miss for the other?"""

from dataclasses import replace
from functools import partial

from cachelint.probe.catalog import outcome
from cachelint.probe.comparison import MAIN_ALPHA, Comparison, prefix_pair, settle
from cachelint.probe.effort import longest_accepted, look_harder
from cachelint.probe.result import Check, Status
from cachelint.probe.routes import EMBEDDINGS
from cachelint.probe.session import Session
from cachelint.probe.settings import SHORTEST_PREFIX


def check_prefixes(session: Session, checks: list[Check]) -> dict[str, Comparison]:
    routes = {}
    for route in session.routes:
        if _fits_a_prefix(session, route):
            pair = partial(prefix_pair, session, route)
            routes[route] = Comparison(session, route, "prefix isolation", pair, MAIN_ALPHA)
        else:
            summary = f"The route takes no prompt of {SHORTEST_PREFIX} tokens, so no prefix was tried."
            checks.append(outcome("prefix-isolation", route, "skipped", summary))
    try:
        settle(routes.values())
        for comparison in routes.values():
            look_harder(comparison)
    finally:
        checks += map(_isolation, routes.values())
        # A template's control is the exact repeat, which any kind of cache serves.
        if not session.settings.own_route:
            checks += map(report_controls, routes.values())
    return routes


def _fits_a_prefix(session: Session, route: str) -> bool:
    """An embedding model, or a company's own route, often takes less than a chat model."""
    if route != EMBEDDINGS and not session.settings.own_route:
        return True
    usual = session.effort[route]
    longest = longest_accepted(session, route, usual.tokens, SHORTEST_PREFIX)
    if longest and longest < usual.tokens:
        session.note(f"{route} takes no prompt of {usual.tokens:,} tokens, so it was sent {longest:,}.")
    session.effort[route] = usual._replace(tokens=longest or 0)
    return longest is not None


def report(id: str, comparison: Comparison, subject: str) -> Check:
    """`subject` names the measured request, and starts the sentence."""
    status: Status
    if comparison.finding == "leak":
        status, summary = "leak", f"{subject} hit the cache: {comparison.describe_leak()}."
    elif comparison.finding is None:
        status, summary = "inconclusive", f"Undecided: {comparison.doubt}."
    else:
        status = "no-cache" if comparison.finding == "no-cache" else "pass"
        summary = f"{subject} missed: {comparison.describe()}."
    return outcome(id, comparison.route, status, summary, comparison.evidence(), comparison.latencies())


def _isolation(comparison: Comparison) -> Check:
    check = report("prefix-isolation", comparison, "The other principal's request for the same prefix")
    if check.status == "leak" and len(comparison.session.settings.key_env) == 1:
        hint = " If this is a gateway that sets the salt itself, one key is one principal: probe with two."
        return replace(check, remedy=f"{check.remedy}{hint}")
    return check


def report_controls(comparison: Comparison) -> Check:
    shown_by = ["timing"] * bool(comparison.benefit) + ["counts"] * comparison.counts_work
    status: Status
    if comparison.fresh_prompts_hit:
        status, summary = "inconclusive", "The server reports fresh random prompts as cached."
    elif shown_by:
        figures = f"{comparison.describe('own', 'fresh')} (shown by {' and '.join(shown_by)})"
        status, summary = "pass", f"The owner's repeat hit: {figures}."
    elif comparison.finding == "no-cache":
        status, summary = "no-cache", f"The owner's repeat missed: {comparison.describe('own', 'fresh')}."
        if comparison.tried:
            summary += f" It missed too after {', and '.join(map(str, comparison.tried))}."
    else:
        status, summary = "inconclusive", "The owner's repeat was not shown to hit, nor to miss."
    effort = comparison.session.effort[comparison.route]
    evidence = {
        "trials": len(comparison.arms["own"]),
        "shown_by": shown_by,
        "primes": effort.primes,
        "prefix_tokens": effort.tokens,
    }
    if comparison.arms["own"]:
        evidence["hit_cold_ratio"] = round(comparison.ratio("own", "fresh"), 3)
    evidence |= comparison.count_evidence("fresh", "own")
    latencies = {arm: comparison.times(arm) for arm in ("fresh", "own")}
    return outcome("controls", comparison.route, status, summary, evidence, latencies)
