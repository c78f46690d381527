"""Every use of one key: each operation on its store whose key is not shown to be another.

Uses are looked for twice: among the store's operations, and from each place where the key's text is written.
"""

import ast
import re
from collections.abc import Callable, Sequence

from cachelint.fixes.keys.key import Key
from cachelint.fixes.keys.origins import origins_of
from cachelint.fixes.keys.routes import End, Route
from cachelint.fixes.keys.scans import as_pattern, check_deployment, check_scan
from cachelint.fixes.keys.shapes import HOLE, MARK, WILDCARD, Likeness, has_text, likeness
from cachelint.fixes.keys.spellings import Spellings
from cachelint.fixes.keys.stores import Store
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.module import place, source
from cachelint.fixes.source.syntax import arguments, is_only_shown, statement_of
from cachelint.flow.values import Attr, Function, Param

_BOOKKEEPING = re.compile(r"cache|redis|pipe|lock|metric|stat|span|trace|log|hit|miss", re.IGNORECASE)


class Search:
    def __init__(self, key: Key, spellings: Spellings, has_identity: Callable[[ast.expr], bool]) -> None:
        self._key = key
        self._spellings = spellings
        self._has_identity = has_identity
        self._routes, self._flow, self._trace = key.routes, key.routes.flow, key.routes.flow.trace
        self._wrapped: set[ast.expr] = set()
        """The keys of the operations inside the wrappers that the reported use goes through."""

    def run(self, handed: ast.expr, own: Sequence[Route]) -> Key:
        """Fills in the key, from the use that was reported and that use's ways to the store."""
        key = self._key
        self._wrapped = {route.operation.key for route in own if route.hops}
        if not all(self._add(handed, route) for route in own):
            raise Unsure(f"the key at {place(handed)} is one of several, and cannot be changed alone")
        for store in key.stores:
            for escape in self._routes.stores.table(store).escapes:
                raise Unsure(f"`{store.name}` is handed on at {place(escape)}, perhaps to use this key")
            for command in self._routes.stores.table(store).loose_commands if not key.has_text else ():
                raise Unsure(f"`{source(command)}` is handed on at {place(command)}, perhaps to use this key")
            for route in self._routes.keyed(store).near(key.stored):
                self._judge(route)
        if key.has_text:
            values = [*self._routes.keys(own[0]), *(v for use in key.uses for v in self._trace.values(use))]
            for literal, end in self._spellings.of(values, key.stored, key.is_shared):
                self._judge_end(end, literal)
            if key.is_shared:
                check_deployment(key)
        for store in key.stores:
            for route in self._routes.scans(store):
                check_scan(key, route, store)
        if key.stored == [HOLE] and key.is_shared:
            self._doubt_strangers(handed)
        if key.escapes:
            keyed_by_data = (r for store in key.stores for r in self._routes.keyed(store).near([HOLE]))
            key.may_return = any(map(self._takes_data, keyed_by_data))
        return key

    def _doubt_strangers(self, handed: ast.expr) -> None:
        """A key with no text of its own looks like any other, so the name of its input is the only sign."""

        def names(use: ast.expr) -> set[str]:
            return {each.name for each in self._trace.stages(use) if isinstance(each, (Param, Attr))}

        for use, actions in self._key.uses.items():
            if "delete" not in actions and names(use) and names(use).isdisjoint(names(handed) or names(use)):
                self._key.doubts.append(f"`{source(use)}` at {place(use)} is taken to be the same key.")

    def _judge(self, route: Route, is_reached: bool = False) -> None:
        operation = route.operation
        alias = self._routes.alias_of(route)
        if alias is not None and None not in (aliases := self._key.stores.values()) and alias not in aliases:
            return
        likes = self._key.likenesses(self._routes.shapes(route), is_reached)
        if not likes:
            return
        is_wrapper = not self._key.has_text and (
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
        if self._key.frames != [MARK] or HOLE in self._routes.shapes(route) or not self._key.has_text:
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
            is_whole = key.is_made_by(use)
            is_batch = route.operation.takes_many and (use is route.operation.key or not is_whole)
            origins = origins_of(key, use, is_batch)
            if not origins and (is_batch or not is_whole):
                return False
            key.origins[use] = origins or {use}
            self._check_wrappers(use, route)
        key.uses.setdefault(use, set()).add(route.operation.action)
        return True

    def _check_wrappers(self, use: ast.expr, way: Route) -> None:
        """A wrapper must do no more with the key than use it as one, lock on it or record it."""
        ends = [each for each in self._routes.ends(use) if each.hops]
        if way.hops and not ends:  # The call was found from the wrapper, and cannot be followed into it.
            ends = self._routes.ends_inside(use, way.hops[0])
        for end in ends:
            if route := end.route:
                store = self._routes.store_of(route)
                named = f"{store.name} {route.operation.method}"
                is_harmless = store in self._key.stores or _BOOKKEEPING.search(named) is not None
                is_harmless = is_harmless or (store.kind == "mapping" and self._routes.is_written(route))
            else:
                is_harmless = end.how == "kept" and self._key.is_distinctive
            if not is_harmless:
                raise Unsure(f"the key given at {place(use)} is used as data at {place(end.node)}")

    def _judge_end(self, end: End, literal: ast.expr) -> None:
        route = end.route
        store = route and self._routes.store_of(route)
        if route and store and (store in self._key.stores or self._may_be_ours(route, store)):
            if route.operation.action == "scan":
                check_scan(self._key, route, store, is_reached=True)
            else:
                self._judge(route, is_reached=True)
                if end.handed not in self._key.uses and not all(map(has_text, self._routes.shapes(route))):
                    self._add_untraced(end, route, literal)
            return
        if end.handed in self._key.uses or is_only_shown(end.handed):
            return
        if end.how == "inspected" and self._key.is_made_by(end.handed):
            return
        shapes = [as_pattern(each) for each in self._routes.shapes_at(end.node, end.hops)]
        is_pattern = any(
            WILDCARD in each and has_text(each) and self._key.likenesses([each]) for each in shapes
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
        trail = (each for each in self._routes.trail(literal) if self._key.is_made_by(each))
        return next((each for each in trail if end.handed in self._flow.reach(each)), None)

    def _may_be_ours(self, route: Route, store: Store) -> bool:
        """An object of unknown origin, such as a parameter, that is named like a cache."""
        return self._key.is_shared and store.kind == "unknown" and store.is_named_like_a_cache

    def _takes_data(self, route: Route) -> bool:
        if HOLE not in self._routes.shapes(route):
            return False
        callers = self._routes.from_callers(route)
        return callers is None or any(map(self._takes_data, callers.near([HOLE])))
