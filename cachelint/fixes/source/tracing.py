"""The analysis's `Evaluator`, asked about single expressions of whole files."""

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import module_of
from cachelint.fixes.source.scopes import run_by
from cachelint.fixes.source.syntax import Function as Definition
from cachelint.fixes.source.syntax import ancestors
from cachelint.flow.frames import Frame
from cachelint.flow.statements import Tracer
from cachelint.flow.values import Call, Class, External, Function, Guard, Value
from cachelint.program.codebase import Codebase
from cachelint.program.index import FileIndex, Lines, build_index, first_line
from cachelint.program.references import CallSite, References
from cachelint.summaries import arguments, routes
from cachelint.summaries.evaluator import Evaluator
from cachelint.words import Vocabulary

_BUDGET = 5_000
"""Statements traced for one question."""
Condition = tuple[ast.expr, bool]


class Hop(NamedTuple):
    """A call, and the project function that it runs."""

    call: ast.Call
    function: Definition


Hops = tuple[Hop, ...]


class Trace:
    def __init__(self, code: Code, vocabulary: Vocabulary) -> None:
        self.code = code
        self.vocabulary = vocabulary
        self.evaluator = _Evaluator(_WholeFiles(code), self.vocabulary)
        self._frames: dict[tuple[ast.AST, Hops], Frame | None] = {}

    def values(self, node: ast.AST, hops: Hops = ()) -> list[Value]:
        """What an expression or a parameter stands for, when reached through `hops`. Empty for dead code."""
        self.evaluator.fuel = _BUDGET
        frame = self._frame(run_by(node), hops)
        if frame is None:
            return []
        if isinstance(node, ast.arg):
            return [frame.parameters[node.arg]]
        recorder = self.evaluator.recorder(frame)
        if node not in recorder.values and not frame.function and isinstance(node, ast.expr):
            recorder.value([each for each in ancestors(node) if isinstance(each, ast.expr)][-1])
        return recorder.values.get(node, [])

    def stages(self, node: ast.AST) -> Iterator[Value]:
        """Its values, and all that they turn out to stand for."""
        return (stage for value in self.values(node) for stage in self.evaluator.steps(value))

    def conditions(self, node: ast.AST) -> list[Condition]:
        """The tests that lead to an expression, each with its outcome."""
        frame = self._frame(run_by(node), ())
        if frame is None:
            return []
        recorder = self.evaluator.recorder(frame)
        return [recorder.tests[each] for each in recorder.guards_at.get(node, ()) if each in recorder.tests]

    def origin(self, node: ast.AST) -> str:
        """The library path that it comes from, as in "redis.Redis.pipeline"."""
        return next(filter(None, map(self.evaluator.origin, self.values(node))), "")

    def types(self, node: ast.AST) -> set[str]:
        """The library classes that annotations give it, without their modules."""
        declared = (each for value in self.values(node) for each in self.evaluator.types.declared(value))
        return {each.dotted.rpartition(".")[2] for each in declared if isinstance(each, External)}

    def classes(self, node: ast.AST) -> list[ast.ClassDef]:
        """The project class that it is, or is an instance of, and that class's ancestors."""
        for value in self.values(node):
            instance = self.evaluator.instance(value)
            if isinstance(cls := instance.cls if instance else self.evaluator.reduce(value), Class):
                return self._ancestry(cls)
        return []

    def ancestry(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        known = self._class(cls)
        return self._ancestry(known) if known else [cls]

    def callee(self, call: ast.Call) -> Definition | None:
        """The project function or constructor that it runs."""
        for value in self.values(call)[:1]:
            if not isinstance(value, Call) or (value.args and value.func.node in call.args):
                return None  # The tracer reads `to_thread(f, x)` as `f(x)`.
            function: Value | None = self.evaluator.callee(value)
            if isinstance(cls := self.evaluator.reduce(value.func), Class):
                function = self.evaluator.objects.class_member(cls, "__init__", cls)
            if isinstance(function, Function):
                definition = self.evaluator.definition(function)
                return definition if isinstance(definition, Definition) else None
        return None

    def is_handler(self, function: Definition) -> bool:
        """Whether it serves an HTTP route."""
        known = self._function(function, ())
        return known is not None and routes.route_of(self.evaluator, known) is not None

    def _ancestry(self, cls: Class) -> list[ast.ClassDef]:
        header = self.evaluator.codebase.class_header
        return [header(each.path, each.name) for each in self.evaluator.objects.ancestry(cls)]

    def _class(self, node: ast.ClassDef) -> Class | None:
        path, name = module_of(node).path, self._indexed_name(node)
        is_indexed = name in self.evaluator.codebase.index(path).classes
        return Class(path, name).at(node, Frame(path, name, "process")) if is_indexed else None

    def _indexed_name(self, node: ast.stmt) -> str:
        """Empty for what is defined inside a function."""
        around = [each for each in ancestors(node) if isinstance(each, (Definition, ast.ClassDef))]
        name = ".".join(each.name for each in reversed(around))
        known = self.evaluator.codebase.index(module_of(node).path).definitions
        return next((each for each in (f"{name}#{first_line(node)}", name) if each in known), "")

    def _frame(self, scope: ast.AST, hops: Hops) -> Frame | None:
        if (scope, hops) not in self._frames:
            self._frames[scope, hops] = None
            self._frames[scope, hops] = self._traced(scope, hops)
        return self._frames[scope, hops]

    def _traced(self, scope: ast.AST, hops: Hops) -> Frame | None:
        if not isinstance(scope, (Definition, ast.Lambda)):
            frame = Frame(module_of(scope).path, "<module>", "process")
            if isinstance(scope, ast.ClassDef) and (cls := self._class(scope)):
                frame.variables = dict(self.evaluator.objects.body(cls).variables)
            return frame
        if hops and hops[-1].function is scope:
            call = next(iter(self.values(hops[-1].call, hops[:-1])), None)
            if not isinstance(call, Call):
                return None
            function = self.evaluator.callee(call)
            if function is None or self.evaluator.definition(function) is not scope:
                function = self._function(scope, ())
            return self.evaluator.trace(function, call) if function else None
        if (function := self._function(scope, hops)) is None:
            return None
        frame = Frame(function.path, function.name, "call", function)
        arguments.bind_symbols(frame, function, scope.args)
        if isinstance(scope, Definition) and (route := routes.route_of(self.evaluator, function)):
            routes.mark_handler(self.evaluator, frame, route)
        return self.evaluator.run(frame)

    def _function(self, node: Definition | ast.Lambda, hops: Hops) -> Function | None:
        if isinstance(node, Definition) and (name := self._indexed_name(node)):
            return self.evaluator.function(module_of(node).path, name)
        outer = run_by(node)
        frame = self._frame(run_by(outer) if isinstance(outer, ast.ClassDef) else outer, hops)
        return self.evaluator.recorder(frame).nested_function(node) if frame else None


class _Recorder(Tracer):
    """Keeps the value of each expression, and the tests that lead to it."""

    def __init__(self, evaluator: Evaluator, frame: Frame) -> None:
        super().__init__(evaluator, frame)
        self.values: dict[ast.AST, list[Value]] = {}
        self.guards_at: dict[ast.AST, Sequence[Guard]] = {}
        self.tests: dict[Guard, Condition] = {}

    def value(self, node: ast.expr) -> Value:
        self.guards_at[node] = self.guards
        value = super().value(node)
        self.values.setdefault(node, []).append(value)
        return value

    def assume(self, node: ast.expr, test: Value, truth: bool) -> None:
        super().assume(node, test, truth)
        self.tests[self.guards[-1]] = node, truth


class _Evaluator(Evaluator):
    def __init__(self, codebase: Codebase, vocabulary: Vocabulary) -> None:
        super().__init__(codebase, vocabulary)
        self._recorders: dict[Frame, _Recorder] = {}

    def recorder(self, frame: Frame) -> _Recorder:
        if frame not in self._recorders:
            self._recorders[frame] = _Recorder(self, frame)
        return self._recorders[frame]

    def run(self, frame: Frame) -> Frame:
        assert frame.function is not None
        body = self.definition(frame.function).body
        frame.variables = dict(frame.parameters)
        self.recorder(frame).run(
            body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]
        )
        return frame


