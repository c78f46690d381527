"""Function summaries: what a function's result depends on, in terms of its parameters. Each is made once."""

from collections.abc import Iterator
from typing import NamedTuple

from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Class, Const, Named, Param, Present, Unknown, Value, plain
from cachelint.models import Models
from cachelint.program.codebase import Codebase
from cachelint.summaries import arguments
from cachelint.summaries.dependencies import DependencyReader
from cachelint.summaries.dependency import Dependencies, Dependency, derived, merged
from cachelint.summaries.evaluator import Evaluator
from cachelint.summaries.questions import PRESENT, RETURNED, WRAPPED, Question, Summarise
from cachelint.words import Vocabulary

_BUDGET = 40
"""Summaries that one summary may take. A call after that is a gap. It limits breadth, and not depth."""


class _Summary(NamedTuple):
    dependencies: Dependencies
    consulted: frozenset[str]
    """What it rests on, which every job that uses it rests on too."""
    cost: int
    """How many summaries it took, its own included."""


class Summaries:
    """Shared by all the jobs of one process."""

    def __init__(self, codebase: Codebase, models: Models, vocabulary: Vocabulary) -> None:
        self._codebase = codebase
        self._models = models
        self._vocabulary = vocabulary
        self._known: dict[Question, _Summary] = {}
        self._open: dict[Question, int] = {}
        """Those in the making, each with its depth."""
        self._recursion: list[Question] = []
        """Those that were finished while a function that they call was still open."""
        self._reached = 0
        """The least depth that a recursive call has come back to."""

    def budgeted(self, asked: dict[Question, int] | None = None) -> Summarise:
        """Gives summaries until their costs add up to the budget, whether or not they were known already."""
        costs = {} if asked is None else asked

        def summarise(question: Question) -> Dependencies | None:
            if question in self._open:
                self._reached = min(self._reached, self._open[question])
                return None
            is_spent = question not in costs and sum(costs.values()) > _BUDGET
            if is_spent and not self._vocabulary.kind(question.name.rpartition(".")[2]):
                return None
            summary = self._known.get(question) or self._make(question)
            self._codebase.consulted |= summary.consulted
            costs[question] = summary.cost
            return summary.dependencies

        return summarise

    def _make(self, question: Question) -> _Summary:
        depth = self._open[question] = len(self._open)
        outer_reached, self._reached = self._reached, depth
        outer_consulted, self._codebase.consulted = self._codebase.consulted, set()
        first_member = len(self._recursion)
        asked: dict[Question, int] = {}
        try:
            found = self._dependencies(question, asked)
            summary = _Summary(found, frozenset(self._codebase.consulted), 1 + sum(asked.values()))
        finally:
            del self._open[question]
            self._codebase.consulted = outer_consulted
            reached, self._reached = self._reached, min(outer_reached, self._reached)
        self._known[question] = summary
        if reached < depth:
            self._recursion.append(question)
            return summary
        # The functions of one cycle all reach whatever ambient state its first one does.
        ambient = derived(each for each in summary.dependencies if each.source == "context")
        for member in self._recursion[first_member:]:
            own = self._known[member].dependencies
            self._known[member] = summary._replace(dependencies=merged((*own, *ambient)))
        del self._recursion[first_member:]
        return summary

    def _dependencies(self, question: Question, asked: dict[Question, int]) -> Dependencies:
        evaluator = Evaluator(self._codebase, self._vocabulary)
        reader = DependencyReader(evaluator, self._models, lambda: self.budgeted(asked))
        frame = _traced(evaluator, question)
        if question.subject == RETURNED:
            result = evaluator.result(frame)
            found = reader.read(result) if result else ()
        elif question.subject == WRAPPED:
            around = (each for call in _wrapped_calls(evaluator, frame) for each in reader.given_to(call))
            found = derived(each for each in around if each.source == "context")
        else:
            found = derived(reader.read_all(_changes(frame, question.subject)))
        own = set(map(plain, frame.parameters.values()))
        return merged(
            _detached(each)
            for each in found
            if each.source not in ("parameter", "instance") or each.root in own
        )


def _traced(evaluator: Evaluator, question: Question) -> Frame:
    home = Frame(question.path, question.name, "process")
    node = evaluator.codebase.function(question.path, question.name)
    receiver = Class(*question.receiver).at(node, home) if question.receiver else None
    function = evaluator.function(question.path, question.name, receiver)
    frame = Frame(question.path, question.name, "call", function)
    arguments.bind_symbols(frame, function, node.args)
    for name, constant in question.constants:
        given = Present(frame.parameters[name]) if constant == PRESENT else Const(constant)
        frame.parameters[name] = Named(name, given.at(node, frame), "parameter").at(node, frame)
    return evaluator.run(frame)


def _changes(frame: Frame, name: str) -> list[Value]:
    """What the function leaves in the object that it was given as `name`."""
    changed = [
        value
        for written, value in frame.variables.items()
        if written.partition(".")[0] == name and value is not frame.parameters.get(written)
    ]
    return changed + [e for e in frame.events if isinstance(e, Call) and e.name == "__init__"]


def _wrapped_calls(evaluator: Evaluator, decorator: Frame) -> Iterator[Call]:
    """Where a decorator's inner functions call the function that it was given."""
    for inner in decorator.nested:
        frame = evaluator.trace(inner, None)
        for event in frame.events:
            if isinstance(event, Call) and isinstance(given := plain(event.func), Param):
                if given.frame is not frame:
                    yield event
        yield from _wrapped_calls(evaluator, frame)


def _detached(dependency: Dependency) -> Dependency:
    """With its place alone, so that the traced function can be freed."""
    frame = dependency.value.frame
    place = Unknown().at(dependency.value.node, Frame(frame.path, frame.name, "call"))
    return dependency._replace(value=place, root=None)
