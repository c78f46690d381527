"""What only removed code read: its variables, parameters and imports, which go with it."""

import ast
import io
import tokenize
from collections.abc import Iterator, Sequence

from cachelint.findings import Span
from cachelint.fixes.plan import Change, Retype
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import editable, module_of
from cachelint.fixes.source.syntax import Function, ancestors, block_of, default_of, last_name, parent

_PURE_CALLS = frozenset({"str", "int", "bool", "len", "round", "format", "lower", "upper", "encode", "get"})


def is_pure(node: ast.AST) -> bool:
    return not any(
        isinstance(each, (ast.Await, ast.NamedExpr, ast.Yield, ast.YieldFrom))
        or (isinstance(each, ast.Call) and last_name(each) not in _PURE_CALLS)
        for each in ast.walk(node)
    )


class Removal:
    """The changes that take some code out, with all that it alone needed."""

    def __init__(self, flow: Flow, removed: Sequence[ast.AST]) -> None:
        self.claims: list[Span] = []
        """The bindings that it read, whose readers another removal must count afresh."""
        self._flow = flow
        self._gone = list(removed)
        self._renamed: list[Change] = []
        self._statements = [each for each in removed if isinstance(each, ast.stmt)]
        self._members: list[ast.arg | ast.alias] = []
        for node in self._gone:
            for name in ast.walk(node):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load):
                    self._drop_if_unread(scopes.bindings(name.id, name))

    def changes(self) -> Iterator[Change]:
        yield from self._renamed
        for statement in self._statements:
            if not self._is_gone(parent(statement)):
                block = block_of(statement)
                yield _without(statement, statement is block[-1] and all(map(self._is_gone, block)))
        yield from map(_without_member, self._members)

    def _is_gone(self, node: ast.AST | None) -> bool:
        return node is not None and any(each in self._gone for each in ancestors(node))

    def _drop_if_unread(self, bindings: Sequence[ast.AST]) -> None:
        self.claims += (module_of(each).span(each) for each in bindings if not isinstance(each, Function))
        if not bindings or not all(map(self._is_gone, self._flow.references(bindings[0]))):
            return
        for binding in (each for each in bindings if not self._is_gone(each)):
            holder, value = parent(binding), scopes.assigned_value(binding)
            if isinstance(binding, ast.alias) and isinstance(holder, (ast.Import, ast.ImportFrom)):
                self._remove(holder if len(holder.names) == 1 else binding)
            elif isinstance(binding, ast.arg) and self._is_injected(binding):
                self._remove(binding)
            elif value is not None and isinstance(holder, ast.stmt) and is_pure(value):
                self._remove(holder)
            elif isinstance(binding, ast.Name) and not scopes.is_global(binding):
                self._gone.append(binding)
                self._renamed.append(Retype(editable(binding), "_"))

    def _is_injected(self, parameter: ast.arg) -> bool:
        """FastAPI passes `response: Response` only to a handler that asks for it."""
        function = scopes.scope_of(parameter)
        is_handler = isinstance(function, Function) and self._flow.trace.is_handler(function)
        is_plain = last_name(parameter.annotation) == "Response" and default_of(parameter) is None
        return is_handler and is_plain and not self._flow.references(function)

    def _remove(self, node: ast.AST) -> None:
        if isinstance(node, ast.stmt):
            # A test that is left with nothing to choose between goes too.
            while isinstance(holder := parent(node), ast.If) and is_pure(holder.test) and not is_elif(holder):
                if not all(each is node or self._is_gone(each) for each in holder.body + holder.orelse):
                    break
                node = holder
            self._statements.append(node)
        elif isinstance(node, (ast.arg, ast.alias)):
            self._members.append(node)
        self._gone.append(node)


def is_elif(statement: ast.stmt) -> bool:
    return module_of(statement).cut(editable(statement)).startswith("elif")


def _without(statement: ast.stmt, leaves_block_empty: bool) -> Change:
    module, span = module_of(statement), editable(statement)
    first, last = module.lines[span.line - 1], module.lines[span.end_line - 1]
    indent = first[: span.column - 1]
    if (
        indent.strip()
        or last[span.end_column - 1 :].strip()[:1] not in ("", "#")
        or span.end_line == len(module.lines)
    ):
        return Retype(span, "pass")
    tokens = tokenize.generate_tokens(
        io.StringIO("\n".join(module.lines[span.line - 1 : span.end_line]) + "\n").readline
    )
    kept = [
        *(token.string for token in tokens if token.type == tokenize.COMMENT),
        *["pass"] * leaves_block_empty,
    ]
    return Retype(
        Span(span.path, span.line, 1, span.end_line + 1, 1), "".join(f"{indent}{each}\n" for each in kept)
    )


def _without_member(member: ast.arg | ast.alias) -> Change:
    """With the comma on one side of it, or with its line."""
    module, span = module_of(member), editable(member)
    line = module.lines[span.line - 1]
    before, after = line[: span.column - 1], line[span.end_column - 1 :]
    if not before.strip() and after.strip() in ("", ","):
        return Retype(Span(span.path, span.line, 1, span.line + 1, 1), "")
    if after.startswith(","):
        return Retype(span._replace(end_column=len(line) - len(after[1:].lstrip()) + 1), "")
    return Retype(span._replace(column=len(before.rstrip().removesuffix(",")) + 1), "")
