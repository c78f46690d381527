"""Unfolds values on demand: looks names up, follows attributes, and traces the calls that matter."""

import ast
from collections.abc import Iterator, Sequence

from cachelint.findings import Span
from cachelint.flow.frames import Frame, Lifetime
from cachelint.flow.statements import Tracer
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Class,
    Const,
    Element,
    Entry,
    External,
    Function,
    Global,
    Imported,
    Instance,
    Item,
    Module,
    Named,
    Op,
    Param,
    Passed,
    Present,
    Seq,
    Spread,
    Super,
    Value,
    either,
)
from cachelint.program.codebase import Codebase
from cachelint.program.index import FunctionNode, dotted_name
from cachelint.summaries import arguments, calls, conditions, containers, routes, shortcuts, texts
from cachelint.summaries.names import Names
from cachelint.summaries.objects import Objects
from cachelint.summaries.types import Types
from cachelint.words import Vocabulary

MOST_CALLS_DEEP = 20
MOST_STATEMENTS = 600
"""Traced in other functions for one question, after which calls are judged by their arguments alone."""
LONGEST_HELPER = 60
"""In statements. A longer function is traced when asked for, and not just to see what it returns."""
_MOST_STEPS = 200
_UNFOLDING = frozenset({Global, Attr, Call, Item, Imported, Param, Passed, Element, Op})


