"""Runs the rules over each index, for findings and for the inventory."""

import dataclasses
from collections.abc import Iterator

from cachelint.checks.judge import REVIEW, Safe, Unknown, outcome
from cachelint.checks.vectors import (
    client_scope,
    filter_injection,
    filter_only,
    late_filter,
    peers,
    unscoped_search,
)
from cachelint.checks.vectors.common import Search
from cachelint.checks.vectors.indexes import Index, indexes
from cachelint.families.facts import Facts
from cachelint.families.vectors.facts import BY_OPERATOR, PRINCIPALS, TENANT
from cachelint.findings import Finding, Input, InventoryEntry, Related, Use


def check(facts: Facts) -> Iterator[Finding]:
    found: dict[tuple[object, ...], Finding] = {}
    for index in indexes(facts):
        for finding in _findings(index):
            found.setdefault((finding.code, finding.span), finding)
    # One helper that leaves a scope out is one fault, however many searches use it.
    by_cause: dict[object, Finding] = {}
    for finding in sorted(found.values(), key=lambda finding: finding.span):
        labels = (unscoped_search.CAUSE, unscoped_search.LOST)
        cause = tuple(each.span for each in finding.related if each.label in labels)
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
    verdicts = [_verdict(search) for search in searches]
    weakest = next((each for each in verdicts if isinstance(each, Unknown)), verdicts[0])
    verdict, reason, basis = ("fail", findings[0].message, None) if findings else outcome(weakest)
    uses = [*searches, *(Search(use, index) for use in index.uses if use.action == "write")]
    return InventoryEntry(
        "vector-index",
        first.title.removeprefix("the ").replace("`", ""),
        first.use.place.span,
        first.use.place.symbol,
        _key(first),
        tuple(kind for kind in PRINCIPALS if kind in kinds),
        verdict,
        reason,
        tuple(dict.fromkeys(finding.code for finding in findings)),
        basis,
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
        if not peers.asks_for_shared_entries(search)
    ]
    if any(errors):
        return list(filter(None, errors))
    # A service's own word for the principal says more than a script's.
    searches.sort(key=lambda search: search.use.doubt == BY_OPERATOR)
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
        tuple(each.span for each in (use.place, *use.callers)[:-1]),
    )


def _key(search: Search) -> str:
    name = search.use.index
    labels = dict.fromkeys(s.label for s in search.firm("partition") if f"{{{s.label}}}" not in name)
    return "/".join([*filter(None, [name]), *(f"{{{label}}}" for label in labels)]) or "(none)"


def _verdict(search: Search) -> Safe | Unknown:
    """For a search that no rule reports."""
    use, index = search.use, search.index
    if reason := index.protection():
        return Safe("scoped", reason)
    if use.settled == "enforced":
        return Safe("scoped", "the server rejects a request that names no tenant")
    if use.settled == "private":
        return Safe("private", "the index is built for this call alone")
    if unused := [s for s in use.scopes if s.role == "dropped" and not s.is_weak] or [
        s for s in search.scopes("ignored") if not (s.is_weak and search.is_held_to_principal)
    ]:
        return Unknown(f"`{unused[0].label}` is given and not applied", f"apply it, or {REVIEW}")
    if use.settled == "public":
        return Safe("public", "it asks for public entries only")
    if search.firm("partition") and peers.is_narrowed_elsewhere(search):
        return Unknown(
            "other searches also filter on the user", f"check that this one need not, and {REVIEW}"
        )
    if partitions := search.firm("partition"):
        return Safe("scoped", f"each {partitions[0].kind} has a partition of its own")
    if search.firm("filter") and index.is_partitioned():
        return Safe("scoped", "the table is partitioned by the column that it filters on")
    is_given_scope = search.handed or any(scope.role == "ignored" for scope in use.scopes)
    if index.is_public and not (search.is_chosen or is_given_scope or use.doubt):
        return Safe("public", "nothing ties its entries to a tenant or user")
    if not index.counts(TENANT) and not index.owner and any(scope.kind == TENANT for scope in use.scopes):
        return Safe("configured", "there is only one tenant")
    reason, question = _doubt(search)
    return Unknown(reason, f"check {question}, and {REVIEW}")


def _doubt(search: Search) -> tuple[str, str]:
    """What is not known, and what a reviewer should check."""
    if peers.asks_for_shared_entries(search):
        return "it picks entries by a constant, beside a scoped search", "that every caller may see those"
    if arguments := search.firm("argument"):
        return f"it passes `{arguments[0].label}` to a store of unknown make", "that the store applies it"
    if resources := search.resources:
        return f"it is limited by `{resources[0].label}` alone", "that a caller can only name their own"
    if search.use.settled == "operator":
        return "it seems to be for an operator", "that no one else can reach it"
    if search.is_chosen or search.is_configured:
        return "the index is chosen elsewhere", "that each principal has their own"
    if search.has_unseen_filter:
        return "its filter is made elsewhere", "that every caller puts the principal in it"
    if search.may_be_scoped_elsewhere:
        return "the database session may add the tenant", "that it does so for this table"
    return search.use.doubt or "nothing shows whose entries it holds", "that every caller may see them all"
