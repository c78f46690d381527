"""What a module's names and imports refer to."""

import builtins
import re
from typing import TYPE_CHECKING

from cachelint.flow.values import (
    Assign,
    Attr,
    Class,
    Const,
    External,
    Function,
    Module,
    Named,
    Unknown,
    Value,
    plain,
)

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator

_BUILT_IN = frozenset(dir(builtins))


class Names:
    def __init__(self, evaluator: "Evaluator") -> None:
        self._evaluator = evaluator
        self._codebase = evaluator.codebase
        self._known: dict[tuple[str, str], Value | None] = {}

    def in_module(self, path: str, name: str, use: Value) -> Value:
        """A global name, falling back on built-ins and on libraries imported with a star."""
        found = self._defined(path, name, use)
        if found is not None:
            return found
        package = "builtins."
        if name not in _BUILT_IN:
            stars = self._codebase.index(path).stars
            package = next((star for star in stars if self._codebase.locate(path, star) is None), "")
        external: External = External(package + name).like(use)
        return external

    def imported(self, importer: str, dotted: str, use: Value) -> Value:
        located = self._codebase.locate(importer, dotted.rstrip(".") or dotted)
        if located is None:
            external: External = External(dotted).like(use)
            return external
        value: Value = Module(located[0]).like(use)
        for position, name in enumerate(located[1]):
            is_last = position == len(located[1]) - 1
            if not isinstance(value, Module):
                value = Attr(value, name).like(use)
            else:
                value = self.member(value, name, prefer_module=not is_last)
        return value

    def member(self, module: Module, name: str, prefer_module: bool = False) -> Value:
        inner = f"{module.stem}/{name}" if module.stem else name
        has_submodule = self._codebase.has_module(inner)
        path = self._codebase.module_file(module.stem)
        found = self._defined(path, name, module) if path and not (prefer_module and has_submodule) else None
        if found is None:
            found = (Module(inner) if has_submodule else External(inner.replace("/", "."))).like(module)
        assert found is not None
        return found

    def _defined(self, path: str, name: str, use: Value) -> Value | None:
        if (path, name) not in self._known:
            self._known[path, name] = None
            self._known[path, name] = self._find(path, name, use)
        return self._known[path, name]

    def _find(self, path: str, name: str, use: Value) -> Value | None:
        index = self._codebase.index(path)
        found: Value | None = None
        if name in index.classes:
            found = Class(path, name).like(use)
        elif name in index.definitions:
            found = Function(path, name).like(use)
        elif name in index.imports:
            found = self.imported(path, index.imports[name], use)
        elif name in index.variables:
            found = self._variable(path, name, use)
        for star in index.stars if found is None else ():
            source = self.imported(path, star, use)
            source_path = self._codebase.module_file(source.stem) if isinstance(source, Module) else None
            if source_path and (found := self._defined(source_path, name, use)) is not None:
                break
        return found

    def _variable(self, path: str, name: str, use: Value) -> Value:
        statements = self._codebase.statements(path, self._codebase.index(path).variables[name])
        frame = self._evaluator.trace_statements(path, "<module>", statements)
        value = frame.variables.get(name) or Unknown().like(use)
        variable: Named = Named(name, value, "module").like(value)
        variable.home = path
        if isinstance(value, Named):
            variable.value, variable.annotation = value.value, value.annotation
        initial = plain(value)
        if isinstance(initial, Unknown) or (isinstance(initial, Const) and initial.value is None):
            self._known[path, name] = variable
            variable.value = self._set_later(path, name) or variable.value
        return variable

    def _set_later(self, path: str, name: str) -> Value | None:
        """The value that a function gives a placeholder under `global`."""
        declaration = re.compile(rf"\bglobal [\w, ]*\b{re.escape(name)}\b")
        for writer in self._codebase.definitions_matching(path, declaration)[:3]:
            frame = self._evaluator.trace_alone(path, writer, "process")
            for event in frame.events:
                if isinstance(event, Assign) and event.how == "global" and event.value is not None:
                    written = event.key.value if isinstance(event.key, Const) else None
                    if written == name and not isinstance(plain(event.value), Const):
                        return event.value
        return None
