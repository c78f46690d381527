"""The identities that every use of a key can name alike, and that leave its invalidation working."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from cachelint.families import coverage
from cachelint.families.stores.facts import Site
from cachelint.fixes.identity.identities import Identity
from cachelint.fixes.identity.needs import KEYWORDS, Need, chosen, counterpart
from cachelint.fixes.identity.reach import Reach
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import function_of
from cachelint.principals.words import Kind


class Agreement(NamedTuple):
    identities: list[list[Identity]]
    """For each place."""
    absent: str
    """The code of an identity that some callers may not have."""


def agree(code: Code, needs: Sequence[Need], places: Sequence[ast.AST], sites: Sequence[Site]) -> Agreement:
    """The first place is in the function that was reported. A memoizer has no `sites`."""
    reaches = [Reach(code, at, on_entry=not sites) for at in places]
    has_essentials = any(need.is_essential for need in needs)
    columns: dict[tuple[str, ...], list[Identity]] = {}
    absent, doubts = [], []
    for need in sorted(needs, key=lambda each: not each.is_essential):
        try:
            column = _column(code, need, places, reaches)
            if need.kind != Kind.TENANT:
                _check_invalidation(need.kind, sites)
        except Unsure as doubt:
            if need.is_essential:
                raise
            doubts.append(doubt)
            continue
        missing = [
            each.code for each, reach in zip(column, reaches, strict=True) if reach.may_be_absent(each)
        ]
        is_covered = any(other[0].meaning[:2] == column[0].meaning[:2] for other in columns.values())
        if need.is_essential or not (is_covered or (missing and (columns or has_essentials))):
            columns[column[0].chain.names] = column
            absent += missing
    if not any(column[0].meaning.kind in KEYWORDS for column in columns.values()):
        raise doubts[0] if doubts else Unsure(f"no tenant or user is in reach at {place(places[0])}")
    return Agreement([list(row) for row in zip(*columns.values(), strict=True)], next(iter(absent), ""))


def _column(code: Code, need: Need, places: Sequence[ast.AST], reaches: Sequence[Reach]) -> list[Identity]:
    """One identity, as each place names it."""
    first = chosen(code, reaches[0], places[0], need)
    column: list[Identity] = []
    names = {function_of(places[0]): first.chain.names}
    for at, reach in zip(places, reaches, strict=True):
        is_main = function_of(at) is function_of(places[0])
        column.append(chosen(code, reach, at, need) if is_main else counterpart(reach, at, first))
        if names.setdefault(function_of(at), column[-1].chain.names) != column[-1].chain.names:
            raise Unsure(f"the {need.kind} at {place(at)} is not the one that the key's other uses have")
    return column


def _check_invalidation(kind: Kind, sites: Sequence[Site]) -> None:
    """One entry becomes one for each user, and an update would reach only that of the user who makes it."""
    if kind == Kind.SESSION and any(site.conversation for site in sites):
        return  # A session's history is changed by that session.
    for site in (each for each in sites if kind not in coverage.scopes(each.key)):
        only_fills = site.computes or (site.conversation and site.reads and len(sites) == 1)
        for use in site.uses:
            if use.action == "delete" or (use.action in ("write", "append") and not only_fills):
                verb = "deleted" if use.action == "delete" else "updated"
                raise Unsure(
                    f"the entry is {verb} at {use.span.path}:{use.span.line}, "
                    f"which would reach only the acting {kind}'s copy",
                    f"If each {kind} needs an entry, put a version of the data in the key too, and raise the "
                    "version where the entry is now deleted or updated.",
                )
