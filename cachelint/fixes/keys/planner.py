"""Plans the fix of one key."""

import ast
import contextlib
import functools
from collections.abc import Sequence

from cachelint.families.facts import Facts
from cachelint.families.keys.describe import skeleton
from cachelint.families.stores.facts import Site
from cachelint.findings import Finding
from cachelint.fixes.helper import Draft
from cachelint.fixes.identity.identities import Identity
from cachelint.fixes.identity.needs import (
    Need,
    needs_of,
    scope_arguments,
)
from cachelint.fixes.keys import adoption, memoizers, truncation
from cachelint.fixes.keys.agreement import Agreement, agree
from cachelint.fixes.keys.flow import KeyFlow
from cachelint.fixes.keys.sites import Verdict, verdicts
from cachelint.fixes.keys.strays import Strays
from cachelint.fixes.keys.uses import Target, target_of
from cachelint.fixes.plan import COLD_CACHES, ORIGINAL, Plan, SetMembers, Substitute, Unsure
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import editable, module_of, place
from cachelint.fixes.source.syntax import Function, parent

_IN_PROCESS = ("dict", "cachetools")


class KeyPlanner:
    def __init__(self, code: Code, facts: Facts) -> None:
        self._code = code
        self._flow = KeyFlow(code)
        self._facts = facts

    @functools.cached_property
    def _verdicts(self) -> list[Verdict]:
        return verdicts(self._facts)

    def plan(self, finding: Finding) -> Plan:
        reported = [
            verdict
            for verdict in self._verdicts
            if verdict.site.span == finding.span and any(f.code == finding.code for f in verdict.faults)
        ]
        if not reported:
            raise Unsure("this kind of cache has no key that can be wrapped")
        site = reported[0].site
        if (site.keyless and not site.memoizer) or site.library == "variable":
            raise Unsure(f"`{site.store}` holds a single value, so there is no key to scope")
        draft = Draft(self._code)
        if not site.memoizer and truncation.hash_whole_input(draft, reported[0], finding, self._verdicts):
            return draft.plan("Hash the whole input", COLD_CACHES)
        same_key = (
            v for v in self._verdicts if v not in reported and any(_is_same_key(v, r) for r in reported)
        )
        group = [*reported, *same_key]
        needs = [need for v in reported for need in needs_of(v.site, v.faults, finding.code)]
        if site.memoizer:
            function = memoizers.function_at(self._code, site)
            (used,), absent = agree(self._code, needs, function.body[:1], ())
            memoizers.scope(draft, site, function, used)
        else:
            used, absent = self._wrap(draft, [v.site for v in group], needs)
        title = f"Scope the key by {' and '.join(dict.fromkeys(each.meaning.kind for each in used))}"
        unsafe = f"Callers with no `{absent}` will get an error." if absent else ""
        if finding.code == "CL104" and not unsafe:
            unsafe = f"Callers with no `{used[0].code}` will get an error."
        return draft.plan(title, COLD_CACHES, unsafe=unsafe)

    def _wrap(self, draft: Draft, sites: Sequence[Site], needs: Sequence[Need]) -> tuple[list[Identity], str]:
        targets = self._targets(sites)
        self._best_places(needs, targets)  # Most refusals come here, before any search of the project.
        more = list(adoption.overlooked(self._code, self._flow, targets))
        targets += (target_of(self._code, self._flow, site) for site in more)
        main, wrappers = sites[0], [each for target in targets for each in target.wrappers]
        seen = {site.chain.at for site in sites} | {use.span for t in targets for use in t.site.uses}
        others = [
            site
            for site in (verdict.site for verdict in self._verdicts)
            if site.chain.at not in seen and _may_share_store(site, main)
            if not _is_inside(site, wrappers)
        ]
        points, (identities, absent) = self._best_places(needs, targets)
        Strays(self._code, self._flow, targets).check(others)
        for point, found in zip(points, identities, strict=True):
            self._scope(draft, point, found, points, targets)
        return identities[0], absent

    def _best_places(
        self, needs: Sequence[Need], targets: Sequence[Target]
    ) -> tuple[list[ast.expr], Agreement]:
        """Where the key is made, unless the identity is known, or checked, only after that."""
        sites = [target.site for target in targets]
        with contextlib.suppress(Unsure):
            points = _points(targets, at_definitions=True)
            early = agree(self._code, needs, points, sites)
            if not early.absent or agree(self._code, needs, _points(targets, False), sites).absent:
                return points, early
        points = _points(targets, at_definitions=False)
        return points, agree(self._code, needs, points, sites)

    def _targets(self, sites: Sequence[Site]) -> list[Target]:
        targets: dict[Site, Target] = {}
        for site in sites:
            try:
                targets[site] = target_of(self._code, self._flow, site)
            except Unsure:
                # The function that was called is no mere wrapper: it reads, computes and writes.
                views = (each for each in self._facts.of(Site) if each.chain.at == site.chain.at)
                inner = next((each for each in views if each.computes and not each.chain.via), site)
                if inner is site:
                    raise
                targets[inner] = target_of(self._code, self._flow, inner)
        wrappers = [each for target in targets.values() for each in target.wrappers]
        return [target for site, target in targets.items() if not _is_inside(site, wrappers)]

    def _scope(
        self,
        draft: Draft,
        point: ast.expr,
        identities: Sequence[Identity],
        points: Sequence[ast.expr],
        targets: Sequence[Target],
    ) -> None:
        keywords, extras = scope_arguments(identities)
        if all(map(draft.is_builder, points)) and not extras:
            given = {each.arg for each in getattr(point, "keywords", ())}
            if new := tuple((name, code) for name, code in keywords.items() if name not in given):
                draft.changes.append(SetMembers(editable(point), new))
                return
        builder = draft.builder("scoped_key", point)
        scope = ", ".join(f"{name}={code}" for name, code in keywords.items())
        site = targets[0].site
        is_wrapped = any(target.wrappers for target in targets)
        is_plain = all(map(self._flow.is_plain, points))
        if is_plain or (site.library not in (*_IN_PROCESS, "diskcache", "") and not is_wrapped):
            key = f"({', '.join([ORIGINAL, *extras])})" if extras else ORIGINAL
            code = f"{builder}({key}, {scope})"
        elif site.library in _IN_PROCESS and not is_wrapped:
            # A dictionary takes any hashable key, and the builder only those with a stable text.
            code = f"({', '.join([f'{builder}({_quoted(site.store)}, {scope})', *extras, ORIGINAL])})"
        else:
            raise Unsure(f"the key at {place(point)} may be an object with no stable text")
        draft.changes.append(Substitute(editable(point), code))


