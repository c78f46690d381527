"""CL202: a search over principals' entries has no scope, or one that fails open."""

from cachelint.checks.vectors.common import Search
from cachelint.families.vectors.facts import VectorUse
from cachelint.findings import Finding, Related

LOOSE_SCOPE = "the scope that may not hold"


def check(search: Search) -> Finding | None:
    if search.use.action == "lookup" or search.use.chosen == "resource" or search.index.is_public():
        return None
    return _fails_open(search) or _has_no_scope(search)


def _fails_open(search: Search) -> Finding | None:
    loose = [scope for scope in search.scopes("partition", "filter") if scope.note]
    if firm := search.firm("partition", "filter"):
        # Beside a tenant that holds, an optional user only narrows the search; an allow-list guards it.
        is_narrow = any(scope.kind != "tenant" for scope in firm)
        loose = [scope for scope in loose if scope.listed and scope.kind == "user" and not is_narrow]
    if not loose or (search.use.chosen and not firm and search.use.doubt):
        return None
    scope = loose[0]
    what = f"The list of what `{scope.label}` may see" if scope.listed else f"The scope `{scope.label}`"
    note = "is dropped when it is empty" if scope.listed and scope.note.startswith("is left") else scope.note
    message = (
        f"{what} {note}, so this search of {search.title} can return other {scope.kind}s' entries; "
        f"use {search.mechanism(scope.kind)}."
    )
    advice = (
        "Apply the scope on every path. When the caller may see nothing, return nothing without searching."
    )
    related = [Related(scope.span, LOOSE_SCOPE)]
    return search.finding("CL202", message, advice, related, search.at_fault)


def _has_no_scope(search: Search) -> Finding | None:
    use, index = search.use, search.index
    if search.firm("partition", "filter") or use.doubt or use.chosen:
        return None
    if any(scope.role in ("partition", "filter", "late") for scope in use.scopes):
        return None
    at_hand, owner = search.scopes("reach"), index.owner()
    kind = owner[1].kind if owner else index.column_kind()
    if not kind and (not at_hand or _has_scoped_neighbour(search)):
        return None
    if not kind and use.action == "retriever" and use.callers:
        return None  # A helper that only wraps whatever store it is given.
    kind = kind or at_hand[0].kind
    related = [Related(scope.span, f"`{scope.label}` is at hand here") for scope in at_hand[:1]]
    if owner:
        related.append(Related(owner[1].span, f"its entries belong to `{owner[1].label}`"))
    message = (
        f"This search of {search.title} names no {kind}, so it returns the nearest entries whoever owns "
        f"them; use {search.mechanism(kind)}."
    )
    advice = f"Use {search.mechanism(kind)}, in every write and search, or at least filter on the {kind}."
    return search.finding("CL202", message, advice, related, search.at_fault)


def _has_scoped_neighbour(search: Search) -> bool:
    """Code that scopes its search of one index, and not of another, takes the other to be shared."""
    use = search.use
    return any(
        other.chain.entry == use.chain.entry
        and other.action != "write"
        and any(scope.role in ("partition", "filter") for scope in other.scopes)
        for other in search.index.facts.of(VectorUse)
    )
