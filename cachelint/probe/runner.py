"""Run the checks in order, and reach one verdict."""

import math
from collections.abc import Callable
from datetime import UTC, datetime

from cachelint import __version__
from cachelint.probe.catalog import RULES
from cachelint.probe.checks.exposure import check_metrics, check_replies
from cachelint.probe.checks.load import check_load
from cachelint.probe.checks.overrides import check_overrides
from cachelint.probe.checks.preamble import check_preamble
from cachelint.probe.checks.prefix import check_prefixes
from cachelint.probe.checks.responses import check_responses
from cachelint.probe.checks.shapes import check_shapes, leaking_shapes
from cachelint.probe.coverage import describe_coverage
from cachelint.probe.discovery import discover
from cachelint.probe.endpoint import Endpoint
from cachelint.probe.errors import Faulted, Refused, Stopped
from cachelint.probe.plan import describe_plan
from cachelint.probe.principals import Principal
from cachelint.probe.result import Check, Result, Verdict
from cachelint.probe.session import Session
from cachelint.probe.settings import Settings

_ROUTING_NOTE = (
    "Routing by key or salt can look like isolation: principals sent to different replicas miss even if "
    "each replica shares its cache. Raise --primes to reach more replicas, and probe one replica alone."
)


def probe(
    settings: Settings,
    endpoint: Endpoint,
    owner: Principal,
    other: Principal,
    progress: Callable[[str], None],
    seed: int | None = None,
) -> Result:
    """`seed` is for simulations. On a real server, a repeated prompt would not be fresh."""
    started = datetime.now(UTC).isoformat(timespec="seconds")
    progress(describe_plan(settings))
    session = Session(settings, endpoint, owner, other, progress, seed)
    checks: list[Check] = []
    try:
        checks += discover(session)
        check_metrics(session, checks)
        routes = check_prefixes(session, checks)
        for step in (check_shapes, check_responses, check_overrides, check_preamble, check_load):
            try:
                step(session, routes, checks)
            except (Refused, Faulted) as failure:
                # A later step may still find a leak.
                session.record_error(str(failure))
    except (Stopped, Refused, Faulted) as failure:
        session.record_error(str(failure))
    if session.routes:
        check_replies(session, checks)
    checks.sort(key=lambda check: list(RULES).index(check.id))

    verdict, summary = _verdict(checks, session)
    if verdict != "leak" and session.routes:
        session.note(_ROUTING_NOTE)
    return Result(
        verdict=verdict,
        summary=summary,
        url=settings.root,
        model=settings.model or endpoint.redact(session.model) or None,
        principals="keys" if settings.two_keys else "salts",
        started=started,
        cachelint_version=__version__,
        checks=checks,
        errors=session.errors,
        notes=[*describe_coverage(settings, checks), *session.notes],
        spent={
            "requests": session.requests,
            "prompt_tokens": session.tokens,
            "seconds": round(session.seconds, 1),
        },
        template=settings.own_route.route if settings.own_route else None,
    )


def _verdict(checks: list[Check], session: Session) -> tuple[Verdict, str]:
    if leaks := [check for check in checks if check.status == "leak"]:
        places: dict[str, list[str]] = {}
        for check in leaks:
            places.setdefault(check.id, []).append(_place(check))
        failed = "; ".join(f"{id} on {', '.join(routes)}" for id, routes in places.items())
        return "leak", f"One principal gains from what the other sent: {failed}."
    if session.errors:
        return "inconclusive", f"The run did not go cleanly: {session.errors[-1]}"
    # On a bare engine an override could only have warned.
    exempt = () if session.settings.two_keys else ("client-override",)
    for check in checks:
        if check.status == "inconclusive" and RULES[check.id].decisive and check.id not in exempt:
            return "inconclusive", f"{check.id} on {check.route}. {check.summary}"
    cached = ("controls", "prefix-isolation", "preamble-tail")
    if any(check.status == "pass" and check.id in cached for check in checks):
        gain = "The cache works for its owner, and the other principal gains nothing measurable."
        return "isolated", f"{gain} {_bound_reached(checks)}"
    return "no-cache", "No cache was seen, so this run cannot say whether one would keep principals apart."


def _place(check: Check) -> str:
    shapes = leaking_shapes(check)
    return f"{check.route} ({', '.join(shapes)})" if shapes else str(check.route)


def _bound_reached(checks: list[Check]) -> str:
    """The weakest bound among the main comparisons."""
    main = (check for check in checks if check.id in ("prefix-isolation", "response-cache", "preamble-tail"))
    share = max(check.evidence["bound"]["fast_share"] for check in main if "bound" in check.evidence)
    return (
        f"With 95% confidence, at most {math.ceil(share * 100)} in 100 of its requests are quicker than a "
        "miss; a rarer leak could pass (see --margin)."
    )
