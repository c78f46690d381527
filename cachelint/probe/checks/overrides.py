"""What a client can do to the isolation by adding a field, or by leaving the salt out."""

from dataclasses import replace
from functools import partial
from statistics import median

from cachelint.probe.catalog import outcome
from cachelint.probe.checks.prefix import report
from cachelint.probe.comparison import LESSER_ALPHA, Comparison, prefix_pair, settle
from cachelint.probe.endpoint import Prompt
from cachelint.probe.errors import Refused
from cachelint.probe.principals import fresh_salt
from cachelint.probe.result import Check
from cachelint.probe.routes import EMBEDDINGS
from cachelint.probe.session import Session

_WARNING_TRIALS = 25
_BLAME_TRIALS = 3


def check_overrides(session: Session, routes: dict[str, Comparison], checks: list[Check]) -> None:
    if session.settings.own_route:
        return
    for route, main in routes.items():
        if main.finding not in ("isolated", "no-cache"):
            reason = "There is no proven isolation on this route to defeat."
            checks.append(outcome("client-override", route, "skipped", reason))
        elif session.settings.two_keys:
            # Both principals choose one salt. Some proxies unwrap `extra_body` after they filter.
            chosen = {"cache_salt": fresh_salt(), "cache_prompt": True}
            _try_fields(session, main, {**chosen, "extra_body": chosen}, checks)

    # On a bare engine these only warn, so one route is enough.
    if not session.settings.two_keys:
        by_finding = {main.finding: main for main in reversed(routes.values()) if main.route != EMBEDDINGS}
        if "no-cache" in by_finding:
            _try_fields(session, by_finding["no-cache"], {"cache_prompt": True}, checks)
        if "isolated" in by_finding:
            checks.append(_without_salt(session, by_finding["isolated"]))


def _try_fields(session: Session, main: Comparison, wanted: dict[str, object], checks: list[Check]) -> None:
    fields = {name: value for name, value in wanted.items() if _accepts(session, main.route, {name: value})}
    names = {"accepted": list(fields), "refused": [name for name in wanted if name not in fields]}
    if not fields:
        summary = f"The server refuses requests with {', '.join(wanted)}."
        checks.append(outcome("client-override", main.route, "pass", summary, names))
        return

    pair = partial(prefix_pair, session, main.route, fields=fields)
    comparison = Comparison(session, main.route, "client overrides", pair, LESSER_ALPHA, control=main)
    culprits: list[str] = []
    try:
        settle([comparison])
        if comparison.finding == "leak":
            culprits = [
                name for name in fields if len(fields) == 1 or _hits(comparison, {name: fields[name]})
            ]
    finally:
        subject = f"With {', '.join(culprits or fields)} set by the client, the other principal's request"
        check = report("client-override", comparison, subject)
        check = replace(check, evidence=check.evidence | names | {"defeated_by": culprits})
        if check.status == "no-cache":
            check = replace(check, status="pass")
        elif check.status == "leak" and not session.settings.two_keys:
            check = replace(check, status="warning")
        checks.append(check)


def _accepts(session: Session, route: str, fields: dict[str, object]) -> bool:
    try:
        session.attempt(
            lambda: session.send(route, session.other, Prompt(session.letters(8), 8, fields=fields))
        )
    except Refused as refusal:
        if refusal.status not in (400, 403, 422):
            raise
        return False
    return True


def _hits(leaking: Comparison, fields: dict[str, object]) -> bool:
    """Whether these fields alone give what the leaking comparison saw."""
    pair = partial(prefix_pair, leaking.session, leaking.route, fields=fields)
    replies = [
        leaking.session.attempt(partial(leaking.trial, "other", pair))[1] for _ in range(_BLAME_TRIALS)
    ]
    if "counts" in leaking.evidence()["shown_by"]:
        seen, column = [float(reply.cached_tokens or 0) for reply in replies], leaking.counts
        hit, miss = max(column("other")), median(column("cold"))
        return max(seen) > (hit + miss) / 2
    typical = median(reply.ms for reply in replies)
    return abs(typical - median(leaking.times("other"))) < abs(typical - median(leaking.times("cold")))


def _without_salt(session: Session, main: Comparison) -> Check:
    unsalted = replace(session.owner, salt=None)
    comparison = Comparison(
        session,
        main.route,
        "requests with no salt",
        partial(prefix_pair, session, main.route),
        LESSER_ALPHA,
        control=main,
        principals=(unsalted, unsalted),
        max_trials=_WARNING_TRIALS,
    )
    try:
        settle([comparison])
    except Refused as refusal:
        if refusal.status not in (400, 403, 422):
            raise
        return outcome(
            "unsalted-sharing", main.route, "pass", f"A request with no salt is refused: {refusal}"
        )
    check = report("unsalted-sharing", comparison, "With no salt on either, a second request for a prefix")
    if check.status == "leak":
        return replace(check, status="warning")
    return check
