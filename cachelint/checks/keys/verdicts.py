"""Runs the judge and the key rules on every site."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from cachelint.checks.judge import Leak, Safe, Verdict
from cachelint.checks.keys import (
    ambiguous_key,
    client_scope,
    error_oracle,
    missing_credential,
    missing_session,
    missing_tenant,
    missing_user,
    optional_scope,
    policy,
    weak_hash,
)
from cachelint.checks.keys.common import Case, Fault
from cachelint.checks.keys.evidence import verdict_on, with_settings
from cachelint.families.facts import Facts, settled
from cachelint.families.keys.describe import skeleton
from cachelint.families.stores.facts import Site

# Within each group the first rule that fires stands for the others, so the specific ones come first.
_ABOUT_SCOPE = (
    client_scope,
    error_oracle,
    optional_scope,
    missing_credential,
    missing_session,
    missing_tenant,
    missing_user,
)
_ABOUT_COLLISIONS = (weak_hash, ambiguous_key)


class Judged(NamedTuple):
    site: Site
    verdict: Verdict
    faults: Sequence[Fault]


def logical_caches(facts: Facts) -> list[list[Judged]]:
    """The sites, in groups that reach the same entries: reads and writes pair by the shape of their key."""
    groups: dict[object, list[Site]] = {}
    for site in settled(facts.of(Site)):
        groups.setdefault(_entries_of(site), []).append(with_settings(site, facts))
    return [
        [_judged(site, facts, group) for site in _with_evidence(group)]
        for group in groups.values()
        if any(site.is_cache for site in group) or _is_read_and_written(group)
    ]


def _with_evidence(group: list[Site]) -> list[Site]:
    """Each site with what the others that reach its entries show."""
    readers = [site for site in group if site.reads]
    if readers and all(site.owner_checked for site in readers):
        group = [dataclasses.replace(site, owner_checked=True) for site in group]
    # What a table's reader drops is of no account if no caller's data is put into the table.
    is_filled = any(
        site.library not in ("dict", "") or (site.writes and _may_store_callers_data(site)) for site in group
    )
    return group if is_filled else [dataclasses.replace(site, dropped=()) for site in group]


def _may_store_callers_data(site: Site) -> bool:
    """As opposed to a registry, to which the program adds its own classes and functions."""
    return site.is_cache or bool(site.dropped) or any(part.kind for part in site.key)


def _is_read_and_written(group: Sequence[Site]) -> bool:
    return any(site.reads for site in group) and any(site.writes for site in group)


def _entries_of(site: Site) -> object:
    shape = skeleton(site.sketch)
    if site.memoizer or site.keyless:
        return site.store_id, site.span if site.memoizer else None
    is_remote = site.store_id.endswith(":default") or not site.library
    if not any(character.isalpha() for character in shape):
        return site.store_id, site.builder or (site.span.path, shape) if is_remote else shape
    return None if is_remote else site.store_id, shape


def _judged(site: Site, facts: Facts, group: Sequence[Site]) -> Judged:
    verdict = verdict_on(site, facts, any(other.reads for other in group))
    is_exempt = isinstance(verdict, Safe) and verdict.basis in ("private", "no-data", "authorised")
    if is_exempt or not (site.is_cache or isinstance(verdict, Leak)):
        return Judged(site, verdict, ())
    is_reported = not isinstance(verdict, Safe) and (isinstance(verdict, Leak) or facts.config.strict)
    case = Case(site, facts, verdict.inputs if is_reported and not isinstance(verdict, Safe) else ())
    is_legible = isinstance(verdict, Leak) or not (site.unseen or site.lifetime == "unknown")
    # A delete serves nothing, and nor does a fixed table, such as a pool of locks.
    is_fixed = site.library in ("dict", "") and not any(other.writes for other in group)
    collisions = _ABOUT_COLLISIONS if (site.reads or site.writes) and not is_fixed else ()
    faults = [
        fault
        for rules in (_ABOUT_SCOPE if is_legible else (optional_scope,), collisions)
        if (fault := next(filter(None, (rule.check(case) for rule in rules)), None))
    ]
    if case.missing and not isinstance(verdict, Leak):
        faults = [fault._replace(confidence="low") for fault in faults]
    elif not site.library or site.dropped:
        faults = [fault._replace(confidence="medium") for fault in faults]
    codes = {fault.code for fault in faults}
    faults += [fault for fault in (policy.check(case) if is_legible else ()) if fault.code not in codes]
    return Judged(site, verdict, faults)
