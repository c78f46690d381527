"""CL205: caller text is spliced into the filter expression that holds the scope."""

from cachelint.checks.vectors.common import Search
from cachelint.findings import Finding


def check(search: Search) -> Finding | None:
    use = search.use
    if use.spliced is None:
        return None
    scopes = search.uncovered(search.scopes("filter", "late"), "partition")
    may_hold_scope = (
        use.open_fields
        and search.index.facts.has_principals
        and not (search.is_chosen or search.firm("partition"))
    )
    if not scopes and not may_hold_scope:
        return None
    kind = scopes[0].kind if scopes else ""
    held = f"`{scopes[0].label}`" if scopes else "the caller's scope"
    message = (
        f"Text from `{use.spliced.label}` is spliced into the filter that holds {held}, so a crafted value "
        f"widens the search to all of {search.title}; bind it, and use {search.mechanism(kind)}."
    )
    advice = (
        "Pass the value as a bound parameter or in a structured filter; failing that, escape or validate it."
    )
    return search.finding("CL205", message, advice, (), use.spliced)
