"""A filter or statement that is put together as a string, laid out flat with a marker for each hole."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cachelint.families.vectors.values import outside_loop
from cachelint.flow.values import Call, Choice, Const, Element, Op, Spread, Text, Value
from cachelint.summaries import containers, texts
from cachelint.summaries.evaluator import Evaluator

HOLE = re.compile(r"\0(\d+)\0")
_MOST_PIECES = 300
_CLAUSE = re.compile(r"(?i)\s*(and|or|where|(\w+ )?join|order|group|having|limit|offset)\b")
# Calls that hand on the string they are given, or are called on.
_WRAPPERS = frozenset(
    {"text", "SQL", "dedent", "cleandoc", "Query", "FilterExpression", "RawSQL", "prepare", "SimpleStatement"}
)
_DECORATIONS = frozenset(
    "strip lstrip rstrip bindparams columns sort_by return_fields return_field paging dialect timeout".split()
)
HANDS_ON_TEXT = _WRAPPERS | _DECORATIONS


class Piece(NamedTuple):
    value: Value
    within: Value
    """The string that it was written into."""


class Expression(NamedTuple):
    text: str
    holes: list[Piece]

    def holes_in(self, text: str) -> list[Value]:
        return [self.holes[int(number)].value for number in HOLE.findall(text)]

    def has_placeholder(self, name: str) -> bool:
        return bool(re.search(rf"[:(@$]{re.escape(name)}\b", self.text))

    def hole(self, marker: str) -> Value | None:
        return next(iter(self.holes_in(marker)), None)


Excuses = Callable[[Sequence[Value]], bool]


def variants(evaluator: Evaluator, value: Value, excuses: Excuses) -> list[Expression]:
    """The longest text that it can be and, if that differs, the shortest. Excused branches stay long."""
    longest, shortest = flatten(evaluator, value, lambda _: True), flatten(evaluator, value, excuses)
    return [longest] if longest.text == shortest.text else [longest, shortest]


def flatten(evaluator: Evaluator, value: Value, takes_longest: Excuses | None = None) -> Expression:
    """With nothing to choose by, the text of every branch, which tells what may be there."""
    text = ""
    holes: list[Piece] = []
    for piece in _Flattener(evaluator, takes_longest).pieces(value, value):
        made = evaluator.reduce(piece.value)
        if isinstance(made, Const):
            text += "" if made.value is None else str(made.value).replace("\0", "")
        else:
            text += f"\0{len(holes)}\0"
            holes.append(piece)
    return Expression(text, holes)


class _Flattener:
    def __init__(self, evaluator: Evaluator, takes_longest: Excuses | None) -> None:
        self._evaluator = evaluator
        self._takes_longest = takes_longest
        self._known: dict[Value, list[Piece]] = {}

    def pieces(self, value: Value, within: Value) -> list[Piece]:
        made = self._evaluator.reduce(value)
        if made not in self._known:
            self._known[made] = []
            self._known[made] = self._opened(made, within)[:_MOST_PIECES]
        return self._known[made] or [Piece(value, within)]

    def _opened(self, made: Value, within: Value) -> list[Piece]:
        if isinstance(made, Text) or (isinstance(made, Op) and made.operator == "Add"):
            return [piece for part in made.children() for piece in self.pieces(part, made)]
        if isinstance(made, Spread):
            return self._perhaps(made, within)
        if isinstance(made, Element):
            members = containers.items(self._evaluator, made.base) or ()
            return [piece for member in members for piece in self.pieces(member, within)]
        if isinstance(made, Choice):
            return self._branches(made, within)
        if not isinstance(made, Call):
            return []
        if made.name in _WRAPPERS and made.args:
            return self.pieces(made.args[0], within)
        if made.name in _DECORATIONS and made.receiver:
            inner = self.pieces(made.receiver, within)
            return inner if len(inner) > 1 or texts.literal(self._evaluator, inner[0].value) else []
        return self._composed(made, within) if made.name == "format" and made.receiver else []

    def _perhaps(self, member: Spread, within: Value) -> list[Piece]:
        """One of the parts that are joined. In place of a condition that is left out stands a true one."""
        inner = self.pieces(member.value, within)
        tests = outside_loop(member.tests, member.value)
        if not tests or self._takes_longest is None or self._takes_longest(tests):
            return inner
        is_clause = _CLAUSE.match("".join(self._constants(inner)))
        return [Piece(Const("" if is_clause else "true").like(member), within)]

    def _constants(self, pieces: Sequence[Piece]) -> list[str]:
        return [text for piece in pieces if isinstance(text := self._evaluator.constant(piece.value), str)]

    def _branches(self, choice: Choice, within: Value) -> list[Piece]:
        branches = [self.pieces(option, within) for option in choice.options]
        branches.sort(key=lambda branch: (-sum(map(len, self._constants(branch))), -len(branch)))
        is_text = (isinstance(self._evaluator.reduce(p.value), Const) for branch in branches for p in branch)
        if not any(is_text):
            return []  # One hole, under the name by which the code may have checked it.
        if self._takes_longest:
            return branches[0 if self._takes_longest(choice.tests or choice.options[:1]) else -1]
        found = list(branches[0])
        for branch in branches[1:]:
            seen = {piece.value for piece in found}
            if new := [piece for piece in branch if piece.value not in seen]:
                found += [Piece(Const(" ").like(choice), within), *new]
        return found

    def _composed(self, call: Call, within: Value) -> list[Piece]:
        """psycopg's `SQL("...").format(...)`."""
        assert call.receiver is not None
        pattern = flatten(self._evaluator, call.receiver)
        filled = None if pattern.holes else texts.from_format(pattern.text, call)
        return self.pieces(filled, within) if filled else []
