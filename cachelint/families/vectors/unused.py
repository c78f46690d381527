"""Scopes that code is given and does not apply: the plainest sign that one was forgotten."""

import ast
import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.vectors import syntax
from cachelint.families.vectors.facts import PRINCIPALS, RESOURCE, USER, Role, VectorScope
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.identities import is_container, kind_of
from cachelint.families.vectors.values import FILTER_NAME, sources
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Call,
    Changed,
    Choice,
    Const,
    Instance,
    Item,
    Map,
    Named,
    Param,
    Seq,
    Text,
    Value,
    plain,
    walk,
)
from cachelint.summaries.evaluator import Evaluator

_NO_OWNERS = ("passing-id", "shared-thing")
_CLAUSES = frozenset({"bool", "must", "term", "terms", "$and", "filter"})
_PARTITIONS = (("namespace",), ("partition",))


def ignored_by(context: Context, reader: FilterReader, frame: Frame) -> Iterator[VectorScope]:
    """The parameters and filters that a function, or one around it, never uses."""
    for each in frame.nesting():
        if each.function is None:
            continue
        definition = context.evaluator.definition(each.function)
        used, glanced_at = _mentions(definition)
        for name, value in each.parameters.items():
            is_injected = isinstance(value, Param) and value.provider
            if name in used or is_injected or name in ("self", "cls", "kwargs", "args"):
                continue
            is_filter = (
                FILTER_NAME.search(name) or isinstance(plain(value), Map) or _is_filter_object(plain(value))
            )
            held = reader.read(value).firm if is_filter else []
            passed = (mark.kind for mark in held if mark.field and mark.kind in PRINCIPALS)
            if _is_allow_list(name):
                yield replace(_scope(context, "ignored", USER, each, name, name in glanced_at), listed=True)
            elif (kind := next(passed, _kind(context, name))) is not None:
                yield _scope(context, "ignored", kind, each, name, name in glanced_at)
        yield from _built_in_vain(context, reader, each)


def ids_taken(context: Context, frame: Frame) -> Iterator[VectorScope]:
    """Weak if the function uses it in any way."""
    if frame.function is None:
        return
    used = _mentions(context.evaluator.definition(frame.function)).used
    for name, value in frame.parameters.items():
        if kind_of(context.evaluator.vocabulary, name) == RESOURCE and _is_supplied(value):
            yield _scope(context, "taken", RESOURCE, frame, name, name in used)


def _is_supplied(parameter: Value) -> bool:
    """Neither a constant nor left to its default."""
    made = plain(parameter)
    return not (isinstance(made, Const) or getattr(made, "omitted", False))


def _built_in_vain(context: Context, reader: FilterReader, frame: Frame) -> Iterator[VectorScope]:
    assert frame.function is not None
    used, glanced_at = _mentions(context.evaluator.definition(frame.function))
    for name, value in frame.variables.items() if "locals" not in used else ():
        if name in used or name in frame.parameters or name.startswith("_") or not name.isidentifier():
            continue
        kind = _kind(context, name) if name.endswith(("id", "pk")) else None
        if kind in PRINCIPALS or (kind and is_container(name)):
            yield VectorScope("ignored", kind, name, context.span(value), is_weak=name in glanced_at)
        elif name.endswith("ids") or _is_made_of_allow_list(context, name, value):
            for mark in reader.read(value).firm:
                if mark.listed:
                    yield VectorScope("ignored", mark.kind, name, context.span(value), listed=True)
        elif _is_filter(context, name, value):
            marks = [m for m in reader.read(value).marks if m.field and (m.kind in PRINCIPALS or not m.gap)]
            span = context.span(value)
            for mark in marks:
                label = mark.source.label if mark.kind else name
                yield VectorScope("ignored", mark.kind, label, span, listed=mark.listed, field=mark.field)


