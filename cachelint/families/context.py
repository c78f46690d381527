"""One traced definition, as a family of rules sees it."""

import functools
import sys
from collections.abc import Callable, Iterator, Set
from typing import Any

from cachelint.families.facts import CallChain
from cachelint.families.keys.reader import KeyReader
from cachelint.findings import Span
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Class, Function, Global, Imported, Param, Value, plain
from cachelint.principals.inputs import Input, InputReader
from cachelint.project.config import Config
from cachelint.summaries import routes
from cachelint.summaries.dependencies import DependencyReader
from cachelint.summaries.evaluator import LONGEST_HELPER

_FEWEST_INNER_CALLS = 2
_MOST_ENTERED = 150
"""Calls whose events count as the definition's. Past that, a helper's own, provisional facts stand."""


class Requests:
    """What a family asks to have traced next."""

    def __init__(self) -> None:
        self.callers = 0
        """How many are worth tracing."""
        self.overridden: set[str] = set()


class Context:
    def __init__(
        self,
        dependencies: DependencyReader,
        config: Config,
        frames: tuple[Frame, Frame],
        subject: Function | Class | None,
        descend: Set[str],
        requests: Requests,
    ) -> None:
        self.evaluator = evaluator = dependencies.evaluator
        self.models = dependencies.models
        self.config = config
        self.frame, self.own_frame = frames
        """A call from outside, and the definition's own run: they differ under a followed decorator."""
        self.subject = subject
        """The function or class that was traced; None for a module's own statements."""
        self.inputs = InputReader(dependencies)
        """`inputs.read(value)`: what a value depends on."""
        self.keys = KeyReader(self.inputs, (*config.key_builders, *filter(None, [config.key_builder])))
        """`keys.read(value)`: the parts that a key, name or salt is made of."""
        self.route = routes.route_of(evaluator, subject) if isinstance(subject, Function) else None
        self.notes: dict[object, Any] = {}
        """For a family's own memos, each under a key of its own."""
        self.asked_for_callers = descend
        """The functions whose events count as this definition's, as "path:name"."""
        self._descend_names = {name.rpartition(":")[2].rpartition(".")[2] for name in descend}
        self._descend_classes = {
            name.rpartition(":")[2].split(".")[-2] for name in descend if name.endswith(".__init__")
        }
        self._requests = requests
        self._inner_calls: dict[Function, list[Call]] = {}
        self._entered: set[Call] = set()

    @functools.cached_property
    def events(self) -> list[Value]:
        """In order, with those of inner functions and of the helpers that asked for their callers."""
        return list(self.walk(self.frame, self.is_followed))

    @property
    def definition(self) -> str:
        """The indexed definition's name: for an inner function, that of the one around it."""
        return self.own_frame.nesting()[-1].name

    @functools.cached_property
    def decorators(self) -> list[Value]:
        return self.evaluator.decorators(self.subject) if self.subject else []

    def walk(self, frame: Frame, follow: Callable[[Call], bool]) -> Iterator[Value]:
        """A frame's events. Each call that `follow` accepts comes after the events inside it."""
        for event in frame.events:
            if isinstance(event, Call) and follow(event) and (inner := self.entered(event)):
                yield from self.walk(inner, follow)
            yield event

    def entered(self, call: Call) -> Frame | None:
        """The frame of the function or constructor that the call runs."""
        if isinstance(self.evaluator.reduce(call.func), Class):
            instance = self.evaluator.instance(call)
            return self.evaluator.objects.method_frame(instance, "__init__") if instance else None
        if call not in self._entered and len(self._entered) >= _MOST_ENTERED:
            return None
        self._entered.add(call)
        # Entering a helper is no question about a value, and must not use up the budget for those.
        fuel = self.evaluator.fuel
        self.evaluator.fuel = max(fuel, 1)
        frame = self.evaluator.expand(call)
        self.evaluator.fuel = fuel
        return frame

    def handed_on(self, call: Call, function: Value) -> Iterator[Call]:
        """Where the project's decorator or wrapper that `call` runs gives `function` to another decorator."""
        frame = self.evaluator.expand(call)
        for event in frame.events if frame else ():
            if isinstance(event, Call) and [self.evaluator.reduce(each) for each in event.args] == [function]:
                yield event

    def is_followed(self, call: Call) -> bool:
        written = plain(call.func)
        if isinstance(written, Function):
            return self._is_first_call(call, written)
        if not self.asked_for_callers:
            return False
        if call.name in self._descend_classes:
            return True
        if call.name not in self._descend_names and self._true_name(written) not in self._descend_names:
            if not isinstance(written, Call):
                return False
        callee = self.evaluator.callee(call)
        return callee is not None and (
            callee.closure is not None or callee.qualified in self.asked_for_callers
        )

    def _is_first_call(self, call: Call, function: Function) -> bool:
        """The longer an inner function is, the fewer of its calls are followed."""
        calls = self._inner_calls.setdefault(function, [])
        most = max(_FEWEST_INNER_CALLS, LONGEST_HELPER // max(self.evaluator.size(function), 1))
        if call not in calls and len(calls) < most:
            calls.append(call)
        return call in calls

    def _true_name(self, written: Value) -> str:
        """Behind an import's alias, or a variable that holds a function."""
        if isinstance(written, Global):
            imports = self.evaluator.codebase.index(written.path).imports
            return imports.get(written.name, written.name).rpartition(".")[2]
        return (
            written.dotted.rpartition(".")[2]
            if isinstance(written, Imported)
            else getattr(written, "name", "")
        )

    def ask_callers(self, most: int | None = None) -> None:
        """Have this function's callers traced too, with its events among theirs, if at most `most`."""
        if self.route is None:
            self._requests.callers = max(self._requests.callers, most or sys.maxsize)

    def ask_subclasses(self, methods: Set[str]) -> None:
        """Have this method traced again for each subclass that overrides one of `methods`."""
        self._requests.overridden |= methods

    def chain(self, event: Value, provisional: bool = False, ask: bool = True) -> CallChain:
        """For a fact about `event`. If `provisional`, `settled` prefers the callers' view.

        They are traced for it, unless `ask` is false because the family finds and follows those calls itself.
        """
        provisional = provisional and self.route is None and isinstance(self.subject, Function)
        if provisional and ask:
            self.ask_callers()
        via = (frame.nesting()[-1].qualified for frame in event.frame.chain() if frame is not self.frame)
        return CallChain(
            self.span(event), self.frame.nesting()[-1].qualified, tuple(dict.fromkeys(via)), provisional
        )

    def span(self, value: Value) -> Span:
        return self.evaluator.span(value)

    def reach(self, *frames: Frame) -> list[Input]:
        """The identities that the code of these frames has at hand, whether or not it uses them."""
        found: dict[str, Input] = {}
        for frame in frames:
            for name, value in (frame.parameters | frame.variables).items():
                is_injected = isinstance(value, Param) and (value.provider or value.annotation)
                if self.evaluator.vocabulary.kind(name.rpartition(".")[2]) or is_injected:
                    for atom in self.inputs.read(value):
                        if atom.kind and atom.direct and not atom.omitted:
                            found.setdefault(atom.label, atom)
        return list(found.values())
