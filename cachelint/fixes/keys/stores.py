"""Which store an expression holds, and every operation on it, under whatever name it is reached."""

import ast
import functools
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from cachelint.fixes.keys.listings import listing_of
from cachelint.fixes.keys.operations import Operation, is_change, operation_passed, operations_on
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import module_of
from cachelint.fixes.source.syntax import (
    Function,
    call_given,
    call_of,
    class_of,
    function_of,
    is_in_decorator,
    is_only_shown,
    is_only_tested,
    last_name,
    parameters,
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
_NAMED_LIKE_A_CACHE = re.compile(r"cache|redis|valkey|pipe", re.IGNORECASE)


class Store(NamedTuple):
    kind: Literal["library", "mapping", "unknown"]
    name: str
    """The library's import path, or else the variable or field."""
    binding: ast.AST | None = None

    @property
    def is_named_like_a_cache(self) -> bool:
        return _NAMED_LIKE_A_CACHE.search(self.name) is not None


class Table(NamedTuple):
    keyed: list[Operation]
    """Without those that are given their keys by a scan."""
    scans: list[Operation]
    fed: set[ast.expr]
    """The keys that a scan gives to the store's other operations."""
    escapes: list[ast.expr]
    """Where the store itself is handed to something unknown."""
    loose_commands: list[ast.expr]
    """Where one of its deletes or writes is, uncalled."""


class Stores:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._trace = flow.trace
        self._tables: dict[Store, Table] = {}
        # Each key asks these of every operation that it could be confused with.
        self.held_by = functools.cache(self._held_by)
        self.alias = functools.cache(self._alias)
        self.listing = functools.cache(lambda scan, store: listing_of(flow, scan, store.kind == "mapping"))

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
            scans = [each for each in operations if each.action == "scan"]
            listings = {scan: self.listing(scan, store) for scan in scans}
            listed = {key for listing in listings.values() for key in listing.holders}
            keyed = [each for each in operations if each.action != "scan" and each.key not in listed]
            # A key that is compared is picked for anything, and most often for deletion.
            keyed += (
                Operation(scan.store, key, "delete", key)
                for scan, listing in listings.items()
                for key in listing.compared
            )
            loose = [each for each in handles if self._escapes(each, store)]
            self._tables[store] = Table(
                keyed,
                scans,
                listed.intersection(each.key for each in operations),
                [*loose, *_merges_into(store)] if store.kind == "mapping" else [],
                [each for each in loose if isinstance(each, ast.Attribute) and is_change(each.attr)],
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
        return self._flow.imports.of_libraries(_REDIS if store.name == "redis" else (store.name,))

    def _opens(self, handle: ast.expr, store: Store) -> ast.expr | None:
        """The next link of `redis.Redis(...).pipeline()` or `caches["default"]`."""
        holder = parent(handle)
        if store.kind == "mapping":
            return None
        if isinstance(holder, ast.Subscript) and last_name(handle) == "caches":
            return holder
        if (given := call_given(handle)) and last_name(given) in ("getattr", "partial"):
            return given if given.args[:1] == [handle] and not operations_on(handle) else None
        if isinstance(holder, ast.Attribute) and not operation_passed(holder):
            call = call_of(holder)
            return holder if call is None else call if _OPENER.match(holder.attr) else None
        call = call_of(handle)
        return call if call and (_OPENER.match(last_name(call)) or not call.args) else None

    def _step(self, handle: ast.expr, store: Store) -> Sequence[ast.expr] | None:
        holder = parent(handle)
        if isinstance(holder, ast.ClassDef) and handle in holder.bases:
            return self._flow.objects_of(holder)
        if opened := self._opens(handle, store):
            function, cls = function_of(opened), class_of(opened)
            is_proxy = function is not None and function.name == "__getattr__"
            return self._flow.objects_of(cls) if cls and is_proxy else [opened]
        if store.kind != "mapping" and (taken := self._taken_from_a_table(handle)):
            return taken
        if holder and last_name(holder) == "transaction" and (call := call_of(holder)) and call.args:
            # Redis gives the function a pipeline.
            made = (stage.node for stage in self._trace.stages(call.args[0]))
            functions = [each for each in made if isinstance(each, (Function, ast.Lambda))]
            return [load for each in functions for p in parameters(each)[:1] for load in scopes.loads(p)]
        for operation in operations_on(handle)[:1]:
            # A pipeline's commands can be chained, and a batch read gives a mapping by the same keys.
            is_chained = operation.action != "read" and isinstance(parent(operation.node), ast.Attribute)
            is_batch = operation.method in ("get_many", "aget_many")
            return [operation.node] if store.kind != "mapping" and (is_chained or is_batch) else []
        return None

    def _taken_from_a_table(self, handle: ast.expr) -> list[ast.expr]:
        """For a client that is kept as a value of a dictionary, whatever is read from that."""
        holder = parent(handle)
        tables: Iterable[ast.expr] = ()
        if isinstance(holder, ast.Dict) and handle in holder.values:
            tables = self._flow.reach(holder)
        elif isinstance(holder, ast.Assign) and isinstance(slot := holder.targets[0], ast.Subscript):
            is_field = isinstance(slot.value, ast.Attribute)
            tables = self._flow.references(slot.value) if is_field else self._flow.variable(slot.value)
        found: list[ast.expr] = []
        for table in sorted(tables, key=lambda each: module_of(each).span(each)):
            read = parent(table)
            if isinstance(read, ast.Subscript) and isinstance(read.ctx, ast.Load):
                found.append(read)
            elif read and last_name(read) in ("get", "values", "items") and (call := call_of(read)):
                found += self._flow.onward(call) or [call]
        return found

    def _escapes(self, handle: ast.expr, store: Store) -> bool:
        if getattr(parent(handle), "attr", "") in _ABOUT_ALL_ENTRIES or is_in_decorator(handle):
            return False
        if (
            self._opens(handle, store)
            or operations_on(handle)
            or is_only_tested(handle)
            or is_only_shown(handle)
        ):
            return False
        return self._flow.onward(handle) is None and self._flow.parameter_given(handle) is None


def _merges_into(store: Store) -> list[ast.expr]:
    """Its `|=`, which reads the variable without loading it."""
    namesakes = module_of(store.binding).named.get(store.name, []) if store.binding else []
    return [each.target for each in map(parent, namesakes) if isinstance(each, ast.AugAssign)]
