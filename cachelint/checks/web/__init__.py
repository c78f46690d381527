"""The rules for HTTP responses: CL108 and CL301 to CL305."""

from collections.abc import Iterator

from cachelint.checks.web import hit_timing, metrics, public_responses, status_body, status_header, throttling
from cachelint.checks.web.routing import proxied_routes
from cachelint.checks.web.view_caches import check as check_view_caches
from cachelint.checks.web.view_caches import inventory
from cachelint.families.facts import Facts
from cachelint.findings import Finding

__all__ = ["check", "inventory", "proxied_routes"]


def check(facts: Facts) -> Iterator[Finding]:
    yield from check_view_caches(facts)
    for rule in (public_responses, status_header, status_body, metrics, hit_timing, throttling):
        yield from rule.check(facts)
