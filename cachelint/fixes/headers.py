"""CL301: removes a header that the code itself sets."""

import ast
from collections.abc import Set

from cachelint.families.facts import Facts
from cachelint.families.web.facts import StatusHeader
from cachelint.findings import Finding
from cachelint.fixes.leftovers import Removal, is_elif, is_pure
from cachelint.fixes.plan import Change, Plan, RemoveMember, Unsure
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import editable, module_of, place
from cachelint.fixes.source.syntax import (
    arguments,
    call_given,
    parent,
    statement_of,
    text_of,
)


def plan(flow: Flow, facts: Facts, finding: Finding) -> Plan:
    code = flow.code
    headers = [each for each in facts.of(StatusHeader) if each.span.path == finding.span.path]
    name = next((each.name for each in headers if each.span == finding.span), None)
    if name is None:
        raise Unsure("the header is not set by the project's Python")
    _check_readers(code, name)
    node = code.node(finding.span)
    holder = parent(node)
    removed: list[ast.AST]
    if isinstance(holder, ast.Dict) and node in holder.keys:
        position = holder.keys.index(node)
        _check_pure(holder.values[position])
        changes, removed = [_without(holder, position, len(holder.keys))], [node, holder.values[position]]
    elif isinstance(holder, (ast.List, ast.Tuple)) and isinstance(node, (ast.Tuple, ast.List, ast.Call)):
        _check_pure(*(arguments(node) if isinstance(node, ast.Call) else [node]))
        changes, removed = [_without(holder, holder.elts.index(node), len(holder.elts))], [node]
    else:
        found = (each for header in headers for each in module_of(node).nodes_at(header.span)[:1])
        setters = {statement_of(each) for each in found if _sets_one_header(each)}
        changes, removed = [], [_whole_statement(node, setters)]
    removal = Removal(flow, removed)
    return Plan(f"Remove the `{name}` header", (*changes, *removal.changes()), claims=tuple(removal.claims))


def _check_readers(code: Code, name: str) -> None:
    for module in code.modules_with(name, r"\[b?.{}.\](?! = )"):
        for node in module.nodes:
            is_named = isinstance(node, ast.Subscript) and text_of(node.slice) == name
            if is_named and not isinstance(getattr(node, "ctx", None), ast.Store):
                raise Unsure(f"the header is read at {place(node)}")


def _check_pure(*nodes: ast.AST) -> None:
    for node in nodes:
        if not is_pure(node):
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
            len(statement.targets) == 1 and node in (statement, statement.targets[0]) and is_pure(statement)
        )
    is_call = isinstance(statement, ast.Expr) and statement.value is node
    return is_call and isinstance(node, ast.Call) and all(map(is_pure, arguments(node)))


def _whole_statement(node: ast.AST, setters: Set[ast.stmt]) -> ast.stmt:
    statement = statement_of(node)
    if statement not in setters:
        raise Unsure(f"the statement at {place(node)} does more than set the header")
    while isinstance(holder := parent(statement), ast.If) and _only_sets(holder, setters):
        statement = holder
    if is_elif(statement):
        raise Unsure(f"the header at {place(node)} is set in a branch of a longer test")
    return statement


def _only_sets(statement: ast.stmt, setters: Set[ast.stmt]) -> bool:
    if not isinstance(statement, ast.If):
        return statement in setters
    outer = parent(statement)
    if is_elif(statement) and isinstance(outer, ast.If) and not all(each in setters for each in outer.body):
        return False
    return is_pure(statement.test) and all(
        _only_sets(each, setters) for each in statement.body + statement.orelse
    )
