"""The principals that a function has at hand."""

from cachelint.families.context import Context
from cachelint.families.parts import Part, part_of
from cachelint.flow.frames import Frame
from cachelint.flow.values import Attr, Item, Param, Value, walk
from cachelint.principals.inputs import Input
from cachelint.words import PRINCIPALS, Kind

_MOST_FIELDS = 12


def at_hand(context: Context, frame: Frame) -> tuple[Part, ...]:
    """One of each kind, in the frame or its callers: variables, fields that are read, and a body's fields."""
    known: dict[Frame, tuple[Part, ...]] = context.notes.setdefault(at_hand, {})
    if frame not in known:
        frames = frame.chain()
        fields = [field for each in frames for field in _fields(context, each)][:_MOST_FIELDS]
        found: dict[Kind | None, Input] = {}
        for atom in (*context.reach(*frames), *context.inputs.read_all(fields)):
            if atom.is_principal and atom.direct and not atom.omitted and atom.source != "deployment":
                found.setdefault(atom.kind, atom)
        known[frame] = tuple(part_of(atom, context.span(atom.value)) for atom in found.values())
    return known[frame]


def _fields(context: Context, frame: Frame) -> list[Value]:
    evaluator = context.evaluator
    found = [part for event in frame.events for part in walk(event, 8)]
    for parameter in frame.parameters.values():
        is_typed = isinstance(parameter, Param) and parameter.annotation
        if is_typed and (instance := evaluator.instance(parameter)):
            declared = evaluator.codebase.index(instance.cls.path).classes[instance.cls.name].attributes
            found += [Attr(parameter, name).like(parameter) for name in declared]
    return [value for value in dict.fromkeys(found) if evaluator.vocabulary.kind(_name(value)) in PRINCIPALS]


def _name(value: Value) -> str:
    name = getattr(value.index, "value", "") if isinstance(value, Item) else ""
    return value.name if isinstance(value, Attr) else name if isinstance(name, str) else ""
