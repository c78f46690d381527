"""The expressions that a function reads or could read, among which an identity is looked for."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import place, source
from cachelint.fixes.source.paths import (
    Path,
    path_of,
)
from cachelint.fixes.source.syntax import (
    Function,
    call_of,
    function_of,
    is_method,
    parameters,
    parent,
)
from cachelint.fixes.source.tracing import Trace
from cachelint.words import is_settings


class Mention(NamedTuple):
    """An expression that a function reads, or could."""

    code: str
    path: Path
    node: ast.AST | None
    """None for a field that the function does not read."""


class Mentions:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._mentions: dict[Function, list[Mention]] = {}

    def usable(self, at: ast.AST, on_entry: bool = False) -> list[Mention]:
        function = function_of(at)
        if function is None:
            raise Unsure(f"{place(at)} is outside any function, where there is no caller to scope by")
        bound: dict[str, list[ast.AST]] = {}

        def is_usable(root: ast.Name) -> bool:
            if root.id not in bound:
                found = scopes.bindings(root.id, at)
                is_local = bool(found) and scopes.scope_of(found[0]) is function
                if on_entry:
                    is_ready = not is_local or (len(found) == 1 and isinstance(found[0], ast.arg))
                else:
                    is_ready = scopes.is_settled(root.id, at)
                bound[root.id] = found if is_ready else []
            return bool(bound[root.id]) and bound[root.id] == scopes.bindings(root.id, root)

        return [each for each in self.of(function) if is_usable(each.path.root)]

    def of(self, function: Function) -> list[Mention]:
        if function not in self._mentions:
            outer = function_of(parent(function) or function)
            found: dict[tuple[str, object], Mention] = {}
            for mention in (*self._reads(function), *(self.of(outer) if outer else ())):
                binding = next(iter(scopes.bindings(mention.path.root.id, mention.path.root)), None)
                found.setdefault((mention.code, binding), mention)
            self._mentions[function] = list(found.values())
        return self._mentions[function]

    def _reads(self, function: Function) -> Iterator[Mention]:
        nodes = [node for statement in function.body for node in ast.walk(statement)]
        for node in nodes:
            is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not call_of(node)
            if is_read and (path := path_of(node)) and not isinstance(parent(node), ast.Await):
                is_variable = getattr(parent(node), "attr", "") in (
                    "get",
                    "set",
                    "reset",
                ) and scopes.is_global(path.root)
                is_constant = path.names[0].isupper() or (path.is_dotted and path.names[-1][0].isupper())
                if not (is_variable or is_constant) and not any(map(is_settings, path.names)):
                    yield Mention(source(node), path, node)
        for parameter in parameters(function):
            # A parameter that the body never reads is in reach all the same.
            name = ast.copy_location(ast.Name(parameter.arg, ast.Load()), parameter)
            vars(name)["parent"] = function.body[0]
            yield Mention(name.id, Path(name, (name.id,)), parameter)
            is_own = is_method(function) and parameter is parameters(function)[0]
            if not (is_own and (function.name == "__init__" or name.id == "cls")):
                for field in self._fields(parameter):
                    if is_own or not field.startswith("_"):
                        yield Mention(f"{name.id}.{field}", Path(name, (name.id, field)), None)

    def _fields(self, parameter: ast.arg) -> Iterator[str]:
        """Those that its class declares, or sets in its constructor."""
        for cls in self._trace.classes(parameter):
            for member in cls.body:
                if isinstance(member, (ast.Assign, ast.AnnAssign)):
                    targets = getattr(member, "targets", None) or [getattr(member, "target", None)]
                    yield from (
                        each.id for each in targets if isinstance(each, ast.Name) and each.id.islower()
                    )
                elif isinstance(member, Function) and member.name == "__init__":
                    for node in ast.walk(member):
                        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                            yield from [node.attr] * (getattr(node.value, "id", "") == "self")
