"""Statements to a frame: its variables, and its events in order, each with the conditions that lead to it."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any

from cachelint.flow.conditions import Constants
from cachelint.flow.expressions import ExpressionTracer
from cachelint.flow.frames import Frame, Variables
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Element,
    Exit,
    Global,
    Guard,
    Guards,
    Imported,
    Item,
    Map,
    Named,
    Op,
    Passed,
    Present,
    Scope,
    Seq,
    Spread,
    Unknown,
    Value,
    either,
    plain,
)
from cachelint.program.index import FunctionNode, dotted_name, imported_names

# Methods after which an object gives different results, so that it depends on their arguments.
_MUTATOR = re.compile(
    r"(append|extend|insert|update|add|setdefault|pop|remove|discard|write|execute|filter|where|login"
    r"|(set|add|use|load|with|switch|enable|apply)_\w+|auth\w*)$"
)
_UNIT_OF_WORK = re.compile(r"(db|session|sess|self|cls)$")
_LEAVERS = frozenset({"abort", "exit", "stop"})
Branch = tuple[Variables, Guards]


class Tracer(ExpressionTracer):
    """Follows every branch once, and every loop once unless it is over a short literal."""

    def __init__(self, constants: Constants, frame: Frame) -> None:
        super().__init__(constants, frame)
        self._globals: set[str] = set()
        self._nonlocals: set[str] = set()
        self._loop_exits: list[Branch] = []

    def run(self, body: Sequence[ast.stmt]) -> None:
        if self._block(body):
            self.frame.endings.append(self.variables)
        self.frame.settle = lambda: self._merged(self.frame.endings or [self.variables], ())

    def bind(self, target: ast.expr, value: Value, scope: Scope = "local") -> None:
        if isinstance(target, ast.Name):
            self._bind_name(target, value, scope)
        elif isinstance(target, (ast.Tuple, ast.List)):
            self._unpack(target, value, scope)
        elif isinstance(target, ast.Starred):
            self.bind(target.value, value, scope)
        elif isinstance(target, ast.Subscript):
            base = self.value(target.value)
            self._note_change(
                target.value, self.event(Assign("item", base, self.value(target.slice), value), target)
            )
        elif isinstance(target, ast.Attribute):
            name = self._made(Const(target.attr), target)
            self.event(Assign("attribute", self.value(target.value), name, value), target)
            self.set_variable(dotted_name(target), self._made(Named(target.attr, value, "local"), target))

    def _bind_name(self, target: ast.Name, value: Value, scope: Scope) -> None:
        name = target.id
        if name in self._globals or name in self._nonlocals:
            variables, self.variables = self.variables, {}
            holder = self.lookup(name, target)
            self.variables = variables
            self.event(Assign("global", holder, self._made(Const(name), target), value), target)
        for stale in self.dotted.get(name, ()):
            self.variables.pop(stale, None)
        self.variables[name] = self._made(Named(name, value, scope), target)

    def _unpack(self, target: ast.Tuple | ast.List, value: Value, scope: Scope) -> None:
        source = plain(value)
        parts = source.items if isinstance(source, Seq) else ()
        exact = len(parts) == len(target.elts) and not any(isinstance(part, Spread) for part in parts)
        for number, inner in enumerate(target.elts):
            position = self._made(Const(number), inner)
            self.bind(inner, parts[number] if exact else self._made(Item(value, position), inner), scope)

    def _note_change(self, holder: ast.expr, change: Assign | Call) -> None:
        base = change.base if isinstance(change, Assign) else change.receiver
        if base is None:
            return
        if isinstance(holder, ast.Subscript) and isinstance(base, Item):
            inner = self._made(Changed(base, change), holder)
            self._note_change(
                holder.value, Assign("item", base.base, base.index, inner).at(holder, self.frame)
            )
        elif isinstance(holder, ast.Call) and isinstance(base, Call) and base.name == "setdefault":
            if isinstance(holder.func, ast.Attribute) and base.receiver and base.args:
                inner = self._made(Changed(base, change), holder)
                filled = Assign("item", base.receiver, base.args[0], inner).at(holder, self.frame)
                self._note_change(holder.func.value, filled)
        else:
            self.set_variable(dotted_name(holder), self._made(Changed(base, change), holder))

    def _block(self, body: Sequence[ast.stmt]) -> bool:
        """Trace statements; false if control cannot reach their end."""
        self.constants.fuel -= len(body)
        for node in body:
            handler = _HANDLERS.get(type(node))
            if handler and handler(self, node) is False:
                return False
        return True

    def _merged(self, branches: Sequence[Variables], tests: Sequence[Value]) -> Variables:
        merged = dict(branches[0])
        differing: set[str] = set()
        for other in branches[1:]:
            differing.update([name for name, _ in other.items() ^ merged.items()])
        for name in sorted(differing):
            merged[name] = self._merged_variable(name, branches, tests)
        return merged

    def _merged_variable(self, name: str, branches: Sequence[Variables], tests: Sequence[Value]) -> Value:
        options = [branch[name] for branch in branches if name in branch]
        if len(options) < len(branches) and (unchanged := self._before_branch(name, branches, options[0])):
            options.insert(0, unchanged)
        if len(options) == 1:
            return options[0]
        if Present not in map(type, options):
            return either(options, tests)
        # A test changes nothing, so branches that only tested a value agree on it.
        untested = [option.value if type(option) is Present else option for option in options]
        first = untested[0]
        if all(o is first or (type(o) is type(first) is Attr and "." in name) for o in untested):
            return next((option for option in options if type(option) is not Present), options[0])
        return either(options, tests)

    def _before_branch(self, name: str, branches: Sequence[Variables], sample: Value) -> Value | None:
        """What a name that only some branches set stands for in the others."""
        first, *attributes = name.split(".")
        if not attributes and name not in self._globals and not isinstance(sample, (Changed, Passed)):
            return None
        value = branches[0].get(first) if attributes else None
        value = value or self._made(Global(self.frame.path, first), sample.node)
        for attribute in attributes:
            value = self._made(Attr(value, attribute), sample.node)
        return value

    def _join(self, branches: Sequence[Branch], guards: Guards, tests: Sequence[Value]) -> bool:
        if len(branches) == 1:
            self.variables, self.guards = branches[0]
        elif branches:
            self.variables, self.guards = self._merged([branch[0] for branch in branches], tests), guards
        return bool(branches)

    def _if(self, node: ast.If) -> bool:
        start, tests = self.guards, []
        live: list[Branch] = []
        rest: Sequence[ast.stmt] = [node]
        # A loop, not recursion: an `elif` chain can be thousands long.
        while len(rest) == 1 and isinstance(clause := rest[0], ast.If):
            test = self.value(clause.test)
            truth = self.constants.known_truth(test)
            rest = clause.body if truth else clause.orelse
            if truth is None:
                tests.append(test)
                variables, guards = self.variables, self.guards
                self.variables = dict(variables)
                self.assume(clause.test, test, True)
                if self._block(clause.body):
                    live.append((self.variables, self.guards))
                self.variables, self.guards = variables, guards
                self.assume(clause.test, test, False)
        if self._block(rest):
            live.append((self.variables, self.guards))
        return self._join(live, start, tests)

    def _match(self, node: ast.Match) -> bool:
        subject = self.value(node.subject)
        variables, guards = self.variables, self.guards
        live: list[Branch] = []
        for case in node.cases:
            self.variables, self.guards = dict(variables), (*guards, Guard(subject, True))
            for pattern in ast.walk(case.pattern):
                if name := getattr(pattern, "name", None):
                    self.variables[name] = self._made(Named(name, subject, "local"), pattern)
            if self._block(case.body):
                live.append((self.variables, self.guards))
        last = node.cases[-1].pattern
        if not (isinstance(last, ast.MatchAs) and last.pattern is None):
            live.append((variables, guards))
        return self._join(live, guards, [subject])

    def _try(self, node: ast.Try) -> bool:
        before, guards = dict(self.variables), self.guards
        completes = self._block(node.body)
        after = dict(self.variables)
        live: list[Branch] = []
        if completes and self._block(node.orelse):
            live.append((self.variables, self.guards))
        for handler in node.handlers:
            caught = self.value(handler.type) if handler.type else self._made(Unknown(), handler)
            self.variables = before | after
            self.guards = (*guards, Guard(self._made(Op("Except", [caught]), handler), True))
            if handler.name:
                self.variables[handler.name] = self._made(Unknown(), handler)
            if self._block(handler.body):
                live.append((self.variables, self.guards))
        reachable = self._join(live, guards, ())
        return self._block(node.finalbody) and reachable

    def _for(self, node: ast.For | ast.AsyncFor) -> bool:
        iterable = self.value(node.iter)
        items, unrolling = self.unrolled(iterable), self.unrolling
        self.unrolling |= items is not None
        for item in items or [self._made(Element(iterable), node.iter)]:
            self.bind(node.target, item, "element")
            self._loop_body(node.body)
        self.unrolling = unrolling
        return self._loop_else(node.orelse)

    def _while(self, node: ast.While) -> bool:
        self.value(node.test)
        self._loop_body(node.body)
        return self._loop_else(node.orelse)

    def _loop_body(self, body: Sequence[ast.stmt]) -> None:
        before, guards = dict(self.variables), self.guards
        outer, self._loop_exits = self._loop_exits, []
        if self._block(body):
            self._loop_exits.append((self.variables, self.guards))
        live, self._loop_exits = self._loop_exits, outer
        tests = dict.fromkeys(guard.test for _, inner in live for guard in inner[len(guards) :])
        self._join(live or [(before, guards)], guards, list(tests))
        self.guards = guards

    def _loop_else(self, body: Sequence[ast.stmt]) -> bool:
        if body:
            before, guards = dict(self.variables), self.guards
            live = [(self.variables, guards)] if self._block(body) else []
            self._join([(before, guards), *live], guards, ())
        return True

    def _leave_loop(self, node: ast.Break | ast.Continue) -> bool:
        self._loop_exits.append((self.variables, self.guards))
        return False

    def _with(self, node: ast.With | ast.AsyncWith) -> bool:
        for item in node.items:
            manager = self.value(item.context_expr)
            if item.optional_vars:
                self.bind(item.optional_vars, manager)
            elif isinstance(manager, Call) and manager.arguments:
                # `with tenant_context(tenant):` shapes whatever the block computes.
                self.guards = (*self.guards, Guard(self._made(Op("With", [manager]), node), True))
        guards = self.guards
        reachable = self._block(node.body)
        self.guards = tuple(
            guard for guard in (self.guards if reachable else guards) if guard.test.node is not node
        )
        return reachable or any("suppress" in ast.dump(item.context_expr) for item in node.items)

    def _assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.bind(target, value)

    def _annotated(self, node: ast.AnnAssign) -> None:
        if node.value is None and self.frame.function is not None:
            return
        self.bind(node.target, self.value(node.value) if node.value else self._made(Unknown(), node))
        bound = self.variables.get(dotted_name(node.target) or "")
        if isinstance(bound, Named):
            bound.annotation = (node.annotation, self.frame)

    def _augmented(self, node: ast.AugAssign) -> None:
        operands = [self.value(node.target), self.value(node.value)]
        self.bind(node.target, self._made(Op(type(node.op).__name__, operands), node))

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                removal = Assign("item", self.value(target.value), self.value(target.slice), None)
                self._note_change(target.value, self.event(removal, target))

    def _expression(self, node: ast.Expr) -> bool:
        call = self.value(node.value)
        written = node.value.value if isinstance(node.value, ast.Await) else node.value
        if not isinstance(call, Call) or not isinstance(written, ast.Call):
            return True
        if call.name in _LEAVERS and (call.receiver is None or dotted_name(written.func) in _LEAVING_METHODS):
            self.event(Exit("raise", call), node)
            return False
        holder = written.func.value if isinstance(written.func, ast.Attribute) else None
        if holder and (_MUTATOR.match(call.name) or self._is_own_object(holder, call)):
            name = dotted_name(holder) or ""
            if not (name in ("self", "cls") or (call.name == "add" and _UNIT_OF_WORK.search(name))):
                self._note_change(holder, call)
        for argument in (*written.args, *(word.value for word in written.keywords)):
            if isinstance(argument, ast.Name) and _may_be_filled(passed := self.variables.get(argument.id)):
                assert passed is not None
                self.variables[argument.id] = self._made(Passed(passed, call), argument)
        return True

    def _is_own_object(self, holder: ast.expr, call: Call) -> bool:
        """Any method may change an object that this function made, whatever the method is called."""
        made = isinstance(holder, ast.Name) and call.arguments and self.variables.get(holder.id)
        while isinstance(made, Changed):
            made = made.base
        return isinstance(made, Named) and made.scope == "local" and isinstance(made.value, Call)

    def _return(self, node: ast.Return) -> bool:
        value = self.value(node.value) if node.value else self._made(Const(None), node)
        self.frame.exits.append(self.event(Exit("return", value), node))
        self.frame.endings.append(self.variables)
        self.variables = dict(self.variables)
        return False

    def _raise(self, node: ast.Raise) -> bool:
        self.event(Exit("raise", self.value(node.exc) if node.exc else self._made(Unknown(), node)), node)
        return False

    def _assert(self, node: ast.Assert) -> None:
        self.assume(node.test, self.value(node.test), True)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for local, dotted in imported_names(node):
            self.variables[local] = self._made(Imported(dotted), node)

    def _declare(self, node: ast.Global | ast.Nonlocal) -> None:
        (self._globals if isinstance(node, ast.Global) else self._nonlocals).update(node.names)

    def _define(self, node: FunctionNode) -> None:
        # Outside functions, the index has these definitions already.
        if self.frame.function is not None:
            self.variables[node.name] = function = self.nested_function(node)
            self.frame.nested.append(function)

    def _local_class(self, node: ast.ClassDef) -> None:
        if self.frame.function is not None:
            self.variables[node.name] = self._made(Unknown(), node)
            methods = [member for member in node.body if isinstance(member, FunctionNode)]
            self.frame.nested += map(self.nested_function, methods)


def _may_be_filled(value: Value | None) -> bool:
    source = value and plain(value)
    if isinstance(source, Call):
        return source.name in (
            "dict",
            "list",
            "json",
            "get_json",
            "model_dump",
            "copy",
            "sha256",
            "md5",
            "new",
        )
    return isinstance(source, (Map, Seq, Changed, Passed, Choice))


_LEAVING_METHODS = frozenset({"flask.abort", "sys.exit", "st.stop"})
_HANDLERS: dict[type, Callable[[Tracer, Any], bool | None]] = {
    ast.Assign: Tracer._assign,
    ast.AnnAssign: Tracer._annotated,
    ast.AugAssign: Tracer._augmented,
    ast.Delete: Tracer._delete,
    ast.Expr: Tracer._expression,
    ast.If: Tracer._if,
    ast.Match: Tracer._match,
    ast.Try: Tracer._try,
    ast.TryStar: Tracer._try,
    ast.For: Tracer._for,
    ast.AsyncFor: Tracer._for,
    ast.While: Tracer._while,
    ast.Break: Tracer._leave_loop,
    ast.Continue: Tracer._leave_loop,
    ast.With: Tracer._with,
    ast.AsyncWith: Tracer._with,
    ast.Return: Tracer._return,
    ast.Raise: Tracer._raise,
    ast.Assert: Tracer._assert,
    ast.Import: Tracer._import,
    ast.ImportFrom: Tracer._import,
    ast.Global: Tracer._declare,
    ast.Nonlocal: Tracer._declare,
    ast.FunctionDef: Tracer._define,
    ast.AsyncFunctionDef: Tracer._define,
    ast.ClassDef: Tracer._local_class,
}
