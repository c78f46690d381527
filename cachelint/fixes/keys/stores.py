"""Which store an expression holds, and every operation on it, under whatever name it is reached."""

import ast
import functools
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from cachelint.fixes.keys.operations import Operation, operations_on
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.syntax import (
    call_given,
    call_of,
    is_in_decorator,
    is_only_shown,
    is_only_tested,
    last_name,
    parent,
)
from cachelint.fixes.source.tracing import Hops
from cachelint.flow.values import Changed, Choice, Map, Named, Param, Passed, Value
from cachelint.models import is_under
from cachelint.summaries import containers

_IN_PROCESS = ("builtins", "collections", "cachetools", "expiringdict", "weakref")
_REDIS = ("redis", "valkey", "aioredis", "fakeredis", "upstash_redis", "flask_redis", "django_redis")
"""Clients of one server may come from any of these."""
_OPENER = re.compile(r"[A-Z]|from_|(.*_)?(pipeline|connection|client|redis|pool|key)$|(master|slave)_for")
_ABOUT_ALL_ENTRIES = frozenset({"clear", "values", "expire", "maxsize", "currsize", "ttl"})
_TEXT_TESTS = frozenset("startswith endswith split rsplit partition rpartition removeprefix find".split())


class Store(NamedTuple):
    kind: Literal["library", "mapping", "unknown"]
    name: str
    """The library's import path, or else the variable or field."""
    binding: ast.AST | None = None


class Table(NamedTuple):
    operations: list[Operation]
    """Without those that are given their keys by a scan."""
    inspections: dict[Operation, ast.expr]
    """For each scan whose results are picked by their text, where that is done."""
    escapes: list[ast.expr]
    """Where the store itself is handed to something unknown."""


