"""The entries carry a scope that the searching function has at hand, so only the search changes."""

import ast
import contextlib
from collections.abc import Iterator, Sequence

from cachelint.families.facts import Facts
from cachelint.families.vectors.facts import RESOURCE, VectorTable, VectorUse
from cachelint.findings import Finding, Missing
from cachelint.fixes import presence
from cachelint.fixes.draft import Draft
from cachelint.fixes.identities import Identities, Identity, Lack
from cachelint.fixes.plan import Plan, Unsure
from cachelint.fixes.source.module import module_of
from cachelint.fixes.source.paths import meaning_of
from cachelint.fixes.source.syntax import last_name
from cachelint.fixes.vectors import filters, orm, sql
from cachelint.fixes.vectors.indexes import QDRANT, Indexes, Library


class CarriedScopes:
    def __init__(self, identities: Identities, indexes: Indexes, facts: Facts) -> None:
        self._identities = identities
        self._lack = Lack(identities)
        self._indexes = indexes
        self._facts = facts

    def plan(self, finding: Finding, search: ast.Call) -> Plan | None:
        span = module_of(search).span(search)
        uses = [u for u in self._facts.of(VectorUse) if u.place.span == span and u.action == "search"]
        for wanted in self._at_hand(finding, uses, search) if uses else ():
            draft = Draft(self._identities.flow)
            with contextlib.suppress(Unsure):
                self._filter(draft, search, uses, wanted)
                return draft.plan(f"Filter the search by `{wanted.code}`", filters.REMAINS)
        return None

    def _at_hand(self, finding: Finding, uses: Sequence[VectorUse], at: ast.AST) -> Iterator[Identity]:
        """A resource counts only if it has no other use: a search may be for what resembles it."""
        ignored = (
            Missing(scope.kind, scope.label, scope.span)
            for use in uses
            for scope in use.scopes
            if scope.role == "ignored" and scope.kind == RESOURCE and scope.is_handed and not scope.listed
        )
        for missing in dict.fromkeys([*finding.missing, *ignored]):
            try:
                found = self._identities.at(self._lack.wanted(missing, at), at)
            except Unsure:
                continue
            # Leaving it out may be how a caller asks for everything.
            if not (found.doubt or presence.left_out_by(self._identities.flow, found.path)):
                yield found

    def _filter(self, draft: Draft, search: ast.Call, uses: Sequence[VectorUse], wanted: Identity) -> None:
        library = self._indexes.library_of(search)
        if library and library in filters.LIBRARIES and last_name(search) in library.reads:
            calls = self._indexes.calls_like(search, library)
            writes = [each for each in calls if last_name(each) in library.writes - {"delete", "update"}]
            if len({bool(self._indexes.namespace_given(each)) for each in (search, *writes)}) > 1:
                return  # A filter would not lead the search to the writes' namespace.
            filterer = filters.Filterer(draft, self._identities, library, wanted)
            filterer.apply_stored(search, writes, self._shown_field(uses, library, wanted))
        elif statement := sql.statement_in(search):
            table = uses[0].index
            declared = (t.columns for t in self._facts.of(VectorTable) if t.name == table)
            columns = _fields(self._on_index(uses[0]), "payload").union(*declared)
            if len(found := _named_like(wanted, columns)) == 1:
                sql.add_condition(draft, search, statement, table, found.pop(), wanted)
        elif ranking := orm.ranking_at(draft, search):
            orm.add_condition_on(draft, ranking, wanted)

    def _shown_field(self, uses: Sequence[VectorUse], library: Library, wanted: Identity) -> str:
        """The one that the analysis saw for it. Qdrant's may be nested, which only a filter spells out."""
        role = "filter" if library is QDRANT else "payload"
        named = [use for use in uses if "{" not in use.index] or uses
        found = [_named_like(wanted, _fields(self._on_index(use), role)) for use in named]
        writes = [each for use in named for each in self._on_index(use) if each.action == "write"]
        storing = {each.place for each in writes if _named_like(wanted, _fields([each], "payload"))}
        is_agreed = all(len(each) == 1 and each == found[0] for each in found)
        return min(found[0]) if is_agreed and storing == {each.place for each in writes} else ""

    def _on_index(self, search: VectorUse) -> list[VectorUse]:
        uses = self._facts.of(VectorUse)
        return [u for u in uses if u.index and (u.index, u.product) == (search.index, search.product)]


def _fields(uses: Sequence[VectorUse], role: str) -> set[str]:
    return {scope.field for use in uses for scope in use.scopes if scope.role == role}


def _named_like(wanted: Identity, fields: set[str]) -> set[str]:
    meanings = (wanted.meaning, meaning_of(wanted.path.names[-1:]))
    return {
        field
        for field in fields
        if (meaning := meaning_of([field.rpartition(".")[2]])).owner and meaning in meanings
    }
