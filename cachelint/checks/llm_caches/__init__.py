"""CL204, CL110 for HTTP client caches, and CL103 for frameworks' chat memories."""

from collections.abc import Iterator

from cachelint.checks.llm_caches import http_client_cache, shared_llm_cache, shared_memory
from cachelint.checks.llm_caches.verdict import Verdict
from cachelint.families.facts import Facts
from cachelint.findings import Finding, InventoryEntry

__all__ = ["check", "inventory"]


def check(facts: Facts) -> Iterator[Finding]:
    return (verdict.finding for verdict in _verdicts(facts) if verdict.finding)


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    return (verdict.entry for verdict in _verdicts(facts))


def _verdicts(facts: Facts) -> list[Verdict]:
    """For each place, the worst that any of its callers makes of it."""
    rules = (shared_llm_cache, http_client_cache, shared_memory)
    found = [verdict for rule in rules for verdict in rule.verdicts(facts)]
    found.sort(key=lambda verdict: ("fail", "unresolved", "pass").index(verdict.entry.verdict))
    return list({(v.entry.span, v.entry.category): v for v in reversed(found)}.values())
