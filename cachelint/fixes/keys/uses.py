"""Every use of one key: each operation on its store whose key is not shown to be another.

Uses are looked for twice: among the store's operations, and from each place where the key's text is written.
"""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from cachelint.findings import Span
from cachelint.fixes.keys.operations import Action, operation_given, outer_key
from cachelint.fixes.keys.routes import End, Route, Routes
from cachelint.fixes.keys.shapes import (
    HOLE,
    MARK,
    WILDCARD,
    ByShape,
    Likeness,
    alternatives,
    covers,
    has_text,
    likeness,
    words_in,
)
from cachelint.fixes.keys.spellings import Spellings, check_deployment
from cachelint.fixes.keys.stores import Store, Stores
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import module_of, place
from cachelint.fixes.source.syntax import arguments, is_only_shown, parent, statement_of
from cachelint.flow.values import Call, Element, Function, Value

_MOST_BRANCHES = 100
_BOOKKEEPING = re.compile(r"cache|redis|pipe|lock|metric|stat|span|trace|log|hit|miss", re.IGNORECASE)
_NAMED_LIKE_A_CACHE = re.compile(r"cache|redis|valkey|pipe", re.IGNORECASE)


@dataclass
class Key:
    stores: dict[Store, object]
    """Each with its alias, where a library has several."""
    shapes: list[str]
    """As it is handed to the store, or to a wrapper."""
    stored: list[str]
    """As the store gets it."""
    frames: list[str]
    """What the wrappers put around it."""
    uses: dict[ast.expr, set[Action]] = field(default_factory=dict)
    origins: dict[ast.expr, set[ast.expr]] = field(default_factory=dict)
    """For each use, where its text is made."""
    shared_deletes: dict[ast.expr, None] = field(default_factory=dict)
    """The keys of deletes that serve other keys too."""
    escapes: dict[ast.expr, None] = field(default_factory=dict)
    """Where it is passed on as data."""
    may_return: bool = False
    """Some operation takes whole keys from data, so a key that is passed on may come back."""

    @property
    def is_distinctive(self) -> bool:
        """Its text is more than a word, which could be anything's name."""
        return all(has_text(each) and not re.fullmatch(r"\w+", each) for each in self.shapes)

    @property
    def is_shared(self) -> bool:
        """Its store is no variable of the project's, so any code may reach it."""
        return any(store.kind != "mapping" for store in self.stores)

    def is_spelled(self, shape: str) -> bool:
        return any(likeness(ours, shape)[0] is Likeness.SAME for ours in self.shapes)


