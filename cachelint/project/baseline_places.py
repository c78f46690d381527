"""The other places at which a version of cachelint may have recorded the same fault.

One version points at a key where it is built, and another at the read that uses it. Both name the other
place as a related location, or reach it in one step, so a baseline entry can be matched through those.
"""

import ast
import contextlib
from collections.abc import Iterator

from cachelint.findings import Finding, Span
from cachelint.project.sources import Sources

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Places:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._trees: dict[str, ast.Module | None] = {}

    def of(self, finding: Finding, path: str) -> Iterator[tuple[str, Span]]:
        """The finding's places in one file, each with a symbol that an entry may give for it."""
        for span in (finding.span, *(each.span for each in finding.related)):
            if span.path != path:
                continue
            chain = self._enclosing(span)
            names = [node.name for node in chain if isinstance(node, _DEFINITIONS)]
            symbols = {".".join(names) or "<module>"}
            if span == finding.span or not chain:
                symbols.add(finding.symbol)
            spans = [span, *(self._span(path, node) for node in _same_place(chain))]
            yield from ((symbol, each) for symbol in symbols for each in spans)

    def _enclosing(self, span: Span) -> list[ast.AST]:
        """The nodes that hold the span, from the module inwards. A definition holds its decorators."""

        def holds(node: ast.expr | ast.stmt) -> bool:
            outer = self._span(span.path, node)
            inside = outer[1:3] <= span[1:3] and span[3:] <= outer[3:]
            return inside or any(map(holds, getattr(node, "decorator_list", ())))

        chain: list[ast.AST] = []
        node: ast.AST | None = self._tree(span.path)
        while node:
            chain.append(node)
            node = next(filter(holds, _children(node)), None)
        return chain

    def _tree(self, path: str) -> ast.Module | None:
        if path not in self._trees:
            self._trees[path] = None
            if self._sources.is_python(path):
                from cachelint.program.parsing import ParseError, parse

                with contextlib.suppress(ParseError):
                    self._trees[path] = parse("\n".join(self._sources.lines(path))).tree
        return self._trees[path]

    def _span(self, path: str, node: ast.expr | ast.stmt) -> Span:
        def column(line: int, offset: int) -> int:
            return len(self._sources.lines(path)[line - 1].encode()[:offset].decode(errors="ignore")) + 1

        first, last = node.lineno, node.end_lineno or node.lineno
        return Span(path, first, column(first, node.col_offset), last, column(last, node.end_col_offset or 0))


def _children(node: ast.AST) -> Iterator[ast.expr | ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr | ast.stmt):
            yield child
        else:
            yield from _children(child)


def _same_place(chain: list[ast.AST]) -> list[ast.expr]:
    """The expressions around the innermost node, its key, and what is assigned to a key that is a name."""
    if not chain:
        return []
    found = [node for node in chain if isinstance(node, ast.expr)]
    match chain[-1]:
        case ast.Call(args=[key, *_]) | ast.Subscript(slice=key):
            found.append(key)
        case ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target, _, ast.expr() as value):
            found += [target, value]
        case ast.FunctionDef() | ast.AsyncFunctionDef() as function:
            found += function.decorator_list
    names = {node.id for node in found if isinstance(node, ast.Name)}
    scope = next((node for node in reversed(chain) if isinstance(node, _DEFINITIONS)), chain[0])
    for node in ast.walk(scope) if names else ():
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                found += [value] if name in names else []
    return found
