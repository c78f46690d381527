"""Runs the rules over each index, for findings and for the inventory."""

import dataclasses
from collections.abc import Iterator

from cachelint.checks.vectors import client_scope, filter_injection, filter_only, late_filter, unscoped_search
from cachelint.checks.vectors.common import Search
from cachelint.checks.vectors.indexes import Index, indexes
from cachelint.families.facts import Facts
from cachelint.families.vectors.facts import PRINCIPALS, TENANT
from cachelint.findings import Basis, Finding, Input, InventoryEntry, Related, Use


def check(facts: Facts) -> Iterator[Finding]:
    found: dict[tuple[object, ...], Finding] = {}
    for index in indexes(facts):
        for finding in _findings(index):
            found.setdefault((finding.code, finding.span), finding)
    # One helper that leaves a scope out is one fault, however many searches use it.
    by_cause: dict[object, Finding] = {}
    for finding in sorted(found.values(), key=lambda finding: finding.span):
        cause = next((each.span for each in finding.related if each.label == unscoped_search.CAUSE), None)
        first = by_cause.setdefault(cause or (finding.code, finding.span), finding)
        if first is not finding:
            also = Related(finding.span, "this search has the same scope")
            by_cause[cause] = dataclasses.replace(first, related=(*first.related, also))
    yield from by_cause.values()


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    found = indexes(facts)
    searched = {use for index in found if index.searches for use in index.likely}
    for index in found:
        unplaced = [use for use in index.uses if use.action == "write" and use not in searched]
        if uses := index.searches or [use for use in unplaced if not use.product.general]:
            yield _entry(index, [Search(use, index) for use in uses])


def _entry(index: Index, searches: list[Search]) -> InventoryEntry:
    first, findings = searches[0], _findings(index)
    kinds = set.intersection(*({s.kind for s in search.firm("partition", "filter")} for search in searches))
    proofs = [_proof(search) for search in searches]
    doubts = (_doubt(search) for search, proof in zip(searches, proofs, strict=True) if not proof)
    proof = proofs[0] if all(proofs) and not findings else None
    uses = [*searches, *(Search(use, index) for use in index.uses if use.action == "write")]
    return InventoryEntry(
        "vector-index",
        first.title.removeprefix("the ").replace("`", ""),
        first.use.place.span,
        first.use.place.symbol,
        _key(first),
        tuple(kind for kind in PRINCIPALS if kind in kinds),
        "fail" if findings else "pass" if proof else "unresolved",
        findings[0].message if findings else proof[1] if proof else next(doubts),
        tuple(dict.fromkeys(finding.code for finding in findings)),
        proof[0] if proof else None,
        _use(first).inputs,
        tuple(dict.fromkeys(map(_use, uses))),
    )


def _findings(index: Index) -> list[Finding]:
    if index.protection():
        return []
    uses = [*index.searches, *(use for use in index.uses if use.action == "lookup")]
    searches = [Search(use, index) for use in uses if not use.settled]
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


def _use(search: Search) -> Use:
    use = search.use
    inputs: dict[str, Input] = {}
    for scope in sorted(search.applied, key=lambda scope: bool(scope.note)):
        kind = scope.kind if scope.kind in PRINCIPALS else ""
        inputs.setdefault(
            scope.label, Input(scope.label, scope.origin, "sometimes" if scope.note else "always", kind)
        )
    place = (use.place, *use.callers)[-1]
    return Use(
        "write" if use.action == "write" else "read",
        place.span,
        place.symbol,
        _key(search),
        tuple(inputs.values()),
    )


def _key(search: Search) -> str:
    name = search.use.index
    labels = dict.fromkeys(s.label for s in search.firm("partition") if f"{{{s.label}}}" not in name)
    return "/".join([*filter(None, [name]), *(f"{{{label}}}" for label in labels)]) or "(none)"


def _proof(search: Search) -> tuple[Basis, str] | None:
    use, index = search.use, search.index
    if reason := index.protection():
        return "scoped", reason
    if use.settled == "enforced":
        return "scoped", "the server rejects a request that names no tenant"
    if use.settled == "private":
        return "private", "the index is built for this call alone"
    if use.settled == "public" and not search.ignored:
        return "public", "it asks for public entries only"
    if search.scopes("ignored", "dropped") or any(s.role == "dropped" for s in use.scopes):
        return None
    if partitions := search.firm("partition"):
        return "scoped", f"each {partitions[0].kind} has a partition of its own"
    if search.firm("filter") and index.is_partitioned():
        return "scoped", "the table is partitioned by the column that it filters on"
    if index.is_public() and not (search.is_chosen or search.ignored or use.doubt):
        return "public", "nothing ties its entries to a tenant or user"
    if not index.counts(TENANT) and not index.owner and any(scope.kind == TENANT for scope in use.scopes):
        return "configured", "there is only one tenant"
    return None


def _doubt(search: Search) -> str:
    """What is not known, and what would settle it."""
    use = search.use
    if unused := search.scopes("ignored", "dropped"):
        return f"`{unused[0].label}` is given and not applied; apply it, or review whose entries these are"
    if arguments := search.firm("argument"):
        return (
            f"it passes `{arguments[0].label}` to a store of unknown make; give that a `vector-store` model"
        )
    if resources := search.resources:
        return (
            f"it is limited by `{resources[0].label}`; review whether the caller's right to that is checked"
        )
    if use.settled == "operator":
        return "it seems to be run by an operator only; review who can reach it"
    if search.is_chosen or search.is_configured:
        return "the index is chosen elsewhere; review whether each principal has its own"
    if search.has_unseen_filter:
        return "its filter is made elsewhere; review whether every caller puts a principal in it"
    if search.may_be_scoped_elsewhere:
        return "the database connection may add the tenant; review whether it does for this table"
    return f"{use.doubt or 'nothing shows whose entries it holds'}; review what is written to it"