class KeyFinder:
    def __init__(self, flow: Flow, builder: str) -> None:
        self.flow = flow
        self.routes = Routes(flow, builder)
        self.stores = Stores(flow)
        self.spellings = Spellings(flow.code, self.routes)
        self._operations: dict[Store, tuple[ByShape[Route], list[Route]]] = {}
        self._spelled: dict[ast.expr, list[str]] = {}
        self._found: dict[object, Key | Unsure] = {}

    def levels(self, node: ast.expr, related: Sequence[Span]) -> list[ast.expr]:
        """The node, and what it has become in each function on its way to the store, outermost first."""
        spans = [module_of(node).span(node), *related]
        routes = (route for end in self.routes.ends(node) if (route := end.route) and _is_among(route, spans))
        found = [node]
        for route in routes:
            inner = (each for hop in route.hops[1:] for each in arguments(hop.call))
            found += (
                each
                for each in inner
                if any(end.node is route.operation.key for end in self.routes.ends(each))
            )
            found += [route.operation.key] * bool(route.hops)
        return list(dict.fromkeys(found))

    def key_at(
        self, node: ast.expr, related: Sequence[Span], has_identity: Callable[[ast.expr], bool]
    ) -> Key:
        """`related` are the reads and writes that the analysis saw, which show what the store is."""
        if operation := operation_given(node):
            node = outer_key(operation)
        spans = [module_of(node).span(node), *related]
        seen = [(end, route) for end in self.routes.ends(node) if (route := end.route)]
        seen = [(end, route) for end, route in seen if _is_among(route, spans)]
        # A wrapper also gives its key to locks and metrics, but it writes to its store.
        seen = [(end, route) for end, route in seen if not route.hops or self.is_written(route)]
        if not seen:
            raise Unsure(f"the key at {place(node)} cannot be followed to its store")
        if outer := next((k for end, r in seen if (k := outer_key(r.operation)) is not end.node), None):
            return self.key_at(outer, [*related, module_of(outer).span(outer)], has_identity)
        handed = seen[0][0].handed
        own = [route for end, route in seen if end.handed is handed]
        is_batch = not own[0].hops and own[0].operation.takes_many
        shapes = (
            self.routes.shapes(own[0]) if is_batch else self.routes.spelled(self.flow.trace.values(handed))
        )
        traced = [route for route in own if any(MARK in each for each in self.routes.frames(route, handed))]
        key = Key(
            {
                self.stores.held_by(store, hops): self.stores.alias(store, hops)
                for store, hops in ((route.operation.store, route.hops) for _, route in seen)
            },
            shapes,
            list(dict.fromkeys(each for route in traced for each in self.routes.shapes(route))) or shapes,
            list({each: None for route in traced for each in self.routes.frames(route, handed)}) or [MARK],
        )
        memo = (*key.stores.items(), *key.shapes, *key.stored, *key.frames)
        known = self._found.get(memo)
        if known is None or (isinstance(known, Key) and handed not in known.uses):
            try:
                known = _Search(self, key, has_identity).run(handed, own)
            except Unsure as doubt:
                known = doubt
            self._found[memo] = known
        if isinstance(known, Unsure):
            raise known
        return known

    def spells_only(self, key: Key, node: ast.expr) -> bool:
        """Whether the expression makes this key, and no other, whoever calls its function."""
        is_collection = isinstance(
            node, (ast.List, ast.Set, ast.Dict, ast.Starred, ast.ListComp, ast.DictComp)
        )
        if node not in self._spelled:
            self._spelled[node] = self.routes.spelled(self.flow.trace.values(node))
        return (
            bool(self._spelled[node]) and not is_collection and all(map(key.is_spelled, self._spelled[node]))
        )

    def operations(self, store: Store) -> tuple[ByShape[Route], list[Route]]:
        """Those with keys, and the scans."""
        if store not in self._operations:
            found = [Route(each) for each in self.stores.table(store).operations]
            keyed = ByShape(
                (each, self.routes.shapes(each)) for each in found if each.operation.action != "scan"
            )
            self._operations[store] = keyed, [each for each in found if each.operation.action == "scan"]
        return self._operations[store]

    def is_written(self, route: Route) -> bool:
        store = self.stores.held_by(route.operation.store, route.hops)
        if store.kind == "library" and not _NAMED_LIKE_A_CACHE.search(store.name):
            return route.operation.action != "read"
        return store.kind == "library" or any(
            e.action == "write" for e in self.stores.table(store).operations
        )


