"""Which parts of a file a job used, and whether an edit touched any of them.

Most edits leave alone the few definitions that a job looked at, and at most move them to other lines.
For each part of a file that a job used, its `consulted` holds the path, a NUL and that part: a name that it
looked up (found or not), a table that it went through, a pattern that it searched for, or everything.
A fact must hold line numbers in spans only, since those are moved along with the code.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cachelint.program.index import FileIndex, Lines

IMPORT_PREFIX = "import "
SEPARATOR = "\0"
EVERYTHING = "*"
_TABLES = ("imports", "definitions", "classes", "variables")
_SEARCH = "?"


def search_part(pattern: re.Pattern[str], prefix: str) -> str:
    return f"{_SEARCH}{pattern.flags} {prefix} {pattern.pattern}"


def watched(index: FileIndex, note: Callable[[str], None]) -> FileIndex:
    """The same index, which tells `note` of each part that is looked at."""
    tables: list[Any] = [_Watched(getattr(index, table), table, note) for table in _TABLES]
    imports, definitions, classes, variables = tables
    return FileIndex(imports, index.stars, definitions, classes, variables, index.lowered)


class _Watched(Mapping[str, Any]):
    def __init__(self, entries: dict[str, Any], table: str, note: Callable[[str], None]) -> None:
        self._entries = entries
        self._table = table
        self._note = note

    def __contains__(self, name: Any) -> bool:
        self._note(name)
        return name in self._entries

    def __getitem__(self, name: str) -> Any:
        self._note(name)
        return self._entries[name]

    def get(self, name: str, default: Any = None) -> Any:
        self._note(name)
        return self._entries.get(name, default)

    def _all(self) -> dict[str, Any]:
        self._note(EVERYTHING + self._table)
        return self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def items(self) -> Any:
        return self._all().items()


def split(consulted: Iterable[str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The import names that a job rests on, and the parts that it used of each file."""
    imports = []
    parts: dict[str, list[str]] = {}
    for entry in consulted:
        path, separator, part = entry.partition(SEPARATOR)
        if not separator and entry.startswith(IMPORT_PREFIX):
            imports.append(entry)
        else:
            parts.setdefault(path, []).append(part)
    return tuple(imports), {path: SEPARATOR.join(used) for path, used in parts.items()}


def text_digests(index: FileIndex, lines: Sequence[str]) -> str:
    """One for each definition and variable, in the index's order."""
    texts = (_text(lines, ranges).encode("utf-8", "surrogatepass") for _, ranges in _places(index))
    return " ".join([hashlib.sha256(text).hexdigest()[:24] for text in texts])


def _places_by_table(index: FileIndex) -> list[dict[str, Any]]:
    return [{name: each.lines for name, each in index.definitions.items()}, index.variables]


def _places(index: FileIndex) -> list[tuple[str, Sequence[Lines]]]:
    return [place for table in _places_by_table(index) for place in table.items()]


def _text(lines: Sequence[str], ranges: Sequence[Lines]) -> str:
    return "\0".join(["\n".join(lines[start - 1 : end]) for start, end in ranges])


class Outline(NamedTuple):
    file: FileIndex
    digests: str

    def contents(self, table: str) -> dict[str, Any]:
        """A table's entries without their line numbers."""
        digests = self.digests.split()
        if table == "definitions":
            pairs = zip(self.file.definitions.items(), digests, strict=False)
            return {name: (each.kind, each.calls, digest) for (name, each), digest in pairs}
        if table == "variables":
            return dict(zip(self.file.variables, digests[len(self.file.definitions) :], strict=True))
        entries: dict[str, Any] = getattr(self.file, table)
        return entries


class Edit:
    """The difference between two versions of one file."""

    def __init__(self, before: Outline, after: Outline, new_lines: Callable[[], Sequence[str]]) -> None:
        self._changed = {EVERYTHING}
        self._is_total = before.file.stars != after.file.stars or _is_reordered(before.file, after.file)
        for table in _TABLES:
            old, new = before.contents(table), after.contents(table)
            self._changed.update(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
            if list(old.items()) != list(new.items()):
                self._changed.add(EVERYTHING + table)
        self._shifts: dict[int, int] = {}
        """How far each line of an unchanged definition or variable has moved."""
        for old, new in zip(_places_by_table(before.file), _places_by_table(after.file), strict=True):
            for name in old.keys() - self._changed:
                for (start, end), (new_start, _) in zip(old[name], new[name], strict=True):
                    self._shifts.update(dict.fromkeys(range(start, end + 1), new_start - start))
        self._definitions = after.file.definitions
        self._new_lines = new_lines

    def moved(self, path: str, facts: Iterable[str]) -> tuple[str, ...] | None:
        """The facts of a job that the edit does not touch, with their new line numbers if those are known."""
        # A span is stored as a list, and nothing else is a path before four numbers.
        span = re.compile(rf"(?<=\[){re.escape(json.dumps(path))},(\d+),(\d+),(\d+),(?=\d+\])")
        facts = tuple(facts)
        if any(self._shifts.get(int(line)) is None for fact in facts for line, _, _ in span.findall(fact)):
            return None

        def shifted(match: re.Match[str]) -> str:
            line, column, end_line = map(int, match.groups())
            shift = self._shifts[line]
            return f"{json.dumps(path)},{line + shift},{column},{end_line + shift},"

        return tuple(span.sub(shifted, fact) for fact in facts)

    def touches(self, parts: str) -> bool:
        used = parts.split(SEPARATOR)
        if self._is_total or not self._changed.isdisjoint(used):
            return True
        return any(self._now_matches(part[1:]) for part in used if part.startswith(_SEARCH))

    def _now_matches(self, search: str) -> bool:
        flags, prefix, pattern = search.split(" ", 2)
        return any(
            re.search(pattern, _text(self._new_lines(), self._definitions[name].lines), int(flags))
            for name in self._changed
            if name.startswith(prefix) and name in self._definitions
        )


def _is_reordered(before: FileIndex, after: FileIndex) -> bool:
    """Whether the things that both versions have stand in another order."""
    orders = [
        [
            name
            for _, name in sorted((start, name) for name, ranges in _places(index) for start, _ in ranges[:1])
        ]
        for index in (before, after)
    ]
    common = set(orders[0]).intersection(orders[1])
    return [name for name in orders[0] if name in common] != [name for name in orders[1] if name in common]
