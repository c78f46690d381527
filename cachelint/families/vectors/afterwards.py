"""Python code that picks the caller's own entries out of a search's results."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.vectors.facts import PRINCIPALS
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.held import Mark
from cachelint.families.vectors.values import name_of
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Element,
    Function,
    Global,
    Item,
    Named,
    Op,
    Value,
    plain,
    walk,
)
from cachelint.summaries.access import access_of

_COMPARING = frozenset({"Eq", "NotEq", "In", "NotIn"})
_CHECKING = re.compile(
    r"^_?(can_|may_|has_(access|perm)|is_(allowed|visible|owne|authori|accessible|permitted)|owns|owned_by|belongs"
    r"|allows?$|check_(access|perm)|filter|where$|startswith$|only_|restrict)|(^|_)(visible|readable)_(to|by)$"
)
_NARROWING = re.compile(r"filter|own|mine|visible|allow|keep|only|restrict")


class Check(NamedTuple):
    event: Value
    entry: Value
    """The side that comes from the results."""
    mark: Mark


def depends_on(context: Context, source: Value) -> Callable[[Value], bool]:
    """A test for what was made from `source`, or fetched from the cursor that ran it."""
    # Only the calls that lead to the source are opened; any other result is taken to come from its arguments.
    leading = {frame.call for frame in source.frame.chain()}
    known = {source: True}

    def depends(value: Value) -> bool:
        if value not in known:
            known[value] = False
            is_opened = value in leading or (isinstance(source, Named) and isinstance(value, (Attr, Global)))
            inner = context.evaluator.step(value) if is_opened else None
            parts = [inner] if inner else value.options if isinstance(value, Choice) else value.children()
            known[value] = (isinstance(value, Changed) and value.change is source) or any(map(depends, parts))
        return known[value]

    return depends


def checks(
    context: Context,
    reader: FilterReader,
    events: Sequence[Value],
    is_result: Callable[[Value], bool],
    depth: int = 0,
) -> Iterator[Check]:
    guards = {guard.test for event in events for guard in event.guards[-2:]}
    tests = {plain(part) for test in guards for part in walk(test, 3)}
    for event in events:
        if isinstance(event, Op) and event.operator in _COMPARING:
            yield from _compared(context, reader, event, event.operands, is_result)
        elif isinstance(event, Call):
            if (event in tests or _CHECKING.search(event.name)) and not _is_discarded(context, event):
                sides = [*event.arguments, *([event.receiver] if event.receiver else [])]
                yield from _compared(context, reader, event, sides, is_result)
            if depth < 2 and (inner := _given_results(context, event, is_result)):
                yield from checks(context, reader, inner, is_result, depth + 1)


def _is_discarded(context: Context, call: Call) -> bool:
    """`query.where(...)` as a statement of its own gives a new query to no one."""
    if (key := (_is_discarded, call.frame)) not in context.notes:
        parts = (part for value in call.frame.variables.values() for part in walk(value, 4))
        context.notes[key] = {part.change for part in parts if isinstance(part, Changed)}
    return call in context.notes[key]


def _compared(
    context: Context,
    reader: FilterReader,
    event: Value,
    sides: Sequence[Value],
    is_result: Callable[[Value], bool],
) -> Iterator[Check]:
    entries = [side for side in sides if is_result(side)]
    if not entries:
        return
    others = [side for side in sides if side not in entries]
    given = reader.read_all(others).marks
    marks = [mark for mark in given if mark.kind in PRINCIPALS]
    access = access_of(context.evaluator, plain(entries[0]))
    kind = reader.kind_of(access.name) if access else ""
    if access and kind and not any(not mark.listed for mark in marks):
        marks = [
            mark._replace(kind=kind, field=access.name)
            for mark in given[:1]
            if not marks or kind in PRINCIPALS
        ] or marks
    if marks:
        yield Check(event, entries[0], min(marks, key=lambda mark: mark.listed))


def _given_results(context: Context, call: Call, is_result: Callable[[Value], bool]) -> Sequence[Value]:
    """The events of a helper that is handed the results, or of the function given to `filter`."""
    if not any(is_result(value) for value in call.arguments):
        return ()
    if call.name == "filter" and len(call.args) == 2 and isinstance(plain(call.args[0]), Function):
        call = Call(call.args[0], [Element(call.args[1]).like(call)]).like(call)
    elif not any(_may_name_caller(context, value) for value in call.arguments) and not _NARROWING.search(
        call.name
    ):
        return ()
    frame = context.evaluator.expand(call)
    return frame.events if frame else ()


def _may_name_caller(context: Context, value: Value) -> bool:
    return any(context.evaluator.vocabulary.kind(name_of(part)) for part in walk(value, 3))


def by_open_fields(event: Value) -> Value | None:
    """The mapping, for a comparison such as `row[k] == v` in a loop over `filters.items()`."""
    if not isinstance(event, Op) or event.operator not in ("Eq", "NotEq"):
        return None
    for side in map(plain, event.operands):
        if isinstance(side, Item):
            looped = (part.base for part in walk(side, 5) if isinstance(part, Element))
            for iterable in looped:
                if isinstance(iterable, Call) and iterable.name == "items" and iterable.receiver:
                    return iterable.receiver
    return None