class _Search:
    def __init__(self, finder: KeyFinder, key: Key, has_identity: Callable[[ast.expr], bool]) -> None:
        self._finder = finder
        self._key = key
        self._has_identity = has_identity
        self._routes, self._stores, self._flow = finder.routes, finder.stores, finder.flow
        self._trace, self._code = finder.flow.trace, finder.flow.code
        self._has_text = all(map(has_text, key.stored))
        self._wrapped: set[ast.expr] = set()
        """The keys of the operations inside the wrappers that the reported use goes through."""

    def run(self, handed: ast.expr, own: Sequence[Route]) -> Key:
        key = self._key
        self._wrapped = {route.operation.key for route in own if route.hops}
        if not all(self._add(handed, route) for route in own):
            raise Unsure(f"the key at {place(handed)} is one of several, and cannot be changed alone")
        for store in key.stores:
            for escape in self._stores.table(store).escapes:
                raise Unsure(f"`{store.name}` is handed on at {place(escape)}, perhaps to use this key")
            for route in self._finder.operations(store)[0].near(key.stored):
                self._judge(route)
        if self._has_text:
            values = [*self._routes.keys(own[0]), *(v for use in key.uses for v in self._trace.values(use))]
            for literal, end in self._finder.spellings.of(values, key.stored, key.is_shared):
                self._judge_end(end, literal)
            if key.is_shared:
                check_deployment(self._code, key.stored)
        for store in key.stores:
            for route in self._finder.operations(store)[1]:
                self._check_scan(route, store)
        if key.escapes:
            keyed_by_data = (
                r for store in key.stores for r in self._finder.operations(store)[0].near([HOLE])
            )
            key.may_return = any(map(self._takes_data, keyed_by_data))
        return key

    def _likeness(self, shapes: Iterable[str], is_reached: bool = False) -> set[Likeness]:
        """`is_reached` says that our text is known to flow into their inputs."""
        found = set()
        for theirs in shapes:
            likes = [likeness(ours, theirs) for ours in self._key.stored]
            possible = {like for like, needed in likes if is_reached or all(map(self._is_loose, needed))}
            found.add(next(like for like in Likeness if like in possible or like is Likeness.OTHER))
        return found

    def _is_loose(self, text: str) -> bool:
        """Whether a word of it is a string by itself somewhere, which could then be passed around."""
        words = [text.strip(f":-_./{HOLE}"), *words_in(text)]
        return any(self._code.files_with(word, "[\"']{}[\"']") for word in words if HOLE not in word)

    def _judge(self, route: Route, is_reached: bool = False) -> None:
        operation = route.operation
        alias = self._stores.alias(operation.store, route.hops)
        if alias is not None and None not in (aliases := self._key.stores.values()) and alias not in aliases:
            return
        likes = self._likeness(self._routes.shapes(route), is_reached) - {Likeness.OTHER}
        if not likes:
            return
        is_wrapper = not self._has_text and (
            not self._has_identity(route.entry) or (operation.key in self._wrapped and not route.hops)
        )
        callers = self._routes.from_callers(route) if is_wrapper or likes != {Likeness.SAME} else None
        if callers is not None:
            try:
                for longer in callers.near(self._key.stored):
                    self._judge(longer)
            except Unsure:
                if not self._is_shared_delete(route):
                    raise
        elif Likeness.MAYBE in likes or (Likeness.SAME in likes and not self._is_added(route)):
            if not self._is_shared_delete(route):
                raise Unsure(f"the key at {place(route.entry)} may be this one, or another")

    def _is_shared_delete(self, route: Route) -> bool:
        """Such a delete can stay as it is, and be followed by one of the scoped key."""
        operation, statement = route.operation, statement_of(route.entry)
        element: ast.expr | None = operation.key
        if route.hops:
            element, *more = arguments(route.hops[0].call) or [operation.key]
            ends = [end.route and end.route.operation.action for end in self._routes.ends(element)]
            if more or set(ends) != {"delete"} or self._routes.frames(route, element) != [MARK]:
                return False
        elif operation.takes_many:
            element = getattr(element, "elt", None)
        may_fail = operation.method == "pop" and len(getattr(operation.node, "args", ())) < 2
        if operation.action != "delete" or not isinstance(statement, ast.Expr) or may_fail or element is None:
            return False
        if self._key.frames != [MARK] or HOLE in self._routes.shapes(route) or not self._has_text:
            return False
        self._key.shared_deletes[element] = None
        return True

    def _is_added(self, route: Route) -> bool:
        candidates = arguments(route.hops[0].call) if route.hops else [route.operation.key]
        for argument in candidates:
            frames = self._routes.frames(route, argument)
            if any(
                likeness(ours, theirs)[0] is Likeness.SAME for ours in self._key.frames for theirs in frames
            ):
                return self._add(argument, route)
        return False

    def _add(self, use: ast.expr, route: Route) -> bool:
        key = self._key
        if use not in key.uses:
            values = self._trace.values(use)
            is_batch = route.operation.takes_many and not self._finder.spells_only(self._key, use)
            is_batch = is_batch or (route.operation.takes_many and use is route.operation.key)
            found = [self._origins(Element(v).like(v) if is_batch else v, use, {}) for v in values]
            is_traced = None not in found and any(found)
            if not is_traced and (is_batch or not self._finder.spells_only(key, use)):
                return False
            key.origins[use] = set[ast.expr]().union(*filter(None, found)) if is_traced else {use}
            self._check_wrappers(use)
        key.uses.setdefault(use, set()).add(route.operation.action)
        return True

    def _origins(
        self, value: Value, use: ast.expr, known: dict[Value, set[ast.expr] | None]
    ) -> set[ast.expr] | None:
        """The earliest expressions that make our key and no other; None if there are none."""
        if value not in known:
            known[value] = None
            if len(known) < _MOST_BRANCHES:
                known[value] = self._earliest(value, use, known)
        return known[value]

    def _earliest(
        self, value: Value, use: ast.expr, known: dict[Value, set[ast.expr] | None]
    ) -> set[ast.expr] | None:
        if not any(map(self._key.is_spelled, self._routes.spelled([value]))):
            return set()
        stages = list(self._trace.evaluator.steps(value))
        options = [self._origins(e, use, known) for e in alternatives(self._trace.evaluator, stages[-1])]
        if options and None not in options:
            return set[ast.expr]().union(*filter(None, options))
        for node in (stage.node for stage in reversed(stages) if not isinstance(stage, Element)):
            if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
                if (
                    parent(node)
                    and self._finder.spells_only(self._key, node)
                    and use in self._flow.reach(node)
                ):
                    return {node}
        return None

    def _check_wrappers(self, use: ast.expr) -> None:
        """A wrapper must do no more with the key than use it as one, lock on it or record it."""
        for end in (each for each in self._routes.ends(use) if each.hops):
            if route := end.route:
                store = self._stores.held_by(route.operation.store, route.hops)
                named = f"{store.name} {route.operation.method}"
                is_harmless = store in self._key.stores or _BOOKKEEPING.search(named) is not None
                is_harmless = is_harmless or (store.kind == "mapping" and self._finder.is_written(route))
            else:
                is_harmless = end.how == "kept" and self._key.is_distinctive
            if not is_harmless:
                raise Unsure(f"the key given at {place(use)} is used as data at {place(end.node)}")

    def _judge_end(self, end: End, literal: ast.expr) -> None:
        route = end.route
        store = route and self._stores.held_by(route.operation.store, route.hops)
        if route and store and (store in self._key.stores or self._may_be_ours(route, store)):
            if route.operation.action == "scan":
                self._check_scan(route, store, is_reached=True)
            else:
                self._judge(route, is_reached=True)
                if end.handed not in self._key.uses and not all(map(has_text, self._routes.shapes(route))):
                    self._add_untraced(end, route, literal)
            return
        if end.handed in self._key.uses or is_only_shown(end.handed):
            return
        if end.how == "inspected" and self._finder.spells_only(self._key, end.handed):
            return
        shapes = [_as_pattern(each) for each in self._routes.shapes_at(end)]
        is_pattern = any(
            WILDCARD in each and has_text(each) and self._matches(each, False) for each in shapes
        )
        is_ours = self._origin_of(end, literal) is not None  # Alone, or in a collection.
        is_helper = any(isinstance(stage, Function) for stage in self._trace.stages(end.node))
        is_own = any(end.handed in self._flow.reach(o) for found in self._key.origins.values() for o in found)
        if not (is_pattern or is_ours or (is_helper and is_own)):
            return
        is_elsewhere = store is not None and store.kind == "mapping"
        if is_own and (is_elsewhere or not (route and route.operation.action == "delete")):
            self._key.escapes[end.handed] = None
        elif not is_elsewhere and self._key.is_distinctive:
            raise Unsure(f"the key's text is also used at {place(end.handed)}, which cannot change with it")

    def _add_untraced(self, end: End, route: Route, literal: ast.expr) -> None:
        """The tracer cannot tell this operation's key, but ours is seen to flow into it."""
        if origin := self._origin_of(end, literal):
            self._key.uses[end.handed] = {route.operation.action}
            self._key.origins[end.handed] = {origin}

    def _origin_of(self, end: End, literal: ast.expr) -> ast.expr | None:
        trail = (each for each in self._routes.trail(literal) if self._finder.spells_only(self._key, each))
        return next((each for each in trail if end.handed in self._flow.reach(each)), None)

    def _may_be_ours(self, route: Route, store: Store) -> bool:
        """An object of unknown origin, such as a parameter, that is named like a cache."""
        return self._key.is_shared and store.kind == "unknown" and bool(_NAMED_LIKE_A_CACHE.search(store.name))

    def _matches(self, pattern: str, is_reached: bool) -> bool:
        return self._likeness([pattern], is_reached) != {Likeness.OTHER}

    def _check_scan(self, route: Route, store: Store, is_reached: bool = False) -> None:
        scan = route.operation
        for batch in (each for each in self._trace.stages(scan.store) if isinstance(each, Call)):
            if "many" in batch.name and self._key.uses.keys().isdisjoint(getattr(batch.node, "args", ())):
                return  # It walks the result of a batch read of other keys.
        patterns = [WILDCARD] if scan.key is scan.node else list(map(_as_pattern, self._routes.shapes(route)))
        if scan.method.endswith("prefix"):
            patterns = [each + WILDCARD for each in patterns]
        for pattern in (each for each in patterns if self._matches(each, is_reached)):
            is_given = pattern.strip(WILDCARD) == HOLE
            if HOLE in pattern and (callers := self._routes.from_callers(route)) is not None:
                for longer in callers.near([WILDCARD]):
                    self._check_scan(longer, store)
            elif HOLE not in pattern and all(covers(pattern, each) for each in self._key.frames):
                if inspection := self._stores.table(store).inspections.get(scan):
                    raise Unsure(f"the keys of a scan are picked by their text at {place(inspection)}")
            elif not is_given or is_reached:
                raise Unsure(f"the pattern at {place(route.entry)} would no longer match the key")

    def _takes_data(self, route: Route) -> bool:
        if HOLE not in self._routes.shapes(route):
            return False
        callers = self._routes.from_callers(route)
        return callers is None or any(map(self._takes_data, callers.near([HOLE])))


def _is_among(route: Route, spans: Sequence[Span]) -> bool:
    nodes = (route.operation.node, *(hop.call for hop in route.hops))
    return any(
        (outer := module_of(node).span(node)).path == span.path
        and outer[1:3] <= span[1:3]
        and span[3:] <= outer[3:]
        for node in nodes
        for span in spans
    )


def _as_pattern(shape: str) -> str:
    return re.sub(r"[*?]+", WILDCARD, shape)
