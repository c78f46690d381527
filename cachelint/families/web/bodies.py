"""What a response's body is made of: mappings, models and what is nested in them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.web import headers
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Entry,
    Instance,
    Map,
    Op,
    Seq,
    Spread,
    Text,
    Value,
    plain,
)

_PACKER = re.compile(r"dumps|jsonable_encoder|_?asdict|(to_)?dict|model_dump(_json)?|json|encode")
_MOST_VALUES = 120


class Piece(NamedTuple):
    stages: Sequence[Value]
    """One value, and each thing that it stands for."""
    entries: Sequence[Entry]
    is_conditional: bool
    """Some responses are made another way."""


def pieces(context: Context, roots: Sequence[Value]) -> Iterator[Piece]:
    pending = list(dict.fromkeys(roots))
    assigned = [event for event in context.events if isinstance(event, Assign) and event.how == "attribute"]
    for value in pending:
        stages = list(_stages(context, value))
        entries, inner = _contents(context, stages[-1])
        entries += [_entry(event) for event in assigned if plain(event.base) is plain(value)]
        yield Piece(stages, entries, _is_conditional(stages[-1]))
        for found in (*inner, *(entry.value for entry in entries)):
            if len(pending) < _MOST_VALUES and found not in pending and not isinstance(found, Const):
                pending.append(found)


def _stages(context: Context, value: Value) -> Iterator[Value]:
    """A helper that sets a telling field has asked to be followed, so no other is traced."""
    for stage in context.evaluator.steps(value):
        yield stage
        is_plain = not isinstance(stage, Call) or stage.name[:1].isupper() or stage.name in ("get", "cast")
        if not is_plain and isinstance(stage, Call) and not context.is_followed(stage):
            return


def _is_conditional(made: Value) -> bool:
    line = getattr(made.node, "lineno", 0)
    later = (ending for ending in made.frame.exits if getattr(ending.node, "end_lineno", 0) >= line)
    return bool(made.guards) or any(ending.guards for ending in later)


def _contents(context: Context, made: Value) -> tuple[list[Entry], list[Value]]:
    """The named fields of a value, and the other values in it."""
    if isinstance(made, Map):
        return list(made.entries), []
    if isinstance(made, Instance) and made.call:
        return [*_by_position(context, made, made.call), *_keywords(made.call)], [
            *made.call.args,
            *made.call.spreads,
        ]
    if isinstance(made, Call):
        return _of_call(made)
    if isinstance(made, Changed):
        if isinstance(made.change, Assign):
            return [_entry(made.change)], [made.base]
        return _keywords(made.change), [made.base, *made.change.args]
    if isinstance(made, Choice):
        return [], list(made.options)
    is_merged = isinstance(made, Op) and made.operator == "BitOr"
    is_serialized = isinstance(made, Attr) and made.name == "data"
    return [], list(made.children()) if is_merged or is_serialized or isinstance(
        made, (Seq, Text, Spread)
    ) else []


def _of_call(call: Call) -> tuple[list[Entry], list[Value]]:
    if call.name in ("model_copy", "copy"):
        return [], [value for value in (call.receiver, call.keywords.get("update")) if value]
    if _PACKER.fullmatch(call.name):
        return _keywords(call), [*call.args, *call.spreads, *([call.receiver] if call.receiver else [])]
    if call.name[:1].isupper() or call.name in ("replace", "_replace") or headers.makes_response(call):
        return _keywords(call), [*call.args, *call.spreads]
    return [], []


def _by_position(context: Context, made: Instance, call: Call) -> list[Entry]:
    objects = context.evaluator.objects
    if not call.args or not objects.is_record(made.cls):
        return []
    names = [name for cls in reversed(objects.ancestry(made.cls)) for name in objects.body(cls).variables]
    return [Entry(Const(name).like(call), value) for name, value in zip(names, call.args, strict=False)]


def _entry(change: Assign) -> Entry:
    value = change.value or Const(None).like(change)
    return Entry(change.key, value, tuple(guard.test for guard in change.guards))


def _keywords(call: Call) -> list[Entry]:
    nodes = {word.arg: word for word in getattr(call.node, "keywords", ())}
    return [
        Entry(Const(word).at(nodes.get(word, call.node), call.frame), value)
        for word, value in call.keywords.items()
        if word not in ("headers", "background")
    ]