class _References(References):
    """Indexes only the files that hold the name in question."""

    def __init__(self, code: Code, index_of: Callable[[str], FileIndex]) -> None:
        super().__init__({}, index_of)
        self._code = code

    def calls(self, name: str) -> list[CallSite]:
        paths = self._code.files_with(name, r"\b{}\(")
        return [CallSite(path, *found) for path in paths for found in self._index_of(path).callers_of(name)]

    def _files_defining(self, method: str) -> list[str]:
        return sorted(self._code.files_with(method, r"def {}\("))

    def subclasses(self, base: str) -> list[tuple[str, str]]:
        return [
            (path, name)
            for path in self._code.files_with(base, r"class \w+\([^)]*\b{}\b")
            for name, entry in self._index_of(path).classes.items()
            if any(written.rpartition(".")[2] == base for written in entry.bases)
        ]


class _WholeFiles(Codebase):
    """Gives the evaluator the very nodes that a fix edits, which know their parents."""

    def __init__(self, code: Code) -> None:
        super().__init__(code.finder, _References(code, self._index_file), self._index_file, code.read)
        self._code = code
        self._built: dict[str, FileIndex] = {}

    def _index_file(self, path: str) -> FileIndex:
        if path not in self._built:
            module = self._code.module(path)
            self._built[path] = index = build_index(module.tree, module.text, {}).index
            index.lowered = module.text
        return self._built[path]

    def statements(self, path: str, ranges: Sequence[Lines]) -> list[ast.stmt]:
        module = self._code.module(path)
        found = (node for start, end in ranges for node in module.statements_in(start, end))
        return [node for node in dict.fromkeys(found) if not isinstance(node, (ast.Import, ast.ImportFrom))]

    def class_header(self, path: str, name: str) -> ast.ClassDef:
        start = self.index(path).definitions[name].lines[0][0]
        found = self._code.module(path).statements_in(start, start + 100)
        return next(node for node in found if isinstance(node, ast.ClassDef))
