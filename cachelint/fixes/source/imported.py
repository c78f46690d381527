"""Follows a name across files: to where it is defined, and to those that import it."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import module_of
from cachelint.fixes.source.syntax import (
    imported_as,
)
from cachelint.fixes.source.tracing import Trace
from cachelint.flow import values
from cachelint.models import is_under

_IMPORTED_OR_MEMBER = r"\.{}\b|import[\s\w,(#]*?\b{}\b|import \*"


class Imports:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._code = trace.code
        self._imported: dict[str, dict[str, list[ast.expr]]] = {}

    def home(self, mention: ast.AST) -> str:
        """The file that defines what a name or an import means; empty for a library's."""
        evaluator, path = self._trace.evaluator, module_of(mention).path
        if scopes.bound_name(mention) and not isinstance(mention, ast.alias):
            return path
        stages = self._trace.stages(mention) if isinstance(mention, ast.expr) else None
        if isinstance(mention, ast.alias):
            use = values.Unknown().at(mention, evaluator.trace_statements(path, "<module>", []))
            stages = evaluator.steps(evaluator.names.imported(path, imported_as(mention), use))
        for stage in stages or ():
            if isinstance(stage, (values.Function, values.Class)):
                return "" if "." in stage.name else stage.path
            if isinstance(stage, values.Named) and stage.scope in ("module", "class", "field"):
                return stage.home
        return ""

    def importers(self, name: str) -> dict[str, list[ast.expr]]:
        """Mentions of a module-level name outside its own file, by the path of that file."""
        if name not in self._imported:
            found = self._imported.setdefault(name, defaultdict(list))
            for module in self._code.modules_with(name, _IMPORTED_OR_MEMBER):
                for node in module.named.get(name, ()):
                    if isinstance(node, ast.alias):
                        mentions: list[ast.expr] = list(scopes.loads(node))
                    elif isinstance(node, ast.Attribute):
                        mentions = [node] * isinstance(node.ctx, ast.Load)
                    else:  # One that a star may have imported.
                        mentions = (
                            [node] if isinstance(node, ast.Name) and not scopes.bindings(name, node) else []
                        )
                    if mentions:
                        found[self.home(node)] += mentions
        return self._imported[name]

    def of_libraries(self, libraries: Sequence[str]) -> list[ast.expr]:
        """Every read of a name that is imported from one of them."""
        return [
            load
            for library in libraries
            for module in self._code.modules_with(library, r"(?:from|import|,) +{}\b")
            for alias in module.imports
            if is_under(imported_as(alias), libraries) or is_under(alias.name, libraries)
            for load in (*scopes.loads(alias), *self._reexports(alias))
        ]

    def _reexports(self, alias: ast.alias) -> Iterator[ast.expr]:
        """After `from app.caching import cache`, where that module only imports it."""
        name, path = alias.asname or alias.name, module_of(alias).path
        stem = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        for module in (
            self._code.modules_with(stem, rf"\b{{}} import [\w\s,(]*?\b{name}\b") if name.islower() else ()
        ):
            for other in (each for each in module.imports if each.name == name):
                if self._code.imported_file(module.path, imported_as(other).removesuffix(f".{name}")) == path:
                    yield from scopes.loads(other)
