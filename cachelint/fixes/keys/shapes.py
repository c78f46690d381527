"""The text of a key with a hole for each input, and whether two such shapes can name one entry."""

import ast
import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum
from typing import Generic, TypeVar

from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Class,
    Const,
    Element,
    External,
    Instance,
    Item,
    Map,
    Op,
    Seq,
    Spread,
    Text,
    Value,
)
from cachelint.summaries import containers
from cachelint.summaries.evaluator import Evaluator

T = TypeVar("T")
HOLE, MARK, WILDCARD = "\0", "\1", "\2"
"""An input; the expression that a fix would wrap; the `*` of a scan's pattern."""

_WORD = re.compile(r"[^\W_]+")
_FIELD = re.compile(r"\{[^{}]*\}")
_TEXT_METHODS = frozenset(
    "encode decode lower upper casefold strip lstrip rstrip replace hexdigest digest format".split()
)
_CASES: dict[str, Callable[[str], str]] = {"lower": str.lower, "casefold": str.casefold, "upper": str.upper}
_TEXT_FUNCTIONS = re.compile(
    r"builtins\.(str|repr|hash|tuple|sorted|frozenset|dict)$|(hashlib|hmac|zlib|base64|xxhash|urllib\.parse)\."
    r"|.*(dumps|uuid5|slugify|force_str|force_bytes|key)$"
)
_MOST_SHAPES = 24
_MOST_DEPTH = 30


