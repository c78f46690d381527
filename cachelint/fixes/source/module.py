"""One parsed file, and the places and text of its nodes."""

import ast
import bisect
import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cachelint.findings import Span
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.syntax import Function, ancestors, end, function_of, parent, start
from cachelint.program.index import first_line
from cachelint.program.parsing import decode, parse

_NAME_FIELDS = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.keyword: "arg", ast.alias: "name"}


class Module:
    def __init__(self, path: str, data: bytes) -> None:
        """Raises ParseError."""
        self.path = path
        text = decode(data)
        self.lines = text.split("\n")
        self.tree, self.text = parse(text)
        self._parsed_lines = self.text.split("\n")
        vars(self.tree)["module"] = self
        self.nodes = _linked(self.tree)
        self._by_function: dict[str, dict[Function | None, list[ast.AST]]] = {}
        self.reads: dict[str, dict[ast.AST | None, list[ast.Name]]] = {}
        """Kept by `scopes.loads`: for each name, its reads by the first binding of their variable."""

    def span(self, node: ast.AST) -> Span:
        (line, offset), (end_line, end_offset) = start(node), end(node)
        return Span(self.path, line, self._column(line, offset), end_line, self._column(end_line, end_offset))

    def nodes_at(self, span: Span) -> list[ast.AST]:
        """Innermost first."""
        on_line = reversed(self._by_line.get(span.line, []))
        # Before Python 3.12, the pieces of an f-string have the position of the whole.
        return [n for n in on_line if self.span(n) == span and not _is_piece(n)]

    def statements_in(self, first: int, last: int) -> Iterator[ast.stmt]:
        """The outermost statements that start on these lines."""
        done = (0, 0)
        for number in range(
            bisect.bisect_left(self._statements, first, key=first_line), len(self._statements)
        ):
            node = self._statements[number]
            if first_line(node) > last:
                return
            if start(node) >= done:
                done = end(node)
                yield node

    @functools.cached_property
    def named(self) -> dict[str, list[ast.AST]]:
        """Variables, attributes, parameters, keywords and imports, by the name that they are written with."""
        found = defaultdict(list)
        for node in self.nodes:
            if field := _NAME_FIELDS.get(type(node)):
                found[getattr(node, field)].append(node)
        return dict(found)

    def named_in(self, function: Function | None, name: str) -> list[ast.AST]:
        """The same, in one function's own code."""
        if name not in self._by_function:
            found = self._by_function[name] = {}
            for node in self.named.get(name, ()):
                found.setdefault(function_of(node), []).append(node)
        return self._by_function[name].get(function, [])

    @functools.cached_property
    def imports(self) -> list[ast.alias]:
        return [node for node in self.nodes if type(node) is ast.alias]

    @functools.cached_property
    def strings(self) -> list[ast.Constant]:
        return [n for n in self.nodes if type(n) is ast.Constant and isinstance(n.value, (str, bytes))]

    @functools.cached_property
    def _statements(self) -> list[ast.stmt]:
        return sorted((node for node in self.nodes if isinstance(node, ast.stmt)), key=start)

    @functools.cached_property
    def _by_line(self) -> dict[int, list[ast.AST]]:
        found = defaultdict(list)
        for node in self.nodes:
            found[start(node)[0]].append(node)
        return found

    def is_as_written(self, span: Span) -> bool:
        """False on lines whose syntax is newer than this interpreter, where columns cannot be trusted."""
        return self.lines[span.line - 1 : span.end_line] == self._parsed_lines[span.line - 1 : span.end_line]

    def cut(self, span: Span) -> str:
        lines = self.lines[span.line - 1 : span.end_line]
        return "\n".join([*lines[:-1], lines[-1][: span.end_column - 1]])[span.column - 1 :]

    def _column(self, line: int, byte_offset: int) -> int:
        data = self._parsed_lines[line - 1].encode("utf-8", "surrogatepass")
        return len(data[:byte_offset].decode("utf-8", "ignore")) + 1


def module_of(node: ast.AST) -> Module:
    module: Module = vars(list(ancestors(node))[-1])["module"]
    return module


def place(node: ast.AST) -> str:
    return f"{module_of(node).path}:{start(node)[0]}"


def editable(node: ast.AST) -> Span:
    """The span of a node that is to be changed."""
    module = module_of(node)
    span = module.span(node)
    if not module.is_as_written(span):
        raise Unsure(f"the syntax at {place(node)} is newer than the Python that runs cachelint")
    if any(isinstance(each, ast.FormattedValue) for each in ancestors(node)):
        raise Unsure(f"the code at {place(node)} is inside an f-string")
    return span


def source(node: ast.AST) -> str:
    """As written if that is one line, since it is to be copied."""
    module = module_of(node)
    span = module.span(node)
    is_piece = any(isinstance(each, ast.JoinedStr) for each in ancestors(node) if each is not node)
    is_plain = module.is_as_written(span) and not is_piece
    return module.cut(span) if is_plain and span.line == span.end_line else ast.unparse(node)


def _linked(tree: ast.Module) -> list[ast.AST]:
    """Every node, outermost first, each told its parent."""
    nodes: list[Any] = [tree]
    for node in nodes:
        for field in node._fields:
            value = getattr(node, field, None)
            for child in value if type(value) is list else (value,):
                # Operators and contexts, which have no fields, are shared by all trees.
                if isinstance(child, ast.AST) and (child._fields or child._attributes):
                    child.parent = node  # type: ignore[attr-defined]
                    nodes.append(child)
    return nodes


def _is_piece(node: ast.AST) -> bool:
    holder = parent(node)
    return isinstance(holder, ast.JoinedStr) or getattr(holder, "format_spec", None) is node
