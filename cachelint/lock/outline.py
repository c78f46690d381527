"""The few things that the lock asks of the source itself: names, parameters, calls and imports."""

import ast
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from cachelint.findings import Span, Use
from cachelint.lock.model import Site
from cachelint.program.index import MODULE, dotted_name, imported_names
from cachelint.program.modules import ModuleFinder
from cachelint.program.parsing import ParseError, parse
from cachelint.project.files import Project, Scope
from cachelint.project.sources import Sources

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_RECEIVERS = ("self", "cls")


class Definition(NamedTuple):
    parameters: tuple[str, ...]
    """With those of the functions around it, and without `self`."""
    names: frozenset[str]
    calls: dict[str, list[ast.expr]]


def segments(name: str) -> tuple[str, ...]:
    """The steps of an input's access path: `request.headers['X-Org']` has three."""
    return tuple(re.findall(r"[\w-]+", name)) or (name,)


class Outline:
    """Parses a file only when asked about it, which an unchanged entry never needs."""

    def __init__(self, project: Project, sources: Sources) -> None:
        self._project = project
        self._sources = sources
        self._tree = functools.cache(self._parse)
        self._imports = functools.cache(self._find_imports)
        self.definition = functools.cache(self._find_definition)

    def site(self, use: Use) -> Site:
        definition = self.definition(use.span.path, use.symbol)
        parameters = definition.parameters if definition else ()
        if not any(segments(each.name)[0] in parameters for each in use.inputs):
            parameters = ()
        return Site(
            use.span.path, use.symbol, use.key, use.inputs, parameters, use.action, self.call_at(use.span)
        )

    def call_at(self, span: Span) -> str:
        """The innermost call or subscript that holds the span."""
        lines = self._sources.lines(span.path)

        def position(line: int, column: int) -> tuple[int, int]:
            return line, len("".join(lines[line - 1 : line])[: column - 1].encode(errors="surrogatepass"))

        start, end = position(span.line, span.column), position(span.end_line, span.end_column)
        found, pending = "", list[ast.AST](self._tree(span.path).body)
        while pending:
            node = pending.pop()
            if not isinstance(node, ast.expr):
                pending += ast.iter_child_nodes(node)
            elif (node.lineno, node.col_offset) <= start and end <= (node.end_lineno, node.end_col_offset):
                found, pending = _called(node) or found, list(ast.iter_child_nodes(node))
        return found

    def calls_like(self, site: Site) -> list[Span]:
        """Where the site's function makes the call that it made when it was locked."""
        definition, lines = self.definition(site.path, site.symbol), self._sources.lines(site.path)

        def position(line: int, offset: int) -> tuple[int, int]:
            return line, len(
                lines[line - 1].encode(errors="surrogatepass")[:offset].decode(errors="ignore")
            ) + 1

        nodes = definition.calls.get(site.call, ()) if definition and site.call else ()
        return sorted(
            Span(
                site.path,
                *position(node.lineno, node.col_offset),
                *position(node.end_lineno or node.lineno, node.end_col_offset or 0),
            )
            for node in nodes
        )

    def is_mentioned(self, word: str) -> bool:
        return self._search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", word)

    def is_defined(self, word: str) -> bool:
        """Whether the project binds a variable, field, key or function of that name."""
        name = re.escape(word)
        return self._search(rf"""\b{name}["']?\]?[ \t]*(?:=(?!=)|:[ \t]*\S)|\b(?:def|class) {name}\b""", word)

    def rests_on(self, path: str, scope: Scope) -> bool:
        """Whether the file is in scope or imports one that is, as where its key is built."""
        seen, pending = {path}, [path]
        while pending:
            if (current := pending.pop()) in scope:
                return True
            pending += self._imports(current) - seen
            seen.update(pending)
        return False

    def _search(self, pattern: str, word: str) -> bool:
        lines = (line for path in self._project.python_files for line in self._sources.lines(path))
        return any(word in line and re.search(pattern, line) for line in lines)

    def _parse(self, path: str) -> ast.Module:
        try:
            return parse("\n".join(self._sources.lines(path)) if self._sources.is_python(path) else "").tree
        except ParseError:
            return ast.Module([], [])  # The analysis has reported it.

    def _find_definition(self, path: str, symbol: str) -> Definition | None:
        if not self._sources.is_python(path):
            return None
        tree = self._tree(path)
        nesting: list[ast.AST] = []
        for name in symbol.split(".") if symbol != MODULE else ():
            if name.isidentifier():
                members = _own_nodes(nesting[-1] if nesting else tree)
                found = [
                    node
                    for node in members
                    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) and node.name == name
                ]
                if not found:
                    return None
                nesting.append(max(found, key=lambda node: (node.end_lineno or 0) - node.lineno))
        functions = [node for node in nesting if isinstance(node, _FUNCTIONS)]
        parameters = [
            each.arg
            for arguments in (function.args for function in functions)
            for each in (
                *arguments.posonlyargs,
                *arguments.args,
                arguments.vararg,
                *arguments.kwonlyargs,
                arguments.kwarg,
            )
            if each and each.arg not in _RECEIVERS
        ]
        nodes = list(ast.walk(functions[0]) if functions else _own_nodes(nesting[-1] if nesting else tree))
        names = {
            node.id if isinstance(node, ast.Name) else node.arg
            for node in nodes
            if isinstance(node, ast.Name | ast.arg)
        }
        calls: dict[str, list[ast.expr]] = {}
        for node in nodes:
            if isinstance(node, ast.Call | ast.Subscript):
                calls.setdefault(_called(node), []).append(node)
        return Definition(tuple(parameters), frozenset(names), calls)

    @functools.cached_property
    def _finder(self) -> ModuleFinder:
        return ModuleFinder(self._project.python_files, self._project.root.name, frozenset())

    def _find_imports(self, path: str) -> set[str]:
        found: set[str] = set()
        for node in ast.walk(self._tree(path)):
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            else:
                names = (
                    [dotted for _, dotted in imported_names(node)] if isinstance(node, ast.ImportFrom) else []
                )
            for stem, rest in filter(None, (self._finder.locate(path, name) for name in names)):
                stems = ("/".join(filter(None, [stem, *rest[:depth]])) for depth in range(len(rest) + 1))
                found.update(filter(None, map(self._finder.file_of, stems)))
        return found


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes in a scope, down to the heads of the definitions in it."""
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def _called(node: ast.AST) -> str:
    """Names only: an argument could be a secret."""
    if isinstance(node, ast.Subscript):
        return f"{name}[]" if (name := dotted_name(node.value)) else ""
    if isinstance(node, ast.Call):
        return dotted_name(node.func) or getattr(node.func, "attr", "")
    return ""
