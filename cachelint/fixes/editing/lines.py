"""Breaks the lines that a fix makes too long, as Black and Ruff would."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_SETTINGS = ("pyproject.toml", "ruff.toml", ".ruff.toml", "setup.cfg", ".flake8", "tox.ini", ".editorconfig")
_LIMIT = re.compile(rb"^\s*(?:max[-_])?line[-_]length\s*=\s*(\d+)", re.MULTILINE)
_USUAL, _LONGEST = 88, 120
_STRING = re.compile(r"""\"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_OWN_COMMAS = re.compile(r"\blambda\b[^:]*:|\bfor\b.*?\bin\b")


class Break(NamedTuple):
    """Replaces the stretch of a line from `start` to `end`."""

    start: int
    end: int
    text: str


def line_limit(root: Path, path: str, lines: list[str]) -> int:
    """From the nearest formatter's or linter's settings, or else from the file's own longest line."""
    for folder in Path(path).parents:
        for file in (root / folder / name for name in _SETTINGS):
            if file.is_file() and (found := _LIMIT.search(file.read_bytes())):
                return int(found[1])
    return max([_USUAL, *(len(line) for line in lines if len(line) <= _LONGEST)])


def has_outgrown(before: int, after: int, limit: int) -> bool:
    """A line that was too long already is left, unless it now passes what any project allows."""
    return any(before <= each < after for each in (limit, max(limit, _LONGEST)))


def breaks(line: str, limit: int, is_in_brackets: bool) -> list[Break]:
    code, _, comment = _STRING.sub(lambda string: "s" * len(string[0]), line).partition("#")
    # A directive to some tool holds only for the line that it is on.
    if set(code) & set("\"'\\") or re.search(r"noqa|\w: ", comment):
        return []
    margin = line[: len(line) - len(line.lstrip())]
    code = _OWN_COMMAS.sub(lambda part: part[0].replace(",", " "), code.rstrip())
    return list(
        _Breaker(code, limit, "\t" if "\t" in margin else "    ").split(
            len(margin), len(code), margin, is_in_brackets
        )
    )


class _Breaker:
    def __init__(self, code: str, limit: int, indent: str) -> None:
        self._code = code
        self._limit = limit
        self._indent = indent

    def split(self, start: int, end: int, margin: str, is_in_brackets: bool) -> Iterator[Break]:
        code = self._code
        if len(margin.expandtabs(4)) + end - start <= self._limit:
            return
        commas, loops, pairs, opened = [], [], [], []
        for at in range(start, end):
            if code[at] in "([{":
                opened.append(at)
            elif code[at] in ")]}":
                if not opened:
                    is_in_brackets = False
                elif (first := opened.pop()) + 1 < at and not opened:
                    pairs.append((first, at))
            elif code[at : at + 2] == ", " and not opened:
                commas.append(at + 1)
            elif code.startswith(" for ", at) and not opened:
                loops.append(at)
        if commas and is_in_brackets and not opened:
            for first, last in zip([start - 1, *commas], [*commas, end], strict=True):
                yield from self.split(first + 1, last, margin, False)
                if last < end or code[end - 1] != ",":
                    yield Break(last, last + 1, f"\n{margin}") if last < end else Break(end, end, ",")
        elif is_in_brackets and loops:
            yield from self.split(start, loops[0], margin, False)
            yield Break(loops[0], loops[0] + 1, f"\n{margin}")
        elif pairs:
            # An assignment is broken in its value rather than in its target.
            sign = code.find("] = ", start, end) if not is_in_brackets else -1
            fitting = [each for each in pairs if 0 <= sign < each[0] < start + self._limit - len(margin)]
            first, last = max(fitting or pairs, key=lambda pair: pair[1] - pair[0])
            yield Break(first + 1, first + 1, f"\n{margin}{self._indent}")
            yield from self.split(first + 1, last, margin + self._indent, True)
            yield Break(last, last, f"\n{margin}")
