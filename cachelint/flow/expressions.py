"""Expressions to values."""

import ast
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from cachelint.flow.conditions import Constants, shown_present
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Choice,
    Const,
    Element,
    Entry,
    Exit,
    Function,
    Global,
    Guard,
    Item,
    Map,
    Named,
    Op,
    Present,
    Scope,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    written_name,
)
from cachelint.program.index import dotted_name
from cachelint.program.triggers import DISPATCHERS

_ADAPTERS = frozenset({"sync_to_async", "async_to_sync", "asyncify"})
MOST_UNROLLED = 16


class ExpressionTracer:
    def __init__(self, constants: Constants, frame: Frame) -> None:
        self.constants = constants
        self.frame = frame
        self.variables = frame.variables
        self.guards = frame.guards
        self.dotted: dict[str, set[str]] = {}
        """The dotted names among the variables, by their first name."""
        self.last_attributes: set[str] = set()
        self.unrolling = False

    def bind(self, target: ast.expr, value: Value, scope: Scope = "local") -> None:
        raise NotImplementedError

    def value(self, node: ast.expr) -> Value:
        if type(node) is ast.Name:  # by far the most common
            return self.variables.get(node.id) or self.lookup(node.id, node)
        handler = _HANDLERS.get(type(node))
        made: Value = handler(self, node) if handler else Unknown().at(node, self.frame)
        return made

    def event(self, value: Value, node: ast.AST) -> Any:
        value.node, value.frame, value.guards = node, self.frame, self.guards
        self.frame.events.append(value)
        return value

    def lookup(self, name: str, node: ast.AST) -> Value:
        if name in self.variables:
            return self.variables[name]
        outer = self.frame.enclosing
        while outer:
            if name in outer.variables:
                return self._made(Named(name, outer.variables[name], "closure"), node)
            outer = outer.enclosing
        return self._made(Global(self.frame.path, name), node)

    def set_variable(self, name: str | None, value: Value) -> None:
        if name is None:
            return
        self.variables[name] = value
        if "." in name:
            self.dotted.setdefault(name.partition(".")[0], set()).add(name)
            self.last_attributes.add(name.rpartition(".")[2])

    def assume(self, node: ast.expr, test: Value, truth: bool) -> None:
        self.guards = (*self.guards, Guard(test, truth))
        for subject in shown_present(node, truth):
            name = dotted_name(subject)
            if name and ("." in name or name in self.variables):
                if type(tested := self.value(subject)) is not Present:
                    self.set_variable(name, self._made(Present(tested), subject))

    def nested_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Function:
        name = f"{self.frame.name}.{getattr(node, 'name', '<lambda>')}"
        function: Function = Function(self.frame.path, name).at(node, self.frame)
        function.definition, function.closure = node, self.frame
        function.owner = self.frame.function.owner if self.frame.function else None
        return function

    def unrolled(self, iterable: Value) -> Sequence[Value] | None:
        """The items of a short literal sequence, for a loop to visit one by one."""
        if self.unrolling:
            return None
        items = self.constants.literal_items(iterable)
        return items if items and len(items) <= MOST_UNROLLED else None

    def _made(self, value: Value, node: ast.AST) -> Value:
        value.node, value.frame = node, self.frame
        return value

    def _constant(self, node: ast.Constant) -> Value:
        return self._made(Const(node.value), node)

    def _attribute(self, node: ast.Attribute) -> Value:
        if node.attr in self.last_attributes and (known := self.variables.get(dotted_name(node) or "")):
            return known
        return self._made(Attr(self.value(node.value), node.attr), node)

    def _subscript(self, node: ast.Subscript) -> Value:
        base = self.value(node.value)
        if isinstance(node.slice, ast.Slice):
            ends = (node.slice.lower, node.slice.upper, node.slice.step)
            bounds = [self.value(end) if end else self._made(Const(None), node) for end in ends]
            return self._made(Op("Slice", [base, *bounds]), node)
        item: Item = self.event(Item(base, self.value(node.slice)), node)
        return item

    def _call(self, node: ast.Call) -> Value:
        func, args = self.value(node.func), self._items(node.args)
        keywords: dict[str, Value] = {}
        spreads: list[Value] = []
        for word in node.keywords:
            if word.arg:
                keywords[word.arg] = self.value(word.value)
            else:
                spreads.append(self.value(word.value))
        call = Call(func, args, keywords, spreads)
        if isinstance(func, Call) and func.name in _ADAPTERS and func.args:
            call = Call(func.args[0], args, keywords, spreads)
        elif args and (_is_dispatcher(call.name) or _is_submitted(call) or _runs_after_response(call)):
            skipped = int(call.name == "run_in_executor" and len(args) > 1)
            call = Call(args[skipped], args[skipped + 1 :], keywords, spreads)
        self.event(call, node)
        return call

    def _items(self, nodes: Sequence[ast.expr]) -> list[Value]:
        items: list[Value] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(self.value(node))
                continue
            inner = self.value(node.value)
            known = self.constants.literal_items(inner)
            items += [self._made(Spread(self._made(Element(inner), node)), node)] if known is None else known
        return items

    def _sequence(self, node: ast.Tuple | ast.List | ast.Set) -> Value:
        return self._made(Seq(self._items(node.elts)), node)

    def _dict(self, node: ast.Dict) -> Value:
        pairs = zip(node.keys, node.values, strict=True)
        return self._made(
            Map([Entry(self.value(key) if key else None, self.value(item)) for key, item in pairs]), node
        )

    def _joined(self, node: ast.JoinedStr) -> Value:
        return self._made(Text([self.value(piece) for piece in node.values]), node)

    def _formatted(self, node: ast.FormattedValue) -> Value:
        value = self.value(node.value)
        if node.conversion in (ord("r"), ord("a")):
            return self._made(Op("Repr", [value]), node)
        if node.format_spec is not None:
            return self._made(Op("Format", [value, self.value(node.format_spec)]), node)
        return value

    def _binary(self, node: ast.BinOp) -> Value:
        return self._made(Op(type(node.op).__name__, [self.value(node.left), self.value(node.right)]), node)

    def _unary(self, node: ast.UnaryOp) -> Value:
        operand = self.value(node.operand)
        if isinstance(node.op, ast.USub) and isinstance(operand, Const) and isinstance(operand.value, int):
            return self._made(Const(-operand.value), node)
        return self._made(Op(type(node.op).__name__, [operand]), node)

    def _compare(self, node: ast.Compare) -> Value:
        operands = [self.value(operand) for operand in (node.left, *node.comparators)]
        comparison: Op = self.event(Op(type(node.ops[0]).__name__, operands), node)
        return comparison

    def _boolean(self, node: ast.BoolOp) -> Value:
        is_and = isinstance(node.op, ast.And)
        guards, operands = self.guards, []
        for operand in node.values:
            value = self.value(operand)
            truth = None if is_and or operand is node.values[-1] else self.constants.known_truth(value)
            if truth is False:
                continue
            operands.append(value)
            if truth:
                break
            if len(operands) < MOST_UNROLLED:
                self.guards = (*self.guards, Guard(operands[-1], is_and))
        self.guards = guards
        if len(operands) == 1:
            return operands[0]
        return self._made(Op("And", operands) if is_and else Choice(operands, fallback=True), node)

    def _conditional(self, node: ast.IfExp) -> Value:
        test = self.value(node.test)
        truth = self.constants.known_truth(test)
        if truth is not None:
            return self.value(node.body if truth else node.orelse)
        variables, guards, options = self.variables, self.guards, []
        for branch, truth in ((node.body, True), (node.orelse, False)):
            self.variables, self.guards = dict(variables), guards
            self.assume(node.test, test, truth)
            options.append(self.value(branch))
        self.variables, self.guards = variables, guards
        return self._made(Choice(options, [test]), node)

    def _walrus(self, node: ast.NamedExpr) -> Value:
        self.bind(node.target, self.value(node.value))
        return self.value(node.target)

    def _inner(self, node: ast.Await | ast.Starred) -> Value:
        return self.value(node.value)

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Value:
        value = self.value(node.value) if node.value else self._made(Const(None), node)
        if isinstance(node, ast.YieldFrom):
            value = self._made(Element(value), node)
        self.frame.exits.append(self.event(Exit("yield", value), node))
        return self._made(Unknown(), node)

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
        variables, guards, unrolling = self.variables, self.guards, self.unrolling
        iterable = self.value(node.generators[0].iter)
        items = self.unrolled(iterable) if len(node.generators) == 1 else None
        self.unrolling |= items is not None
        entries = []
        for item in items or [self._made(Element(iterable), node)]:
            self.variables, self.guards = dict(variables), guards
            if entry := self._comprehension_step(node, item):
                entries.append(entry if items else entry._replace(tests=(*entry.tests, iterable)))
        self.variables, self.guards, self.unrolling = variables, guards, unrolling
        if isinstance(node, ast.DictComp):
            return self._made(Map(entries), node)
        made = [self._made(Spread(value, tests), node) if tests else value for _, value, tests in entries]
        return self._made(Seq(made), node)

    def _comprehension_step(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, item: Value
    ) -> Entry | None:
        tests = []
        for number, loop in enumerate(node.generators):
            element = self._made(Element(self.value(loop.iter)), node) if number else item
            self.bind(loop.target, element, "element")
            for condition in loop.ifs:
                test = self.value(condition)
                truth = self.constants.known_truth(test)
                if truth is False:
                    return None
                if truth is None:
                    tests.append(test)
                    self.assume(condition, test, True)
        if isinstance(node, ast.DictComp):
            return Entry(self.value(node.key), self.value(node.value), tuple(tests))
        return Entry(None, self.value(node.elt), tuple(tests))


