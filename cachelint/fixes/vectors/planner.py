"""Plans the fix of one search."""

import ast
import contextlib

from cachelint.families.facts import Facts
from cachelint.findings import Finding, Missing
from cachelint.fixes.draft import Draft
from cachelint.fixes.identities import Identities, Identity, Lack
from cachelint.fixes.plan import Plan, Unsure
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import last_name, text_of
from cachelint.fixes.vectors import filters, orm, partitions
from cachelint.fixes.vectors.carried import CarriedScopes
from cachelint.fixes.vectors.conventions import Conventions
from cachelint.fixes.vectors.indexes import Indexes, Library
from cachelint.words import Kind, axis_of, words


class VectorPlanner:
    def __init__(self, identities: Identities, facts: Facts) -> None:
        self._identities = identities
        self._lack = Lack(identities)
        self._flow = identities.flow
        self._indexes = Indexes(self._flow)
        self._carried = CarriedScopes(identities, self._indexes, facts)
        self._plans: dict[object, Plan] = {}

    def plan(self, finding: Finding) -> Plan:
        """A change to the search alone comes first, unless the finding asks for a tenant or a user."""
        if not finding.missing and (plan := self._search_alone(finding)):
            return plan
        try:
            return self._by_principal(finding)
        except Unsure:
            if finding.missing and (plan := self._search_alone(finding)):
                return plan
            raise

    def _search_alone(self, finding: Finding) -> Plan | None:
        calls = (each for each in self._candidates(finding) if isinstance(each, ast.Call))
        plans = (self._carried.plan(finding, each) for each in calls if finding.code != "CL201")
        return next(filter(None, plans), None)

    def _by_principal(self, finding: Finding) -> Plan:
        draft = Draft(self._flow)
        for node in self._candidates(finding):
            if isinstance(node, ast.Call) and (library := self._indexes.library_of(node)):
                if last_name(search := self._indexes.search_behind(node)) in library.reads:
                    return self._for_client(draft, finding, search, library)
            if finding.code != "CL201" and (ranking := orm.ranking_at(draft, node)):
                nouns = [axis_of(each) for missing in finding.missing for each in missing.path.split(".")]
                identity = orm.add_condition(draft, self._identities, ranking, _kinds(finding), nouns)
                return draft.plan(f"Filter the search by {identity.kind}", filters.REMAINS)
        raise Unsure("no partition or filter can be added to this kind of search")

    def _candidates(self, finding: Finding) -> list[ast.AST]:
        """A finding may stand at the call of a function that searches."""
        found = [self._flow.code.node(finding.span)]
        if isinstance(found[0], ast.Call) and (callee := self._flow.trace.callee(found[0])):
            found += (each for each in ast.walk(callee) if isinstance(each, ast.Call))
        return found

    def _for_client(self, draft: Draft, finding: Finding, search: ast.Call, library: Library) -> Plan:
        wanted = self._wanted(finding, search)
        if Conventions(draft, self._identities, self._indexes, library).complete(search, wanted):
            return draft.plan(f"Search only the {wanted.kind}'s own part of the index")
        calls = self._indexes.calls_like(search, library)
        if library in partitions.MIGRATIONS:
            if any(text_of(each) in ("$in", "$or") for each in ast.walk(search)):
                raise Unsure("a partition would hide the shared entries that this search's filter lets in")
            memo = frozenset(calls), wanted.meaning
            if memo not in self._plans:
                self._indexes.check_not_handed_on(search, library)
                draft.doubts.append(partitions.MIGRATIONS[library])
                for call in dict.fromkeys(map(self._indexes.takes_namespace, calls)):
                    if self._indexes.namespace_given(call):
                        raise Unsure(f"the call at {place(call)} names a namespace already")
                    partitions.add_partition(draft, library, call, self._identities.at(wanted, call))
                self._plans[memo] = draft.plan(f"Give each {wanted.kind} a partition")
            return self._plans[memo]
        if finding.code == "CL201":
            raise Unsure(f"{library.name} has no partition that a single call can name")
        writes = [each for each in calls if last_name(each) in library.writes]
        filters.Filterer(draft, self._identities, library, wanted).scope(search, writes)
        return draft.plan(f"Filter the search by {wanted.kind}", filters.REMAINS)

    def _wanted(self, finding: Finding, search: ast.Call) -> Identity:
        *options, last = finding.missing[:1] or [Missing(kind) for kind in _kinds(finding)]
        for missing in options:
            with contextlib.suppress(Unsure):
                return self._lack.wanted(missing, search)
        return self._lack.wanted(last, search)


def _kinds(finding: Finding) -> list[str]:
    said = [each.kind for each in finding.missing] or words(finding.advice)
    return [kind for kind in (Kind.TENANT, Kind.USER) if kind in said] or [Kind.TENANT, Kind.USER]
