"""Which scopes of a filter hold on every path, and which a branch can leave out."""

import re
from collections.abc import Callable, Sequence

from cachelint import words
from cachelint.families.vectors import syntax
from cachelint.families.vectors.facts import PRINCIPALS
from cachelint.families.vectors.held import OPTIONAL, UNRESTRICTED, Held, all_of, one_of
from cachelint.families.vectors.values import name_of, subjects_of
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Map,
    Named,
    Op,
    Seq,
    Spread,
    Text,
    Value,
    plain,
    walk,
)
from cachelint.summaries import containers, texts
from cachelint.summaries.evaluator import Evaluator

STRUCTURES = (Map, Seq, Text, Changed, Choice, Spread, Op)


class Branches:
    def __init__(self, evaluator: Evaluator, read: Callable[[Value], Held]) -> None:
        self._evaluator, self._read = evaluator, read

    def excuses(self, tests: Sequence[Value]) -> bool:
        """Whether a branch on these is about a privileged caller, or about something that is always there."""
        return any(map(self._excuses, tests))

    def choice(self, choice: Choice) -> Held:
        options = [self._read(option) for option in choice.options]
        if choice.fallback:
            if self._always_holds(choice.options[0]):
                return options[0]
            options[:-1] = [option.insisted_on() for option in options[:-1]]
        if (taken := self._beside_omitted(choice, options)) is not None:
            return taken
        are_values = not any(mark.field for held in options for mark in held.marks)
        kept = [
            held
            for option, held in zip(choice.options, options, strict=True)
            if not self._is_stand_in(option, are_values)
        ]
        return self._under(choice.tests, one_of(kept, OPTIONAL), all_of(kept)) if kept else Held()

    def _beside_omitted(self, choice: Choice, options: Sequence[Held]) -> Held | None:
        """In `a if allowed else b`, a caller that passes no `allowed` gets the scope of `b`."""
        tested = all_of(self._read(subject) for test in choice.tests for subject in subjects_of(test)).marks
        omitted = {mark.source.label for mark in tested if mark.source.omitted}
        rest = [held for held in options if omitted.isdisjoint(mark.source.label for mark in held.marks)]
        is_scoped = all(any(mark.kind in PRINCIPALS for mark in held.firm) for held in rest)
        return one_of(rest, OPTIONAL) if 0 < len(rest) < len(options) and is_scoped else None

    def _is_stand_in(self, option: Value, are_values: bool) -> bool:
        """In `tenant or "demo"` and `tenant or config.tenant`, it picks other entries and not all of them."""
        if re.fullmatch(r"(?i)(?!(true|all|1)$)[\w-]+", texts.literal(self._evaluator, option) or ""):
            return True
        read = plain(option)
        return are_values and isinstance(read, Attr) and words.is_settings(name_of(read.base))

    def weakest(self, value: Value) -> Value:
        """What it is made as: of several forms, one with no scope."""
        made = self._evaluator.reduce(value)
        options = made.options if isinstance(made, Choice) else ()
        return next((self._evaluator.reduce(each) for each in options if not self._read(each).firm), made)

    def perhaps(self, held: Held, tests: Sequence[Value]) -> Held:
        return self._under(tests, held.loosened(OPTIONAL), held) if tests else held

    def _under(self, tests: Sequence[Value], loose: Held, taken: Held) -> Held:
        """`loose`, with those scopes of `taken` back that the tests never really leave out."""
        if all(not mark.gap or not mark.kind for mark in loose.marks):
            return loose
        gaps: dict[str, str] = {}
        for test in tests:
            tested = all_of(map(self._read, subjects_of(test))).marks
            if syntax.is_privileged(walk(test, 8)):
                gaps |= {mark.source.label: "" for mark in taken.firm}
            elif self._excuses(test):
                gaps |= {mark.source.label: "" for mark in tested}
            elif isinstance(test, Op) and test.operator in ("Is", "IsNot"):
                # An empty allow-list is not None, so it still applies.
                gaps |= {mark.source.label: UNRESTRICTED for mark in tested if mark.listed}
            else:
                # Nor does a test on the mapping that holds it ask whether it is empty.
                holders = (s for s in subjects_of(test) if containers.entries(self._evaluator, s))
                inside = all_of(map(self._read, holders)).marks
                gaps |= {mark.source.label: mark.gap for mark in inside if mark.gap == UNRESTRICTED}
        firm = {mark.source.label for mark in taken.firm}
        marks = (
            m._replace(gap=gaps.get(m.source.label, m.gap))
            if m.source.label in firm and m.gap == OPTIONAL
            else m
            for m in loose.marks
        )
        return loose._replace(marks=tuple(marks))

    def _excuses(self, test: Value) -> bool:
        return syntax.is_privileged(walk(test, 8)) or any(map(self._always_holds, subjects_of(test)))

    def _always_holds(self, value: Value) -> bool:
        firm = [mark for mark in self._read(value).firm if not mark.listed]
        made = self._evaluator.reduce(value)
        if isinstance(made, STRUCTURES) or (isinstance(made, Call) and made.name[:1].isupper()):
            if isinstance(made, Seq) and all(isinstance(item, Spread) for item in made.items):
                return any(mark.field for mark in firm)
            return bool(firm) and not (isinstance(made, Choice) and any(m.source.nullable for m in firm))
        if isinstance(made, Attr) and any(mark.field for mark in firm):
            return True  # The conditions that a filter object was made with.
        stages = self._evaluator.steps(value)
        is_passed = any(isinstance(s, Named) and s.scope in ("parameter", "element", "field") for s in stages)
        is_fetched = isinstance(made, Call) and made.name in ("get", "getattr")
        single = [mark for mark in firm if not mark.source.label.endswith("s")]
        return is_passed and not is_fetched and any(not mark.source.nullable for mark in single)
