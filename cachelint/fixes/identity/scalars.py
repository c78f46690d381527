"""Whether a name such as `tenant`, which does not say, holds an id and not an object."""

import ast
from collections.abc import Iterator

from cachelint.fixes.source import declarations, scopes
from cachelint.fixes.source.chains import chain_of, parameter_of, type_names
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.syntax import bind, call_given, call_of, function_of, last_name, parent, returned
from cachelint.principals import words

SCALARS = frozenset({"str", "int", "bytes", "UUID", "UUID4", "EmailStr"})
_MOST_STEPS = 4


def is_scalar_type(names: set[str]) -> bool:
    names = names - {"None"}
    return bool(names) and all(name in SCALARS or words.is_identifier(name) for name in names)


def is_scalar(code: Code, node: ast.AST) -> bool:
    """By where it comes from, or by what the function does with it."""
    function, written = function_of(node), ast.unparse(node)
    uses = [
        each
        for each in (ast.walk(function) if function else ())
        if type(each) is type(node) and ast.unparse(each) == written
    ]
    return _comes_as_scalar(code, node, 0) or any(_is_used_as_scalar(code, use) for use in uses)


def _comes_as_scalar(code: Code, node: ast.AST, depth: int) -> bool:
    if isinstance(node, (ast.Constant, ast.JoinedStr)):
        return True
    if types := type_names(declarations.annotation_of(code, node)):
        return is_scalar_type(types)
    chain = chain_of(node)
    if chain and words.words(chain.names[-1])[-1:] in (("id",), ("pk",), ("uuid",), ("slug",), ("sub",)):
        return True
    sources = list(_sources(code, node)) if depth < _MOST_STEPS else []
    return bool(sources) and all(_comes_as_scalar(code, each, depth + 1) for each in sources)


def _sources(code: Code, node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Await):
        yield node.value
    elif isinstance(node, ast.Call) and (function := code.function(node.func)):
        yield from returned(function)
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "get":
        yield from declarations.values_set_on(code, node.func.value) if not node.args else ()
    elif isinstance(node, ast.Attribute):
        yield from declarations.values_stored_in(code, node)
    elif isinstance(node, ast.Name) and (parameter := parameter_of(node)):
        owner = function_of(parameter)
        if provider := declarations.provider_of(code, parameter):
            yield from returned(provider)
        elif owner is not None:
            calls = filter(None, map(call_of, code.callers(owner)))
            yield from filter(None, (bind(call, owner).get(parameter) for call in calls))
    elif value := scopes.only_value(node):
        yield value


def _is_used_as_scalar(code: Code, use: ast.AST, depth: int = 0) -> bool:
    holder = parent(use)
    if isinstance(holder, ast.keyword) and words.is_identifier(holder.arg or ""):
        return True
    if isinstance(holder, ast.Compare):
        return any(words.is_identifier(last_name(each)) for each in (holder.left, *holder.comparators))
    if isinstance(holder, ast.Attribute):
        return holder.attr in ("encode", "lower", "strip")
    call = call_given(holder if isinstance(holder, (ast.Tuple, ast.List)) else use)
    if call is None:
        return False
    if last_name(call) == "execute":  # A bound parameter of SQL.
        return use is not call.args[0] if call.args else False
    function = code.function(call.func) if depth < _MOST_STEPS else None
    given = [each for each, value in bind(call, function).items() if value is use] if function else []
    return any(
        is_scalar_type(type_names(each.annotation))
        or words.is_identifier(each.arg)
        or any(_is_used_as_scalar(code, load, depth + 2) for load in scopes.loads(each))
        for each in given
    )
