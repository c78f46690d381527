"""Cheap tests on a definition's text, which choose the few definitions worth tracing."""

import re
from collections.abc import Callable, Set
from dataclasses import dataclass

# Searched in reversed text, where the literal "(" comes first and lets the engine skip ahead.
_REVERSED_CALL = re.compile(r"\((\w+(?:\.\w*)?)")


@dataclass(frozen=True)
class Trigger:
    """A definition is traced when any one of these holds."""

    calls: frozenset[str] = frozenset()
    """It calls a function or method of this name."""
    words: tuple[str, ...] = ()
    """Its lower-cased text contains this."""
    test: Callable[[str, Set[str]], bool] | None = None
    """True of its text and the names it calls."""

    def matches(self, text: str, lowered: str, called: Set[str]) -> bool:
        if not self.calls.isdisjoint(called):
            return True
        for word in self.words:
            if word in lowered:
                return True
        return self.test is not None and self.test(text, called)


class AnyOf:
    """An alternation, searched one branch at a time.

    The engine skips ahead only for a pattern that starts with a literal, which is many times faster.
    """

    def __init__(self, *branches: str, then: str = "") -> None:
        self._patterns = [re.compile(branch + then) for branch in branches]

    def search(self, text: str) -> bool:
        return any(pattern.search(text) for pattern in self._patterns)


def calls_in(text: str) -> set[str]:
    """Every `name(` and `receiver.name(` in the text, as "name" and "receiver.name"."""
    return set(" ".join(_REVERSED_CALL.findall(text[::-1]))[::-1].split())
