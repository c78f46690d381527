"""The identity that the analysis found missing, as the code at each use of a key can name it."""

import ast
import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.findings import Missing
from cachelint.fixes import presence
from cachelint.fixes.mentions import Mention, Mentions
from cachelint.fixes.plan import Import, Unsure
from cachelint.fixes.scalars import id_of
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import module_of, place, source
from cachelint.fixes.source.paths import (
    Meaning,
    Path,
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
    call_given,
    call_of,
    class_of,
    function_of,
    imported_as,
    is_within,
    parameters,
    parent,
    start,
)
from cachelint.flow.values import Param
from cachelint.words import PRINCIPALS, Kind


class Identity(NamedTuple):
    kind: str
    code: str
    path: Path
    """Without local aliases, so that two spellings of one identity have the same names."""
    meaning: Meaning
    is_ambient: bool = False
    """It comes from the request's context, and not from the function's arguments."""
    doubt: str = ""
    """What may go wrong if it is used here, as a sentence."""
    imports: tuple[Import, ...] = ()
    warning: str = ""
    """The same, for wherever it is used."""


class Identities:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._trace = flow.trace
        self._mentions = Mentions(flow.trace)

    def wanted(self, missing: Missing, at: ast.AST) -> Identity:
        """As the analysis meant it, named where it is read or, if that can be done, at the key `at`."""
        found = self._meant(missing, at)
        if found.kind in PRINCIPALS and (missing.is_client_supplied or self._is_sent(found.path.root)):
            return found._replace(
                warning=f"The client can choose `{found.code}`: check that it may act for it."
            )
        return found

    def _is_sent(self, node: ast.AST, depth: int = 0) -> bool:
        """Whether it is a route's parameter that the client fills, here or in a caller."""
        for stage in self._trace.stages(node):
            if isinstance(stage, Param) and isinstance(
                function := parent(parent(stage.node) or node), Function
            ):
                calls = self.flow.calls(function) if depth < 2 and not stage.receiver_class else ()
                given = (
                    value
                    for call in calls
                    for each, value in bind(call, function).items()
                    if each is stage.node
                )
                if stage.client or any(self._is_sent(each, depth + 1) for each in given):
                    return True
        return False

    def _meant(self, missing: Missing, at: ast.AST) -> Identity:
        kind = Kind.USER if missing.kind in (Kind.RIGHTS, Kind.REQUEST) else missing.kind
        seen = self.flow.code.module(missing.span.path).nodes_at(missing.span)[:1] if missing.span else []
        label = _names(missing.path)
        for where in (*seen, at):
            function = function_of(where)
            mentions = self._mentions.of(function) if function else []
            for length in self._lengths(label, kind):
                for each in sorted(mentions, key=lambda each: not meaning_of(each.path.names).form):
                    if label[:length] in (each.path.names, unaliased(each.path).names):
                        return self._anchored(self._identity(kind, each), at)
            for length in self._lengths(label, kind):  # The path may be written as a caller would.
                for each in mentions:
                    if (
                        each.node
                        and length > len(each.path.names)
                        and label[:length][-len(each.path.names) :] == each.path.names
                    ):
                        return self._anchored(self._identity(kind, each), at)
            around = [
                path for each in ancestors(where) if start(each) == start(where) and (path := path_of(each))
            ]
            if (
                where is not at
                and around
                and scopes.is_global(around[-1].root)
                and missing.kind != Kind.RIGHTS
            ):
                node = [each for each in ancestors(where) if path_of(each) == around[-1]][-1]
                return self._anchored(self._identity(kind, Mention(source(node), around[-1], node)), at)
        if kind == Kind.USER and label[:3] == ("self", "request", "user") and presence.is_django(at):
            for each in self._mentions.usable(at):  # A view's method is given its `self.request`.
                if each.code == "request" and isinstance(scopes.bindings("request", at)[0], ast.arg):
                    with contextlib.suppress(Unsure):
                        return self.of_kind(kind, at)
                    path = each.path._replace(names=("request", "user", "pk"))
                    return Identity(kind, "request.user.pk", path, meaning_of(path.names))
        return self.of_kind(kind, at)

    def of_kind(self, kind: str, at: ast.AST) -> Identity:
        """The function's own tenant, user or session, where the analysis names none."""
        usable = [each for each in self._mentions.usable(at) if self._kind_of(each.path.names) == kind]
        options = [each for each in usable if meaning_of(each.path.names).form in ("id", "")] or usable
        if kind == Kind.USER:  # An `owner_id` may be anyone's.
            options = [each for each in options if meaning_of(each.path.names).noun == "user"]
        found, doubt = [], None
        for each in options:
            try:
                found.append((self._identity(kind, each), each))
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
            self._identity(wanted.kind, each)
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
        found = [(same, each) for each in usable if (same := self._same(wanted, each, function))]
        exact = [pair for pair in found if pair[0].path.names == wanted.path.names]
        if is_home or (wanted.is_ambient and exact):
            found = exact
        if found:
            identity = self._normalised(_only(found, None if is_home else wanted, at), wanted, at)
        elif wanted.is_ambient:
            identity = self._borrowed(wanted, at)
        else:
            others = [each for each in usable if self._kind_of(each.path.names) == wanted.kind]
            if others and not is_home:
                raise Unsure(
                    f"`{others[0].code}` at {place(at)} may not equal "
                    f"`{wanted.code}` at {place(wanted.path.root)}"
                )
            raise Unsure(f"no {wanted.kind} is in reach at {place(at)}")
        if not (is_home or identity.doubt) and (call := presence.left_out_by(self.flow, identity.path)):
            identity = identity._replace(doubt=f"The call at {place(call)} gives no `{identity.code}`.")
        return self._checked(identity, at, on_entry)

    def _anchored(self, wanted: Identity, at: ast.AST) -> Identity:
        """The function that fills the cache is the one that its other uses must agree with."""
        function = function_of(at)
        if function is None or is_within(at, function_of(wanted.path.root)):
            return wanted
        last = max((each for each in ast.walk(function) if function_of(each) is function), key=start)
        try:
            return self.at(wanted, last)._replace(doubt="") if not wanted.is_ambient else wanted
        except Unsure:
            # A caller has changed it on the way, or has exchanged it for a credential.
            for kind in (wanted.kind, Kind.CREDENTIAL):
                with contextlib.suppress(Unsure):
                    return self.of_kind(kind, last)._replace(doubt="")
            # The caller's `user.email` is only `email` here.
            for each in self._mentions.usable(last):
                is_passed = isinstance(scopes.bindings(each.path.root.id, each.path.root)[0], ast.arg)
                if is_passed and each.path.names == wanted.path.names[-1:] and wanted.meaning.form != "id":
                    return self._identity(wanted.kind, each)
            return self._as_argument(wanted, function) or wanted

    def _as_argument(self, wanted: Identity, function: Function) -> Identity | None:
        """The one parameter through which a caller's identity arrives, whatever it is called there."""
        home = function_of(wanted.path.root)
        reads = [each.node for each in self._mentions.of(home) if each.code == wanted.code] if home else []
        reached = self.flow.spread(
            (each for each in reads if isinstance(each, ast.expr)),
            lambda node: None if _is_passed_whole(node) else (),
        )
        given = {self.flow.parameter_given(each) for each in reached} & set(parameters(function))
        for each in self._mentions.of(function) if len(given) == 1 else ():
            if scopes.bindings(each.code, each.path.root) == list(given):
                warning = f"Every caller of `{function.name}` must give an id as `{each.code}`."
                return Identity(
                    wanted.kind, each.code, each.path, meaning_of(each.path.names), warning=warning
                )
        return None

    def _lengths(self, label: Sequence[str], kind: str) -> list[int]:
        """How much of the path to keep: for `user.locale` the user, whose id covers all its fields."""
        holders = [n for n in range(len(label), 0, -1) if self._kind_of(label[:n]) == kind]
        if holders or kind not in PRINCIPALS:
            return holders or [len(label)]
        # With no word to go by: an id, else the argument or the request's field that it is read from.
        return [
            n
            for n in range(len(label), 0, -1)
            if meaning_of(label[:n]).form
            or label[n - 2 : n - 1] == ("request",)
            or n == 1 + (label[0] == "self")
            if label[n - 1] not in ("request", "self")
        ][:1] or [1] * (label == ("self",))

    def _kind_of(self, names: Sequence[str]) -> str | None:
        meaning = meaning_of(names)
        kind = self._trace.vocabulary.kind(names[-1].removesuffix("_var"))
        is_field = meaning.form and len(names) > 1 and meaning.noun not in names[-1].lower()
        if is_field and names[-2] != "session":  # A bare `session` is more often a database's.
            return self._trace.vocabulary.kind(f"{meaning.noun}_id")
        return kind

    def _identity(self, kind: str, mention: Mention) -> Identity:
        path, code = unaliased(mention.path), mention.code
        meaning = max(
            meaning_of(mention.path.names), meaning_of(path.names), key=lambda each: bool(each.form)
        )
        meaning = meaning if meaning.owner else meaning_of([*self._by_class(mention)[:1], *path.names[1:]])
        if not meaning.form and (function := function_of(mention.path.root)):
            for other in self._mentions.of(function):  # `principal.user_id`, for `principal`.
                *holder, field = other.path.names
                if (
                    tuple(holder) == mention.path.names
                    and self._kind_of([field]) == kind
                    and meaning_of([field]).form
                ):
                    return self._identity(kind, other)
        if not meaning.form:
            code, field = id_of(self.flow, mention.code, mention.node or mention.path.root, path, kind)
            if field:
                path, meaning = path._replace(names=(*path.names, field)), meaning._replace(form="id")
        return Identity(kind, code, path, meaning, scopes.is_global(path.root))

    def _same(self, wanted: Identity, mention: Mention, function: Function | None) -> Identity | None:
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
        meanings = [meaning_of(names) for names in (mention.path.names, path.names, self._by_class(mention))]
        if not any(
            each.noun in (wanted.meaning.noun, meaning_of(wanted.path.names).noun or None)
            for each in meanings
        ):
            return None
        try:
            found = self._identity(wanted.kind, mention)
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
        nouns = (meaning_of(each).noun for each in (mention.path.names, self._by_class(mention)))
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

    def _by_class(self, mention: Mention) -> tuple[str, ...]:
        """`self` in `class Team`, or `t: Team`, is a team."""
        is_whole = len(mention.path.names) == 1 or not meaning_of(mention.path.names).owner
        holder = mention.node if len(mention.path.names) == 1 else mention.path.root
        classes = self._trace.classes(holder) if holder and is_whole else []
        return (classes[0].name,) if classes and mention.code != "cls" else mention.path.names

    def _normalised(self, found: Identity, wanted: Identity, at: ast.AST) -> Identity:
        """After `tenant = tenant.lower()`, the other uses must do the same."""
        ours, theirs = normalisation(wanted.path.root), normalisation(found.path.root)
        if (theirs and theirs != ours) or reshapings(wanted.path.root) != reshapings(found.path.root):
            raise Unsure(
                f"`{found.code}` is not changed in the same way at {place(at)} and {place(wanted.path.root)}"
            )
        return found if ours == theirs else found._replace(code=found.code + ours)

    def _borrowed(self, wanted: Identity, at: ast.AST) -> Identity:
        """What another function reads from the request's context."""
        root, module = wanted.path.root, module_of(at)
        theirs, ours = scopes.bindings(root.id, root), scopes.bindings(root.id, at)
        if function_of(at) is None or len(theirs) != 1:
            raise Unsure(f"no {wanted.kind} is in reach at {place(at)}")
        if not ours:
            return wanted._replace(imports=(self._import(theirs[0], root.id, at),))
        is_same = ours == theirs or (
            len(ours) == 1
            and isinstance(ours[0], ast.alias)
            and parent(parent(ours[0]) or root) is module.tree
        )
        if not is_same or self.flow.home(ours[0]) != self.flow.home(theirs[0]):
            raise Unsure(f"`{root.id}` means something else at {place(at)}")
        return wanted

    def _import(self, binding: ast.AST, name: str, at: ast.AST) -> Import:
        """Only from a library, or from a module that this one imports already, so that no cycle can arise."""
        module, statement = module_of(at), parent(binding)
        if isinstance(binding, ast.alias) and isinstance(statement, ast.ImportFrom) and not binding.asname:
            if self.flow.code.finder.locate(module_of(binding).path, imported_as(binding)) is None:
                return Import(module.path, f"from {statement.module} import {name}")
        for alias in module.imports:
            statement = parent(alias)
            is_plain = isinstance(statement, ast.ImportFrom) and parent(statement) is module.tree
            if is_plain and scopes.scope_of(binding) is module_of(binding).tree:
                home = imported_as(alias).removesuffix(alias.name)
                home = home.removesuffix(".") if home.strip(".") else home
                if self.flow.code.imported_file(module.path, home) == module_of(binding).path:
                    return Import(module.path, f"from {home} import {name}")
        raise Unsure(f"`{name}`, which holds the identity, is not imported in {module.path}")

    def _checked(self, identity: Identity, at: ast.AST, on_entry: bool = False) -> Identity:
        if presence.changes_later(identity.path, at, on_entry):
            raise Unsure(f"`{identity.code}` changes after {place(at)}")
        if not identity.doubt and presence.may_be_absent(self._trace, identity.path, at, on_entry):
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


def _is_passed_whole(node: ast.expr) -> bool:
    return call_given(node) is not None or isinstance(parent(node), (ast.Assign, ast.AnnAssign))


def _names(label: str) -> tuple[str, ...]:
    try:
        path = path_of(ast.parse(label, mode="eval").body)
    except SyntaxError:
        path = None
    return path.names if path else ()
