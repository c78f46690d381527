"""CL201 and CL202: gives each principal a namespace, where the store takes one with each call."""

import ast

from cachelint.checks.vectors.indexes import Index, indexes
from cachelint.families.facts import Facts
from cachelint.findings import Finding
from cachelint.fixes.helper import Draft
from cachelint.fixes.identity.needs import Need, chosen, counterpart
from cachelint.fixes.identity.reach import Reach
from cachelint.fixes.plan import Plan, SetMembers, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import editable, place
from cachelint.fixes.source.syntax import (
    call_given,
    call_of,
    function_of,
    is_only_shown,
    keyword,
    last_name,
    parent,
    text_of,
)
from cachelint.principals.words import Kind

_UNSAFE = "Existing vectors must be moved to the new namespaces: until then, searches will not find them."
_BY_NAMESPACE = frozenset({"delete", "adelete", "fetch", "update", "list", "list_paginated"})
_ABOUT_THE_INDEX = frozenset({"describe_index_stats", "close"})


def plan(code: Code, facts: Facts, finding: Finding) -> Plan:
    found = (
        (index, use)
        for index in indexes(facts)
        for use in index.searches
        if finding.span in (each.span for each in (use.place, *use.callers))
    )
    index, search = next(found, (None, None))
    if index is None or search is None or not search.argument:
        raise Unsure("this store takes no namespace with each call")
    if any(
        scope.note or scope.listed
        for scope in search.scopes
        if scope.role in ("filter", "partition") and scope.kind
    ):
        raise Unsure("a namespace would not stand in for this search's own scope")
    main = code.node(search.place.span)
    owner = index.owner
    kinds = [owner.kind] if owner else [each.kind for each in index.scopes(search, "reach")]
    kind = Kind(kinds[0]) if kinds else Kind.TENANT
    identity = chosen(code, Reach(code, main), main, Need(kind))
    draft = Draft(code)
    for call in _calls_on(code, index):
        if (
            keyword(call, search.argument)
            or len(call.args) > 1
            or any(not each.arg for each in call.keywords)
        ):
            raise Unsure(f"the call at {place(call)} may name a namespace already")
        own = counterpart(Reach(code, call), call, identity)
        name = f"{draft.builder('tenant_namespace', call)}({own.code})"
        draft.changes.append(SetMembers(editable(call), ((search.argument, name),)))
    return draft.plan(f"Give each {kind} a namespace", unsafe=_UNSAFE)


def _calls_on(code: Code, index: Index) -> list[ast.Call]:
    """Every call that reads or writes entries. Raises Unsure if the index may be reached in another way."""
    calls: dict[ast.Call, None] = {}
    handles: dict[ast.AST, None] = {}
    for use in index.uses:
        call = code.node(use.place.span)
        if not (use.argument and isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
            raise Unsure(f"the call at {place(call)} takes no namespace")
        handle = code.resolve(call.func.value) or call.func.value
        is_field = isinstance(handle, ast.Attribute) and last_name(handle.value) == "self"
        if not is_field and (scopes.assigned_value(handle) is None or function_of(handle)):
            raise Unsure(f"the index at {place(call)} is handed in, so its other uses cannot be found")
        calls[call] = handles[handle] = None
    for mention in (each for handle in handles for each in code.references(handle)):
        method = parent(mention)
        other = call_of(method) if isinstance(method, ast.Attribute) else None
        if other is not None and last_name(other) in _BY_NAMESPACE:
            calls[other] = None
        elif other not in calls and last_name(other) not in _ABOUT_THE_INDEX:
            raise Unsure(f"the index is also used at {place(mention)}, in a way that takes no namespace")
    _check_other_handles(code, index.uses[0].index, len(handles))
    return list(calls)


def _check_other_handles(code: Code, name: str, known: int) -> None:
    if not name or "{" in name:
        return
    texts = [
        node
        for module in code.modules_with(name, "[\"']{}[\"']")
        for node in module.nodes
        if text_of(node) == name
    ]
    openings = [
        node for node in texts if not is_only_shown(node) and "index" in last_name(call_given(node)).lower()
    ]
    openings = [
        node for node in openings if not last_name(call_given(node)).startswith(("create", "has", "describe"))
    ]
    if len(openings) > known:
        raise Unsure(f"the index `{name}` is opened more than once, as at {place(openings[-1])}")
