"""Parts that a key holds on some of its branches only."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from cachelint import words
from cachelint.flow.values import (
    Attr,
    Call,
    Choice,
    Const,
    Element,
    Named,
    Op,
    Param,
    Text,
    Value,
    plain,
    walk,
)
from cachelint.principals.inputs import Input, InputReader, Inputs, merged
from cachelint.words import LISTS, Kind

if TYPE_CHECKING:
    from cachelint.families.keys.reader import KeyReader

# Branches for a single tenant, for nobody, and for a key that has its prefix already.
_SINGLE_TENANT = re.compile(
    r"multi_?tenan|single_?tenant|tenancy|is_authenticated|is_anonymous|^startswith$", re.IGNORECASE
)


class Branches:
    def __init__(self, reader: "KeyReader", inputs: InputReader) -> None:
        self._reader = reader
        self._inputs = inputs
        self._evaluator = reader.evaluator
        # One test may guard every entry of a large mapping.
        self._mentions_tenancy = functools.cache(_mentions_tenancy)
        self._is_looped = functools.cache(_is_looped)

    def perhaps(self, parts: Inputs, tests: Sequence[Value]) -> Inputs:
        """Parts of an entry that is only there under `tests`. A loop's own iterable is no such test."""
        if not tests or self._is_about_tenancy(tests):
            return parts
        subjects = [*tests, *(part.value for part in parts)]
        if any(map(self._is_looped, subjects)):
            return parts
        return self._optional(parts, "is added only under a condition", tests)

    def _optional(self, parts: Iterable[Input], why: str, tests: Sequence[Value]) -> Inputs:
        tests = [test for test in tests if not (isinstance(test, Op) and test.operator == "Except")]
        mentioned = {value for test in tests for value in walk(test, 12)}
        subjects = (v for v in mentioned - _holders(mentioned) if isinstance(v, (Named, Param, Attr, Call)))
        tested = {self._evaluator.vocabulary.kind(value.name) for value in subjects}
        constants = (value.value for value in mentioned if isinstance(value, Const))
        tested.update(self._evaluator.vocabulary.kind(str(constant)) for constant in constants)
        return merged(
            p._replace(
                optional=p.optional or why,
                switched=p.switched or bool(tests and p.kind not in tested),
                waived=p.waived or (p.kind == Kind.USER and Kind.RIGHTS in tested),
            )
            for p in parts
        )

    def choice(self, choice: Choice) -> Inputs:
        """Each branch is read on its own. A scope is optional only if some branch has none at all."""
        branches = [self._reader.read(option) for option in choice.options]
        if not any(branches):  # Its constants tell how the tests came out.
            return tuple(
                Input("condition", test, "computed", form="number") for test in self._varying(choice)
            )
        if choice.fallback:
            branches[:-1] = [tuple(p._replace(optional="") for p in branch) for branch in branches[:-1]]
        everywhere = set.intersection(*({part.label for part in branch} for branch in branches))
        # A builder that gives None tells its caller not to cache.
        is_whole_key = any(part.unframed or part.hashed for branch in branches for part in branch) or (
            any(isinstance(plain(option), Text) for option in choice.options)
            and not any(each.kind for each in self._inputs.read_all(choice.tests))
        )
        bare = [
            option
            for option, branch in zip(choice.options, branches, strict=True)
            if not any(_separates(part) and part.label not in everywhere for part in branch)
            and not (is_whole_key and self._evaluator.constant(option, ...) is None)
        ]
        parts = merged(part for branch in branches for part in branch)
        if not bare or self._is_about_tenancy(choice.tests):
            return parts
        fallback = self._evaluator.constant(bare[0], ...)
        why = "is added only under a condition" if fallback is ... else f"falls back to {fallback!r}"
        sometimes = self._optional((p for p in parts if p.label not in everywhere), why, choice.tests)
        return (*(part for part in parts if part.label in everywhere), *sometimes)

    def _varying(self, choice: Choice) -> list[Value]:
        """The tests that choose between different constants, and depend on the caller."""
        if len({self._evaluator.reduce(option).signature() for option in choice.options}) < 2:
            return []
        tests = (
            test.operands[0] if isinstance(test, Op) and test.operator == "Not" else test
            for test in choice.tests
        )
        return [test for test in tests if any(each.kind for each in self._inputs.read(test))]

    def _is_about_tenancy(self, tests: Sequence[Value]) -> bool:
        return any(map(self._mentions_tenancy, tests))


def _mentions_tenancy(test: Value) -> bool:
    return any(_SINGLE_TENANT.search(getattr(value, "name", "")) for value in walk(test, 12))


def _is_looped(subject: Value) -> bool:
    return any(isinstance(value, Element) for value in walk(subject, 8))


def _holders(tested: Iterable[Value]) -> set[Value]:
    """`user`, in a test of `user.team_id`."""
    reads = (each for each in tested if isinstance(each, Attr))
    holders = (each.base for each in reads if not LISTS["tenant"].isdisjoint(words.words(each.name)[:1]))
    return {inner for holder in holders for inner in walk(holder, 6)}


def _separates(part: Input) -> bool:
    is_identity = part.exact and part.kind not in (None, Kind.REQUEST, Kind.ADAPTER)
    return is_identity or part.form in ("random", "opaque", "id", "uuid")
