"""The ways by which a key reaches an operation, directly or through the project's wrappers."""

import ast
import functools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from cachelint.fixes.keys.operations import Operation, operation_given
from cachelint.fixes.keys.shapes import HOLE, MARK, ByShape, Speller
from cachelint.fixes.keys.stores import Store, Stores
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import place
from cachelint.fixes.source.options import configured
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    bind,
    call_given,
    call_of,
    function_of,
    is_only_shown,
    is_only_tested,
    parent,
)
from cachelint.fixes.source.tracing import Hop, Hops
from cachelint.flow.values import Element, Param, Value, walk

MOST_HOPS = 4
_MOST_CALLS = 150
"""What goes into more functions than this is a whole object, such as a context, and no key's text."""


class Route(NamedTuple):
    operation: Operation
    hops: Hops = ()
    """The calls that lead to it, outermost first."""

    @property
    def entry(self) -> ast.expr:
        """The outermost call."""
        return self.hops[0].call if self.hops else self.operation.node


class End(NamedTuple):
    """Where some text ends up, whole or as a part of more."""

    how: Literal["given", "inspected", "kept"]
    node: ast.expr
    hops: Hops
    handed: ast.expr
    """The argument that went into the first hop, or else `node`."""

    @property
    def route(self) -> Route | None:
        operation = operation_given(self.node) if self.how == "given" else None
        return operation and Route(operation, self.hops)


