"""What a project's other searches show of one: which scope it lacks, or that it needs none."""

from collections.abc import Iterator

from cachelint.checks.vectors.common import Search
from cachelint.checks.vectors.indexes import may_be_same
from cachelint.families.vectors.facts import USER, VectorScope, VectorUse
from cachelint.families.vectors.held import NOT_PASSED
from cachelint.families.vectors.identities import field_stem


def asks_for_shared_entries(search: Search) -> bool:
    """It picks entries by a constant, beside a scoped search. A later check of both is a second one."""
    use = search.use
    others = (Search(other, search.index) for other in search.index.searches if _is_beside(use, other))
    is_only_checked_later = bool(search.scopes("late")) and not search.is_held_to_principal
    return is_only_checked_later and any(
        (other.is_held_to_principal or other.resources or other.has_unseen_filter)
        and set(use.fixed_fields) - set(other.use.fixed_fields)
        for other in others
    )


def has_scoped_neighbour(search: Search) -> bool:
    """Code that scopes its search of one index, and not of another, takes the other to be shared."""
    return search.use.product.name != "home-made" and any(
        other.chain.entry == search.use.chain.entry
        and other.index != search.use.index
        and other.action != "write"
        and (search.index.scopes(other, "partition", "filter") or _filtered_on(other))
        for other in search.index.facts.of(VectorUse)
    )


def left_out_here(search: Search) -> Iterator[VectorScope]:
    """The ids that it takes and leaves out, unlike another back end or all other searches of the index."""
    use = search.use
    if not (taken := [scope for scope in use.scopes if scope.role == "taken"]):
        return
    twins = [_filtered_on(other) for other in search.index.facts.of(VectorUse) if _is_same_method(use, other)]
    others = [_filtered_on(other) for other in search.index.searches if other.place.span != use.place.span]
    wanted = set().union(*twins, set.intersection(*others) if others else ()) - search.applied_names
    yield from (scope for scope in taken if field_stem(scope.label) in wanted)


def is_narrowed_elsewhere(search: Search) -> bool:
    """It is held to a tenant alone, and what may be the same index is also searched for one user."""
    use = search.use
    if any(scope.kind == USER and scope.note == NOT_PASSED for scope in search.applied):
        return any(scope.kind == USER for scope in search.scopes("reach"))
    return not any(scope.kind == USER for scope in search.applied) and any(
        scope.role == "filter" and scope.kind == USER and not scope.note
        for other in search.index.facts.of(VectorUse)
        if other.action != "write" and (other in search.index.views or may_be_same(other, use))
        for scope in other.scopes
    )


def _is_beside(use: VectorUse, other: VectorUse) -> bool:
    here, there = use.place, other.place
    return here.symbol == there.symbol and here.span.path == there.span.path and here.span != there.span


def _is_same_method(use: VectorUse, other: VectorUse) -> bool:
    (owner, _, name), (its_owner, _, its_name) = (each.place.symbol.rpartition(".") for each in (use, other))
    return other.action == "search" and name == its_name and bool(owner and its_owner) and owner != its_owner


def _filtered_on(use: VectorUse) -> set[str]:
    return {field_stem(s.field) for s in use.scopes if s.role == "filter" and s.kind and not s.note}
