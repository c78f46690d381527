"""Runs the rules over each index, for findings and for the inventory."""

import dataclasses
from collections.abc import Iterator

from cachelint.checks.vectors import client_scope, filter_injection, filter_only, late_filter, unscoped_search
from cachelint.checks.vectors.common import Search
from cachelint.checks.vectors.indexes import Index, indexes
from cachelint.families.facts import Facts
from cachelint.findings import Basis, Finding, Input, InventoryEntry, Related, Use


def check(facts: Facts) -> Iterator[Finding]:
    found: dict[tuple[object, ...], Finding] = {}
    for index in indexes(facts):
        for finding in _findings(index):
            found.setdefault((finding.code, finding.span), finding)
    # One helper that leaves a scope out is one fault, however many searches use it.
    by_cause: dict[object, Finding] = {}
    for finding in sorted(found.values(), key=lambda finding: finding.span):
        cause = next(
            (each.span for each in finding.related if each.label == unscoped_search.LOOSE_SCOPE), None
        )
        first = by_cause.setdefault(cause or (finding.code, finding.span), finding)
        if first is not finding:
            also = Related(finding.span, "this search has the same scope")
            by_cause[cause] = dataclasses.replace(first, related=(*first.related, also))
    yield from by_cause.values()


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    for index in indexes(facts):
        if not index.searches and index.uses[0].product.name == "unknown":
            continue  # A write alone does not show that an unknown object is an index.
        searches = [Search(use, index) for use in index.searches or index.uses]
        first, findings = searches[0], _findings(index)
        kinds = set.intersection(
            *({s.kind for s in search.firm("partition", "filter")} for search in searches)
        )
        reasons = [_why_it_passes(search) for search in searches]
        doubts = (_doubt(search) for search, reason in zip(searches, reasons, strict=True) if not reason)
        yield InventoryEntry(
            "vector-index",
            first.title.removeprefix("the ").replace("`", ""),
            first.use.place.span,
            first.use.place.symbol,
            _key(first),
            tuple(kind for kind in ("tenant", "user", "session") if kind in kinds),
            "fail" if findings else "pass" if all(reasons) else "unresolved",
            findings[0].message if findings else next(doubts, reasons[0]),
            tuple(dict.fromkeys(finding.code for finding in findings)),
            _basis(first) if all(reasons) and not findings else None,
            _use(first).inputs,
            tuple(dict.fromkeys(map(_use, searches))),
        )


def _use(search: Search) -> Use:
    place = (search.use.place, *search.use.callers)[-1]
    inputs = {
        scope.label: Input(scope.label, "local", "sometimes" if scope.note else "always", scope.kind)
        for scope in search.use.scopes
        if scope.role in ("partition", "filter")
    }
    action = search.use.action in ("write", "create")
    return Use("write" if action else "read", place.span, place.symbol, _key(search), tuple(inputs.values()))


def _basis(search: Search) -> Basis:
    if search.index.protection() or search.firm("partition", "filter"):
        return "scoped"
    return "private" if search.use.settled_by else "public"


def _findings(index: Index) -> list[Finding]:
    if index.protection():
        return []
    uses = [*index.searches, *(use for use in index.uses if use.action == "lookup")]
    searches = [Search(use, index) for use in uses if not use.settled_by]
    errors = [
        client_scope.check(search)
        or filter_injection.check(search)
        or late_filter.check(search)
        or unscoped_search.check(search)
        for search in searches
    ]
    if any(errors):
        return list(filter(None, errors))
    return list(filter(None, map(filter_only.check, searches)))[:1]


def _key(search: Search) -> str:
    name = search.use.index
    labels = dict.fromkeys(
        scope.label for scope in search.firm("partition") if f"{{{scope.label}}}" not in name
    )
    return "/".join([*filter(None, [name]), *(f"{{{label}}}" for label in labels)]) or "(none)"


def _why_it_passes(search: Search) -> str:
    if reason := search.index.protection() or search.use.settled_by:
        return reason
    if partitions := search.firm("partition"):
        return f"each {partitions[0].kind} has a partition of its own"
    if search.firm("filter") and search.index.table("partitioned"):
        return "the table is partitioned by the column that it filters on"
    if search.index.is_public() and not (search.use.chosen or search.use.doubt):
        return "nothing ties its entries to a tenant or user"
    is_about_tenants = any(scope.kind == "tenant" for scope in search.use.scopes)
    return (
        "there is only one tenant"
        if is_about_tenants and search.index.facts.config.tenancy == "single"
        else ""
    )


def _doubt(search: Search) -> str:
    if search.use.chosen:
        return "its name is chosen elsewhere"
    return search.use.doubt or "nothing shows whose entries it holds"
