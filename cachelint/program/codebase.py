"""The project's Python as the analysis sees it: indexes, and single definitions parsed on demand."""

import ast
import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial

from cachelint.findings import Span
from cachelint.program import edits
from cachelint.program.edits import IMPORT_PREFIX
from cachelint.program.index import BASE_MARK, METHOD_MARK, FileIndex, FunctionNode, Lines, first_line
from cachelint.program.modules import ModuleFinder
from cachelint.program.parsing import decode, parse
from cachelint.program.parsing.host import host_parse
from cachelint.program.references import CALL_MARK, References

_MOST_PARSED_LINES = 250_000
_MOST_OPEN_FILES = 400
_EMPTY_BODY = "\n" + " " * 64 + "pass"


def source_lines(index: FileIndex, data: bytes) -> list[str]:
    return (index.lowered or decode(data)).split("\n")


class Codebase:
    """Notes in `consulted` every file, part of a file and import name that an answer rested on."""

    def __init__(
        self,
        finder: ModuleFinder,
        references: References,
        index_of: Callable[[str], FileIndex],
        read: Callable[[str], bytes],
    ) -> None:
        self.consulted: set[str] = set()
        self._finder = finder
        self._references = references
        self._index_of = index_of
        self._read = read
        self._indexes: dict[str, FileIndex] = {}
        self._lines: dict[str, list[str]] = {}
        self._statements: OrderedDict[tuple[str, int, int], list[ast.stmt]] = OrderedDict()
        """Least recently used first."""
        self._located: dict[tuple[str, str], tuple[str, list[str]] | None] = {}
        self._searches: dict[tuple[str, re.Pattern[str], str], list[str]] = {}
        self._parsed_lines = 0

    def trim(self) -> None:
        """Between jobs, keeps memory bounded however large the project is."""
        while self._parsed_lines > _MOST_PARSED_LINES:
            (_, start, end), _ = self._statements.popitem(last=False)
            self._parsed_lines -= abs(end) - start + 1
        if len(self._lines) > _MOST_OPEN_FILES:
            self._lines.clear()

    def index(self, path: str) -> FileIndex:
        file = path + edits.SEPARATOR
        self.consulted.add(file)
        if path not in self._indexes:
            self._indexes[path] = edits.watched(
                self._index_of(path), lambda part: self.consulted.add(f"{file}{part}")
            )
        return self._indexes[path]

    def _note(self, path: str, part: str) -> None:
        self.consulted.add(path + edits.SEPARATOR + part)

    def locate(self, importer: str, dotted: str) -> tuple[str, list[str]] | None:
        self.consulted.update(IMPORT_PREFIX + name for name in dotted.split(".") if name)
        key = (importer.rpartition("/")[0], dotted)
        if key not in self._located:
            self._located[key] = self._finder.locate(importer, dotted)
        return self._located[key]

    def module_file(self, stem: str) -> str | None:
        self.consulted.add(IMPORT_PREFIX + stem.rpartition("/")[2])
        return self._finder.file_of(stem)

    def has_module(self, stem: str) -> bool:
        self.consulted.add(IMPORT_PREFIX + stem.rpartition("/")[2])
        return self._finder.exists(stem)

    def subclasses(self, base: str) -> list[tuple[str, str]]:
        self.consulted.add(IMPORT_PREFIX + BASE_MARK + base)
        return self._references.subclasses(base)

    def definers(self, method: str) -> list[tuple[str, str]]:
        self.consulted.add(IMPORT_PREFIX + METHOD_MARK + method)
        return self._references.definers(method)

    def callers(self, name: str) -> list[tuple[str, str]]:
        """The path and name of each definition that calls something of this name."""
        self.consulted.add(IMPORT_PREFIX + CALL_MARK + name)
        return sorted(call[:2] for call in self._references.calls(name))

    def lines(self, path: str) -> list[str]:
        """Any edit to the file then redoes the job, so prefer `text`."""
        self._note(path, edits.EVERYTHING)
        return self._unwatched_lines(path)

    def _unwatched_lines(self, path: str) -> list[str]:
        if path not in self._lines:
            self._lines[path] = source_lines(self._index_of(path), self._read(path))
        return self._lines[path]

    def text(self, path: str, name: str) -> str:
        """The source of one definition; of a class or module, without the definitions in it."""
        lines = self._unwatched_lines(path)
        ranges = self.index(path).definitions[name].lines
        return "\n".join(line for start, end in ranges for line in lines[start - 1 : end])

    def function(self, path: str, name: str) -> FunctionNode:
        node = self.statements(path, self.index(path).definitions[name].lines)[0]
        assert isinstance(node, FunctionNode)
        return node

    def statements(self, path: str, ranges: Sequence[Lines]) -> list[ast.stmt]:
        """`ranges` must come from `index` or `lines`, which note what they give."""
        found: list[ast.stmt] = []
        for start, end in dict.fromkeys(map(tuple, ranges)):
            found += self._kept((path, start, end), partial(self._parse, path, start, end))
        return found

    def class_header(self, path: str, name: str) -> ast.ClassDef:
        """The class statement for its decorators, bases and keywords; its body may be left out."""
        start, end = self.index(path).definitions[name].lines[0]
        node = self._kept((path, start, -end), partial(self._parse, path, start, end, _EMPTY_BODY))[0]
        assert isinstance(node, ast.ClassDef)
        return node

    def definitions_matching(self, path: str, pattern: re.Pattern[str], prefix: str = "") -> list[str]:
        """Functions whose qualified name starts with `prefix` and whose text holds `pattern`."""
        if (path, pattern, prefix) not in self._searches:
            lines = self._unwatched_lines(path)
            self._searches[path, pattern, prefix] = [
                name
                for name, definition in self._index_of(path).definitions.items()
                if definition.kind == "function" and name.startswith(prefix)
                if pattern.search("\n".join(lines[definition.lines[0][0] - 1 : definition.lines[0][1]]))
            ]
        found = self._searches[path, pattern, prefix]
        for part in edits.search_part(pattern, prefix), *found:
            self._note(path, part)
        return list(found)

    def span(self, path: str, node: ast.AST) -> Span:
        line, offset = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        end_line = getattr(node, "end_lineno", None) or line
        end_offset = getattr(node, "end_col_offset", None) or offset
        return Span(
            path, line, self._column(path, line, offset), end_line, self._column(path, end_line, end_offset)
        )

    def _column(self, path: str, line: int, byte_offset: int) -> int:
        lines = self._unwatched_lines(path)
        text = lines[line - 1] if line <= len(lines) else ""
        if text.isascii():
            return byte_offset + 1
        return len(text.encode("utf-8", "surrogatepass")[:byte_offset].decode("utf-8", "ignore")) + 1

    def _kept(self, key: tuple[str, int, int], parse: Callable[[], list[ast.stmt]]) -> list[ast.stmt]:
        if key in self._statements:
            self._statements.move_to_end(key)
        else:
            self._statements[key] = parse()
            self._parsed_lines += abs(key[2]) - key[1] + 1
        return self._statements[key]

    def _parse(self, path: str, start: int, end: int, suffix: str = "") -> list[ast.stmt]:
        lines = self._unwatched_lines(path)
        indented = lines[start - 1].lstrip("\f")[:1] in (" ", "\t") and start > 1
        # Padding keeps the file's own line numbers, and costs less than renumbering the tree.
        padding = "\n" * (start - 2) + "if 1:\n" if indented else "\n" * (start - 1)
        try:
            body = host_parse(padding + "\n".join(lines[start - 1 : end]) + suffix + "\n").body
        except SyntaxError:
            return self._find_in_whole_file(path, start, end)
        if indented and body and isinstance(body[0], ast.If):
            return body[0].body
        # A top-level import is the index's business, even where a semicolon puts it on a statement's line.
        return [node for node in body if not isinstance(node, (ast.Import, ast.ImportFrom))]

    def _find_in_whole_file(self, path: str, start: int, end: int) -> list[ast.stmt]:
        """For lines that do not stand alone, such as a statement that shares one with its `class`."""
        lines = self._unwatched_lines(path)
        module = self._kept((path, 0, len(lines)), lambda: parse("\n".join(lines)).tree.body)
        found: list[ast.stmt] = []
        pending: list[ast.AST] = list(module)
        while pending:
            node = pending.pop()
            if isinstance(node, ast.stmt) and start <= first_line(node) <= end:
                found.append(node)
            elif not isinstance(node, ast.expr):
                pending.extend(ast.iter_child_nodes(node))
        return sorted(found, key=lambda node: (node.lineno, node.col_offset))
