"""Where the project has its own way to part an index, a fix completes that and brings no second one."""

import ast
import re
from collections.abc import Iterator

from cachelint.fixes.draft import Draft, code_of, joined
from cachelint.fixes.identities import Identities, Identity
from cachelint.fixes.keys.wrapping import is_text
from cachelint.fixes.plan import SetMembers, Substitute, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import editable, place, source
from cachelint.fixes.source.syntax import Function, call_given, last_name, returned
from cachelint.fixes.vectors import partitions
from cachelint.fixes.vectors.indexes import PINECONE, Indexes, Library
from cachelint.flow.values import Call, Value
from cachelint.words import words

_IDENTITY = "__identity__"


class Conventions:
    def __init__(self, draft: Draft, identities: Identities, indexes: Indexes, library: Library) -> None:
        self._draft = draft
        self._identities = identities
        self._indexes = indexes
        self._library = library

    def complete(self, search: ast.Call, wanted: Identity) -> bool:
        """False if there is nothing of the sort."""
        return self._scope_the_name(search, wanted) or self._follow_the_writes(search, wanted)

    def _scope_the_name(self, search: ast.Call, wanted: Identity) -> bool:
        """A helper names the collection or namespace, and is given the identity but leaves it out."""
        for name_of in (self._indexes.namespace_of, self._indexes.name_of):
            helper = next(self._makers(name_of(search, self._library)), None)
            if helper is None or not all(is_text(self._draft.trace, each) for each in returned(helper)):
                continue
            try:
                found = {each: self._identities.at(wanted, each) for each in returned(helper)}
            except Unsure:
                continue
            calls = self._indexes.calls_like(search, self._library)
            is_for_all = all(helper in self._makers(name_of(each, self._library)) for each in calls)
            if found and is_for_all and (name_of == self._indexes.namespace_of or self._creates(helper)):
                for result, identity in found.items():
                    name = partitions.name_for(self._draft, self._library, identity, result)
                    self._draft.changes.append(
                        Substitute(editable(result), joined(code_of(result), "_", name))
                    )
                self._draft.doubts.append(
                    f"Each name that `{helper.name}` now gives must exist, and old vectors be moved there."
                )
                return True
        return False

    def _makers(self, name: Value | None) -> Iterator[Function]:
        trace = self._draft.trace
        for stage in trace.evaluator.steps(name) if name else ():
            if isinstance(stage, Call) and (function := trace.evaluator.callee(stage)):
                if isinstance(definition := trace.evaluator.definition(function), Function):
                    yield definition

    def _creates(self, helper: Function) -> bool:
        """Whether the code makes a collection by its name, as each new name will need one."""
        flow = self._draft.flow
        takers = filter(None, map(call_given, flow.spread(flow.results(helper), lambda _: None)))
        return any({"create", "collection"} <= {*words(last_name(each))} for each in takers)

    def _follow_the_writes(self, search: ast.Call, wanted: Identity) -> bool:
        """Every write names the identity's namespace, so the search need only name it too."""
        if self._library is not PINECONE or self._indexes.namespace_given(search):
            return False
        named = [self._indexes.namespace_given(each) for each in self._indexes.writes_like(search)]
        if not any(named):
            return False
        if not all(named):
            raise Unsure(f"only some of the writes for the search at {place(search)} name a namespace")
        target = self._indexes.takes_namespace(search)
        templates = {self._template(each, wanted, target) for each in named if each}
        if len(templates) > 1 or any(each.arg is None for each in target.keywords):
            raise Unsure(f"the namespace to search at {place(search)} is not certain")
        identity = self._identities.at(wanted, target)
        self._draft.use([identity])
        code = templates.pop().replace(_IDENTITY, identity.code)
        self._draft.changes.append(SetMembers(editable(target), (("namespace", code),)))
        self._draft.doubts.append("Vectors in the default namespace will no longer be found.")
        return True

    def _template(self, written: ast.AST, wanted: Identity, at: ast.AST) -> str:
        """A write's namespace with a blank for the identity. All else in it must mean the same at `at`."""
        theirs = self._identities.at(wanted, written).code
        while source(written) != theirs and (value := scopes.only_value(written)):
            written = value
        blanks = [e for e in ast.walk(written) if isinstance(e, ast.expr) and source(e) == theirs]
        inside = {each for blank in blanks for each in ast.walk(blank)}
        others = (each for each in ast.walk(written) if isinstance(each, ast.Name) and each not in inside)
        template, count = re.subn(rf"(?<![\w.]){re.escape(theirs)}(?![\w=])", _IDENTITY, source(written))
        is_portable = all(scopes.bindings(each.id, each) == scopes.bindings(each.id, at) for each in others)
        if not (is_portable and count == len(blanks) > 0):
            raise Unsure(f"the namespace at {place(written)} cannot be repeated at {place(at)}")
        return template
