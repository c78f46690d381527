"""The identity that a finding says is missing."""

import ast
import contextlib
from collections.abc import Sequence

from cachelint.findings import Missing
from cachelint.fixes import presence
from cachelint.fixes.identities.mentions import Mention
from cachelint.fixes.identities.naming import Identity
from cachelint.fixes.identities.reach import Identities
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import source
from cachelint.fixes.source.paths import (
    meaning_of,
    path_of,
    unaliased,
)
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    bind,
    call_given,
    function_of,
    is_within,
    parameters,
    parent,
    start,
)
from cachelint.flow.values import Param
from cachelint.words import PRINCIPALS, Kind


class Lack:
    def __init__(self, identities: Identities) -> None:
        self._identities = identities
        self._flow = identities.flow
        self._namer = identities.namer
        self._mentions = identities.namer.mentions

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
        for stage in self._flow.trace.stages(node):
            if isinstance(stage, Param) and isinstance(
                function := parent(parent(stage.node) or node), Function
            ):
                calls = self._flow.calls(function) if depth < 2 and not stage.receiver_class else ()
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
        seen = self._flow.code.module(missing.span.path).nodes_at(missing.span)[:1] if missing.span else []
        label = _names(missing.path)
        for where in (*seen, at):
            function = function_of(where)
            mentions = self._mentions.of(function) if function else []
            for length in self._lengths(label, kind):
                for each in sorted(mentions, key=lambda each: not meaning_of(each.path.names).form):
                    if label[:length] in (each.path.names, unaliased(each.path).names):
                        return self._anchored(self._namer.identity(kind, each), at)
            for length in self._lengths(label, kind):  # The path may be written as a caller would.
                for each in mentions:
                    if (
                        each.node
                        and length > len(each.path.names)
                        and label[:length][-len(each.path.names) :] == each.path.names
                    ):
                        return self._anchored(self._namer.identity(kind, each), at)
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
                return self._anchored(self._namer.identity(kind, Mention(source(node), around[-1], node)), at)
        if kind == Kind.USER and label[:3] == ("self", "request", "user") and presence.is_django(at):
            for each in self._mentions.usable(at):  # A view's method is given its `self.request`.
                if each.code == "request" and isinstance(scopes.bindings("request", at)[0], ast.arg):
                    with contextlib.suppress(Unsure):
                        return self._identities.of_kind(kind, at)
                    path = each.path._replace(names=("request", "user", "pk"))
                    return Identity(kind, "request.user.pk", path, meaning_of(path.names))
        return self._identities.of_kind(kind, at)

    def _anchored(self, wanted: Identity, at: ast.AST) -> Identity:
        """The function that fills the cache is the one that its other uses must agree with."""
        function = function_of(at)
        if function is None or is_within(at, function_of(wanted.path.root)):
            return wanted
        last = max((each for each in ast.walk(function) if function_of(each) is function), key=start)
        try:
            return self._identities.at(wanted, last)._replace(doubt="") if not wanted.is_ambient else wanted
        except Unsure:
            # A caller has changed it on the way, or has exchanged it for a credential.
            for kind in (wanted.kind, Kind.CREDENTIAL):
                with contextlib.suppress(Unsure):
                    return self._identities.of_kind(kind, last)._replace(doubt="")
            # The caller's `user.email` is only `email` here.
            for each in self._mentions.usable(last):
                is_passed = isinstance(scopes.bindings(each.path.root.id, each.path.root)[0], ast.arg)
                if is_passed and each.path.names == wanted.path.names[-1:] and wanted.meaning.form != "id":
                    return self._namer.identity(wanted.kind, each)
            return self._as_argument(wanted, function) or wanted

    def _as_argument(self, wanted: Identity, function: Function) -> Identity | None:
        """The one parameter through which a caller's identity arrives, whatever it is called there."""
        home = function_of(wanted.path.root)
        reads = [each.node for each in self._mentions.of(home) if each.code == wanted.code] if home else []
        reached = self._flow.spread(
            (each for each in reads if isinstance(each, ast.expr)),
            lambda node: None if _is_passed_whole(node) else (),
        )
        given = {self._flow.parameter_given(each) for each in reached} & set(parameters(function))
        for each in self._mentions.of(function) if len(given) == 1 else ():
            if scopes.bindings(each.code, each.path.root) == list(given):
                warning = f"Every caller of `{function.name}` must give an id as `{each.code}`."
                return Identity(
                    wanted.kind, each.code, each.path, meaning_of(each.path.names), warning=warning
                )
        return None

    def _lengths(self, label: Sequence[str], kind: str) -> list[int]:
        """How much of the path to keep: for `user.locale` the user, whose id covers all its fields."""
        holders = [n for n in range(len(label), 0, -1) if self._namer.kind_of(label[:n]) == kind]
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


def _is_passed_whole(node: ast.expr) -> bool:
    return call_given(node) is not None or isinstance(parent(node), (ast.Assign, ast.AnnAssign))


def _names(label: str) -> tuple[str, ...]:
    try:
        path = path_of(ast.parse(label, mode="eval").body)
    except SyntaxError:
        path = None
    return path.names if path else ()
