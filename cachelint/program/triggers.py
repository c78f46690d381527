"""Cheap tests on a definition's text, which choose the few definitions worth tracing."""

import re
from collections.abc import Callable, Set
from dataclasses import dataclass

DISPATCHERS = ("to_thread", "threadpool", "thread_pool", "run_in_executor", "run_sync", "run_in_thread")
"""In the names of helpers that take a function and its arguments, and call it elsewhere."""
_RUNNERS = (*DISPATCHERS, "submit", "add_task")
_HANDED_OVER = re.compile(rf"(?:{'|'.join(_RUNNERS)})\w*\((?:(?<=executor\()[^,]*,)?\s*([\w.]+)\s*,")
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
    """Every `name(` and `receiver.name(` in the text, and each function that is handed to a thread."""
    found = set(" ".join(_REVERSED_CALL.findall(text[::-1]))[::-1].split())
    if any(runner in text for runner in _RUNNERS):
        found.update(".".join(name.split(".")[-2:]) for name in _HANDED_OVER.findall(text))
    return found
