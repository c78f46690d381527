"""From a use of a library's object to the call that made it, and who else gets that object."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.parts import Part, part_of
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Entry,
    Instance,
    Named,
    Param,
    Value,
)
from cachelint.principals.inputs import Input
from cachelint.summaries import containers, texts
from cachelint.summaries.arguments import keyword_entries
from cachelint.words import Kind

_MOST_DEPTH = 6


class Held(NamedTuple):
    made: Call
    lifetime: str
    """One of "process", "instance" and "call"."""
    picks: tuple[Input, ...] = ()
    """What chose this object among others: a mapping's key, a memoised factory's arguments."""


def holdings(context: Context, value: Value, depth: int = 0) -> Iterator[Held]:
    evaluator = context.evaluator
    picks: list[Input] = []
    lifetime = ""
    for stage in evaluator.steps(value):
        if isinstance(stage, Named) and stage.scope in ("module", "class"):
            lifetime = "process"
        elif picked := containers.picked_from(stage):
            picks += context.keys.read(picked[1])
        elif isinstance(stage, Attr) and (instance := evaluator.instance(stage.base)):
            picks += _identities_of(context, stage, instance)
        elif isinstance(stage, Call) and evaluator.callee(stage) and (frame := evaluator.expand(stage)):
            picks += context.keys.read_all(stage.arguments) if frame.lifetime != stage.frame.lifetime else ()
    inner: Sequence[Value] = ()
    if picked := containers.picked_from(stage):
        inner = [*_contents(context, picked[0]), *(stage.args[1:] if isinstance(stage, Call) else ())]
        lifetime = lifetime or _lifetime_of(context, picked[0])
    elif isinstance(stage, Call):
        if _is_memoised(context, stage):
            lifetime, picks = "process", [*picks, *context.keys.read_all(stage.frame.parameters.values())]
        yield Held(stage, lifetime or stage.frame.lifetime, tuple(picks))
    elif isinstance(stage, Instance) and stage.call:
        yield Held(stage.call, lifetime or stage.frame.lifetime, tuple(picks))
    elif isinstance(stage, Param) and isinstance(stage.default, ast.Call) and stage.provider is None:
        # A default is made once, when the function is defined.
        inner = [evaluator.evaluate(stage.default, Frame(stage.frame.path, stage.frame.name, "process"))]
    elif isinstance(stage, (Choice, Changed)):
        inner = stage.options if isinstance(stage, Choice) else [stage.base]
    for option in inner if depth < _MOST_DEPTH else ():
        for held in holdings(context, option, depth + 1):
            yield Held(held.made, lifetime or held.lifetime, (*picks, *held.picks))


def ask_who_made(context: Context, value: Value) -> None:
    """Have the callers traced, if the object is one that they pass in."""
    if isinstance(context.evaluator.reduce(value), Param):
        context.ask_callers()


def given(context: Context, call: Call, path: str, position: int | None = None) -> Value | None:
    """An argument, or with dots a key inside it. Also from a row of a table that is spread into the call."""
    first, *keys = path.split(".")
    value = context.evaluator.argument(call, first, position)
    for entry in keyword_entries(context.evaluator, call) if value is None and call.spreads else ():
        if entry.key is None and (picked := containers.picked_from(context.evaluator.reduce(entry.value))):
            rows = (containers.entries(context.evaluator, row) for row in _contents(context, picked[0]))
            value = value or next(filter(None, (_entry(context, row, first) for row in rows)), None)
    for key in keys:
        value = value and _entry(context, containers.entries(context.evaluator, value), key)
    return value


def given_atoms(context: Context, call: Call, path: str) -> list[Input]:
    """What `given` is made of, marked as optional where only some paths pass it."""
    entries: Sequence[Entry] | None = keyword_entries(context.evaluator, call)
    is_conditional = False
    for key in path.split("."):
        named = [e for e in entries or () if texts.literal(context.evaluator, e.key) == key]
        is_conditional |= all(entry.tests for entry in named)
        entries = containers.entries(context.evaluator, named[-1].value) if named else None
    value = given(context, call, path)
    why = "is added only under a condition" if is_conditional else ""
    return (
        [atom._replace(optional=atom.optional or why) for atom in context.keys.read(value)] if value else []
    )


def identities(atoms: Iterable[Input]) -> list[Input]:
    """Those that tell one principal from another."""
    return [
        atom
        for atom in atoms
        if not atom.omitted and atom.source != "deployment"
        if atom.is_principal or atom.kind == Kind.CREDENTIAL
    ]


def parts(context: Context, atoms: Iterable[Input]) -> tuple[Part, ...]:
    distinct = {(atom.label, atom.kind): atom for atom in reversed(list(atoms))}
    return tuple(part_of(atom, context.span(atom.value)) for atom in reversed(distinct.values()))


def is_handed_in(atoms: Iterable[Input]) -> bool:
    """Whether a caller or a helper out of sight may have put a principal in it."""
    return any(
        not atom.kind
        and not atom.omitted
        and (atom.source in ("parameter", "instance") or atom.form == "opaque")
        for atom in atoms
    )


def _is_memoised(context: Context, made: Call) -> bool:
    """Whether it is made by the traced function itself, and that keeps its results."""
    function = made.frame.function if made.frame is context.own_frame else None
    names = context.evaluator.decorator_names(function) if function else []
    return not {"lru_cache", "cache", "cached", "cache_resource"}.isdisjoint(names)


def _entry(context: Context, entries: Sequence[Entry] | None, key: str) -> Value | None:
    return next(
        (e.value for e in reversed(entries or ()) if texts.literal(context.evaluator, e.key) == key), None
    )


def _contents(context: Context, mapping: Value) -> list[Value]:
    found = [e.value for e in containers.entries(context.evaluator, mapping) or () if e.key is not None]
    made = context.evaluator.reduce(mapping)
    if isinstance(made, Call) and made.name == "defaultdict" and made.args:
        found.append(Call(made.args[0]).like(made))
    return found


def _lifetime_of(context: Context, mapping: Value) -> str:
    made = context.evaluator.reduce(mapping)
    for _ in range(_MOST_DEPTH):
        if isinstance(made, (Choice, Changed)):
            made = context.evaluator.reduce(made.children()[0])
    return "" if made.frame.lifetime == "call" else made.frame.lifetime


def _identities_of(context: Context, field: Attr, instance: Instance) -> list[Input]:
    """The principals that an object was made or picked for, whose own its fields are."""
    evaluator = context.evaluator
    following = evaluator.step(field)
    if not isinstance(following, Named) or following.scope != "field":
        return []
    frame = evaluator.objects.method_frame(instance, "__init__")
    sources = [field.base, *(list(frame.parameters.values())[1:] if frame else ())]
    sources += [
        picked[1] for stage in evaluator.steps(field.base) if (picked := containers.picked_from(stage))
    ]
    return [atom for atom in context.keys.read_all(sources) if atom.is_principal]
