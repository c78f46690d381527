"""CL202: a search over principals' entries has no scope, or one that fails open."""

from cachelint.checks.vectors import peers
from cachelint.checks.vectors.common import Search
from cachelint.families.vectors.clients import SEARCHING
from cachelint.families.vectors.facts import BY_OPERATOR, RESOURCE, TENANT, USER, VectorScope
from cachelint.families.vectors.held import ONE_PART, OPTIONAL
from cachelint.families.vectors.identities import field_stem, is_container
from cachelint.findings import Finding, Related

CAUSE = "the scope that may not hold"
LOST = "this can be met without it"
_FAR = 4
"""So many calls up, a principal in scope says little of entries that name none."""


def check(search: Search) -> Finding | None:
    ignores_filter = any(not scope.kind for scope in search.ignored)
    if search.use.action == "lookup" or (search.index.is_public and not ignores_filter):
        return None
    if search.is_held_to_principal:
        return _lacks_narrower_scope(search) or _can_be_planted(search)
    if resources := search.resources:
        return _trusts_resource(search, resources)
    if search.use.doubt and not search.ignored:
        return None
    # A resource that may be left out only narrows a search. One that half of it lacks was meant to hold.
    halved = [scope for scope in search.applied if scope.note == ONE_PART and is_container(scope.label)]
    return _fails_open(search, search.loose or halved) or _has_no_scope(search)


def _lacks_narrower_scope(search: Search) -> Finding | None:
    """Beside a tenant that holds, an optional user only narrows the search; an allow-list guards it."""
    firm = search.firm("partition", "filter", "argument")
    if any(scope.kind == USER and not scope.listed for scope in firm):
        return None
    if forgotten := _forgotten(search, firm):
        return _ignores(search, forgotten)
    if any(scope.kind == USER for scope in firm):
        return None
    lists = [
        scope for scope in search.loose if scope.listed and scope.kind == USER and scope.note == OPTIONAL
    ]
    unused = [
        scope
        for scope in search.scopes("ignored", "dropped")
        if not scope.is_weak and field_stem(scope.label) in search.index.fields - search.applied_names
    ]
    return _fails_open(search, lists) or (
        _ignores(search, unused[0]) if unused and not search.resources else None
    )


def _forgotten(search: Search, firm: list[VectorScope]) -> VectorScope | None:
    """What the searching function is handed and never applies, where no other scope does its job.

    A list of rights does not stand for the tenant that the entries name, nor a tenant for the list.
    """
    for scope in (each for each in search.scopes("ignored") if each.is_handed):
        if scope.listed and not scope.is_weak and not any(each.listed for each in search.applied):
            return scope
        if scope.kind == TENANT and search.is_known_field(scope) and all(each.listed for each in firm):
            return scope
    return None


def _can_be_planted(search: Search) -> Finding | None:
    """The field that searches rely on can be overwritten as an entry is stored."""
    for write in () if search.firm("partition") else search.index.writes:
        for stamp in (scope for scope in search.index.scopes(write, "payload") if scope.note):
            message = (
                f"The `{stamp.field}` that is stored with an entry {stamp.note}, so a caller can put entries "
                f"into another {stamp.kind}'s searches of {search.title}; use {search.mechanism(stamp.kind)}."
            )
            advice = "Set the scope last, after the caller's fields are merged in."
            return search.finding("CL202", message, advice, [Related(stamp.span, CAUSE)], write.place)
    return None


def _trusts_resource(search: Search, resources: list[VectorScope]) -> Finding | None:
    """A resource's id is a scope, unless the client chooses it freely among entries that have owners."""
    owner = search.index.owner
    if not (owner and owner.is_named):
        return None
    if all(scope.unchecked and scope.role == "filter" for scope in resources):
        message = (
            f"This search of {search.title} is limited only by `{resources[0].label}`, which the client "
            f"sends and nothing checks, so it can return any {owner.kind}'s entries; "
            f"use {search.mechanism(owner.kind)}."
        )
        return _finding(search, owner.kind, message, [Related(resources[0].span, "the client sends this")])
    unused = [s for s in search.scopes("ignored") if not s.is_weak and search.is_known_field(s)]
    return (
        _ignores(search, unused[0]) if unused and all(scope.role == "filter" for scope in resources) else None
    )


def _fails_open(search: Search, loose: list[VectorScope]) -> Finding | None:
    if not loose or (search.is_chosen and loose[0].role != "partition" and not search.is_held_to_principal):
        return None
    scope = loose[0]
    kind = _owners_word(scope)
    what = f"The list of what `{scope.label}` may see" if scope.listed else f"The scope `{scope.label}`"
    note = "is dropped when it is empty" if scope.listed and scope.note == OPTIONAL else scope.note
    message = (
        f"{what} {note}, so this search of {search.title} can return other {kind}s' entries; "
        f"use {search.mechanism(kind)}."
    )
    advice = (
        "Apply the scope on every path. When the caller may see nothing, return nothing without searching."
    )
    related = [Related(scope.span, CAUSE)]
    related += [Related(scope.lost_at, LOST)] if scope.lost_at and scope.lost_at != scope.span else []
    return search.finding("CL202", message, advice, related, search.at_fault, kind=kind)