class Speller:
    """Reads values as shapes. `literals` collects the expressions that give them their text."""

    def __init__(
        self,
        evaluator: Evaluator,
        builder: str,
        marked: Collection[Value] = (),
        configured: Callable[[Value], Sequence[Value]] = lambda _: (),
    ) -> None:
        self.literals: dict[ast.AST, str] = {}
        self._evaluator = evaluator
        self._builder = builder
        self._marked = marked
        self._configured = configured
        self._known: dict[Value, list[str]] = {}

    def shapes(self, value: Value, depth: int = 0) -> list[str]:
        if value not in self._known:
            self._known[value] = [HOLE]
            is_deep = depth >= _MOST_DEPTH
            found = list(dict.fromkeys(self._start(value) if is_deep else self._shapes(value, depth + 1)))
            self._known[value] = _at_most(_MOST_SHAPES, found) or [HOLE]
        return self._known[value]

    def _start(self, value: Value) -> Iterable[str]:
        """A key that grows in many steps got its prefix in the first, which lies deepest."""
        seen = set()
        while (made := self._evaluator.reduce(value)) not in seen:
            seen.add(made)
            if isinstance(made, (Choice, Text, Op)) and made.children():
                value = made.children()[0]
        return [each + HOLE for each in self._shapes(made, 0)] if isinstance(made, Const) else []

    def _shapes(self, value: Value, depth: int) -> Iterable[str]:
        for made in self._evaluator.steps(value):
            if made in self._marked:
                return [MARK]
            if isinstance(made, Call) and made.name == self._builder and made.args:
                return [f"sk1:{each}" for each in self.shapes(made.args[0], depth)]
        if isinstance(made, Const) and type(made.value) in (str, bytes, int):
            text = made.value.decode("latin-1") if isinstance(made.value, bytes) else str(made.value)
            self.literals[made.node] = self.literals.get(made.node, "") + f" {text}"
            return [text]
        if isinstance(made, Choice):  # `prefix or "doc"`, where nothing gives a prefix.
            if given := [each for each in made.options if not self._is_unset(each)]:
                return [shape for option in given for shape in self.shapes(option, depth)]
        if options := alternatives(self._evaluator, made) or self._configured(made):
            return [shape for option in options for shape in self.shapes(option, depth)]
        if isinstance(made, Text) or (isinstance(made, Op) and made.operator == "Add"):
            return self._joined(made.children(), "", depth)
        if isinstance(made, Op) and made.operator in ("Repr", "Format", "Slice"):
            return self.shapes(made.operands[0], depth)
        if isinstance(made, Seq):
            return (f"({each})" for each in self._joined(made.items, ",", depth))
        if isinstance(made, Call) and made.receiver and made.name in _TEXT_METHODS:
            shapes = self.shapes(made.receiver, depth)
            if made.name == "replace" and made.args[1:] and shapes == [HOLE]:  # One prefix for another.
                prefixes = (each for each in self.shapes(made.args[1], depth) if has_text(each))
                return [each + HOLE for each in prefixes if not each[-1].isalnum()]
            if made.name == "format":  # The tracer fills in only the templates that it knows.
                return [_FIELD.sub(HOLE, each) for each in shapes]
            return list(map(_CASES.get(made.name, str), shapes))
        if isinstance(made, Attr) and made.name == "__name__":
            if isinstance(cls := self._evaluator.reduce(made.base), Class):
                return [cls.name.rpartition(".")[2]]
        # A digest tells nothing of its input's text, unless that holds words of its own.
        parts = [each for each in self._ingredients(made) if any(map(has_text, self.shapes(each, depth)))]
        if isinstance(made, Map) or getattr(made, "name", "") == "dict":  # It may be written out sorted.
            parts.sort(key=lambda each: self.shapes(each, depth))
        is_conversion = isinstance(made, Call) and made.name == "str"
        joined = self._joined(parts, ",", depth) if parts else []
        return joined if is_conversion else (f"<{each}>" for each in joined)

    def _is_unset(self, value: Value) -> bool:
        given = self._configured(self._evaluator.reduce(value))
        return bool(given) and all(isinstance(each, Const) and each.value is None for each in given)

    def _ingredients(self, made: Value) -> Sequence[Value]:
        if isinstance(made, Call) and made.name == "dict" and made.keywords:
            return [*(Const(name).like(made) for name in made.keywords), *made.arguments]
        if isinstance(made, Call) and isinstance(target := self._evaluator.reduce(made.func), External):
            return made.arguments if _TEXT_FUNCTIONS.match(target.dotted) else ()
        if isinstance(made, Instance) and made.call:
            return made.call.arguments
        return made.children() if isinstance(made, (Map, Changed)) else ()

    def _joined(self, parts: Sequence[Value], separator: str, depth: int) -> list[str]:
        found: list[list[str]] = [[]]
        for part in parts:
            shapes = _at_most(_MOST_SHAPES // len(found), self.shapes(part, depth))
            found = [[*before, shape] for before, shape in itertools.product(found, shapes)]
        return [separator.join(each) for each in found]


def _at_most(count: int, shapes: list[str]) -> list[str]:
    """Too many are stood for by the start that they share, which is what a scan or a delete would know."""
    if len(shapes) <= count:
        return shapes
    return [os.path.commonprefix(shapes).rstrip(HOLE) + HOLE]  # noqa: RUF071


def alternatives(evaluator: Evaluator, made: Value) -> Sequence[Value]:
    """What a choice, or a loop's variable, may be; empty for anything else."""
    if isinstance(made, Choice):
        return made.options
    if isinstance(made, Spread):
        return [made.value]
    if isinstance(made, Element):
        return containers.items(evaluator, made.base) or ()
    if isinstance(made, Item) and isinstance(row := evaluator.reduce(made.base), Element):
        position, rows = evaluator.constant(made.index), evaluator.reduce(row.base)
        if isinstance(rows, Call) and rows.name in ("zip", "enumerate") and isinstance(position, int):
            position -= rows.name == "enumerate"
            return [Element(each).like(made) for each in rows.args[position : position + 1]]
    return ()


def words_in(shape: str) -> list[str]:
    return _WORD.findall(shape)


def has_text(shape: str) -> bool:
    return MARK in shape or _WORD.search(shape) is not None


class Likeness(Enum):
    SAME = "their entries are among ours"
    MAYBE = "their inputs could make them ours"
    OPAQUE = "they are given a whole key, which could be ours"
    OTHER = "they are different"


def likeness(ours: str, theirs: str) -> tuple[Likeness, list[str]]:
    """Also the words of ours that an input of theirs would have to spell."""
    if ours == theirs:
        return Likeness.SAME, []
    if (filled := _fillings(ours, theirs)) is not None and theirs != WILDCARD:
        if not has_text(ours) and has_text(theirs):
            return Likeness.OTHER if ours == HOLE else Likeness.MAYBE, []
        if all(each == HOLE or HOLE not in each for each in filled):
            return Likeness.SAME, []
        # `doc:{}:lock` is another key than `doc:{}`, but `doc:{}:{}` may be the same one.
        return Likeness.OTHER if any(
            HOLE in each and has_text(each) for each in filled
        ) else Likeness.MAYBE, []
    if (filled := _fillings(theirs, ours)) is None:
        return Likeness.OTHER, []
    needed = [each for each in filled if has_text(each)]
    is_whole = needed and (theirs == HOLE or any(HOLE in each for each in needed))
    return Likeness.OPAQUE if is_whole else Likeness.MAYBE, needed


def covers(general: str, specific: str) -> bool:
    return _fillings(general, specific) is not None


def _fillings(general: str, specific: str) -> Sequence[str] | None:
    match = _pattern(general).fullmatch(specific)
    return match.groups() if match else None


@functools.lru_cache(maxsize=4096)
def _pattern(shape: str) -> re.Pattern[str]:
    # Past a few holes, one stands for the rest, which bounds the backtracking.
    pieces = re.escape(shape).replace(WILDCARD, ".*").split(HOLE)
    return re.compile("(.+)".join(pieces if len(pieces) <= 8 else [*pieces[:7], pieces[-1]]), re.DOTALL)


class ByShape(Generic[T]):
    """Finds the items whose shapes may be like a given one, without comparing it with them all."""

    def __init__(self, items: Iterable[tuple[T, Iterable[str]]]) -> None:
        self._with_word: dict[str, list[T]] = defaultdict(list)
        self._by_rarest: dict[str, list[T]] = defaultdict(list)
        pairs = [(item, words_in(shape)) for item, shapes in items for shape in shapes]
        for item, words in pairs:
            for word in {*words, ""}:
                self._with_word[word].append(item)
        for item, words in pairs:
            self._by_rarest[self._rarest(words)].append(item)

    def near(self, shapes: Iterable[str]) -> list[T]:
        found: list[T] = []
        for shape in shapes:
            words = words_in(shape)
            found += self._with_word.get(self._rarest(words), ()) if shape != HOLE else ()
            found += (item for word in ("", *words) for item in self._by_rarest.get(word, ()))
        return list(dict.fromkeys(found))

    def _rarest(self, words: Sequence[str]) -> str:
        return min(words, key=lambda word: len(self._with_word.get(word, ())), default="")
