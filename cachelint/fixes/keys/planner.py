"""Plans the fix of one key."""

import ast
from collections.abc import Sequence

from cachelint.findings import Finding, Missing, Span
from cachelint.fixes import presence
from cachelint.fixes.draft import KEYWORDS, Draft, builder_name
from cachelint.fixes.identities import Identities, Identity, Lack
from cachelint.fixes.keys import invalidation, memoizers, templates, truncation
from cachelint.fixes.keys.finder import KeyFinder
from cachelint.fixes.keys.key import Key
from cachelint.fixes.keys.placement import Point, points_for
from cachelint.fixes.keys.wrapping import Wrapper
from cachelint.fixes.plan import COLD_CACHES, Plan, Unsure
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import Function, call_given, function_of, is_within
from cachelint.words import Kind

_KINDS = {"CL101": (Kind.TENANT, Kind.USER), "CL102": (Kind.USER,), "CL103": (Kind.SESSION,)}


class KeyPlanner:
    def __init__(self, identities: Identities) -> None:
        self._identities = identities
        self._lack = Lack(identities)
        self._flow = identities.flow
        self._finder = KeyFinder(self._flow, builder_name(self._flow))
        self._plans: dict[object, Plan] = {}

    def plan(self, finding: Finding) -> Plan:
        node = self._flow.code.node(finding.span)
        draft = Draft(self._flow)
        if memoized := memoizers.memoized_at(draft, node):
            first = memoized.function.body[0]
            wanted = _options(self._wanted(finding, first), finding)[0]
            on_entry = [self._identities.at(each, first, on_entry=True) for each in wanted]
            memoized = memoized._replace(identities=on_entry)
            if template := templates.template_of(memoized):
                templates.add_fields(memoized, self._identities, template)
            else:
                memoizers.scope(memoized)
            return self._finished(draft, finding, wanted)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            node = next((each for each in self._flow.readers(node) if call_given(each)), node)
        related = [each.span for each in finding.related if each.label.startswith("the entry is")]
        node = self._finder.key_of(node, related)
        if not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store):
            raise Unsure(f"there is no key to scope at {place(node)}")
        if finding.code == "CL106" and truncation.is_cut(self._flow.trace, node):
            truncation.hash_whole_input(draft, self._finder.key_at(node, related, lambda _: True))
            return draft.plan("Hash the whole input", COLD_CACHES)
        wanted = self._wanted(finding, node)
        outer, *inner = self._finder.levels(node, related)
        doubts = []
        for option in (
            *_options(wanted, finding),
            *([each] for each in self._identities.other_forms(wanted[0])),
        ):
            # A function that is passed the identity, and makes the key, is changed once for all its callers.
            passed = [each for each in reversed(inner) if self._has_own(option, each, is_certain=True)]
            for start in dict.fromkeys([*passed, outer, *inner]):
                try:
                    return self._plan_from(start, finding, option, related)
                except Unsure as doubt:
                    doubts.append(doubt)
        raise doubts[0]

    def _plan_from(
        self, node: ast.expr, finding: Finding, wanted: list[Identity], related: list[Span]
    ) -> Plan:
        draft = Draft(self._flow)
        key = self._finder.key_at(node, related, lambda at: self._has_own(wanted, at))
        # Every finding of one key has the same plan.
        memo = key, finding.code, *((each.kind, each.meaning) for each in wanted)
        if memo not in self._plans:
            self._wrap(draft, key, wanted, function_of(node), finding)
            self._plans[memo] = self._finished(draft, finding, wanted)
        return self._plans[memo]

    def _wanted(self, finding: Finding, at: ast.AST) -> list[Identity]:
        """Those that can be named. The first one's kind is essential, and the others save a second change."""
        found: dict[object, Identity] = {}
        doubts = []
        fallbacks = [Missing(kind) for kind in _KINDS.get(finding.code, (Kind.TENANT, Kind.USER))]
        for missing in (*finding.missing, *fallbacks):
            if missing in fallbacks and (found or finding.missing):
                break
            try:
                identity = self._lack.wanted(missing, at)
                found.setdefault(identity.path.names, identity)
            except Unsure as doubt:
                doubts.append(doubt)
        if not found or (
            finding.missing
            and doubts
            and finding.missing[0].kind in KEYWORDS
            and finding.missing[0].kind not in {each.kind for each in found.values()}
        ):
            raise doubts[0]
        return list(found.values())

    def _has_own(self, wanted: Sequence[Identity], at: ast.expr, is_certain: bool = False) -> bool:
        try:
            found = self._identities.at(wanted[0], at)
        except Unsure:
            return False
        is_own = not found.is_ambient or function_of(found.path.root) is function_of(at)
        return is_own and not (is_certain and found.doubt)

    def _wrap(
        self, draft: Draft, key: Key, wanted: list[Identity], home: Function | None, finding: Finding
    ) -> None:
        readers = {function_of(use) for use, actions in key.uses.items() if "read" in actions}
        changes = [
            use
            for use, actions in key.uses.items()
            if actions & {"delete", "write"} and not is_within(use, home)
        ]
        changes += key.shared_deletes

        def resolve(at: ast.expr) -> list[Identity]:
            return [self._in_context(self._identities.at(each, at), at, readers) for each in wanted]

        draft.doubts += key.doubts
        points = points_for(key, resolve)
        for point in points if finding.code != "CL104" else ():
            _check_required(point)
        for change in changes if finding.code not in ("CL104", "CL105", "CL106") else ():
            # A helper that is passed the identity leaves no doubt about whose entry it is.
            inside = (p for p in points if function_of(p.node) is function_of(change))
            for identity in resolve(change) if change in key.shared_deletes else next(inside, (0, ()))[1]:
                draft.doubts.append(invalidation.doubt_about(self._flow, change, identity))
        Wrapper(draft, key, points, resolve).wrap()

    def _in_context(self, identity: Identity, at: ast.expr, readers: set[Function | None]) -> Identity:
        """A worker or a command may have no request for a context variable to be read from."""
        function = function_of(at)
        if not identity.is_ambient or identity.doubt or function is None or function in readers:
            return identity
        if is_within(identity.path.root, function) or self._flow.trace.is_handler(function):
            return identity
        return identity._replace(doubt=f"`{identity.code}` must be set wherever {place(at)} runs.")

    def _finished(self, draft: Draft, finding: Finding, wanted: Sequence[Identity]) -> Plan:
        draft.doubts += (each.warning for each in wanted)
        if finding.code == "CL104":
            draft.doubts.append(f"Callers with no `{wanted[0].code}` will get an error.")
        kinds = dict.fromkeys(each.kind for each in wanted)
        return draft.plan(f"Scope the key by {' and '.join(kinds)}", COLD_CACHES)


def _check_required(point: Point) -> None:
    """Code with a branch for callers that have no identity is known to have such callers."""
    for identity in (each for each in point.identities if each.doubt):
        if test := presence.served_without(identity.path, point.node):
            raise Unsure(
                f"callers with no `{identity.code}` are served at {place(test)}, and would get an error",
                f"Skip the cache where `{identity.code}` is missing, and run --fix again.",
            )


def _options(wanted: list[Identity], finding: Finding) -> list[list[Identity]]:
    """One identity of each sort, or else a single one. The analysis may have seen it under several names."""
    distinct = list({(each.kind, each.meaning.noun): each for each in reversed(wanted)}.values())
    distinct.sort(key=wanted.index)
    if finding.code in ("CL105", "CL106"):
        return [distinct]
    return [distinct] * (len(distinct) > 1) + [[each] for each in wanted if each.kind == wanted[0].kind]
