"""The project's calls and base classes, looked up by name across all files."""

import functools
from collections.abc import Callable, Mapping, Set
from typing import NamedTuple

from cachelint.program.index import BASE_MARK, METHOD_MARK, FileIndex

CALL_MARK = "("


class CallSite(NamedTuple):
    path: str
    caller: str
    receivers: Set[str | None]
    """The last name before the dot; None stands for a bare call."""


class References:
    """Answers by name alone, so each is a superset of the truth, which tracing narrows."""

    def __init__(self, called: Mapping[str, Set[str]], index_of: Callable[[str], FileIndex]) -> None:
        self._called = called
        """For each file, its `Indexed.called`."""
        self._index_of = index_of
        self._calls: dict[str, list[CallSite]] = {}
        self._subclasses: dict[str, list[tuple[str, str]]] = {}
        self._definers: dict[str, list[tuple[str, str]]] = {}

    def calls(self, name: str) -> list[CallSite]:
        if name not in self._calls:
            self._calls[name] = [
                CallSite(path, *found)
                for path, called in self._called.items()
                if name in called
                for found in self._index_of(path).callers_of(name)
            ]
        return self._calls[name]

    def subclasses(self, base: str) -> list[tuple[str, str]]:
        """The path and name of each class with a direct base of this name."""
        if base not in self._subclasses:
            self._subclasses[base] = [
                (path, name)
                for path in self._files_by_base.get(base, ())
                for name, entry in self._index_of(path).classes.items()
                if any(written.rpartition(".")[2] == base for written in entry.bases)
            ]
        return self._subclasses[base]

    def definers(self, method: str) -> list[tuple[str, str]]:
        """The path and name of each class that defines a method of this name."""
        if method not in self._definers:
            self._definers[method] = [
                (path, name)
                for path in self._files_defining(method)
                for name in self._index_of(path).classes
                if f"{name}.{method}" in self._index_of(path).definitions
            ]
        return self._definers[method]

    def _files_defining(self, method: str) -> list[str]:
        return sorted(path for path, called in self._called.items() if METHOD_MARK + method in called)

    @functools.cached_property
    def _files_by_base(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for path, called in sorted(self._called.items()):
            for name in called:
                if name[0] == BASE_MARK:
                    files.setdefault(name[1:], []).append(path)
        return files
