"""Whether the client can choose a value. It errs towards yes, as no fix may be scoped by such a value."""

import ast
from collections.abc import Iterator

from cachelint.fixes.source import declarations, scopes
from cachelint.fixes.source.chains import chain_of, type_names, unaliased
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    arguments,
    bind,
    call_of,
    function_of,
    is_method,
    last_name,
    parameters,
    parent,
    returned,
    text_of,
)
from cachelint.principals import words
from cachelint.principals.words import Kind

_REQUESTS = frozenset({"request", "req", "websocket", "Request", "HttpRequest", "WebSocket"})
_SENT = frozenset(
    {"headers", "META", "cookies", "COOKIES", "environ", "get_header", "args", "GET", "query_params", "query"}
    | {"values", "params", "POST", "form", "json", "get_json", "data", "get_data", "body", "files", "media"}
    | {"path_params", "match_info", "view_args", "path", "url", "resolver_match", "receive_json"}
)
_READERS = frozenset({"get_argument", "get_query_argument", "get_body_argument", "get_cookie"})
_MARKERS = frozenset({"Header", "Cookie", "Query", "Parameter", "Path", "Body", "Form", "File"})
_ROUTERS = frozenset(
    {"get", "post", "put", "patch", "delete", "head", "options", "route", "api_route", "websocket", "expose"}
)
_VIEW_METHODS = _ROUTERS | {"dispatch", "list", "retrieve", "create", "update", "partial_update", "destroy"}
_VIEW_DECORATORS = frozenset({"action", "api_view", "login_required", "require_GET", "require_POST"})
_VERIFYING = frozenset({"auth", "authenticate", "authenticated", "authorize", "authorise", "verify"})
_MOST_STEPS = 14
_MOST_CALLERS = 2


def is_route(function: Function) -> bool:
    """Whether a framework calls it with what it finds in the request."""
    if any(isinstance(each, ast.Call) and last_name(each) in _ROUTERS for each in function.decorator_list):
        return True
    takes_request = "request" in [each.arg for each in parameters(function)[:2]]
    is_view = is_method(function) and function.name in _VIEW_METHODS
    return takes_request and (
        is_view or not _VIEW_DECORATORS.isdisjoint(map(last_name, function.decorator_list))
    )