def _quoted(name: str) -> str:
    return f'"{name}"' if name.isidentifier() else '"cache"'


def _points(targets: Sequence[Target], at_definitions: bool) -> list[ast.expr]:
    definitions = {key: t.definition for t in targets if at_definitions and t.definition for key in t.keys}
    return list(dict.fromkeys(definitions.get(key) or key for target in targets for key in target.keys))


def _is_same_key(one: Verdict, other: Verdict) -> bool:
    """One call can use several keys, so it is not enough that they share a use."""
    is_alike = skeleton(one.site.sketch) == skeleton(other.site.sketch)
    return one.uses == other.uses and (is_alike or one.site.builder == other.site.builder != "")


def _is_inside(site: Site, wrappers: Sequence[Function]) -> bool:
    """Whether it is a wrapper's, or its class's, own view of a key that its callers give it."""
    homes = (owner if isinstance(owner := parent(each), ast.ClassDef) else each for each in wrappers)
    spans = [module_of(home).span(home) for home in homes]
    return not site.computes and all(
        any(use.span.path == span.path and span.line <= use.span.line <= span.end_line for span in spans)
        for use in site.uses
    )


def _may_share_store(one: Site, other: Site) -> bool:
    is_remote = all(site.store_id.endswith(":default") or not site.library for site in (one, other))
    return is_remote or one.store_id == other.store_id
