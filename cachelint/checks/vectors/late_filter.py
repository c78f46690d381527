"""CL203: the principal is filtered after ranking."""

from cachelint.checks.vectors.common import Search
from cachelint.findings import Finding, Related


def check(search: Search) -> Finding | None:
    use = search.use
    applied = {scope.label for scope in search.applied}
    open_fields = [
        scope for scope in use.scopes if scope.role == "late" and use.open_fields and not scope.kind
    ]
    checks = [*search.scopes("late"), *(open_fields if search.index.facts.has_principals else ())]
    late = [s for s in search.uncovered(checks, "partition", "filter", "argument") if s.label not in applied]
    if not late or use.action == "lookup" or search.resources or search.index.is_public:
        return None
    scope = late[0]
    # What cannot be seen may have scoped the search already, and this be a second check.
    if (
        scope.note == "Python code"
        and scope.kind
        and (use.doubt or search.is_chosen or search.has_unseen_filter)
    ):
        return None
    if scope.listed and search.scopes("partition", "filter", "argument"):
        return None
    owners = f"{scope.kind}s'" if scope.kind else "callers'"
    message = (
        f"`{scope.label}` is applied by {scope.note} only after all {owners} entries in {search.title} "
        f"were ranked; use {search.mechanism(scope.kind)}."
    )
    advice = f"Use {search.mechanism(scope.kind)}, or a filter that the store applies before it ranks."
    related = [Related(scope.span, "filtered here, after ranking")]
    return search.finding("CL203", message, advice, related, search.at_fault, kind=scope.kind)
