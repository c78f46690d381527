"""Expressions that only look something up, and so can be repeated: `a.b["c"]`, `current_tenant().id`."""

import ast
from typing import NamedTuple

from cachelint.fixes.source import scopes
from cachelint.fixes.source.syntax import default_of, last_name, text_of
from cachelint.principals import words

_MOST_ALIASES = 6


class Chain(NamedTuple):
    root: ast.Name
    names: tuple[str, ...]
    """The root's, then each attribute's or item's."""
    may_miss: bool = False
    """It goes through a `.get("name")`, which gives None for what is not there."""


def chain_of(node: ast.AST | None) -> Chain | None:
    if isinstance(node, ast.Name):
        return Chain(node, (node.id,))
    if isinstance(node, ast.Attribute):
        return _extended(node.value, node.attr)
    if isinstance(node, ast.Subscript):
        return _extended(node.value, text_of(node.slice))
    if not isinstance(node, ast.Call) or node.keywords:
        return None
    name = last_name(node)
    if name == "get" and isinstance(node.func, ast.Attribute) and len(node.args) < 2:
        if not node.args:
            return chain_of(node.func.value)
        inner = _extended(node.func.value, text_of(node.args[0]))
        return inner and inner._replace(may_miss=True)
    is_getter = words.is_ambient(name) or name.startswith("get_") or isinstance(node.func, ast.Name)
    return chain_of(node.func) if is_getter and not node.args and name.islower() else None


def _extended(base: ast.expr, name: str | None) -> Chain | None:
    inner = chain_of(base)
    return inner._replace(names=(*inner.names, name)) if inner and name else None


def unaliased(chain: Chain) -> Chain:
    """`request.user.id`, for `user.id` after `user = request.user`."""
    for _ in range(_MOST_ALIASES):
        inner = None if scopes.is_global(chain.root) else chain_of(scopes.only_value(chain.root))
        if inner is None:
            break
        chain = Chain(inner.root, (*inner.names, *chain.names[1:]), chain.may_miss or inner.may_miss)
    return chain


def parameter_of(name: ast.Name) -> ast.arg | None:
    found = scopes.bindings(name.id, name)
    return found[0] if found and isinstance(found[0], ast.arg) else None


def type_names(annotation: ast.AST | None) -> set[str]:
    """{"str", "None"} for `Optional[str]`. A container's own name stands for it."""
    if (text := text_of(annotation)) is not None:
        return {name.strip().rpartition(".")[2] for name in text.split("|")}
    if isinstance(annotation, ast.Constant):
        return {repr(annotation.value)}
    if isinstance(annotation, ast.BinOp):
        return type_names(annotation.left) | type_names(annotation.right)
    if not isinstance(annotation, ast.Subscript):
        return {last_name(annotation)} - {"", "Any", "object"}
    outer = last_name(annotation.value)
    inner = annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]
    if outer in ("Annotated", "Mapped", "Final", "ClassVar"):
        return type_names(inner[0])
    if outer in ("Optional", "Union"):
        return {name for each in inner for name in type_names(each)} | (
            {"None"} if outer == "Optional" else set()
        )
    return {"str" if outer == "Literal" else outer}


def marker_of(parameter: ast.arg, names: frozenset[str], alias: ast.AST | None = None) -> ast.Call | None:
    """A call such as `Depends(...)`: as the default, in the annotation, or in the `alias` that that names."""
    written = (each for each in (default_of(parameter), parameter.annotation, alias) if each)
    calls = (node for each in written for node in ast.walk(each) if isinstance(node, ast.Call))
    return next((call for call in calls if last_name(call) in names), None)