class Stores:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._trace = flow.trace
        self._tables: dict[Store, Table] = {}
        # Each key asks these of every operation that it could be confused with.
        self.held_by = functools.cache(self._held_by)
        self.alias = functools.cache(self._alias)

    def _held_by(self, node: ast.expr, hops: Hops = ()) -> Store:
        evaluator = self._trace.evaluator
        values = self._trace.values(node, hops)
        origin = next(filter(None, map(evaluator.origin, values)), "")
        if origin and not is_under(origin, _IN_PROCESS):
            library = re.match(r".*?\.cache\b|\w+", origin)
            assert library is not None
            return Store("library", "redis" if library[0] in _REDIS else library[0])
        binding: ast.AST = node
        is_kept = False
        stages = self._history(values[0]) if values else []
        for stage in stages:
            if isinstance(stage, Named) and stage.scope in ("module", "class", "field") and not is_kept:
                binding, is_kept = self._binding(stage), True
            elif isinstance(stage, (Named, Param)) and not is_kept and scopes.bound_name(stage.node):
                binding = stage.node
        is_mapping = bool(origin) or any(isinstance(stage, Map) for stage in stages)
        name = scopes.bound_name(binding) or last_name(binding)
        return Store("mapping" if is_mapping else "unknown", name, binding)

    def _alias(self, node: ast.expr, hops: Hops = ()) -> object:
        """Which of Django's `caches` it is; None if that is not known."""
        evaluator = self._trace.evaluator
        for value in self._trace.values(node, hops):
            if picked := containers.picked_from(evaluator.reduce(value)):
                return evaluator.constant(picked[1]) or ast.unparse(picked[1].node)
            if evaluator.origin(value) == "django.core.cache.cache":
                return "default"
        return None

    def table(self, store: Store) -> Table:
        if store not in self._tables:
            handles = self._flow.spread(self._sources(store), lambda node: self._step(node, store))
            operations = [each for node in handles if not self._opens(node, store) for each in self._on(node)]
            listed = {scan: self._listed_by(scan) for scan in operations if scan.action == "scan"}
            given = {key for keys in listed.values() for key in keys}
            self._tables[store] = Table(
                [each for each in operations if each.action == "scan" or each.key not in given],
                {scan: key for scan, keys in listed.items() for key in keys if _is_inspected(key)},
                [node for node in handles if store.kind == "mapping" and self._escapes(node)],
            )
        return self._tables[store]

    def _on(self, handle: ast.expr) -> list[Operation]:
        """What the project's own subclass of a client defines is followed as any wrapper is."""
        found = operations_on(handle)
        return (
            []
            if found and isinstance(call := found[0].node, ast.Call) and self._trace.callee(call)
            else found
        )

    def _history(self, value: Value) -> list[Value]:
        found = list(self._trace.evaluator.steps(value))
        while isinstance(last := found[-1], (Changed, Passed, Choice)) and len(found) < 200:
            found += self._trace.evaluator.steps(last.children()[0])
        return found

    def _binding(self, variable: Named) -> ast.AST:
        if variable.scope != "module":
            return variable.node
        tree = self._flow.code.module(variable.home).tree
        return next(iter(scopes.bindings_in(tree, variable.name)), variable.node)

    def _sources(self, store: Store) -> Iterable[ast.expr]:
        if store.binding is not None:
            is_named = scopes.bound_name(store.binding) or isinstance(store.binding, ast.Attribute)
            return self._flow.references(store.binding) if is_named else self._flow.variable(store.binding)
        return self._flow.imported_from(_REDIS if store.name == "redis" else (store.name,))

    def _opens(self, handle: ast.expr, store: Store) -> ast.expr | None:
        """The next link of `redis.Redis(...).pipeline()` or `caches["default"]`."""
        holder = parent(handle)
        if store.kind == "mapping":
            return None
        if isinstance(holder, ast.Subscript) and last_name(handle) == "caches":
            return holder
        if isinstance(holder, ast.Attribute):
            call = call_of(holder)
            return holder if call is None else call if _OPENER.match(holder.attr) else None
        call = call_of(handle)
        return call if call and (_OPENER.match(last_name(call)) or not call.args) else None

    def _step(self, handle: ast.expr, store: Store) -> Sequence[ast.expr] | None:
        holder = parent(handle)
        if isinstance(holder, ast.ClassDef) and handle in holder.bases:
            return self._flow.objects_of(holder)
        if opened := self._opens(handle, store):
            return [opened]
        for operation in operations_on(handle)[:1]:
            # A pipeline's commands can be chained, and a batch read gives a mapping by the same keys.
            is_chained = operation.action != "read" and isinstance(parent(operation.node), ast.Attribute)
            is_batch = operation.method in ("get_many", "aget_many")
            return [operation.node] if store.kind != "mapping" and (is_chained or is_batch) else []
        return None

    def _escapes(self, handle: ast.expr) -> bool:
        if getattr(parent(handle), "attr", "") in _ABOUT_ALL_ENTRIES or is_in_decorator(handle):
            return False
        if operations_on(handle) or is_only_tested(handle) or is_only_shown(handle):
            return False
        return self._flow.onward(handle) is None and self._flow.parameter_given(handle) is None

    def _listed_by(self, scan: Operation) -> list[ast.expr]:
        def step(node: ast.expr) -> Sequence[ast.expr] | None:
            holder, call = parent(node), call_given(node)
            if isinstance(holder, ast.Subscript) and node is holder.value:
                return [holder]
            if isinstance(holder, ast.Attribute) and holder.attr == "decode":
                return [call_of(holder) or holder]
            if call and last_name(call) in ("min", "max", "sorted"):
                hooks = (each.value for each in call.keywords if isinstance(each.value, ast.Lambda))
                return [call, *(load for hook in hooks for load in scopes.loads(hook.args.args[0]))]
            if scan.method in ("items", "popitem") and (following := self._flow.onward(node)):
                return [each for each in following if not _is_later_target(each)]
            return None

        return self._flow.spread([scan.node], step)


def _is_later_target(node: ast.expr) -> bool:
    """Whether it reads the `value` of `for key, value in ...`."""
    bindings = scopes.bindings(node.id, node) if isinstance(node, ast.Name) else []
    holders = ((each, parent(each)) for each in bindings)
    return any(
        isinstance(row, ast.Tuple) and (row.elts[0] is not each or isinstance(parent(row), ast.Tuple))
        for each, row in holders
    )


def _is_inspected(key: ast.expr) -> bool:
    holder, call = parent(key), call_given(key)
    if isinstance(holder, ast.Compare):
        is_looked_up = key is holder.left and isinstance(holder.ops[0], (ast.In, ast.NotIn))
        return not is_only_tested(key) and not (is_looked_up and not isinstance(key, ast.Subscript))
    is_matched = last_name(call) in ("match", "search", "fullmatch", "fnmatch", "filter")
    return is_matched or getattr(holder, "attr", "") in _TEXT_TESTS