def _is_allow_list(name: str) -> bool:
    """`allowed_companies`, or the `principals` that a caller acts as."""
    is_several = words.words(name)[-1:] == ("principals",) or syntax.has_word(name, "allow-list")
    is_of_entries = not words.ends_with(name.removesuffix("s"), "shared-thing")
    return name.endswith("s") and not name.startswith(("_", "allow_")) and is_several and is_of_entries


def _is_made_of_allow_list(context: Context, name: str, value: Value) -> bool:
    given = (part.name for part in walk(value, 6) if isinstance(part, (Named, Param)))
    return name.endswith("s") and not _is_filter(context, name, value) and any(map(_is_allow_list, given))


def _is_filter(context: Context, name: str, value: Value) -> bool:
    """As opposed to a flag, or to what is left of a call that was made for its effect."""
    made = context.evaluator.options(value)
    is_built = any(isinstance(each, (Map, Seq, Text, Changed)) for each in made)
    keys = (context.evaluator.constant(e.key) for each in made if isinstance(each, Map) for e in each.entries)
    is_named = bool(FILTER_NAME.search(name)) or name in syntax.STRUCTURE or not _CLAUSES.isdisjoint(keys)
    return (is_built and is_named) or any(map(_is_filter_object, made))


def _is_filter_object(value: Value) -> bool:
    return isinstance(value, Call) and value.name.endswith(("Filter", "Filters"))


def ignored_fields(context: Context, owner: Instance) -> Iterator[VectorScope]:
    """The scopes and filters that an object is made with, and that none of its methods reads."""
    evaluator, cls = context.evaluator, owner.cls

    def is_read(name: str) -> bool:
        reading = re.compile(rf"\._?{name}\b(?!\s*(:[^=\n]+)?=[^=])")
        return any(
            evaluator.codebase.definitions_matching(c.path, reading) for c in evaluator.objects.ancestry(cls)
        )

    for name, field in evaluator.objects.body(cls).variables.items():
        declared = ast.unparse(field.annotation[0]) if isinstance(field, Named) and field.annotation else ""
        kind = "" if re.search(r"Filters?\b", declared) else _kind(context, name)
        if declared and kind is not None and not words.mentions(name, "session") and not is_read(name):
            yield VectorScope("ignored", kind, name, context.span(field))
    made = evaluator.objects.method_frame(owner, "__init__")
    mentions = ast.walk(evaluator.definition(made.function)) if made and made.function else ()
    counts = Counter(node.id for node in mentions if isinstance(node, ast.Name))
    for name in made.parameters if made else ():
        is_stored = made and any(f"self.{prefix}{name}" in made.variables for prefix in ("", "_"))
        if made and is_stored and counts[name] == 1 and (kind := _kind(context, name)) and not is_read(name):
            yield _scope(context, "ignored", kind, made, name)


def is_only_authenticated(context: Context, value: Value) -> bool:
    """A dependency that a route takes for its check alone."""
    function = value.frame.function
    if function is None or not isinstance(value, Param) or value.provider is None:
        return False
    return value.name not in _mentions(context.evaluator.definition(function)).used


def dropped_in(context: Context, role: Role, values: Sequence[Value]) -> Iterator[VectorScope]:
    """The parameters of the helpers that make these values, if their results do not depend on them."""
    evaluator = context.evaluator

    def is_opaque(value: Value) -> bool:
        return isinstance(value, Call) and evaluator.step(value) is None and value.name.islower()

    for part in (part for value in values for part in sources(evaluator, value, is_opaque)):
        call = plain(part.base) if isinstance(part, Item) else part  # One of several results counts alone.
        result = evaluator.step(part) if isinstance(call, Call) and evaluator.callee(call) else None
        frame = evaluator.expand(call) if result and isinstance(call, Call) else None
        if result is None or frame is None:
            continue
        given = {
            name: kind
            for name, value in frame.parameters.items()
            if _is_supplied(value)
            if (kind := _kind(context, name))
        }
        reached = _deciding(evaluator, result) if given else ()
        for name, kind in given.items():
            if (value := frame.parameters[name]) not in reached:
                # A helper that acts on it in another way, as in a check of access, has not forgotten it.
                is_acted_on = role == "ignored" and _is_checked(frame, value)
                yield _scope(context, role, kind, frame, name, is_acted_on)


