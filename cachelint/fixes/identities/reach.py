"""An identity as the code at one place can name it."""

import ast
from collections.abc import Sequence

from cachelint.fixes import presence
from cachelint.fixes.identities.ambient import borrowed
from cachelint.fixes.identities.matching import Matcher, normalised
from cachelint.fixes.identities.mentions import Mention
from cachelint.fixes.identities.naming import Identity, Namer
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import module_of, place
from cachelint.fixes.source.paths import (
    Path,
    meaning_of,
    unaliased,
)
from cachelint.fixes.source.syntax import (
    function_of,
    is_within,
)
from cachelint.words import Kind


class Identities:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.namer = Namer(flow)
        self._mentions = self.namer.mentions
        self._matcher = Matcher(flow.trace, self.namer)

    def of_kind(self, kind: str, at: ast.AST) -> Identity:
        """The function's own tenant, user or session, where the analysis names none."""
        usable = [each for each in self._mentions.usable(at) if self.namer.kind_of(each.path.names) == kind]
        options = [each for each in usable if meaning_of(each.path.names).form in ("id", "")] or usable
        if kind == Kind.USER:  # An `owner_id` may be anyone's.
            options = [each for each in options if meaning_of(each.path.names).noun == "user"]
        found, doubt = [], None
        for each in options:
            try:
                found.append((self.namer.identity(kind, each), each))
            except Unsure as reason:
                doubt = reason
        if not found:
            raise doubt or Unsure(f"no {kind} is in reach at {place(at)}")
        return self._checked(_only(found, None, at), at)

    def other_forms(self, wanted: Identity) -> list[Identity]:
        """`user.email` for `user.id`, where the key's other uses know only that."""
        function, holder = function_of(wanted.path.root), wanted.path.names[:-1]
        fields = (
            (each for each in self._mentions.of(function) if unaliased(each.path).names[:-1] == holder)
            if function
            else ()
        )
        return [
            self.namer.identity(wanted.kind, each)
            for each in fields
            if holder
            and meaning_of(each.path.names)
            in ((wanted.meaning.owner, form) for form in ("email", "slug", "uuid"))
        ]

    def for_column(self, kind: str, column: str, at: ast.AST) -> Identity:
        """What the function would compare a table's column with."""
        meaning = meaning_of([column])
        root = ast.copy_location(ast.Name(column), at)
        vars(root)["parent"] = module_of(at).tree
        return self.at(Identity(kind, column, Path(root, (column,)), meaning), at)

    def at(self, wanted: Identity, at: ast.AST, on_entry: bool = False) -> Identity:
        """The same identity in the same form. With `on_entry`, from the function's arguments alone."""
        usable, function = self._mentions.usable(at, on_entry), function_of(at)
        is_home = is_within(at, function_of(wanted.path.root))
        found = [(same, each) for each in usable if (same := self._matcher.same(wanted, each, function))]
        exact = [pair for pair in found if pair[0].path.names == wanted.path.names]
        if is_home or (wanted.is_ambient and exact):
            found = exact
        if found:
            identity = normalised(_only(found, None if is_home else wanted, at), wanted, at)
        elif wanted.is_ambient:
            identity = borrowed(self.flow, wanted, at)
        else:
            others = [each for each in usable if self.namer.kind_of(each.path.names) == wanted.kind]
            if others and not is_home:
                raise Unsure(
                    f"`{others[0].code}` at {place(at)} may not equal "
                    f"`{wanted.code}` at {place(wanted.path.root)}"
                )
            raise Unsure(f"no {wanted.kind} is in reach at {place(at)}")
        if not (is_home or identity.doubt) and (call := presence.left_out_by(self.flow, identity.path)):
            identity = identity._replace(doubt=f"The call at {place(call)} gives no `{identity.code}`.")
        return self._checked(identity, at, on_entry)

    def _checked(self, identity: Identity, at: ast.AST, on_entry: bool = False) -> Identity:
        if presence.changes_later(identity.path, at, on_entry):
            raise Unsure(f"`{identity.code}` changes after {place(at)}")
        if not identity.doubt and presence.may_be_absent(self.flow.trace, identity.path, at, on_entry):
            return identity._replace(doubt=f"Callers with no `{identity.code}` will get an error.")
        return identity


def _only(found: Sequence[tuple[Identity, Mention]], wanted: Identity | None, at: ast.AST) -> Identity:
    """The one that the candidates agree on. Those that the function itself spells out come first."""
    spelled = [pair for pair in found if pair[1].node is not None and pair[1].path.names[-1] != "request"]
    ranked = sorted(
        (each for each, _ in spelled or found), key=lambda each: (bool(each.doubt), len(each.code))
    )
    distinct = {meaning_of(each.path.names).owner: each for each in reversed(ranked)}
    if len(distinct) == 1:
        return ranked[0]
    one, other, *_ = (each.code for each in reversed(distinct.values()))
    owner = wanted and meaning_of(wanted.path.names).owner
    likely = (owner and distinct.get(owner)) or distinct.get(("request", "user"))
    if not likely or likely.kind == Kind.TENANT:
        raise Unsure(f"`{one}` or `{other}` may be the {ranked[0].kind} at {place(at)}")
    return likely._replace(doubt=f"At {place(at)}, `{likely.code}` is taken to own the entry.")