class Trust:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._seen: set[tuple[ast.AST, tuple[str, ...]]] = set()

    def is_client_supplied(self, node: ast.AST, path: tuple[str, ...] = ()) -> bool:
        """`path` names the part of the value that is asked about."""
        self._seen = set()
        return self._sent(node, path, 0, 0)

    def _sent(self, node: ast.AST, path: tuple[str, ...], steps: int, callers: int) -> bool:
        if steps > _MOST_STEPS or (node, path) in self._seen:
            return False
        self._seen.add((node, path))
        if isinstance(node, ast.Attribute) and ast.unparse(node) == "self.kwargs":  # A view's path.
            return True
        if isinstance(node, ast.Name):
            if node.id in _REQUESTS and path and path[0] in _SENT:
                return True
            found = scopes.bindings(node.id, node)
            if any(self._binding(each, path, steps + 1, callers) for each in found):
                return True
        return (
            any(self._sent(inner, rest, steps + 1, callers) for inner, rest in self._sources(node, path))
            or (isinstance(node, ast.Call) and last_name(node) in _READERS)
            or (
                isinstance(node, ast.Attribute) and node.attr in _REQUESTS and bool(path) and path[0] in _SENT
            )
        )

    def _sources(self, node: ast.AST, path: tuple[str, ...]) -> Iterator[tuple[ast.AST, tuple[str, ...]]]:
        if isinstance(node, ast.Attribute):
            yield node.value, (node.attr, *path)
            yield from ((value, path) for value in declarations.values_stored_in(self._code, node))
        elif isinstance(node, ast.Subscript):
            yield node.value, (text_of(node.slice) or "", *path)
            if not self._is_secret(node.slice):
                yield node.slice, ()
        elif isinstance(node, ast.Call):
            yield from self._call_sources(node, path)
        elif isinstance(node, ast.Dict) and path:
            pairs = zip(node.keys, node.values, strict=True)
            yield from ((v, path[1:] if k else path) for k, v in pairs if not k or text_of(k) == path[0])
        elif isinstance(node, ast.IfExp):
            yield from ((node.body, path), (node.orelse, path))
        elif not isinstance(node, (ast.Compare, ast.Lambda)):
            yield from ((child, path) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))

    def _call_sources(
        self, call: ast.Call, path: tuple[str, ...]
    ) -> Iterator[tuple[ast.AST, tuple[str, ...]]]:
        name = last_name(call)
        if function := self._code.function(call.func):
            yield from ((value, path) for value in returned(function))
            return
        is_verified = not _VERIFYING.isdisjoint(words.words(name)) or "jwt" in ast.unparse(call.func).lower()
        if is_verified:
            return
        if isinstance(call.func, ast.Attribute):
            item = text_of(call.args[0]) if name in ("get", "pop") and call.args else None
            yield call.func.value, (item or name, *path)
            if name == "get" and not call.args:
                yield from (
                    (value, path) for value in declarations.values_set_on(self._code, call.func.value)
                )
        named = [each.value for each in call.keywords if path and each.arg == path[0]]
        if named and name[:1].isupper():
            yield named[0], path[1:]
        else:
            yield from ((argument, ()) for argument in arguments(call) if not self._is_secret(argument))

    def _is_secret(self, node: ast.AST) -> bool:
        """What is looked up by the caller's token is the caller's own."""
        chains = [unaliased(chain) for each in ast.walk(node) if (chain := chain_of(each))]
        names = [name for chain in chains for name in chain.names]
        names += [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        kinds = {self._code.vocabulary.kind(name) for name in names if name.lower() != "cookies"}
        return Kind.CREDENTIAL in kinds or any("session" in words.words(name) for name in names)

    def _binding(self, binding: ast.AST, path: tuple[str, ...], steps: int, callers: int) -> bool:
        if isinstance(binding, ast.arg):
            return self._parameter(binding, path, steps, callers)
        if not isinstance(binding, ast.Name) or isinstance(scopes.scope_of(binding), ast.Module):
            return False
        for holder in ancestors(binding):
            value = next(
                filter(None, (getattr(holder, f, None) for f in ("value", "iter", "context_expr"))), None
            )
            if isinstance(value, ast.expr) and not isinstance(holder, ast.Starred):
                return self._sent(value, path, steps, callers)
            if isinstance(holder, ast.stmt):
                break
        return False

    def _parameter(self, parameter: ast.arg, path: tuple[str, ...], steps: int, callers: int) -> bool:
        code, function = self._code, function_of(parameter)
        if function is None or scopes.scope_of(parameter) is not function:
            return False
        if declarations.marker(code, parameter, _MARKERS):
            return True
        if declarations.marker(code, parameter, declarations.INJECTORS):
            provider = declarations.provider_of(code, parameter)
            return provider is not None and any(
                self._sent(v, path, steps, callers) for v in returned(provider)
            )
        types = type_names(parameter.annotation)
        if types & _REQUESTS or (parameter.arg in _REQUESTS and not (types and is_route(function))):
            return bool(path) and path[0] in _SENT
        if is_method(function) and parameter in parameters(function)[:1]:
            return False
        if is_route(function):
            return True
        if callers >= _MOST_CALLERS:
            return False
        references = code.callers(function)
        calls = [call for each in references if (call := call_of(each))]
        if not calls:
            # A dependency or a view, whose other parameters come from the query or the path.
            is_injected = any(last_name(parent(each)) in declarations.INJECTORS for each in references)
            return is_injected or "request" in [each.arg for each in parameters(function)[:2]]
        given = (bind(call, function).get(parameter) for call in calls)
        return any(self._sent(argument, path, steps, callers + 1) for argument in given if argument)
