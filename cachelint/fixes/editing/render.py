"""Plans to edits and to new file contents, which are checked for syntax and undefined names."""

import ast
import bisect
import codecs
import itertools
import re
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cachelint.findings import Span
from cachelint.fixes.builder import builder_source
from cachelint.fixes.editing import lines
from cachelint.fixes.editing.imports import import_edits
from cachelint.fixes.editing.rewrite import edits_for, free_names
from cachelint.fixes.plan import Change, Plan, Unsure
from cachelint.fixes.results import Edit, NewFile
from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import Module
from cachelint.fixes.source.syntax import Function, function_of, parent
from cachelint.program.index import first_line
from cachelint.program.parsing import ParseError, parse

_LINE_END = re.compile(r"\r\n?|\n")
_ADDED = -1


class Rendered(NamedTuple):
    edits: tuple[Edit, ...]
    created: tuple[NewFile, ...]
    contents: dict[str, bytes]
    """Of every file that is changed or created."""


def render(code: Code, plans: Sequence[Plan]) -> Rendered:
    """The plans must not collide."""
    changes: dict[str, dict[Change, None]] = defaultdict(dict)
    imports: dict[str, set[str]] = defaultdict(set)
    for plan in plans:
        for change in plan.changes:
            changes[change.span.path][change] = None
        for path, statement in plan.imports:
            imports[path].add(statement)
    helpers = sorted({path for plan in plans for path in plan.helpers})
    created = tuple(NewFile(path, builder_source()) for path in helpers)
    contents = {path: text.encode() for path, text in created}
    edits: list[Edit] = []
    for path, own in sorted(changes.items()):
        module = code.module(path)
        text = _Text(path, code.read(path))
        text.apply(
            [
                *import_edits(code, module, imports[path], min(change.span.line for change in own)),
                *(edit for change in own for edit in edits_for(module, change)),
            ]
        )
        text.break_lines(lines.line_limit(code.project.root, path, module.lines))
        contents[path] = text.encoded()
        _check(module, contents[path], text.changed_lines())
        edits += text.edits()
    return Rendered(tuple(edits), created, contents)


class _Text:
    """A file under change, which knows where each of its characters came from."""

    def __init__(self, path: str, data: bytes) -> None:
        self._path = path
        self._bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self._encoding = "utf-8" if self._bom else _encoding(data)
        self._old = self._new = data[len(self._bom) :].decode(self._encoding, "surrogateescape")
        self._sources = list(range(len(self._old)))
        self._starts = _line_starts(self._old)
        if self.encoded() != data:
            raise Unsure(f"{path} would not be the same after decoding and encoding it as {self._encoding}")

    def encoded(self) -> bytes:
        try:
            return self._bom + self._new.encode(self._encoding, "surrogateescape")
        except UnicodeError:
            raise Unsure(
                f"the new code cannot be written in {self._encoding}, the encoding of {self._path}"
            ) from None

    def apply(self, edits: Iterable[Edit]) -> None:
        starts, limit = [*self._starts, len(self._old)], len(self._old)
        for span, added in sorted(edits, key=lambda edit: edit.span)[::-1]:
            first, last = (
                starts[span.line - 1] + span.column - 1,
                starts[span.end_line - 1] + span.end_column - 1,
            )
            if last > limit:
                raise Unsure(f"two changes overlap at {self._path}:{span.line}")
            self._replace(first, last, added)
            limit = first

    def break_lines(self, limit: int) -> None:
        """If the meaning would change, all are left as they are."""
        before = self._new, list(self._sources)
        starts, texts = _line_starts(self._new), _LINE_END.split(self._new)
        for number in sorted(self.changed_lines(), reverse=True):
            line, start = texts[number - 1], starts[number - 1]
            added = self._sources[start : start + len(line)].count(_ADDED)
            if lines.has_outgrown(len(line) - added, len(line), limit):
                is_in_brackets = number > 1 and texts[number - 2].rstrip().endswith(("(", "[", "{", ","))
                for first, last, text in reversed(lines.breaks(line, limit, is_in_brackets)):
                    self._replace(start + first, start + last, text)
        if self._new != before[0] and _tree(self._new) != _tree(before[0]):
            self._new, self._sources = before

    def changed_lines(self) -> set[int]:
        starts = _line_starts(self._new)
        return {bisect.bisect(starts, at) for at, source in enumerate(self._sources) if source == _ADDED}

    def edits(self) -> Iterator[Edit]:
        kept = ((at, source) for at, source in enumerate(self._sources) if source != _ADDED)
        ends = itertools.chain([(-1, -1)], kept, [(len(self._new), len(self._old))])
        for (at, source), (next_at, next_source) in itertools.pairwise(ends):
            if next_at > at + 1 or next_source > source + 1:
                span = Span(self._path, *self._position(source + 1), *self._position(next_source))
                yield Edit(span, self._new[at + 1 : next_at])

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def _replace(self, first: int, last: int, added: str) -> None:
        line_end = _LINE_END.search(self._new, first) or _LINE_END.search(self._new)
        added = added.replace("\n", line_end[0] if line_end else "\n")
        self._new = self._new[:first] + added + self._new[last:]
        self._sources[first:last] = [_ADDED] * len(added)


def _line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in _LINE_END.finditer(text))]


def _encoding(data: bytes) -> str:
    opening = [line.decode("ascii", "ignore").encode() + b"\n" for line in data.splitlines()[:2]]
    return tokenize.detect_encoding(iter([*opening, b""]).__next__)[0]


def _check(before: Module, data: bytes, changed_lines: set[int]) -> None:
    try:
        after = Module(before.path, data)
    except ParseError as error:
        raise Unsure(f"{before.path} would no longer parse ({error})") from None
    if not _compiled(after.text) and _compiled(before.text):
        raise Unsure(f"{before.path} would no longer compile")
    for function in (node for node in after.nodes if isinstance(node, Function)):
        span = range(first_line(function), (function.end_lineno or 0) + 1)
        if function_of(parent(function) or function) is None and not changed_lines.isdisjoint(span):
            for name, line in free_names("\n".join(after.lines[span.start - 1 : span.stop - 1])):
                was_free = name in before.named and not any(map(scopes.bound_name, before.named[name]))
                if span.start + line - 1 in changed_lines and not (
                    scopes.bindings(name, function) or was_free
                ):
                    raise Unsure(f"`{name}` would be undefined in {before.path}")


def _tree(text: str) -> str:
    try:
        return ast.dump(parse(text)[0])
    except (ParseError, RecursionError):
        return text


def _compiled(text: str) -> object:
    """The compiler refuses more than the parser does, such as a repeated keyword. Nothing is run."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile(text, "<fixed>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
