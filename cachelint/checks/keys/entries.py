"""One inventory entry for each logical cache."""

from collections.abc import Iterator, Sequence
from typing import Literal

from cachelint.checks.judge import REVIEW, Leak, Safe, Unknown, outcome
from cachelint.checks.keys.verdicts import Judged, logical_caches
from cachelint.families import coverage
from cachelint.families.facts import Facts
from cachelint.families.parts import key_inputs
from cachelint.families.stores.facts import Site
from cachelint.families.stores.models import WRITING
from cachelint.findings import InventoryEntry, Use
from cachelint.words import PRINCIPALS, Kind


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    caches = logical_caches(facts)
    wrappers = {name for cache in caches for each in cache for name in each.site.chain.via}
    wrapper_files = {name.partition(":")[0] for name in wrappers}
    for cache in caches:
        listed = [each for each in cache if each.faults or _is_worth_listing(each.site, wrapper_files)]
        if listed:
            yield _entry(max(listed, key=_gravity), cache)


def _is_worth_listing(site: Site, wrapper_files: set[str]) -> bool:
    """Not a wrapper's body, nor a singleton or a mapping that no principal has a part in."""
    if (
        site.unseen
        and site.unseen.source == "parameter"
        and site.unseen.label.isidentifier()
        and not coverage.scopes(site.key)
    ):
        return site.is_cache and site.writes and site.span.path not in wrapper_files
    if not site.is_cache or (site.library in ("variable", "dict") and not site.computes):
        return bool(coverage.scopes(site.key))
    if site.keyless:
        return any(part.kind for part in (*site.inputs, *site.key))
    is_a_field = not site.library and not site.key  # `redis_settings.get("host")`
    return site.writes or (site.reads and not is_a_field)


def _gravity(judged: Judged) -> tuple[bool, bool, bool, bool]:
    """A write says more of a cache than a read does, and the worst write speaks for them all."""
    site = judged.site
    return bool(judged.faults), site.writes, not isinstance(judged.verdict, Safe), site.computes


def _entry(judged: Judged, cache: Sequence[Judged]) -> InventoryEntry:
    site, verdict, faults = judged
    if isinstance(verdict, Leak) and not faults:
        remedy = f"add it to the key, or {REVIEW}"
        verdict = Unknown(
            f"the key lacks `{verdict.inputs[0].label}`, which no rule that is on reports", remedy
        )
    result, reason, basis = ("fail", faults[0].message, None) if faults else outcome(verdict)
    uses = {
        Use(_action(use.action), use.span, use.symbol, each.site.sketch, key_inputs(each.site.key))
        for each in cache
        for use in each.site.uses
    }
    return InventoryEntry(
        "cache",
        f"{site.store} ({site.library or 'unknown library'})",
        site.span,
        site.symbol,
        site.sketch or "(none)",
        tuple(kind.value for kind in (*PRINCIPALS, Kind.CREDENTIAL) if kind in coverage.scopes(site.key)),
        result,
        reason,
        tuple(dict.fromkeys(fault.code for each in cache for fault in each.faults)),
        basis,
        key_inputs(site.key),
        tuple(sorted(uses, key=lambda use: (use.span, use.action, use.key))),
    )


def _action(action: str) -> Literal["read", "write", "delete"]:
    return "write" if action in (*WRITING, "count") else "read" if action == "read" else "delete"