def _deciding(evaluator: Evaluator, result: Value) -> set[Value]:
    """What it is made from, and what the tests between its options are made from."""
    parts = list(sources(evaluator, result))
    tests = dict.fromkeys(test for part in parts if isinstance(part, Choice) for test in part.tests)
    return {*parts, *(part for test in tests for part in sources(evaluator, test))}


def _is_checked(frame: Frame, parameter: Value) -> bool:
    tests = {guard.test for guard in frame.own_guards()}
    calls = (part for test in tests for part in walk(test, 12) if isinstance(part, Call))
    return any(parameter in walk(call, 12) for call in calls)


def _kind(context: Context, name: str) -> str | None:
    """Empty for a whole filter or a partition's name, and None for what is no scope."""
    kind = kind_of(context.evaluator.vocabulary, name)
    if name.startswith("_") or (
        kind not in PRINCIPALS and any(words.mentions(name, each) for each in _NO_OWNERS)
    ):
        return None
    if not kind and is_container(name):
        return RESOURCE
    if not kind and words.stem(name) in _PARTITIONS:
        return ""
    return kind or ("" if FILTER_NAME.fullmatch(name.removesuffix("s")) else None)


def _scope(
    context: Context, role: Role, kind: str, frame: Frame, name: str, is_weak: bool = False
) -> VectorScope:
    assert frame.function is not None
    declared = ast.walk(context.evaluator.definition(frame.function).args)
    node = next(node for node in declared if isinstance(node, ast.arg) and node.arg == name)
    # A search may well be meant to span conversations.
    is_weak |= kind not in PRINCIPALS and words.mentions(name, "session")
    return VectorScope(role, kind, name, context.evaluator.codebase.span(frame.path, node), is_weak=is_weak)


class _Mentions(NamedTuple):
    used: set[str]
    """The names that the code acts on."""
    glanced_at: set[str]
    """Those that it logs, puts in an error or tests for presence."""


@functools.lru_cache(maxsize=100)
def _mentions(definition: ast.AST) -> _Mentions:
    found = _Mentions(set(), set())
    pending = [definition]
    for node in pending:
        if isinstance(node, ast.Raise) or _is_logging(node):
            found.glanced_at.update(name.id for name in ast.walk(node) if isinstance(name, ast.Name))
        elif isinstance(node, ast.Name):
            found.used.update([node.id] if isinstance(node.ctx, ast.Load) else ())
        else:
            tested = list(_tested(node.test)) if isinstance(node, (ast.If, ast.IfExp, ast.Assert)) else []
            found.glanced_at.update(name.id for name in tested if isinstance(name, ast.Name))
            pending += [each for each in tested if not isinstance(each, ast.Name)]
            pending += [
                each for each in _read_parts(node) if not tested or each is not getattr(node, "test", None)
            ]
    return found


def _is_logging(node: ast.AST) -> bool:
    made = node.value if isinstance(node, ast.Expr) else None
    call = made.value if isinstance(made, ast.Await) else made
    return isinstance(call, ast.Call) and words.mentions(ast.unparse(call.func), "logging")


def _tested(test: ast.expr) -> Iterator[ast.expr]:
    """`a` and `b`, for `not a or b is None`."""
    if isinstance(test, ast.BoolOp):
        for operand in test.values:
            yield from _tested(operand)
    elif isinstance(test, ast.UnaryOp):
        yield from _tested(test.operand)
    elif isinstance(test, ast.Compare) and [getattr(c, "value", ...) for c in test.comparators] == [None]:
        yield test.left
    else:
        yield test


def _read_parts(node: ast.AST) -> Iterable[ast.AST]:
    """To add to a list or a mapping is not to use it."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return [node.slice] if isinstance(node.value, ast.Name) else [node.slice, node.value]
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        if isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Name):
            if call.func.attr in ("append", "extend"):
                return call.args
    return ast.iter_child_nodes(node)
