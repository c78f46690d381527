"""Where to wrap a key: as near to where it is made as the identity and the key's other readers allow."""

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cachelint.fixes.identities import Identity
from cachelint.fixes.keys.key import Key
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import (
    bind,
    default_of,
    function_of,
    is_only_shown,
    is_only_tested,
    parent,
    start,
)

Resolver = Callable[[ast.expr], list[Identity]]


class Point(NamedTuple):
    node: ast.expr
    identities: Sequence[Identity]
    doubt: str = ""

    @property
    def doubts(self) -> list[str]:
        return [each for each in (self.doubt, *(identity.doubt for identity in self.identities)) if each]


def points_for(key: Key, resolve: Resolver) -> list[Point]:
    """Every way from the key's text to its store passes through exactly one of them."""
    placer = _Placer(key, resolve)
    origins = sorted({each for found in key.origins.values() for each in found}, key=_position)
    points = {point.node: point for origin in origins for point in placer.points(origin, frozenset())}
    if any(not (key.routes.flow.reach(node) - {node}).isdisjoint(points) for node in points):
        return [placer.at_use(use) for use in key.uses]
    return list(points.values())


class _Placer:
    def __init__(self, key: Key, resolve: Resolver) -> None:
        self._flow = key.routes.flow
        self._key = key
        self._resolve = resolve

    def points(self, node: ast.expr, path: frozenset[ast.expr]) -> list[Point]:
        reach = self._flow.reach(node)
        if reach.isdisjoint(self._key.uses):
            return self._passed_on(node)
        early = self._early(node)
        if early and not early.doubts and not any(each.is_ambient for each in early.identities):
            return [early]
        try:
            if node in self._key.uses:
                return [self.at_use(node)]
            following = (each for each in self._flow.onward(node) or () if each not in path)
            later = [point for each in following for point in self.points(each, path | {node})]
        except Unsure:
            if early is None:
                raise
            return [early]
        if early is None:
            return later
        if (
            all([i.code for i in p.identities] == [i.code for i in early.identities] for p in later)
            and not early.doubt
        ):
            # Every reader has the very same identity, so it is only as doubtful as it is there.
            worst = max(later, key=lambda point: len(point.doubts))
            pairs = zip(early.identities, worst.identities, strict=True)
            return [early._replace(identities=[ours._replace(doubt=theirs.doubt) for ours, theirs in pairs])]
        is_as_good = any(point.doubts for point in later) or (early.doubt and self._key.may_return)
        return [early] if is_as_good and (not early.doubt or self._key.may_return) else later

    def at_use(self, use: ast.expr) -> Point:
        identities = self._resolve(use)
        if not self._key.is_made_by(use):
            raise Unsure(f"the key at {place(use)} is one of several, and cannot be changed alone")
        return Point(use, identities)

    def _passed_on(self, node: ast.expr) -> list[Point]:
        """A variable may keep the old text for other purposes. A helper's result is more likely a key."""
        for escape in self._flow.reach(node).intersection(self._key.escapes):
            if not isinstance(node, ast.Name) or scopes.is_global(node) or self._key.may_return:
                raise Unsure(f"the key is also passed on at {place(escape)}, which cannot change with it")
        return []

    def _early(self, node: ast.expr) -> Point | None:
        if node in self._key.uses or not self._key.is_made_by(node):
            return None
        doubt = ""
        for each in self._flow.spread([node], self._until_used):
            if each in self._key.uses or self._flow.onward(each) is not None:
                continue
            if each in self._key.escapes:
                doubt = f"The key is also passed on at {place(each)}, and will be the scoped one there."
            elif not (is_only_shown(each) or is_only_tested(each)):
                return None
        try:
            identities = self._resolve(node)
        except Unsure:
            return None
        return (
            Point(node, identities, doubt)
            if all(self._is_always_given(i, node) for i in identities)
            else None
        )

    def _until_used(self, node: ast.expr) -> Sequence[ast.expr]:
        return () if node in self._key.uses else self._flow.onward(node) or ()

    def _is_always_given(self, identity: Identity, node: ast.expr) -> bool:
        """A helper's optional parameter says nothing of the callers that leave it out."""
        root, function = identity.path.root, function_of(node)
        parameter = next(iter(scopes.bindings(root.id, root)), None)
        is_helper = any(isinstance(parent(each), ast.Return) for each in self._flow.reach(node))
        if not (is_helper and function and isinstance(parameter, ast.arg) and default_of(parameter)):
            return True
        return all(parameter in bind(call, function) for call in self._flow.calls(function))


def _position(node: ast.expr) -> tuple[str, tuple[int, int]]:
    return place(node), start(node)
