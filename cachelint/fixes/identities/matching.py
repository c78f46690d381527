"""Whether an expression in one function holds the identity that another function names."""

import ast
from collections.abc import Iterator

from cachelint.fixes import presence
from cachelint.fixes.identities.mentions import Mention
from cachelint.fixes.identities.naming import Identity, Namer
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import module_of, place
from cachelint.fixes.source.paths import (
    meaning_of,
    normalisation,
    path_of,
    reshapings,
    unaliased,
    unconverted,
)
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    bind,
    call_of,
    class_of,
    function_of,
)
from cachelint.fixes.source.tracing import Trace


class Matcher:
    def __init__(self, trace: Trace, namer: Namer) -> None:
        self._trace = trace
        self._namer = namer

    def same(self, wanted: Identity, mention: Mention, function: Function | None) -> Identity | None:
        path = unaliased(mention.path)
        if path.names == wanted.path.names:
            # After `tenant_id = str(x)`, nothing says that `x` is an id itself.
            is_raw = wanted.meaning.form and not (
                meaning_of(path.names).form or meaning_of(mention.path.names).form
            )
            return wanted._replace(
                code=f"str({mention.code})" if is_raw else mention.code,
                path=path,
                is_ambient=scopes.is_global(path.root),
                imports=(),
            )
        rest = self._rest(wanted, mention, function)
        if rest is not None and all(map(str.isidentifier, rest)):
            is_unsure = "getattr(" in wanted.code and rest == ("pk",) and len(path.names) == 1
            code = (
                f'getattr({mention.code}, "pk", {mention.code})'
                if is_unsure
                else ".".join([mention.code, *rest])
            )
            whole = path._replace(names=(*path.names, *rest))
            return Identity(wanted.kind, code, whole, wanted.meaning, scopes.is_global(path.root))
        meanings = [
            meaning_of(names) for names in (mention.path.names, path.names, self._namer.by_class(mention))
        ]
        if not any(
            each.noun in (wanted.meaning.noun, meaning_of(wanted.path.names).noun or None)
            for each in meanings
        ):
            return None
        try:
            found = self._namer.identity(wanted.kind, mention)
        except Unsure:
            return None
        forms = {found.meaning.form, wanted.meaning.form}
        if len(forms) == 1:
            return found
        doubt = (
            f"`{found.code}` at {place(path.root)} must equal `{wanted.code}` at {place(wanted.path.root)}."
        )
        return found._replace(doubt=doubt) if forms in ({"", "id"}, {"", "key"}) else None

    def _rest(self, wanted: Identity, mention: Mention, function: Function | None) -> tuple[str, ...] | None:
        """What is left to read from the mention, if it holds the start of the wanted path."""
        names, home = wanted.path.names, function_of(wanted.path.root)
        if home and function and home is not function and len(mention.path.names) == 1:
            for given in self._passed(home, function, mention.code):
                if names[: len(given)] == given:
                    return names[len(given) :]
        last = mention.path.names[-1]
        if wanted.path.is_dotted and last in names[:-1] and (last != "self" or self._are_kin(home, function)):
            return names[names.index(last) + 1 :]
        is_request = last == "request" and wanted.meaning.noun == "user" and wanted.meaning.form == "id"
        if is_request and mention.node and presence.is_django(mention.node):
            return "user", "pk"
        is_object = not meaning_of(mention.path.names).form and wanted.meaning.form not in ("", "id")
        nouns = (meaning_of(each).noun for each in (mention.path.names, self._namer.by_class(mention)))
        if is_object and wanted.meaning.noun in nouns and meaning_of(names[-1:]).noun == "":
            return names[-1:]
        return None

    def _passed(self, caller: Function, callee: Function, name: str) -> Iterator[tuple[str, ...]]:
        for call in module_of(caller).named.get(callee.name, ()):
            if (made := call_of(call)) and caller in ancestors(made) and self._trace.callee(made) is callee:
                for parameter, argument in bind(made, callee).items():
                    if parameter.arg == name and (path := path_of(unconverted(argument))):
                        yield unaliased(path).names

    def _are_kin(self, *functions: Function | None) -> bool:
        one, other = (class_of(each) if each else None for each in functions)
        return bool(
            one and other and (one in self._trace.ancestry(other) or other in self._trace.ancestry(one))
        )


def normalised(found: Identity, wanted: Identity, at: ast.AST) -> Identity:
    """After `tenant = tenant.lower()`, the other uses must do the same."""
    ours, theirs = normalisation(wanted.path.root), normalisation(found.path.root)
    if (theirs and theirs != ours) or reshapings(wanted.path.root) != reshapings(found.path.root):
        raise Unsure(
            f"`{found.code}` is not changed in the same way at {place(at)} and {place(wanted.path.root)}"
        )
    return found if ours == theirs else found._replace(code=found.code + ours)
