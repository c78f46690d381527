"""Identities that the code for a key is given, and does nothing with. Such code answers for everyone."""

import ast
from collections.abc import Iterator, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.stores.anchors import is_only_packed
from cachelint.families.stores.checking import is_logging
from cachelint.families.stores.homes import is_row
from cachelint.families.stores.lookups import Lookup
from cachelint.families.stores.operations import Operation
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Choice,
    Const,
    Element,
    Exit,
    Item,
    Map,
    Op,
    Param,
    Seq,
    Text,
    Value,
    plain,
    walk,
)
from cachelint.principals.inputs import Input
from cachelint.summaries.access import access_of
from cachelint.words import Kind

_IDENTITIES = (Kind.TENANT, Kind.USER, Kind.CREDENTIAL)
_MOST_VALUES = 200


def by_builders(context: Context, key: Sequence[Value], held: Sequence[Input]) -> Iterator[Input]:
    """A test of an identity is a use only if it decides which key is given."""
    for frame in _builders(context, key):
        tests = {guard.test for guard in frame.own_guards()}
        result = context.evaluator.result(frame)
        made_from = walk(result, _MOST_VALUES) if result else []
        used = {value for each in tests.intersection(made_from) for value in walk(each, 30)}
        used.update(each.base for each in made_from if isinstance(each, Attr))
        # A builder of several keys at once uses what any of them holds.
        parts = context.keys.read(result) if result else ()
        used.update(value for part in parts if part.label == "condition" for value in walk(part.value, 30))
        yield from _unused(context, frame, used, (*held, *parts))


def by_accessor(
    context: Context,
    operations: Sequence[Operation],
    lookup: Lookup,
    held: Sequence[Input],
    inputs: Sequence[Input],
) -> Iterator[Input]:
    """For a function that only hands an entry out, or fills one from what it is handed."""
    frame = context.own_frame
    fills = lookup.fills_on_miss and any(map(_is_given_data, inputs))
    if context.route is not None or not (fills or _is_accessor(frame, operations, lookup)):
        return
    key = {value for each in operations for part in each.key for value in walk(part, _MOST_VALUES)}
    others = [
        event
        for event in frame.events
        if event not in lookup.own
        and event not in key
        and not (isinstance(event, Call) and is_logging(event))
        if not (isinstance(event, Op) and event.operator in ("Is", "IsNot"))
    ]
    stored = [each.value for each in operations if each.value]
    builders = {each for each in key if isinstance(each, Call) and not _is_text(context, each)}
    direct = {each.event for each in operations}
    # A wrapper and a builder are judged themselves, so passing an identity to one is a use.
    others += [event for event in (lookup.own - direct) | builders if event.frame is frame]
    used = {value for each in (*others, *stored) for value in _operands(each, (direct | key) - builders)}
    yield from _unused(context, frame, used, held)


def _is_given_data(found: Input) -> bool:
    is_given = found.source == "parameter" and not (found.kind or found.covered or found.tested)
    return is_given and not (found.called or found.omitted or words.mentions(found.label, "handle"))


def _unused(context: Context, frame: Frame, used: set[Value], held: Sequence[Input]) -> Iterator[Input]:
    """From its parameters that come to nothing, and from variables that it works out and never reads."""
    signatures = {value.signature() for value in used}
    idle = {name: each for name, each in frame.parameters.items() if each.signature() not in signatures}
    if frame.function is not None:
        nodes = ast.walk(context.evaluator.definition(frame.function))
        read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        own = frame.variables.keys() - frame.parameters.keys() - read
        # What is left over from unpacking was never asked for.
        wanted = (name for name in sorted(own) if not _is_unpacked(frame.variables[name]))
        idle |= {name: frame.variables[name] for name in wanted if name.isidentifier() and name != "_"}
    for name, variable in idle.items():
        is_a_service = name == "cls" or (name == "self" and not is_row(context, variable))
        is_id = name in frame.parameters and _is_named_like_an_id(name)
        for part in () if is_a_service else context.keys.read(variable):
            is_identity = part.kind in _IDENTITIES and part.exact
            if (is_identity or (is_id and not part.kind)) and not part.omitted and part.source != "computed":
                if not any(_stands_for(each, part) for each in held):
                    yield part


