"""CL201: all principals share an index, and only a filter keeps them apart."""

from cachelint.checks.vectors.common import Search
from cachelint.findings import Finding, Related


def check(search: Search) -> Finding | None:
    filters = [scope for scope in search.scopes("filter") if not scope.note]
    if not filters or search.firm("partition") or any(s.role == "partition" for s in search.resources):
        return None
    if search.index.is_partitioned() or search.use.action == "lookup":
        return None
    scope = filters[0]
    if scope.listed and search.is_chosen:
        return None
    message = (
        f"Every {scope.kind}'s entries share {search.title}, kept apart only by a filter on `{scope.label}` "
        f"and not by {search.mechanism(scope.kind)}."
    )
    if vendor := search.use.product.vendor:
        message += f" {vendor}"
    advice = (
        f"Use {search.mechanism(scope.kind)}. If you keep one index, send every query through one function "
        "that adds the filter."
    )
    return search.finding(
        "CL201", message, advice, [Related(scope.span, "the filter")], severity="warning", kind=scope.kind
    )
