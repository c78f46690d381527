"""Small questions about traced values that several readers here ask."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence

from cachelint import words
from cachelint.flow.values import (
    Attr,
    Call,
    Choice,
    Const,
    Element,
    Entry,
    Global,
    Item,
    Named,
    Op,
    Param,
    Present,
    Seq,
    Spread,
    Value,
    plain,
    walk,
)
from cachelint.summaries import arguments, containers, texts
from cachelint.summaries.evaluator import Evaluator

_MOST_SOURCES = 400
FILTER_NAME = re.compile(r"filter|where|condition|clause|expr|criteria|predicate|constraint")
EMBEDDING = re.compile(r"embed|vector|(^|_)q?(vec|emb)s?($|_)|^encode$|^query_texts$", re.IGNORECASE)
EACH = "Each"
"""The operator that joins the filters of searches whose results are merged."""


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


def is_setting(value: Value) -> bool:
    """`get_settings().name`, which is the same for every caller however it is worked out."""
    made = plain(value)
    read = made.func if isinstance(made, Call) and not made.arguments else made
    source = plain(read.base) if isinstance(read, Attr) else None
    is_loaded = isinstance(source, Call) and not source.arguments and source.receiver is None
    return (
        source is not None
        and is_loaded
        and words.words(name_of(source))[-2:] in (("get", "settings"), ("get", "config"))
    )


def column_of(evaluator: Evaluator, value: Value) -> str:
    """The field that `"a"`, `Chunk.a`, `Chunk.meta["a"].astext`, `Tag("a")` or `col(Chunk.a)` stands for."""
    for _ in range(8):
        if (text := texts.literal(evaluator, value)) is not None:
            return text
        while isinstance(value, (Named, Present)) and getattr(value, "scope", "local") in (
            "local",
            "parameter",
        ):
            value = value.value
        if isinstance(value, Item):
            value = value.index
        elif isinstance(value, Seq) and value.items:
            value = value.items[-1]
        elif isinstance(value, Call) and (value.args or value.receiver):
            value = (
                value.args[0]
                if value.args and not (value.name == "cast" and len(value.args) == 1)
                else value.func
            )
        elif isinstance(value, Attr) and value.name.startswith(("astext", "as_", "cast")):
            value = value.base
        else:
            break
    return name_of(value)


def members(evaluator: Evaluator, value: Value) -> list[Value]:
    found = containers.items(evaluator, value)
    return [value] if found is None else [m.value if isinstance(m, Spread) else m for m in found]


def each(parts: Sequence[Sequence[Value]], at: Value) -> Value:
    merged: Op = Op(EACH, [Seq(part).like(at) for part in parts]).like(at)
    return merged


def words_in(evaluator: Evaluator, values: Sequence[Value]) -> str:
    """The constant text and the names of the calls that the values are made of."""
    parts = (part for value in values for part in sources(evaluator, value))
    return " ".join(
        str(p.value) if isinstance(p, Const) else p.name for p in parts if isinstance(p, (Const, Call))
    )


def subjects_of(test: Value) -> Iterator[Value]:
    """What a condition is about: `x`, for `not x`, `len(x) == 0` and `any(k in x for k in ...)`."""
    made = plain(test)
    if isinstance(made, Op) or (isinstance(made, Call) and made.name in ("len", "isinstance", "bool", "any")):
        for part in made.args if isinstance(made, Call) else made.operands:
            yield from subjects_of(part)
    elif isinstance(test, (Seq, Spread)):
        for part in test.children():
            yield from subjects_of(part)
    else:
        yield test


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


def outside_loop(tests: Sequence[Value], member: Value) -> list[Value]:
    """Without a comprehension's own iterable, and the tests on its element."""
    looped = [part.base for part in walk(member, 60) if isinstance(part, Element)]
    return [t for t in tests if t not in looped and not any(isinstance(p, Element) for p in walk(t, 12))]
