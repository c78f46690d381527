"""CL301: removes a header that the code itself sets."""

import ast
import io
import tokenize
from collections.abc import Iterator, Set

from cachelint.families.facts import Facts
from cachelint.families.web.facts import StatusHeader
from cachelint.findings import Finding, Span
from cachelint.fixes.plan import Change, Plan, RemoveMember, Retype, Unsure
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import editable, module_of, place
from cachelint.fixes.source.syntax import (
    arguments,
    block_of,
    call_given,
    last_name,
    parent,
    statement_of,
    text_of,
)

_PURE_CALLS = frozenset({"str", "int", "bool", "len", "round", "format", "lower", "upper", "encode", "get"})


def plan(code: Code, facts: Facts, finding: Finding) -> Plan:
    headers = [each for each in facts.of(StatusHeader) if each.span.path == finding.span.path]
    name = next((each.name for each in headers if each.span == finding.span), None)
    if name is None:
        raise Unsure("the header is not set by the project's Python")
    _check_readers(code, name)
    node = code.node(finding.span)
    holder = parent(node)
    if isinstance(holder, ast.Dict) and node in holder.keys:
        position = holder.keys.index(node)
        _check_pure(holder.values[position])
        change = _without(holder, position, len(holder.keys))
    elif isinstance(holder, (ast.List, ast.Tuple)) and isinstance(node, (ast.Tuple, ast.List, ast.Call)):
        _check_pure(*(arguments(node) if isinstance(node, ast.Call) else [node]))
        change = _without(holder, holder.elts.index(node), len(holder.elts))
    else:
        found = (each for header in headers for each in module_of(node).nodes_at(header.span)[:1])
        change = _without_statement(node, {statement_of(each) for each in found if _sets_one_header(each)})
    return Plan(f"Remove the `{name}` header", (change,))


def _check_readers(code: Code, name: str) -> None:
    for module in code.modules_with(name, r"\[b?.{}.\](?! = )"):
        for node in module.nodes:
            is_named = isinstance(node, ast.Subscript) and text_of(node.slice) == name
            if is_named and not isinstance(getattr(node, "ctx", None), ast.Store):
                raise Unsure(f"the header is read at {place(node)}")


def _is_pure(node: ast.AST) -> bool:
    return not any(
        isinstance(each, (ast.Await, ast.NamedExpr, ast.Yield, ast.YieldFrom))
        or (isinstance(each, ast.Call) and last_name(each) not in _PURE_CALLS)
        for each in ast.walk(node)
    )


def _check_pure(*nodes: ast.AST) -> None:
    for node in nodes:
        if not _is_pure(node):
            raise Unsure(f"the header's value at {place(node)} runs code that may be needed")


def _without(container: ast.expr, position: int, size: int) -> Change:
    call, holder = call_given(container), parent(container)
    if size == 1 and call and isinstance(holder, ast.keyword) and holder.arg == "headers":
        return RemoveMember(editable(call), arguments(call).index(container))
    span = editable(container)
    if isinstance(container, ast.Tuple) and module_of(container).cut(span)[-1] != ")":
        raise Unsure(f"the headers at {place(container)} are a tuple without brackets")
    return RemoveMember(span, position)


def _sets_one_header(node: ast.AST) -> bool:
    statement = statement_of(node)
    if isinstance(statement, ast.Assign):
        return (
            len(statement.targets) == 1 and node in (statement, statement.targets[0]) and _is_pure(statement)
        )
    is_call = isinstance(statement, ast.Expr) and statement.value is node
    return is_call and isinstance(node, ast.Call) and all(map(_is_pure, arguments(node)))


def _without_statement(node: ast.AST, setters: Set[ast.stmt]) -> Change:
    statement = statement_of(node)
    if statement not in setters:
        raise Unsure(f"the statement at {place(node)} does more than set the header")
    module = module_of(statement)
    while isinstance(holder := parent(statement), ast.If) and _only_sets(holder, setters):
        statement = holder
    span = editable(statement)
    first, last = module.lines[span.line - 1], module.lines[span.end_line - 1]
    indent = first[: span.column - 1]
    if module.cut(span).startswith("elif"):
        raise Unsure(f"the header at {place(node)} is set in a branch of a longer test")
    if indent.strip() or last[span.end_column - 1 :].strip()[:1] not in ("", "#"):
        return Retype(span, "pass")
    kept = [
        *_comments(module.lines[span.line - 1 : span.end_line]),
        *["pass"] * (len(block_of(statement)) == 1),
    ]
    if span.end_line == len(module.lines):
        return Retype(span, "pass")
    return Retype(
        Span(span.path, span.line, 1, span.end_line + 1, 1), "".join(f"{indent}{k}\n" for k in kept)
    )


def _only_sets(statement: ast.stmt, setters: Set[ast.stmt]) -> bool:
    if not isinstance(statement, ast.If):
        return statement in setters
    is_branch = module_of(statement).cut(editable(statement)).startswith("elif")
    outer = parent(statement)
    if is_branch and isinstance(outer, ast.If) and not all(each in setters for each in outer.body):
        return False
    return _is_pure(statement.test) and all(
        _only_sets(each, setters) for each in statement.body + statement.orelse
    )


def _comments(lines: list[str]) -> Iterator[str]:
    tokens = tokenize.generate_tokens(io.StringIO("\n".join(lines) + "\n").readline)
    yield from (token.string for token in tokens if token.type == tokenize.COMMENT)