def _has_no_scope(search: Search) -> Finding | None:
    """The less of the search can be seen, the more it takes to say that it lacks a scope."""
    use, index = search.use, search.index
    owner, in_scope = index.owner, search.scopes("reach")
    # An allow-list that may be None is a scope, unless there is a tenant that it says nothing of.
    is_tenants = owner and owner.kind == TENANT and any(scope.kind == TENANT for scope in in_scope)
    if any(s.kind in (TENANT, USER) and not (s.listed and is_tenants) for s in search.applied):
        return None
    if owner and any(not s.kind and field_stem(s.label) == field_stem(owner.label) for s in search.applied):
        return None
    dropped = [s for s in use.scopes if s.role == "dropped" and (index.counts(s.kind) or s.kind == RESOURCE)]
    if dropped and not any(scope.origin == "unread" for scope in search.applied):
        return _ignores(search, dropped[0], "the index's name")
    if search.is_chosen or search.has_unseen_filter or use.doubt:
        # A filter that callers may leave out is not where they are expected to put the principal.
        is_extra = all(s.note for s in use.scopes if s.role == "filter" and s.is_whole_filter)
        is_expected = (
            is_extra and use.doubt in ("", BY_OPERATOR) and any(s.is_handed for s in search.scopes("ignored"))
        )
        ignored = [scope for scope in search.ignored if scope.kind in (TENANT, USER)]
        is_shown = (
            ((owner and owner.is_named) or ((owner or is_expected) and not search.is_chosen))
            and ignored
            and not search.may_be_scoped_elsewhere
        )
        return _ignores(search, ignored[0]) if is_shown else None
    if search.may_be_scoped_elsewhere or (not owner and use.named_public):
        return None
    if forgotten := [*search.ignored, *peers.left_out_here(search)]:
        return _ignores(search, forgotten[0])
    if not owner and peers.has_scoped_neighbour(search) and not any(s.role == "ignored" for s in use.scopes):
        return None
    if (resource := _resource_at_hand(search)) and not search.applied_by_callers:
        return _ignores(search, resource)
    if owner and owner.is_certain:
        # Entries that name no owner may well be kept apart by the resource that they do name.
        has_resource = search.applied_by_callers and any(s.kind == RESOURCE for s in search.applied)
        is_at_hand = in_scope if owner.is_named or not has_resource else search.handed
        is_open = search.applied_by_callers or (use.callers and search.may_be_made_for_caller)
        is_evident = (is_at_hand or not is_open) and (
            owner.is_named or not search.may_be_made_for_caller or (in_scope and not use.callers)
        )
        return _names_none(search, owner.kind) if is_evident else None
    if not in_scope or search.may_be_made_for_caller:
        return None
    if owner:
        return _names_none(search, owner.kind) if owner.is_named or len(use.callers) < _FAR else None
    # Nothing shows whose entries these are, and every route of an application has a user in scope.
    is_unseen = not (index.writes or index.table("columns") or use.callers or use.product.name == "unknown")
    is_wrapped = search.applied_by_callers or (use.action == "retriever" and use.callers)
    is_search = bool(SEARCHING.search(use.place.symbol.rpartition(".")[2]))
    is_asked_for = is_search and search.handed and not (index.writes or index.table("columns"))
    is_evident = (in_scope[0].kind == TENANT or is_unseen or is_asked_for) and not is_wrapped
    return _names_none(search, in_scope[0].kind) if is_evident else None


def _resource_at_hand(search: Search) -> VectorScope | None:
    """One that the index's entries are told apart by, and that the search leaves out."""
    index = search.index
    fields = index.fields
    if search.may_be_made_for_caller and not (index.owner and index.owner.is_named):
        # An index that is handed in may be the resource's own, even if its entries say whose they are.
        fields = index.filtered_fields if index.owner else set()
    at_hand = (scope for scope in search.use.scopes if scope.role == "reach" and scope.kind == RESOURCE)
    return next((s for s in at_hand if field_stem(s.label) in fields - search.applied_names), None)


def _ignores(search: Search, scope: VectorScope, part: str = "") -> Finding:
    kind = _owners_word(scope)
    what = (
        f"`{scope.label}` is left out of {part}, so this search"
        if part
        else f"`{scope.label}` is not applied, so this search"
    )
    message = f"{what} of {search.title} returns the nearest entries whoever owns them"
    message += f"; use {search.mechanism(kind)}."
    return _finding(
        search, kind, message, [Related(scope.span, CAUSE if part else f"`{scope.label}` is in scope here")]
    )


def _owners_word(scope: VectorScope) -> str:
    return scope.kind if scope.kind in (TENANT, USER) else field_stem(scope.label) if scope.kind else "caller"


def _names_none(search: Search, kind: str) -> Finding:
    message = (
        f"This search of {search.title} names no {kind}, so it returns the nearest entries whoever owns "
        f"them; use {search.mechanism(kind)}."
    )
    related = [
        Related(scope.span, f"`{scope.label}` is in scope here") for scope in search.scopes("reach")[:1]
    ]
    return _finding(search, kind, message, related)


def _finding(search: Search, kind: str, message: str, related: list[Related]) -> Finding:
    owner = search.index.owner
    related += [Related(owner.span, f"its entries belong to `{owner.label}`")] if owner and owner.span else []
    advice = f"Use {search.mechanism(kind)}, in every write and search, or at least filter on the {kind}."
    return search.finding("CL202", message, advice, related, search.at_fault, kind=kind)
