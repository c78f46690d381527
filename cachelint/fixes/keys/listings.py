"""What the code does with the keys that a scan gives it."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from cachelint.fixes.keys.operations import Operation
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import FILLERS, Flow
from cachelint.fixes.source.syntax import (
    call_given,
    call_of,
    is_only_shown,
    is_only_tested,
    last_name,
    parent,
)
from cachelint.flow.values import Map

_TEXT_TESTS = frozenset({*dir(str), *dir(frozenset)}) - {"copy"}
_LOOPS = (ast.For, ast.AsyncFor, ast.comprehension)


class Listing(NamedTuple):
    holders: list[ast.expr]
    """All that holds the keys, or one of them."""
    compared: list[ast.expr]
    """What a whole key is compared with, and so is a key too."""
    inspected: list[ast.expr]
    """Where their text is looked at in any other way."""
    ends: list[ast.expr]
    """Where they are consumed, other than in a log or a count."""


def listing_of(flow: Flow, scan: Operation, is_mapping: bool) -> Listing:
    def step(node: ast.expr) -> Sequence[ast.expr] | None:
        holder, call = parent(node), call_given(node)
        if isinstance(holder, ast.Subscript) and node is holder.value:
            return [holder]
        if isinstance(holder, ast.Attribute) and holder.attr == "decode":
            return [call_of(holder) or holder]
        if call and last_name(call) in ("min", "max", "sorted"):
            hooks = (each.value for each in call.keywords if isinstance(each.value, ast.Lambda))
            return [call, *(load for hook in hooks for load in scopes.loads(hook.args.args[0]))]
        if (scan.gives_pairs or scan.method == "scan") and (following := flow.onward(node)):
            return [each for each in following if not _is_other_half(each, scan)]
        return None

    found = Listing(flow.spread([scan.node], step), [], [], [])
    for node in found.holders:
        if is_mapping and (other := _compared_with(node, scan)):
            found.compared.append(other)
        elif _is_inspected(flow, node) or _is_taken_apart(node, scan, is_mapping):
            found.inspected.append(node)
        following = flow.onward(node)
        is_unread = following == [] and not isinstance(parent(node), (ast.Return, ast.Yield))
        goes_on = step(node) or following or is_unread or flow.parameter_given(node)
        if not (goes_on or is_only_tested(node) or is_only_shown(node) or _is_collected(node)):
            found.ends.append(node.value if isinstance(node, ast.Starred) else node)
    return found


def _is_collected(node: ast.expr) -> bool:
    return getattr(parent(node), "attr", "") in FILLERS


def _row_of(node: ast.expr) -> tuple[ast.AST, ast.Tuple] | None:
    """For a variable that is unpacked from a row, its binding and the row."""
    for binding in scopes.bindings(node.id, node) if isinstance(node, ast.Name) else ():
        if isinstance(row := parent(binding), ast.Tuple):
            return binding, row
    return None


def _is_other_half(node: ast.expr, scan: Operation) -> bool:
    """Whether it reads the `value` of `for key, value in ...`, or the `cursor` of `cursor, keys = ...`."""
    if (unpacked := _row_of(node)) is None:
        return False
    binding, row = unpacked
    if isinstance(outer := parent(row), ast.Tuple):
        binding, row = row, outer
    return (row.elts[0] is binding) != scan.gives_pairs


def _is_one_key(node: ast.expr, scan: Operation) -> bool:
    """Whether it is the variable of a loop over them."""
    found = scopes.bindings(node.id, node) if isinstance(node, ast.Name) else []
    targets = [parent(each) if scan.gives_pairs else each for each in found]
    return bool(targets) and all(each and isinstance(parent(each), _LOOPS) for each in targets)


def _is_taken_apart(node: ast.expr, scan: Operation, is_mapping: bool) -> bool:
    """Whether a key is cut, measured or unpacked."""
    if is_mapping and (unpacked := _row_of(node)):
        if not scan.gives_pairs or isinstance(parent(unpacked[1]), ast.Tuple):
            return True
    holder = parent(node)
    is_cut = isinstance(holder, ast.Subscript) and node is holder.value
    is_measured = last_name(call_given(node)) == "len" and isinstance(holder and parent(holder), ast.Compare)
    return (is_cut or is_measured) and _is_one_key(node, scan) and not is_only_shown(node)


def _compared_with(node: ast.expr, scan: Operation) -> ast.expr | None:
    test = parent(node)
    if not isinstance(test, ast.Compare) or list(map(type, test.ops)) not in ([ast.Eq], [ast.NotEq]):
        return None
    return (test.comparators[0] if node is test.left else test.left) if _is_one_key(node, scan) else None


def _is_inspected(flow: Flow, key: ast.expr) -> bool:
    holder = parent(key)
    if is_only_tested(key) or is_only_shown(key):
        return False
    if isinstance(holder, ast.Compare):
        is_looked_up = key is holder.left and isinstance(holder.ops[0], (ast.In, ast.NotIn))
        is_in_a_mapping = any(isinstance(each, Map) for each in flow.trace.stages(holder.comparators[0]))
        return not (is_looked_up and is_in_a_mapping) or isinstance(key, ast.Subscript)
    if isinstance(holder, ast.Attribute):
        return holder.attr in _TEXT_TESTS
    if isinstance(holder, ast.BinOp):
        return not isinstance(holder.op, ast.Add)
    is_matched = last_name(call_given(key)) in ("match", "search", "fullmatch", "fnmatch", "filter", "map")
    return is_matched or isinstance(holder, ast.Match)
