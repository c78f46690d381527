"""Binding a call's arguments to a function's parameters."""

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Call,
    Const,
    Entry,
    Function,
    Item,
    Map,
    Named,
    Param,
    Seq,
    Spread,
    Value,
    either,
)
from cachelint.summaries import containers

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator


def declared(arguments: ast.arguments) -> Iterator[tuple[ast.arg, ast.expr | None]]:
    """Each named parameter with its default."""
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + list(arguments.defaults)
    yield from zip(positional, defaults, strict=True)
    yield from zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)


def keyword_entries(evaluator: "Evaluator", call: Call) -> list[Entry]:
    """Everything passed by keyword, with `**mappings` opened where their entries are known."""
    found = [entry for spread in call.spreads for entry in containers.entries_or_whole(evaluator, spread)]
    return found + [Entry(Const(name).like(value), value) for name, value in call.keywords.items()]


def passed_by_name(evaluator: "Evaluator", run: Frame, stand_in: Value) -> dict[str, Value]:
    """For a function that is given the arguments of `run`: those that reach its `**kwargs`.

    They are the keyword-only ones, and any whose name it spells out, as in `kwargs["tenant_id"]`.
    """
    definition = evaluator.definition(stand_in) if isinstance(stand_in, Function) else None
    if definition is None or definition.args.kwarg is None or run.function is None:
        return {}
    names: set[object] = {each.arg for each in evaluator.definition(run.function).args.kwonlyargs}
    names.update(node.value for node in ast.walk(definition) if isinstance(node, ast.Constant))
    return {name: value for name, value in run.parameters.items() if name in names}


def bind_symbols(frame: Frame, function: Function, arguments: ast.arguments) -> None:
    """For a function traced with no caller: each parameter stands for whatever may be passed."""
    for number, (parameter, default) in enumerate(declared(arguments)):
        if number == 0 and function.receiver is not None:
            frame.parameters[parameter.arg] = function.receiver
        else:
            frame.parameters[parameter.arg] = Param(parameter.arg, parameter.annotation, default).at(
                parameter, frame
            )
    for rest in (arguments.vararg, arguments.kwarg):
        if rest is not None:
            frame.parameters[rest.arg] = Param(rest.arg).at(rest, frame)


def bind_call(
    evaluator: "Evaluator", frame: Frame, function: Function, arguments: ast.arguments, call: Call
) -> None:
    positional = [*([function.receiver] if function.receiver else []), *call.args]
    keywords = keyword_entries(evaluator, call)
    by_position = len(arguments.posonlyargs) + len(arguments.args)
    for number, (parameter, default) in enumerate(declared(arguments)):
        given: Value | None = None
        if number < by_position and positional and not isinstance(positional[0], Spread):
            given = positional.pop(0)
        elif matching := [entry for entry in keywords if _is_named(evaluator, entry, parameter.arg)]:
            keywords = [entry for entry in keywords if entry not in matching]
            given = matching[-1].value
            if matching[-1].tests and default is not None:
                given = either([_default(evaluator, frame, parameter, default), given], matching[-1].tests)
        elif number < by_position and positional and default is None:
            given = positional[0].children()[0]
        elif unseen := [entry.value for entry in keywords if entry.key is None]:
            given = Item(unseen[-1], Const(parameter.arg).like(call)).like(unseen[-1])
        if given is None:
            given = _default(evaluator, frame, parameter, default)
        named: Named = Named(parameter.arg, given, "parameter").like(given)
        named.annotation = (parameter.annotation, frame) if parameter.annotation else None
        frame.parameters[parameter.arg] = named
    if arguments.vararg:
        rest = Seq(positional).like(call)
        frame.parameters[arguments.vararg.arg] = Named(arguments.vararg.arg, rest, "parameter").like(call)
    if arguments.kwarg:
        rest = Map(keywords).like(call)
        frame.parameters[arguments.kwarg.arg] = Named(arguments.kwarg.arg, rest, "parameter").like(call)


def _is_named(evaluator: "Evaluator", entry: Entry, name: str) -> bool:
    key = entry.key and evaluator.reduce(entry.key)
    return isinstance(key, Const) and key.value == name


def _default(evaluator: "Evaluator", frame: Frame, parameter: ast.arg, default: ast.expr | None) -> Value:
    # An identity left to its default stays a symbol, so that "may be absent" is not lost in a constant.
    if default is None or (isinstance(default, ast.Constant) and evaluator.vocabulary.kind(parameter.arg)):
        symbol: Param = Param(parameter.arg, parameter.annotation, default).at(parameter, frame)
        symbol.omitted = True
        return symbol
    return evaluator.evaluate(default, Frame(frame.path, frame.name, "process", frame.function))
