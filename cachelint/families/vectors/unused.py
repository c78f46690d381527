"""Scopes that code is given and does not apply: the plainest sign that one was forgotten."""

import ast
import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.vectors.facts import PRINCIPALS, Role, VectorScope
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.identities import kind_of
from cachelint.families.vectors.values import FILTER_NAME, sources
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Choice, Const, Instance, Named, Param, Value, plain

_NO_OWNERS = ("passing-id", "shared-thing", "session")


def ignored_by(context: Context, reader: FilterReader, frame: Frame) -> Iterator[VectorScope]:
    """The parameters that a function, or one around it, never reads."""
    for each in frame.nesting():
        if each.function is None:
            continue
        definition = context.evaluator.definition(each.function)
        used, logged = _names_read(definition)
        for name, value in each.parameters.items():
            is_injected = isinstance(value, Param) and value.provider
            if name in used or is_injected or name in ("self", "cls", "kwargs", "args"):
                continue
            passed = (mark.kind for mark in reader.read(value).firm if mark.field and mark.kind in PRINCIPALS)
            if (kind := next(passed, _kind(context, name))) is not None:
                yield _scope(context, "ignored", kind, each, name, name in logged)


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
        if declared and kind is not None and not is_read(name):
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
    return value.name not in _names_read(context.evaluator.definition(function))[0]


def dropped_in(context: Context, role: Role, values: Sequence[Value]) -> Iterator[VectorScope]:
    """The parameters of the helpers that make these values, if their results do not depend on them."""
    evaluator = context.evaluator

    def is_opaque(value: Value) -> bool:
        return isinstance(value, Call) and evaluator.step(value) is None and value.name.islower()

    for call in (part for value in values for part in sources(evaluator, value, is_opaque)):
        result = evaluator.step(call) if isinstance(call, Call) and evaluator.callee(call) else None
        frame = evaluator.expand(call) if result and isinstance(call, Call) else None
        if result is None or frame is None:
            continue
        parts = list(sources(evaluator, result))
        reached = {
            *parts,
            *(p for c in parts if isinstance(c, Choice) for t in c.tests for p in sources(evaluator, t)),
        }
        for name, value in frame.parameters.items():
            is_given = not isinstance(plain(value), Const) and not getattr(plain(value), "omitted", False)
            if is_given and value not in reached and (kind := _kind(context, name)):
                yield _scope(context, role, kind, frame, name)


def _kind(context: Context, name: str) -> str | None:
    """Empty for a whole filter, and None for what is no scope."""
    kind = kind_of(context.evaluator.vocabulary, name)
    if name.startswith("_") or (
        kind not in PRINCIPALS and any(words.mentions(name, each) for each in _NO_OWNERS)
    ):
        return None
    return kind or ("" if FILTER_NAME.fullmatch(name.removesuffix("s")) else None)


def _scope(
    context: Context, role: Role, kind: str, frame: Frame, name: str, logged: bool = False
) -> VectorScope:
    assert frame.function is not None
    declared = ast.walk(context.evaluator.definition(frame.function).args)
    node = next(node for node in declared if isinstance(node, ast.arg) and node.arg == name)
    return VectorScope(role, kind, name, context.evaluator.codebase.span(frame.path, node), is_weak=logged)


@functools.lru_cache(maxsize=100)
def _names_read(definition: ast.AST) -> tuple[set[str], set[str]]:
    """Those that the code acts on, and those that it only logs."""
    used: set[str] = set()
    logged: set[str] = set()
    pending = [definition]
    for node in pending:
        if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            if words.mentions(ast.unparse(call.func), "logging"):
                logged.update(name.id for name in ast.walk(call) if isinstance(name, ast.Name))
                continue
        if isinstance(node, ast.Name):
            used.add(node.id)
        pending += ast.iter_child_nodes(node)
    return used, logged