def _is_named_like_an_id(name: str) -> bool:
    picks_one = words.is_identifier(name) or words.ends_with(name, "address")
    return (picks_one and len(words.words(name)) > 1) or words.ends_with(name, "partition")


def _is_unpacked(variable: Value) -> bool:
    options = variable.options if isinstance(variable, Choice) else [variable]
    return any(isinstance(made := plain(each), Item) and isinstance(made.node, ast.Name) for each in options)


def _stands_for(held: Input, part: Input) -> bool:
    is_read_from_it = f"{held.label}.".startswith(f"{part.label}.") or (
        not held.kind and held.form != "number" and held.via == part.kind is not None
    )
    return is_read_from_it or (held.exact and held.kind == part.kind is not None and held.axes == part.axes)


def _builders(context: Context, key: Sequence[Value]) -> list[Frame]:
    """The runs of the project's functions that give a key's text, or a piece of it."""
    evaluator, frames = context.evaluator, list[Frame]()
    pending, seen = list(key), set(key)
    for value in pending:
        following = evaluator.step(value)
        if isinstance(value, Call) and evaluator.callee(value):
            frame = evaluator.expand(value)
            following = evaluator.result(frame) if frame else None
            options = evaluator.options(following) if following else []
            if frame and all(_is_text(context, each) for each in options) and _is_for_keys(frame, options):
                frames.append(frame)
            else:
                continue
        fresh = [each for each in ([following] if following else value.children()) if each not in seen]
        if len(pending) < _MOST_VALUES and not (following is None and access_of(evaluator, value)):
            seen.update(fresh)
            pending += fresh
    return frames


def _is_for_keys(frame: Frame, results: Sequence[Value]) -> bool:
    """As against a function that picks one of a few constants, such as a language."""
    is_choice = len(results) > 1 and not any(isinstance(each, (Text, Op, Seq)) for each in results)
    return bool(results) and (not is_choice or words.mentions(frame.name, "key-helper"))


def _is_text(context: Context, made: Value) -> bool:
    if isinstance(made, Call):
        return context.evaluator.callee(made) is None and not words.mentions(made.name, "lookup")
    return isinstance(made, (Text, Seq, Map, Op, Const))


def _is_accessor(frame: Frame, operations: Sequence[Operation], lookup: Lookup) -> bool:
    stored = [each.origin.stored for each in operations if each.value is not None]
    if stored:
        given = [each for each in frame.parameters.values() if isinstance(each, Param)]
        if all(value and _is_blank(value) for value in stored):
            return (
                lookup.fills_on_miss or operations[-1].action == "fetch"
            )  # It hands out a holder for callers to fill.
        return all(value and any(is_only_packed(value, each) for each in given) for value in stored)
    results = [ending.value for ending in frame.exits if not _is_nothing(ending)]
    sources = [walk(value, 40) for value in results]
    is_search = any(isinstance(value, Element) for each in sources for value in each)
    return bool(results) and not is_search and all(not lookup.reads.isdisjoint(each) for each in sources)


def _is_blank(value: Value) -> bool:
    made = plain(value)
    is_new_object = isinstance(made, Call) and made.name[:1].isupper() and not made.arguments
    return is_new_object or (isinstance(made, (Seq, Map)) and not made.children())


def _is_nothing(ending: Exit) -> bool:
    made = plain(ending.value)
    return isinstance(made, Const) or (isinstance(made, (Seq, Map)) and not made.children())


def _operands(value: Value, stops: set[Value]) -> list[Value]:
    found, seen = [value], {value}
    for current in found:
        fresh = [child for child in current.children() if child not in seen] if current not in stops else []
        seen.update(fresh)
        found += fresh if len(found) < _MOST_VALUES else ()
    return [each for each in found if each not in stops or isinstance(each, Param)]