@functools.lru_cache(maxsize=20_000)
def _is_dispatcher(name: str) -> bool:
    return any(word in name for word in DISPATCHERS)


def _is_submitted(call: Call) -> bool:
    """`executor.submit(function, *arguments)`."""
    return call.name == "submit" and bool(re.search(r"(?i)executor|pool", written_name(call.func)))


def _runs_after_response(call: Call) -> bool:
    """Starlette's `tasks.add_task(function, *arguments)`."""
    annotation = call.name == "add_task" and len(call.args) > 1 and getattr(call.receiver, "annotation", None)
    return isinstance(annotation, ast.expr) and (dotted_name(annotation) or "").endswith("BackgroundTasks")


_HANDLERS: dict[type, Callable[[ExpressionTracer, Any], Value]] = {
    ast.Constant: ExpressionTracer._constant,
    ast.Attribute: ExpressionTracer._attribute,
    ast.Subscript: ExpressionTracer._subscript,
    ast.Call: ExpressionTracer._call,
    ast.Tuple: ExpressionTracer._sequence,
    ast.List: ExpressionTracer._sequence,
    ast.Set: ExpressionTracer._sequence,
    ast.Dict: ExpressionTracer._dict,
    ast.JoinedStr: ExpressionTracer._joined,
    ast.FormattedValue: ExpressionTracer._formatted,
    ast.BinOp: ExpressionTracer._binary,
    ast.UnaryOp: ExpressionTracer._unary,
    ast.Compare: ExpressionTracer._compare,
    ast.BoolOp: ExpressionTracer._boolean,
    ast.IfExp: ExpressionTracer._conditional,
    ast.NamedExpr: ExpressionTracer._walrus,
    ast.Await: ExpressionTracer._inner,
    ast.Starred: ExpressionTracer._inner,
    ast.Yield: ExpressionTracer._yield,
    ast.YieldFrom: ExpressionTracer._yield,
    ast.Lambda: ExpressionTracer.nested_function,
    ast.ListComp: ExpressionTracer._comprehension,
    ast.SetComp: ExpressionTracer._comprehension,
    ast.GeneratorExp: ExpressionTracer._comprehension,
    ast.DictComp: ExpressionTracer._comprehension,
}
