"""How the object that a search is called on was come by."""

import ast
from dataclasses import dataclass, field

from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Element,
    External,
    Instance,
    Item,
    Map,
    Named,
    Param,
    Value,
    plain,
)
from cachelint.summaries.evaluator import Evaluator

_MOST_STAGES = 200
_PICKERS = frozenset({"get", "setdefault"})


@dataclass
class Handle:
    calls: list[Call] = field(default_factory=list)
    """The library calls that made it, latest first."""
    keys: list[Value] = field(default_factory=list)
    """What picked it from among others: subscripts, and the arguments of a memoised factory."""
    roots: list[Value] = field(default_factory=list)
    """Where tracing ended, as at `tenant.index`."""
    unread: list[Call] = field(default_factory=list)
    """Calls of the project's own functions whose result could not be followed."""
    changes: list[Call | Assign] = field(default_factory=list)
    owners: list[Instance] = field(default_factory=list)
    """The objects whose field it is."""
    holder: str = ""
    is_shared: bool = False
    """It outlives the call."""


def handle_of(evaluator: Evaluator, receiver: Value, depth: int = 0) -> Handle:
    handle = Handle()
    pending = [receiver]
    seen: set[Value] = set()
    while pending and len(seen) < _MOST_STAGES:
        value = pending.pop()
        if value not in seen:
            seen.add(value)
            _note(evaluator, handle, value, depth)
            following = evaluator.step(value)
            pending += reversed(_behind(evaluator, handle, value)) if following is None else [following]
    return handle


def picks_from_mapping(evaluator: Evaluator, call: Call, handle: Handle) -> bool:
    """`handles.get(key)`, whose argument is among the handle's `keys` and opens nothing."""
    is_mapping = call.receiver is not None and isinstance(evaluator.reduce(call.receiver), Map)
    return is_mapping and call.name in _PICKERS and len(handle.calls) > 1


def _note(evaluator: Evaluator, handle: Handle, value: Value, depth: int) -> None:
    if isinstance(value, Named) and value.scope in ("module", "class", "field"):
        handle.holder = handle.holder or f"{value.home}:{value.name}"
        handle.is_shared |= value.scope != "field" or value.frame.lifetime != "call"
    elif isinstance(value, Named) and isinstance(value.node, ast.Attribute) and value.scope == "local":
        owner_class = value.frame.function.owner if value.frame.function else None
        if owner_class and not handle.holder:  # A field that this very method has just set.
            handle.holder = f"{owner_class.path}:{owner_class.name}:{value.name}"
    elif isinstance(value, Item):
        handle.keys.append(value.index)
    elif isinstance(value, Attr) and (owner := evaluator.instance(value.base)):
        handle.owners.append(owner)
        handle.keys += handle_of(evaluator, value.base, depth + 1).keys if depth < 2 else ()
    elif isinstance(value, Call) and (function := evaluator.callee(value)):
        if any("cache" in name or "memo" in name for name in evaluator.decorator_names(function)):
            handle.keys += value.arguments
            handle.holder = handle.holder or function.qualified
    elif isinstance(value, Call) and value.name in _PICKERS:
        handle.keys += value.args[:1]


def _behind(evaluator: Evaluator, handle: Handle, value: Value) -> list[Value]:
    if isinstance(value, Call):
        (handle.unread if evaluator.callee(value) else handle.calls).append(value)
        handle.is_shared |= value.frame.lifetime != "call"
        return [value.receiver] if value.receiver else []
    if isinstance(value, Changed):
        handle.changes.append(change := value.change)
        # A mapping of handles gives back what was put into it.
        stored = change.value if isinstance(change, Assign) and change.how == "item" else None
        return [stored, value.base] if stored and handle.keys else [value.base]
    if isinstance(value, (Attr, Item, Element)):
        handle.roots += (
            [value] if isinstance(value, Attr) and not isinstance(plain(value.base), Changed) else []
        )
        return [value.base]
    if isinstance(value, Choice):
        return list(value.options)
    if isinstance(value, Instance) and value.call:
        handle.calls.append(value.call)
    elif isinstance(value, Param):
        handle.roots.append(value)
        handle.is_shared = True
        handle.holder = handle.holder or f"{value.frame.path}:{value.name}"
    elif isinstance(value, External):
        handle.holder = handle.holder or f":{value.dotted}"
    return []
