"""What tells a tenant of hits outright. None of it is a leak alone, but each makes one easy to read."""

import re
from functools import partial

from cachelint.probe.catalog import outcome
from cachelint.probe.endpoint import STATUS_HEADER
from cachelint.probe.errors import Faulted, Refused, Stopped
from cachelint.probe.result import Check
from cachelint.probe.session import Session

_HIT_METRIC = re.compile(r"^([\w:]*(?:cache[\w:]*hit|hit[\w:]*cache|cached)[\w:]*)[ {]", re.I | re.M)
_HIT_FIELD = re.compile(r'"(\w{0,40}(?:cache_?hit|tokens_cache|cached_tokens)\w{0,40})"\s*:', re.I)
_PAGES = ("/metrics", "/slots")


def check_replies(session: Session, checks: list[Check]) -> None:
    """From the replies that the other checks drew."""
    headers = sorted(
        session.endpoint.redact(name) for name in session.exposure.headers if STATUS_HEADER.search(name)
    )
    if headers:
        summary = f"Responses carry {', '.join(headers)}."
        checks.append(outcome("cache-headers", None, "warning", summary, {"headers": headers}))
    else:
        checks.append(outcome("cache-headers", None, "pass", "No cache-status header was seen."))

    if session.settings.own_route:
        return
    routes = [route for route, most in session.exposure.most_cached.items() if most]
    if routes:
        summary = f"Responses count cached tokens on {', '.join(routes)}."
        checks.append(outcome("cached-token-counts", None, "warning", summary, {"routes": routes}))
    else:
        checks.append(outcome("cached-token-counts", None, "pass", "No count above zero was seen."))


def check_metrics(session: Session, checks: list[Check]) -> None:
    if session.settings.own_route:
        return
    found = {}
    failure = None
    for path in _PAGES:
        try:
            page = session.attempt(partial(session.get, path, session.other), record_faults=False)
        except Refused:
            continue
        except (Faulted, Stopped) as fault:
            # A side page is no reason to give up. A spent budget will stop the next request as well.
            failure = fault
            continue
        lines = "\n".join(line[:200] for line in page.splitlines())
        matches = {*_HIT_METRIC.findall(lines), *_HIT_FIELD.findall(page)}
        if names := sorted(name for name in matches if not name.endswith("_created")):
            found[path] = [session.endpoint.redact(name) for name in names[:20]]
    if found:
        pages = " and ".join(f"{path} ({', '.join(names[:2])})" for path, names in found.items())
        checks.append(
            outcome("hit-metrics", None, "warning", f"A tenant can read {pages}.", {"pages": found})
        )
    elif failure:
        checks.append(
            Check("hit-metrics", None, "inconclusive", f"Undecided: {failure}", "Look at that page.")
        )
    else:
        summary = f"A tenant finds no hit counter at {' or '.join(_PAGES)}."
        checks.append(outcome("hit-metrics", None, "pass", summary))
