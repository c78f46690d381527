"""Whether an identity is certain to have a value at one place, and to keep it."""

import ast
import re

from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import module_of
from cachelint.fixes.source.paths import Path, path_of, unaliased
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    bind,
    class_of,
    default_of,
    function_of,
    is_within,
    start,
    statement_of,
)
from cachelint.fixes.source.tracing import Trace
from cachelint.flow.conditions import shown_present
from cachelint.flow.values import Call, Const, Named, Param, Present, Value

_DJANGO = re.compile(r"\bdjango\b|\brest_framework\b|\.objects\.")
_STORES = re.compile(r"(set|put|add|push|store|save)\w*\(|\] = ")
_OPTIONAL = re.compile(r"\bNone\b|\bOptional\b")
_NEEDS_A_LOGIN = re.compile(
    r"(?i)login|authenticated(?!OrRead)|permission_?required|passes_?test|staff|admin"
)
_NEEDS_A_USER = re.compile(
    r"\.(filter|get)\(.*=(self\.)?request\.user[,)]|request\.user\.\w+\.(filter|all)\("
)


def is_django(node: ast.AST) -> bool:
    return _DJANGO.search(module_of(node).text) is not None


def may_be_absent(trace: Trace, path: Path, at: ast.AST, on_entry: bool) -> bool:
    function = function_of(at)
    if function is None:
        return True
    if not on_entry and any(_shows(test, truth, path) for test, truth in trace.conditions(at)):
        return False
    is_tested = any(
        _shows(test, truth, path) for test in scopes.tests_in(function) for truth in (True, False)
    )
    is_optional = is_tested or path.may_miss or _is_only_in_a_branch(path, at)
    return is_optional or _may_be_none(trace, path) or _may_be_anonymous(path, function)


def served_without(path: Path, at: ast.AST) -> ast.expr | None:
    """A test that it is there, after which the function gets to `at` whatever the answer."""
    function = function_of(at)
    for node in ast.walk(function) if function else ():
        if isinstance(node, (ast.If, ast.IfExp)) and not is_within(at, node) and not _settles(node, path):
            if any(_shows(node.test, truth, path) for truth in (True, False)):
                return node.test
    return None


def _settles(choice: ast.If | ast.IfExp, path: Path) -> bool:
    """Whether a branch leaves the function, or gives the identity a value."""
    inside = ast.walk(statement_of(choice))
    stored = (each.id for each in inside if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store))
    return path.root.id in stored or any(
        isinstance(each, (ast.Raise, ast.Return)) for each in ast.walk(choice)
    )


def left_out_by(flow: Flow, path: Path) -> ast.Call | None:
    """A call that gives None for the parameter that the path starts at, or leaves it to its default."""
    parameter = next(iter(scopes.bindings(path.root.id, path.root)), None)
    if isinstance(parameter, ast.arg) and isinstance(function := scopes.scope_of(parameter), Function):
        default = default_of(parameter)
        for call in flow.calls(function):
            given = bind(call, function).get(parameter)
            is_none = isinstance(given, ast.Constant) and given.value is None
            if is_none or (given is None and isinstance(default, ast.Constant)):
                return call
    return None


def changes_later(path: Path, at: ast.AST, on_entry: bool) -> bool:
    """Whether the function goes on to assign it, or to set the context variable that it is read from."""
    for node in module_of(at).named_in(function_of(at), path.root.id):
        if on_entry or start(node) > start(at):
            holder = getattr(node, "parent", None)
            while isinstance(holder, ast.Attribute) and (read := path_of(holder)):
                is_assigned = (
                    isinstance(holder.ctx, ast.Store) and path.names[: len(read.names)] == read.names
                )
                if is_assigned or read.names == (*path.names, "set"):
                    return True
                holder = getattr(holder, "parent", None)
    return False


def _shows(test: ast.expr, truth: bool, path: Path) -> bool:
    """Whether this outcome of the test means that the path, or an object on it, is there."""
    if isinstance(test, ast.Attribute) and test.attr == "is_anonymous":
        test, truth = test.value, not truth
    for subject in filter(None, map(path_of, shown_present(test, truth))):
        names = unaliased(subject).names
        names = names[:-1] if names[-1] == "is_authenticated" else names
        if path.names[: len(names)] == names:
            return True
    return False


def _may_be_none(trace: Trace, path: Path) -> bool:
    """By the annotations, defaults and branches on the way to it."""
    binding = next(iter(scopes.bindings(path.root.id, path.root)), None)
    if isinstance(binding, ast.arg):
        default = default_of(binding)
        if isinstance(default, ast.Constant) and default.value in (None, ""):
            return True
    nodes = [binding if isinstance(binding, ast.arg) else path.root, *_reads(path)[:1]]
    return any(_is_optional(trace, value) for node in nodes for value in trace.values(node))


def _is_optional(trace: Trace, value: Value) -> bool:
    for stage in trace.evaluator.steps(value):
        annotation = stage.annotation if isinstance(stage, Param) else None
        annotation = stage.annotation[0] if isinstance(stage, Named) and stage.annotation else annotation
        if annotation or isinstance(stage, Present):
            return annotation is not None and _OPTIONAL.search(ast.unparse(annotation)) is not None
        if isinstance(stage, Call) and (stage.name == "first" or "default" in stage.keywords):
            return True
    return any(isinstance(each, Const) and each.value is None for each in trace.evaluator.options(value))


def _reads(path: Path) -> list[ast.Attribute]:
    """The places where its function reads the whole of it."""
    namesakes = module_of(path.root).named_in(function_of(path.root), path.names[-1])
    found = (each for each in namesakes if isinstance(each, ast.Attribute))
    return [each for each in found if (read := path_of(each)) and read.names == path.names]


def _is_only_in_a_branch(path: Path, at: ast.AST) -> bool:
    """Whether only some calls read it from the context, and not simply those that miss the cache."""

    def is_aside(node: ast.AST) -> bool:
        branches = (each for each in ancestors(node) if isinstance(each, (ast.If, ast.IfExp)))
        return any(
            not (is_within(node, each.test) or is_within(at, each) or _STORES.search(ast.unparse(each)))
            for each in branches
        )

    return scopes.is_global(path.root) and bool(reads := _reads(path)) and all(map(is_aside, reads))


def _may_be_anonymous(path: Path, function: Function) -> bool:
    """Django's `request.user` is always there, but has no id unless the view requires a login."""
    if path.names[-3:-1] != ("request", "user") or path.names[-1] not in ("id", "pk", "username"):
        return False
    owner = class_of(function)
    settings = [each for each in owner.body if isinstance(each, ast.Assign)] if owner else []
    around = [*function.decorator_list, *(owner.bases + owner.decorator_list if owner else ()), *settings]
    # A query by the user, or through it, already fails for an anonymous one.
    is_required = _NEEDS_A_USER.search(ast.unparse(function))
    return not (is_required or any(_NEEDS_A_LOGIN.search(ast.unparse(each)) for each in around))
