"""One unit of analysis: a definition, traced for one family. Its result depends only on what it consulted."""

import ast
import sys
from collections.abc import Iterator
from typing import NamedTuple

from cachelint.families.context import Context, Requests
from cachelint.families.registry import FAMILIES
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Class, Function, Param, Value, plain
from cachelint.models import Models
from cachelint.program.codebase import Codebase
from cachelint.program.edits import IMPORT_PREFIX
from cachelint.program.triggers import calls_in
from cachelint.project.config import Config
from cachelint.summaries import arguments, routes
from cachelint.summaries.dependencies import DependencyReader
from cachelint.summaries.evaluator import MOST_STATEMENTS, Evaluator
from cachelint.summaries.functions import Summaries
from cachelint.words import Vocabulary

PRINCIPALS = IMPORT_PREFIX + "<principals>"
"""Every result rests on the words that were learned, as on an import."""
_LONG_INNER_FUNCTION = 120
_RECURSION_LIMIT = 12_000


class Job(NamedTuple):
    path: str
    name: str
    family: str
    receiver: str = ""
    """For an inherited method, the subclass to trace it on, as "path:name"."""
    descend: tuple[str, ...] = ()
    """The helpers whose events count as this definition's."""


class JobResult(NamedTuple):
    facts: tuple[object, ...]
    wants_callers: int
    overridden: tuple[str, ...]
    consulted: tuple[str, ...]
    error: str = ""
    events: int = 0
    """How many it traced, in helpers too: about what each of its callers would cost."""


class JobRunner:
    def __init__(self, codebase: Codebase, models: Models, config: Config, vocabulary: Vocabulary) -> None:
        self._codebase = codebase
        self._models = models
        self._config = config
        self._families = {family.name: family for family in FAMILIES}
        self._vocabulary = vocabulary
        self._summaries = Summaries(codebase, models, vocabulary)

    def run(self, job: Job) -> JobResult:
        self._codebase.consulted = {job.path, PRINCIPALS}
        requests, evaluator = Requests(), Evaluator(self._codebase, self._vocabulary)
        facts: dict[object, None] = {}
        error = ""
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
        try:
            for context in self._contexts(job, evaluator, requests):
                facts.update(dict.fromkeys(self._families[job.family].extract(context)))
        except RecursionError:
            error = f"{job.name} is nested too deeply to analyse"
        except Exception as problem:  # One definition's failure must not cost the report on all others.
            error = f"internal error while analysing {job.name}: {type(problem).__name__}: {problem}"
        finally:
            sys.setrecursionlimit(limit)
        consulted = tuple(sorted(self._codebase.consulted))
        overridden = tuple(sorted(requests.overridden))
        return JobResult(
            tuple(facts), requests.callers, overridden, consulted, error, evaluator.events_traced
        )

    def _contexts(self, job: Job, evaluator: Evaluator, requests: Requests) -> Iterator[Context]:
        """The definition's own context, then those of the inner functions that outlive its call."""
        definition = self._codebase.index(job.path).definitions[job.name]
        descend = frozenset(job.descend)

        def context(frame: Frame, subject: Function | Class | None, own: Frame | None = None) -> Context:
            reader = DependencyReader(evaluator, self._models, self._summaries.budgeted)
            return Context(reader, self._config, (frame, own or frame), subject, descend, requests)

        if definition.kind == "module":
            statements = self._codebase.statements(job.path, definition.lines)
            yield context(evaluator.trace_statements(job.path, job.name, statements), None)
            return
        if definition.kind == "class":
            name = job.name.partition("#")[0]
            if name == job.name:
                header = self._codebase.class_header(job.path, name)
                cls = Class(job.path, name).at(header, Frame(job.path, name, "process"))
                yield context(evaluator.objects.body(cls), cls)
            return
        pending = [evaluator.function(job.path, job.name, self._receiver(job))]
        for function in pending:
            frame, own = _traced(evaluator, function, descend)
            evaluator.fuel = MOST_STATEMENTS
            yield context(frame, function, own)
            called = {plain(event.func) for event in own.events if isinstance(event, Call)}
            inner = [f for f in own.nested if f not in called or evaluator.decorator_names(f)]
            pending += [f for f in inner if descend or self._is_triggered(job, evaluator.definition(f))]

    def _is_triggered(self, job: Job, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> bool:
        """Only a long inner function is tested: a short one's trigger may lie in the code around it."""
        lines = self._codebase.lines(job.path)[node.lineno - 1 : node.end_lineno]
        if len(lines) < _LONG_INNER_FUNCTION:
            return True
        text = "\n".join(lines)
        trigger = self._models.derived(job.family, lambda: self._families[job.family].trigger(self._models))
        return trigger.matches(text, text.lower(), {call.rpartition(".")[2] for call in calls_in(text)})

    def _receiver(self, job: Job) -> Class | None:
        if not job.receiver:
            return None
        path, _, name = job.receiver.rpartition(":")
        cls: Class = Class(path, name).at(
            self._codebase.class_header(path, name), Frame(path, name, "process")
        )
        return cls


def _traced(evaluator: Evaluator, function: Function, descend: frozenset[str]) -> tuple[Frame, Frame]:
    """The frame of a call from outside, and the function's own, which differ where a helper decorates it."""
    own = Frame(function.path, function.name, "call", function)
    signature = evaluator.definition(function).args
    arguments.bind_symbols(own, function, signature)
    if route := routes.route_of(evaluator, function):
        routes.mark_handler(evaluator, own, route)
    evaluator.run(own)
    wrapped = (
        _decorated(evaluator, function, descend) if descend and evaluator.decorator_names(function) else None
    )
    if wrapped is None:
        return own, own
    outer = Frame(function.path, function.name, "call", function)
    outer.parameters = outer.variables = own.parameters
    named = [own.parameters[parameter.arg] for parameter, _ in arguments.declared(signature)]
    call: Call = Call(wrapped).at(wrapped.node, outer)
    wrapper = evaluator.callee(call)
    accepts = evaluator.definition(wrapper).args if wrapper else signature
    by_keyword = accepts.kwarg and (route or not (accepts.vararg or accepts.args))
    positions = (
        int(function.receiver is not None) if by_keyword else len(signature.posonlyargs + signature.args)
    )
    looked_up = arguments.passed_by_name(evaluator, own, wrapper).values() if wrapper else ()
    positions = min([positions, *(number for number, value in enumerate(named) if value in looked_up)])
    positions = max(positions, len(accepts.args))
    call.args = named[:positions]
    call.keywords = {value.name: value for value in named[positions:] if isinstance(value, Param)}
    outer.events.append(call)
    return outer, own


def _decorated(evaluator: Evaluator, function: Function, descend: frozenset[str]) -> Value | None:
    """The function inside those of its decorators that asked for their callers."""
    bare: Function = Function(function.path, function.name).like(function)
    bare.definition, bare.closure, bare.owner = (
        evaluator.definition(function),
        function.closure,
        function.owner,
    )
    wrapped: Value = bare
    for decorator in reversed(evaluator.decorators(function)):
        applied: Call = Call(decorator, [wrapped]).like(decorator)
        makers = [applied, *([decorator] if isinstance(decorator, Call) else [])]
        if any((callee := evaluator.callee(call)) and callee.qualified in descend for call in makers):
            wrapped = applied
    return None if wrapped is bare else wrapped
