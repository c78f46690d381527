"""From the expression that a finding points at to its key."""

import ast
from collections.abc import Callable, Sequence

from cachelint.findings import Span
from cachelint.fixes.keys.key import Key
from cachelint.fixes.keys.operations import operation_given, operations_on, outer_key
from cachelint.fixes.keys.routes import End, Route, Routes
from cachelint.fixes.keys.shapes import MARK
from cachelint.fixes.keys.spellings import Spellings
from cachelint.fixes.keys.uses import Search
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import module_of, place
from cachelint.fixes.source.syntax import arguments


class KeyFinder:
    def __init__(self, flow: Flow, builder: str) -> None:
        self._routes = Routes(flow, builder)
        self._spellings = Spellings(self._routes)
        self._found: dict[object, Key | Unsure] = {}

    def key_of(self, node: ast.AST, related: Sequence[Span]) -> ast.AST:
        """Where no expression makes the key, as with a bare parameter, a finding points at the write."""
        store = getattr(node.func if isinstance(node, ast.Call) else node, "value", None)
        if isinstance(node, ast.expr) and isinstance(store, ast.expr):
            writes = [each for each in operations_on(store) if each.node is node and each.action == "write"]
            if writes and not self._reported(node, related):
                return writes[0].key
        return node

    def levels(self, node: ast.expr, related: Sequence[Span]) -> list[ast.expr]:
        """The node, and what it has become in each function on its way to the store, outermost first."""
        found = [node]
        for _, route in self._reported(node, related):
            inner = (each for hop in route.hops[1:] for each in arguments(hop.call))
            found += (
                each
                for each in inner
                if any(end.node is route.operation.key for end in self._routes.ends(each))
            )
            found += [route.operation.key] * bool(route.hops)
        return list(dict.fromkeys(found))

    def key_at(
        self, node: ast.expr, related: Sequence[Span], has_identity: Callable[[ast.expr], bool]
    ) -> Key:
        """`related` are the reads and writes that the analysis saw, which show what the store is."""
        if operation := operation_given(node):
            node = outer_key(operation)
        # A wrapper also gives its key to locks and metrics, but it writes to its store.
        seen = [(e, r) for e, r in self._reported(node, related) if not r.hops or self._routes.is_written(r)]
        if not seen:
            raise Unsure(f"the key at {place(node)} cannot be followed to its store")
        if outer := next((k for end, r in seen if (k := outer_key(r.operation)) is not end.node), None):
            return self.key_at(outer, [*related, module_of(outer).span(outer)], has_identity)
        handed = seen[0][0].handed
        own = [route for end, route in seen if end.handed is handed]
        key = self._described(handed, own, [route for _, route in seen])
        memo = (*key.stores.items(), *key.shapes, *key.stored, *key.frames)
        known = self._found.get(memo)
        if known is None or (isinstance(known, Key) and handed not in known.uses):
            try:
                known = Search(key, self._spellings, has_identity).run(handed, own)
            except Unsure as doubt:
                known = doubt
            self._found[memo] = known
        if isinstance(known, Unsure):
            raise known
        return known

    def _reported(self, node: ast.expr, related: Sequence[Span]) -> list[tuple[End, Route]]:
        """Its ways to the operations that the finding names."""
        spans = [module_of(node).span(node), *related]
        return [(e, route) for e in self._routes.ends(node) if (route := e.route) and _is_among(route, spans)]

    def _described(self, handed: ast.expr, own: Sequence[Route], seen: Sequence[Route]) -> Key:
        routes = self._routes
        is_batch = not own[0].hops and own[0].operation.takes_many
        shapes = routes.shapes(own[0]) if is_batch else routes.shapes_at(handed)
        traced = [route for route in own if any(MARK in each for each in routes.frames(route, handed))]
        return Key(
            routes,
            {routes.store_of(route): routes.alias_of(route) for route in seen},
            shapes,
            list(dict.fromkeys(each for route in traced for each in routes.shapes(route))) or shapes,
            list({each: None for route in traced for each in routes.frames(route, handed)}) or [MARK],
        )


def _is_among(route: Route, spans: Sequence[Span]) -> bool:
    nodes = (route.operation.node, *(hop.call for hop in route.hops))
    return any(
        (outer := module_of(node).span(node)).path == span.path
        and outer[1:3] <= span[1:3]
        and span[3:] <= outer[3:]
        for node in nodes
        for span in spans
    )
