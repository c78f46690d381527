"""Small questions about traced values that several readers here ask."""

import ast
from collections.abc import Callable, Iterator, Sequence

from cachelint.flow.values import (
    Call,
    Choice,
    Const,
    Entry,
    Global,
    Item,
    Named,
    Param,
    Present,
    Spread,
    Value,
)
from cachelint.summaries import arguments, texts
from cachelint.summaries.evaluator import Evaluator

_MOST_SOURCES = 400


def name_of(value: Value) -> str:
    """The last name in the expression: `b` for `a.b`, `a["b"]` and `a.b()`."""
    while isinstance(value, Present):
        value = value.value
    if isinstance(value, Item) and isinstance(value.index, Const):
        return str(value.index.value)
    return str(getattr(value, "name", "") or getattr(value, "dotted", "").rpartition(".")[2])


def written(value: Value) -> str:
    """Short enough for a message."""
    if isinstance(value, (Named, Param, Global)) or not isinstance(value.node, ast.expr):
        return name_of(value) or "value"
    text = ast.unparse(value.node)
    return text if len(text) <= 50 else name_of(value) or "value"


def perhaps(value: Value, tests: Sequence[Value]) -> Value:
    """The value, or None unless `tests` hold."""
    if not tests:
        return value
    choice: Choice = Choice([value, Const(None).like(value)], tests).like(value)
    return choice


def by_name(evaluator: Evaluator, entries: Sequence[Entry]) -> dict[str, Value]:
    """The entries with constant keys. Those that may be absent may be None."""
    found: dict[str, Value] = {}
    for key, value, tests in entries:
        if (name := texts.literal(evaluator, key)) is not None:
            found[name] = perhaps(value, tests)
    return found


def named_arguments(evaluator: Evaluator, call: Call, positional: Sequence[str] = ()) -> dict[str, Value]:
    """Positions with no known name are called "0", "1" and so on."""
    found = {}
    for number, value in enumerate(call.args):
        is_known = number < len(positional) and not isinstance(value, Spread)
        found[positional[number] if is_known else str(number)] = value
    return found | by_name(evaluator, arguments.keyword_entries(evaluator, call))


def unseen_keywords(evaluator: Evaluator, call: Call) -> list[Value]:
    return [entry.value for entry in arguments.keyword_entries(evaluator, call) if entry.key is None]


def sources(
    evaluator: Evaluator, value: Value, stop: Callable[[Value], bool] = lambda _: False
) -> Iterator[Value]:
    """The value and all that it was made from, nearest first, through helpers and constants."""
    found, seen = [value], {value}
    for current in found:
        yield current
        if len(found) < _MOST_SOURCES and not stop(current):
            following = evaluator.step(current)
            parts = current.options if isinstance(current, Choice) else current.children()
            for part in parts if following is None else [following]:
                if part not in seen:
                    seen.add(part)
                    found.append(part)


def comes_from(evaluator: Evaluator, value: Value, source: Value) -> bool:
    return any(part is source for part in sources(evaluator, value))
