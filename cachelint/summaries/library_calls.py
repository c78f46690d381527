"""A call of a library's function. It depends on its receiver and its arguments, and on nothing else."""

from typing import TYPE_CHECKING

from cachelint import words
from cachelint.flow.values import (
    Attr,
    Call,
    Item,
    Param,
    written_name,
)
from cachelint.summaries import ambient, frameworks
from cachelint.summaries.dependency import Dependencies, Dependency, derived, extended, merged

if TYPE_CHECKING:
    from cachelint.summaries.dependencies import DependencyReader

CONVERSIONS = words.LISTS["conversion"]
"""Calls whose result is their argument or receiver in another representation."""


def result(reader: "DependencyReader", call: Call) -> Dependencies:
    if (by_framework := frameworks.of_view_method(reader, call)) is not None:
        return merged(
            (*by_framework, *derived(each for each in reader.given_to(call) if each.path != ("request",)))
        )
    receiver = reader.read(call.receiver or call.func)
    if call.name in CONVERSIONS:
        subject = receiver or (reader.read(call.args[0]) if call.args else ())
        if not reader.read_all(call.arguments[not receiver and bool(call.args) :]):
            return subject
    if receiver and all(each.direct for each in receiver) and not call.arguments:
        if call.receiver and not (call.name == "get" and receiver[0].source == "context"):
            return extended(receiver, call.name, call)  # `user.get_id()` reads a part, like `user.id`
        if receiver[0].source == "context":
            return tuple(each._replace(value=call) for each in receiver)
    if not receiver and not call.arguments:
        if getter := ambient.by_name(reader.evaluator, f"{call.name}()", call, call.receiver is None):
            return getter
    if call.receiver is None and isinstance(reader.evaluator.reduce(call.func), (Param, Item)):
        receiver = tuple(each._replace(called=each.direct) for each in receiver)
    return derived(merged((*receiver, *reader.given_to(call), *_hidden_behind(reader, call))))


def _hidden_behind(reader: "DependencyReader", call: Call) -> Dependencies:
    if call.name.lstrip("_") in words.LISTS["next-handler"] and call.arguments:
        if isinstance(reader.evaluator.reduce(call.func), (Param, Attr)):
            return (Dependency("handler", (f"{call.name}()",), call),)
    table, objects, _ = f".{written_name(call.func)}".partition(".objects.")
    return (
        (Dependency("database", (table[1:] or call.frame.name.partition(".")[0],), call),) if objects else ()
    )
