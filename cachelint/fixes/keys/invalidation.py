"""Once a key is scoped, a delete or an update reaches one principal's entry. Is that the right one?"""

import ast
from collections.abc import Iterator

from cachelint.fixes.identities import Identity
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import place, source
from cachelint.fixes.source.paths import meaning_of, path_of, unaliased, unconverted
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    arguments,
    bind,
    function_of,
    is_only_shown,
    parent,
)
from cachelint.words import Kind

_VERSIONS = (
    "If a change must reach other entries, put a version of the data in the key too, and raise the version "
    "where the entry is now deleted or updated."
)


def doubt_about(flow: Flow, change: ast.expr, identity: Identity) -> str:
    """For a delete or write outside the function that fills the cache. Raises Unsure if it is for another."""
    function = function_of(change)
    assert function is not None
    for other in _others(flow, function, identity.path.names, identity):
        if identity.kind == Kind.TENANT:
            raise Unsure(
                f"`{source(other)}` at {place(other)} is another tenant than `{identity.code}`, "
                f"so the change at {place(change)} would miss its entry",
                _VERSIONS,
            )
    parameter = next(iter(scopes.bindings(identity.path.root.id, identity.path.root)), None)
    is_unread = isinstance(parameter, ast.arg) and all(map(is_only_shown, scopes.loads(parameter)))
    if is_unread and isinstance(parameter, ast.arg) and identity.kind == Kind.TENANT:
        for call in flow.calls(function):
            given, caller = path_of(bind(call, function).get(parameter)), function_of(call)
            names = (*unaliased(given).names, *identity.path.names[1:]) if given else ()
            for other in _others(flow, caller, names, identity) if caller and given else ():
                return f"The change at {place(other)} may be for another tenant than {place(call)} clears."
    is_for_anyone = is_unread and any(_work(flow, function, change))
    if is_for_anyone or identity.kind not in (Kind.TENANT, Kind.SESSION):
        return f"The change at {place(change)} will reach only the entry of `{identity.code}`."
    return ""


def _others(flow: Flow, function: Function, names: tuple[str, ...], identity: Identity) -> Iterator[ast.expr]:
    """Other values that the function passes as an identity of this sort."""
    for call in _calls_in(function):
        callee = flow.trace.callee(call)
        named = [(each.arg, value) for each, value in bind(call, callee).items()] if callee else []
        for name, value in named or [(each.arg or "", each.value) for each in call.keywords]:
            if meaning_of([name]).owner == (identity.meaning.noun,):
                path = path_of(unconverted(value))
                theirs = unaliased(path).names if path else ()
                is_alike = theirs and (
                    names[: len(theirs)] == theirs or meaning_of(theirs).owner == meaning_of(names).owner
                )
                if not is_alike:
                    yield value


def _work(flow: Flow, function: Function, change: ast.expr) -> Iterator[ast.Call]:
    """The calls that are made for their effect, on something other than a store of this sort."""
    around = next((each for each in ancestors(change) if isinstance(each, ast.Call)), None)
    for call in _calls_in(function):
        holder = parent(call)
        is_statement = isinstance(parent(holder) if isinstance(holder, ast.Await) else holder, ast.Expr)
        is_sibling = around is not None and ast.unparse(call.func) == ast.unparse(around.func)
        if is_statement and arguments(call) and not is_sibling and not is_only_shown(call):
            if not any(call in ancestors(each) for each in flow.reach(change)):
                yield call


def _calls_in(function: Function) -> Iterator[ast.Call]:
    return (node for node in ast.walk(function) if isinstance(node, ast.Call))