class Routes:
    def __init__(self, flow: Flow, builder: str) -> None:
        self.flow = flow
        self._trace = flow.trace
        self.stores = Stores(flow)
        self._builder = builder
        self._configured = functools.cache(functools.partial(configured, flow))
        self._keyed: dict[Store, ByShape[Route]] = {}
        self._spelled: dict[tuple[ast.expr, Hops], list[str]] = {}
        self._shapes: dict[Route, list[str]] = {}
        self._callers: dict[Route, ByShape[Route] | None] = {}
        self._trails: dict[ast.expr, list[ast.expr]] = {}
        self._ends: dict[ast.expr, list[End]] = {}

    def store_of(self, route: Route) -> Store:
        return self.stores.held_by(route.operation.store, route.hops)

    def alias_of(self, route: Route) -> object:
        return self.stores.alias(route.operation.store, route.hops)

    def keyed(self, store: Store) -> ByShape[Route]:
        """The store's operations other than scans."""
        if store not in self._keyed:
            found = map(Route, self.stores.table(store).keyed)
            self._keyed[store] = ByShape((each, self.shapes(each)) for each in found)
        return self._keyed[store]

    def scans(self, store: Store) -> list[Route]:
        return list(map(Route, self.stores.table(store).scans))

    def is_written(self, route: Route) -> bool:
        store = self.store_of(route)
        if store.kind == "library":
            return store.is_named_like_a_cache or route.operation.action != "read"
        return any(each.action == "write" for each in self.stores.table(store).keyed)

    def speller(self, marked: Sequence[Value] = ()) -> Speller:
        return Speller(self._trace.evaluator, self._builder, marked, self._configured)

    def keys(self, route: Route) -> list[Value]:
        values = self._trace.values(route.operation.key, route.hops)
        return [Element(each).like(each) for each in values] if route.operation.takes_many else values

    def shapes(self, route: Route) -> list[str]:
        """Of the key as the store gets it."""
        if route not in self._shapes:
            self._shapes[route] = self.spelled(self.keys(route))
        return self._shapes[route]

    def shapes_at(self, node: ast.expr, hops: Hops = ()) -> list[str]:
        if (node, hops) not in self._spelled:
            self._spelled[node, hops] = self.spelled(self._trace.values(node, hops))
        return self._spelled[node, hops]

    def frames(self, route: Route, argument: ast.expr) -> list[str]:
        """The same, with a mark in place of an argument of the outermost call."""
        return self.spelled(self.keys(route), self._trace.values(argument)) if route.hops else [MARK]

    def spelled(self, values: Sequence[Value], marked: Sequence[Value] = ()) -> list[str]:
        speller = self.speller(marked)
        return list(dict.fromkeys(shape for value in values for shape in speller.shapes(value)))

    def from_callers(self, route: Route) -> ByShape[Route] | None:
        """The route from each caller of the function that it starts in, if the key rests on a parameter."""
        if route not in self._callers:
            function = next((each for each in self._parameters(route) if isinstance(each, Function)), None)
            is_new = (
                function and len(route.hops) < MOST_HOPS and all(function is not f for _, f in route.hops)
            )
            calls = self.flow.calls(function) if function and is_new else []
            longer = [route._replace(hops=(Hop(call, function), *route.hops)) for call in calls if function]
            self._callers[route] = ByShape((each, self.shapes(each)) for each in longer) if longer else None
        return self._callers[route]

    def ends(self, node: ast.expr) -> list[End]:
        """Logs and tests of presence are left out."""
        if node not in self._ends:
            self._ends[node] = list(self._follow(node))
        return self._ends[node]

    def ends_inside(self, argument: ast.expr, hop: Hop) -> list[End]:
        """The same, for a call whose function is known only to the one who asks."""
        given = (each for each, value in bind(hop.call, hop.function).items() if value is argument)
        reads = (read for parameter in given for read in scopes.loads(parameter))
        return [end._replace(hops=(hop, *end.hops)) for read in reads for end in self.ends(read)]

    def trail(self, node: ast.expr) -> list[ast.expr]:
        """The expressions that its text passes through on the way to its ends, nearest first."""
        self.ends(node)
        return self._trails[node]

    def _parameters(self, route: Route) -> Iterator[ast.AST]:
        """The functions whose parameters the key is made from."""
        evaluator = self._trace.evaluator
        for part in (each for value in self.keys(route) for each in walk(evaluator.reduce(value))):
            if isinstance(made := evaluator.reduce(part), Param) and not made.receiver_class:
                if isinstance(made.node, ast.arg) and (owner := scopes.scope_of(made.node)) in ancestors(
                    route.entry
                ):
                    yield owner

    def _follow(self, start: ast.expr) -> Iterator[End]:
        pending: list[tuple[ast.expr, Hops, ast.expr | None]] = [(start, (), None)]
        seen, entered = set(pending), 0
        for node, hops, handed in pending:
            moves: list[tuple[ast.expr, Hops]]
            call, parameter = call_given(node), self.flow.parameter_given(node)
            if hops and isinstance(parent(node), ast.Return) and function_of(node) is hops[-1].function:
                moves = [(hops[-1].call, hops[:-1])]
            elif (following := self.flow.onward(node)) is not None and not self._is_batch(node):
                moves = [(each, hops) for each in following]
            elif larger := self._text_around(node, hops):
                moves = [(each, hops) for each in larger]
            elif call and parameter and len(hops) < MOST_HOPS and not is_only_shown(node):
                function = scopes.scope_of(parameter)
                assert isinstance(function, Function)
                if (entered := entered + 1) > _MOST_CALLS:
                    raise Unsure(f"the key at {place(start)} is passed to too many functions to follow")
                moves = [(each, (*hops, Hop(call, function))) for each in scopes.loads(parameter)]
            else:
                moves = []
                if how := _how_consumed(node):
                    yield End(how, node, hops, handed or node)
            for following_node, following_hops in moves:
                state = following_node, following_hops, (handed or node) if following_hops else None
                if state not in seen:
                    seen.add(state)
                    pending.append(state)
        self._trails[start] = [node for node, hops, _ in pending if not hops]

    def _is_batch(self, node: ast.expr) -> bool:
        return isinstance(holder := parent(node), ast.Starred) and call_given(holder) is not None

    def _text_around(self, node: ast.expr, hops: Hops) -> list[ast.expr]:
        """The larger text that it becomes a part of."""
        holder = parent(node)
        if isinstance(holder, (ast.FormattedValue, ast.JoinedStr, ast.BinOp)):
            return [holder]
        if isinstance(holder, ast.AugAssign):
            return self.flow.readers(holder.target)
        if isinstance(holder, ast.Dict):
            return [holder] if self._text_around(holder, hops) else []
        is_cut = isinstance(holder, ast.Subscript) and isinstance(holder.slice, ast.Slice)
        call = (
            call_of(holder) if isinstance(holder, ast.Attribute) else holder if is_cut else call_given(node)
        )
        if not isinstance(call, ast.expr):
            return []
        is_template = isinstance(holder, ast.Attribute) and holder.attr in ("format", "format_map")
        made = self.spelled(self._trace.values(call, hops), self._trace.values(node, hops))
        return [call] if is_template or any(MARK in each for each in made or [HOLE]) else []


def _how_consumed(node: ast.expr) -> Literal["given", "inspected", "kept"] | None:
    holder, operation = parent(node), operation_given(node)
    is_log = operation is None or isinstance(parent(operation.node), (ast.Expr, ast.Raise))
    if is_only_tested(node) or (is_log and is_only_shown(node)):
        return None
    if operation:
        is_handed_to_callback = any(isinstance(each, ast.arg) for each in _bindings(operation))
        return "inspected" if is_handed_to_callback else "given"
    return "inspected" if isinstance(holder, (ast.Attribute, ast.Subscript, ast.Compare)) else "kept"


def _bindings(operation: Operation) -> list[ast.AST]:
    called = getattr(operation.node, "func", None)
    return scopes.bindings(called.id, called) if isinstance(called, ast.Name) else []