class Evaluator:
    """One serves one traced definition, so that no answer depends on what was traced before."""

    def __init__(self, codebase: Codebase, vocabulary: Vocabulary) -> None:
        self.codebase = codebase
        self.vocabulary = vocabulary
        self.fuel = MOST_STATEMENTS
        self.events_traced = 0
        self.names = Names(self)
        self.objects = Objects(self)
        self.types = Types(self)
        self.known_items: dict[Value, Sequence[Value] | None] = {}
        self.known_entries: dict[Value, Sequence[Entry] | None] = {}
        self._steps: dict[Value, Value | None] = {}
        self._targets: dict[Call, list[Function]] = {}
        self._expansions: dict[tuple[Call, Function | None], Frame | None] = {}

    def step(self, value: Value) -> Value | None:
        """What the value stands for, one move on; None if nothing more is known."""
        if type(value) is Named or type(value) is Present:
            return value.value
        if type(value) not in _UNFOLDING:
            return None
        if value not in self._steps:
            self._steps[value] = None
            self._steps[value] = self._step(value)
        return self._steps[value]

    def steps(self, value: Value) -> Iterator[Value]:
        """The value, and each thing that it turns out to stand for."""
        for _ in range(_MOST_STEPS):
            yield value
            if (following := self.step(value)) is None:
                return
            value = following

    def reduce(self, value: Value) -> Value:
        for _ in range(_MOST_STEPS):
            if (following := self.step(value)) is None:
                break
            value = following
        return value

    def options(self, value: Value) -> list[Value]:
        """Everything the value may be, reduced, with choices opened."""
        if type(first := self.reduce(value)) is not Choice:
            return [first]
        found, pending, seen = [], [value], set[Value]()
        while pending and len(seen) < _MOST_STEPS:
            made = self.reduce(pending.pop())
            if made not in seen:
                seen.add(made)
                if isinstance(made, Choice):
                    pending += reversed(made.options)
                else:
                    found.append(made)
        return found

    def constant(self, value: Value | None, otherwise: object = None) -> object:
        made = value and self.reduce(value)
        return made.value if isinstance(made, Const) else otherwise

    def known_truth(self, test: Value) -> bool | None:
        return conditions.known_truth(self, test)

    def literal_items(self, value: Value) -> Sequence[Value] | None:
        return containers.literal_items(self, value)

    def argument(self, call: Call, name: str | None, position: int | None = None) -> Value | None:
        """An argument by keyword, also from inside a `**mapping`, or else by position."""
        if name in call.keywords:
            return call.keywords[name]
        if position is not None and position < len(call.args):
            if not any(isinstance(earlier, Spread) for earlier in call.args[: position + 1]):
                return call.args[position]
        if name is None or not call.spreads:
            return None
        for entry in reversed(arguments.keyword_entries(self, call)):
            if self.constant(entry.key) == name:
                return entry.value
        return None

    def instance(self, value: Value) -> Instance | None:
        """The project object behind the value, if its construction or an annotation tells its class."""
        return self.types.instance(value)

    def origin(self, value: Value) -> str:
        """The library path that the value comes from, calls left out: "redis.Redis.from_url.pipeline"."""
        return self.types.origin(value)

    def callee(self, call: Call) -> Function | None:
        """The project function that the call names, or the first of several."""
        if call not in self._targets:
            self._targets[call] = []
            self._targets[call] = calls.targets(self, call)
        return next(iter(self._targets[call]), None)

    def callees(self, call: Call) -> list[Function]:
        """Every project function that the call may run, overrides included."""
        named = self._targets[call] if self.callee(call) else []
        return [each for function in named for each in (function, *calls.overrides(self, call, function))]

    def expand(self, call: Call, function: Function | None = None) -> Frame | None:
        """A callee, traced with this call's arguments; None for a library, for recursion, or over budget."""
        function = function or self.callee(call)
        if (call, function) not in self._expansions:
            self._expansions[call, function] = None
            if function and self.fuel > 0 and call.frame.depth < MOST_CALLS_DEEP:
                definition = self.definition(function)
                callers = (frame.function for frame in call.frame.chain() if frame.function)
                # Twice is allowed: a wrapper may be given a loader that uses the same wrapper.
                if sum(self.definition(caller) is definition for caller in callers) < 2:
                    lifetime = self._lifetime(function, call.frame)
                    self._expansions[call, function] = self.trace(function, call, lifetime)
        return self._expansions[call, function]

    def definition(self, function: Function) -> FunctionNode | ast.Lambda:
        if function.definition is None:
            function.definition = self.codebase.function(function.path, function.name)
        return function.definition

    def size(self, function: Function) -> int:
        """How many statements it has."""
        return _statements_in(self.definition(function))

    def decorators(self, function: Function | Class) -> list[Value]:
        """Outermost first."""
        node = (
            self.codebase.class_header(function.path, function.name)
            if isinstance(function, Class)
            else self.definition(function)
        )
        home = Frame(
            function.path, function.name, "process", function if isinstance(function, Function) else None
        )
        written = getattr(node, "decorator_list", ())
        if written and isinstance(function, Function) and function.owner and not function.closure:
            home.variables = dict(self.objects.body(function.owner).variables)
        return [self.evaluate(decorator, home) for decorator in written]

    def decorator_names(self, function: Function) -> list[str]:
        written = getattr(self.definition(function), "decorator_list", ())
        names = (dotted_name(node.func if isinstance(node, ast.Call) else node) for node in written)
        return [(name or "").rpartition(".")[2] for name in names]

    def function(self, path: str, name: str, receiver_class: Class | None = None) -> Function:
        """A function of the index. A method is bound to a symbol for its object, or to its class."""
        node = self.codebase.function(path, name)
        home = Frame(path, name, "instance")
        function: Function = Function(path, name).at(node, home)
        class_name = name.rpartition(".")[0]
        parameters = [*node.args.posonlyargs, *node.args.args]
        if class_name in self.codebase.index(path).classes:
            function.owner = Class(path, class_name).at(node, home)
            decorators = self.decorator_names(function)
            if "classmethod" in decorators or node.name == "__new__":
                function.receiver = receiver_class or function.owner
            elif "staticmethod" not in decorators and parameters:
                function.receiver = symbol = Param(parameters[0].arg).at(parameters[0], home)
                symbol.receiver_class = receiver_class or function.owner
        return function

    def trace(self, function: Function, call: Call | None, lifetime: Lifetime = "call") -> Frame:
        node = self.definition(function)
        frame = Frame(function.path, function.name, lifetime, function, call)
        if call is None:
            arguments.bind_symbols(frame, function, node.args)
        else:
            arguments.bind_call(self, frame, function, node.args, call)
        return self.run(frame)

    def dependency(self, provider: Value, handler: Frame) -> Frame | None:
        """The function in a `Depends(...)`, traced as the framework runs it for a request."""
        function = self.callee(Call(provider).at(provider.node, handler))
        if function is None or self.fuel <= 0:
            return None
        frame = Frame(function.path, function.name, self._lifetime(function, handler), function)
        arguments.bind_symbols(frame, function, self.definition(function).args)
        routes.mark_parameters(self, frame, "")
        return self.run(frame)

    def run(self, frame: Frame) -> Frame:
        """Trace a frame whose parameters are bound."""
        assert frame.function is not None
        body = self.definition(frame.function).body
        frame.variables = dict(frame.parameters)
        Tracer(self, frame).run(
            body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]
        )
        self.events_traced += len(frame.events)
        return frame

    def trace_alone(self, path: str, name: str, lifetime: Lifetime = "call") -> Frame:
        return self.trace(self.function(path, name), None, lifetime)

    def trace_statements(self, path: str, name: str, statements: Sequence[ast.stmt]) -> Frame:
        frame = Frame(path, name, "process")
        Tracer(self, frame).run(statements)
        return frame

    def evaluate(self, node: ast.expr, frame: Frame) -> Value:
        return Tracer(self, frame).value(node)

    def result(self, frame: Frame) -> Value | None:
        """What a traced function gives back; None for a stub, whose real body is somewhere else."""
        if frame.result is None and frame.exits:
            yielded = [ending for ending in frame.exits if ending.how == "yield"]
            endings = yielded or frame.exits
            shared = set.intersection(*(set(ending.guards) for ending in endings))
            tests = dict.fromkeys(g.test for ending in endings for g in ending.guards if g not in shared)
            frame.result = either([ending.value for ending in endings], list(tests))
            if yielded and not any("contextmanager" in name for name in self._decorator_names(frame)):
                frame.result = Seq([Spread(frame.result).like(frame.result)]).like(frame.result)
        return frame.result

    def span(self, value: Value) -> Span:
        return self.codebase.span(value.frame.path, value.node)

    def _lifetime(self, function: Function, caller: Frame) -> Lifetime:
        """What a memoised function makes is kept, whoever calls it."""
        decorators = self.decorator_names(function)
        if "cached_property" in decorators and caller.lifetime == "call":
            return "instance"
        return "process" if "lru_cache" in decorators or "cache" in decorators else caller.lifetime

    def _provided(self, parameter: Param) -> Value | None:
        assert parameter.provider is not None
        target = self.reduce(parameter.provider)
        if isinstance(target, Class):
            return self.objects.given_instance(parameter, target)
        if (frame := self.dependency(parameter.provider, parameter.frame)) is None:
            return None
        result = self.result(frame)
        if any(ending.how == "yield" for ending in frame.exits) and isinstance(result, Seq):
            return result.items[0].children()[0]
        return result

    def _decorator_names(self, frame: Frame) -> list[str]:
        return self.decorator_names(frame.function) if frame.function else []

    def _step(self, value: Value) -> Value | None:
        if isinstance(value, Global):
            return self.names.in_module(value.path, value.name, value)
        if isinstance(value, Attr):
            return self._attribute(value)
        if isinstance(value, Call):
            return self._call(value)
        if isinstance(value, Item):
            return self._item(value)
        if isinstance(value, Imported):
            return self.names.imported(value.frame.path, value.dotted, value)
        if isinstance(value, Param):
            return value.provider and self._provided(value)
        if isinstance(value, Passed):
            return self._after_call(value)
        if isinstance(value, Element):
            members = containers.items(self, value.base)
            only = members[0] if members and len(members) == 1 else None
            is_whole = isinstance(self.reduce(value.base), Seq) and value.base.frame.lifetime == "call"
            return only.value if isinstance(only, Spread) else only if is_whole else None
        if isinstance(value, Op) and value.operator == "Mod":
            return texts.from_percent(self, value)
        if isinstance(value, Op) and value.operator == "Slice":
            return containers.sliced(self, value)
        return None

    def _attribute(self, attribute: Attr) -> Value | None:
        base, name = self.reduce(attribute.base), attribute.name
        found: Value | None = None
        if isinstance(base, External):
            found = External(f"{base.dotted}.{name}").like(attribute)
        elif isinstance(base, Module):
            found = self.names.member(base, name)
        elif isinstance(base, Class):
            found = self.objects.class_member(base, name, base)
        elif isinstance(base, Super):
            found = self.objects.super_member(base, name)
        elif isinstance(base, Function) and name in ("__name__", "__qualname__", "__module__"):
            found = Const(base.name).like(attribute)
        elif instance := self.instance(attribute.base):
            found = self.objects.member(instance, name, attribute.base)
            if isinstance(base, Choice) and isinstance(found, Named) and found.scope == "field":
                found = self._field_of_each(base, attribute) or found
        if isinstance(found, Call):  # a property, read here
            found.guards = attribute.frame.guards
            found.like(attribute)
        return found

    def _field_of_each(self, choice: Choice, attribute: Attr) -> Value | None:
        """A fallback that is made here tells nothing of the request's own object beside it."""
        options = [each for each in self.options(choice) if not isinstance(each, Const)]
        if not any(self.origin(each).startswith("contextvars.") for each in options):
            return None
        return either([Attr(each, attribute.name).like(attribute) for each in options], choice.tests)

    def _item(self, item: Item) -> Value | None:
        position = self.constant(item.index)
        if isinstance(position, int):
            base = self.reduce(item.base)
            if isinstance(base, Seq) and not any(isinstance(member, Spread) for member in base.items):
                return base.items[position] if -len(base.items) <= position < len(base.items) else None
            if isinstance(base, Element) and isinstance(zipped := self.reduce(base.base), Call):
                if zipped.name == "zip" and 0 <= position < len(zipped.args):
                    element: Element = Element(zipped.args[position]).like(item)
                    return element
            if isinstance(base, Choice) and any(isinstance(option, Seq) for option in self.options(base)):
                parts = [Item(option, item.index).like(item) for option in base.options]
                return either(parts, base.tests)
            return None
        return containers.look_up(self, item.base, item.index)

    def _call(self, call: Call) -> Value | None:
        target = self.reduce(call.func)
        if isinstance(target, Class):
            made: Instance = Instance(target, call).like(call)
            return made
        if (shortcut := shortcuts.result_of(self, call, target)) is not None:
            return shortcut
        function = self.callee(call)
        frame = self.expand(call) if function and self.size(function) <= LONGEST_HELPER else None
        return self.result(frame) if frame else None

    def _after_call(self, passed: Passed) -> Value:
        function = self.callee(passed.call)
        frame = self.expand(passed.call) if function and self.size(function) <= LONGEST_HELPER else None
        for name, parameter in frame.parameters.items() if frame else ():
            if frame and isinstance(parameter, Named) and parameter.value is passed.base:
                after = frame.variables.get(name, parameter)
                if any(isinstance(option, (Changed, Passed)) for option in _branches(after)):
                    return after
        return passed.base


def _statements_in(definition: ast.AST) -> int:
    if (count := getattr(definition, "statement_count", None)) is None:
        blocks = [definition]
        for node in blocks:
            for field in ("body", "orelse", "finalbody", "handlers", "cases"):
                if type(inner := getattr(node, field, None)) is list:
                    blocks += inner
        # Kept on the node, which outlives this evaluator.
        definition.statement_count = count = len(blocks) - 1  # type: ignore[attr-defined]
    return int(count)


def _branches(value: Value) -> list[Value]:
    found = [value]
    for option in found:
        if isinstance(option, Choice) and len(found) < _MOST_STEPS:
            found += option.options
    return found
