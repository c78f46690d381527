"""What the project's own key builders put in a response's key."""

import ast
from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.keys import describe
from cachelint.families.parts import Part
from cachelint.families.web import headers, identities, naming
from cachelint.families.web.facts import DefaultResponseKey, RenamedHeader, ResponseKey
from cachelint.families.web.models import ViewCacheModel, is_from
from cachelint.flow.frames import Frame
from cachelint.flow.values import Assign, Call, Class, Const, Function, Instance, Op, Param, Value, walk
from cachelint.principals.inputs import Input
from cachelint.summaries import containers, texts
from cachelint.words import PRINCIPALS, Kind

_CONSTRUCTORS = "rest_framework_extensions"


def configured(context: Context, call: Call) -> Iterator[DefaultResponseKey | RenamedHeader]:
    builder = call.keywords.get("key_builder")
    for model in context.models.of(ViewCacheModel):
        if not is_from(context, call, model.configured_by, model.imports):
            continue
        if builder and (key := key_of(context, builder)):
            yield DefaultResponseKey(model.name, key)
        if name := call.keywords.get(model.status_setting):
            yield RenamedHeader(model.name, texts.literal(context.evaluator, name) or "")


def assigned(context: Context, event: Assign) -> Iterator[DefaultResponseKey]:
    name = context.evaluator.constant(event.key)
    if event.value and any(model.key_attribute == name for model in context.models.of(ViewCacheModel)):
        view = next((s for s in context.evaluator.steps(event.base) if isinstance(s, Function)), None)
        if view and (key := key_of(context, event.value)):
            yield DefaultResponseKey(view.qualified, key)


def key_of(context: Context, builder: Value) -> ResponseKey | None:
    """None where the library's default stays in force."""
    evaluator = context.evaluator
    made = evaluator.reduce(builder)
    if isinstance(made, Const) or texts.literal(evaluator, builder) is not None:
        return None
    if isinstance(made, Instance) and evaluator.origin(made).startswith(_CONSTRUCTORS):
        return _of_constructor(context, made)
    origin = evaluator.origin(builder)
    if origin.startswith(_CONSTRUCTORS) or origin.rpartition(".")[2].startswith("default_"):
        return None
    function = evaluator.callee(Call(builder).like(builder))
    frame = evaluator.trace(function, None) if function else None
    result = evaluator.result(frame) if frame else None
    if function is None or frame is None or result is None:
        return ResponseKey(context.span(builder), builder.frame.symbol, "{?}", (), is_opaque=True)
    atoms = [atom for atom in context.keys.read(result) if "default_" not in atom.label]
    body = evaluator.definition(function).body
    last = body[-1] if isinstance(body, list) else body
    return ResponseKey(
        evaluator.codebase.span(
            function.path, (last.value if isinstance(last, ast.Return) else None) or last
        ),
        function.name.removesuffix(".<lambda>"),
        describe.sketch(context.keys, result),
        identities.parts(context, _named_headers(context, atoms)),
        has_arguments=any(_is_all_arguments(atom) for atom in atoms),
        is_opaque=any(atom.form == "opaque" for atom in atoms),
        dropped=tuple(sorted(set(_dropped(context, frame)))),
    )


def _named_headers(context: Context, atoms: Sequence[Input]) -> Iterator[Input]:
    """A cookie, whatever its name, is taken to be the session's."""
    for atom in atoms:
        yield atom._replace(kind=Kind.SESSION, exact=True) if "cookies" in atom.label.lower() else atom


def _dropped(context: Context, frame: Frame) -> Iterator[str]:
    yield from headers.removed_in(context, frame.events)
    for event in frame.events:
        if isinstance(event, Op) and event.operator in ("NotIn", "NotEq"):
            for item in containers.items(context.evaluator, event.operands[1]) or event.operands[1:]:
                yield texts.literal(context.evaluator, item) or ""
        elif isinstance(event, Call) and event.name == "isinstance" and len(event.args) == 2:
            classes = (getattr(part, "name", "") for part in walk(event.args[1], 12))
            yield from (
                kind
                for name in classes
                if (kind := context.evaluator.vocabulary.kind(name)) in PRINCIPALS and kind
            )


def _is_all_arguments(atom: Input) -> bool:
    name = atom.label.removesuffix(".items").removesuffix(".values").rpartition(".")[2]
    return isinstance(atom.root, Param) and name in ("kwargs", "kw", "kwds")


def _of_constructor(context: Context, constructor: Instance) -> ResponseKey:
    """A drf-extensions key constructor, whose class attributes are the key's bits."""
    evaluator, cls = context.evaluator, constructor.cls
    bits = {
        name: bit
        for known in reversed(evaluator.objects.ancestry(cls))
        for name, bit in evaluator.objects.body(known).variables.items()
    }
    found = [part for bit in bits.values() for part in _of_bit(context, bit)]
    bases = " ".join(evaluator.objects.library_bases(cls))
    has_query = "DefaultList" in bases or "DefaultObject" in bases
    has_query |= any("sql query" in naming.said(bit) for bit in bits.values())
    span = evaluator.codebase.span(cls.path, evaluator.codebase.class_header(cls.path, cls.name))
    sketch = ":".join(f"{{{name}}}" for name in bits)
    return ResponseKey(
        span._replace(end_line=span.line, end_column=span.column + 5),
        cls.name,
        sketch,
        tuple(found),
        has_query,
    )


def _of_bit(context: Context, bit: Value) -> Iterator[Part]:
    evaluator = context.evaluator
    made = evaluator.reduce(bit)
    if isinstance(made, Instance):
        method = evaluator.objects.class_member(made.cls, "get_data", made)
        if isinstance(method, Function) and (result := evaluator.result(evaluator.trace(method, None))):
            yield from identities.parts(context, context.keys.read(result))
    elif isinstance(made, Call) and made.name == "UserKeyBit":
        yield Part("request.user", context.span(made), "parameter", Kind.USER)
    elif not isinstance(made, Class):
        for text in (part.value for part in walk(made, 20) if isinstance(part, Const)):
            if isinstance(text, str) and (kind := evaluator.vocabulary.kind(text)):
                yield Part(text, context.span(made), "parameter", kind, client="header")
