"""The expressions to wrap so that every use of a key changes."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.families.stores.facts import Site, Use
from cachelint.fixes.keys.flow import KeyFlow
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import module_of, place
from cachelint.fixes.source.syntax import (
    Function,
    arguments,
    bind,
    call_given,
    function_of,
    is_only_shown,
    is_within,
    last_name,
    parent,
    same,
    start,
)


class Target(NamedTuple):
    """One function's uses of the key."""

    site: Site
    keys: tuple[ast.expr, ...]
    """The key, in each operation."""
    definition: ast.expr | None
    """The value of the one variable that all of them read, if that is used for nothing else."""
    wrappers: tuple[Function, ...]


def target_of(code: Code, flow: KeyFlow, site: Site) -> Target:
    origin = code.node(site.span)
    keys: dict[ast.expr, None] = {}
    wrappers: dict[Function, None] = {}
    for use in site.uses:
        operation = _operation(code, use)
        wrapper = _wrapper(code, flow, site, operation)
        for key in _keys_in(flow, operation, origin, wrapper is not None):
            keys[key] = None
            if wrapper:
                _check_wrapper(flow, wrapper, key)
                wrappers[wrapper] = None
    _check_one_value(list(keys))
    keys.update(dict.fromkeys(list(_further_uses(flow, list(keys)))))
    return Target(site, tuple(keys), _definition(flow, list(keys)), tuple(wrappers))


def _check_one_value(keys: Sequence[ast.expr]) -> None:
    """Uses are matched by their spelling, so a variable must not go on to hold another key."""
    first = min(map(start, keys))
    for name in (key for key in keys if isinstance(key, ast.Name) and not scopes.is_global(key)):
        found = scopes.bindings(name.id, name)
        values = {ast.unparse(scopes.assigned_value(each) or each) for each in found}
        is_read_early = any(
            start(e) < start(found[-1]) and not _feeds_itself(e, found) for e in scopes.loads(found[0])
        )
        if len(values) > 1 and (is_read_early or first < start(found[-1])):
            raise Unsure(f"`{name.id}` is given another value at {place(found[-1])}")


def _further_uses(flow: KeyFlow, keys: Sequence[ast.expr]) -> Iterator[ast.expr]:
    """In `expire`, `ltrim` and the like, of which the analysis has no need."""
    stores = [store for key in keys if (store := flow.addresses(key))]
    written = {ast.unparse(key) for key in keys}
    for home in dict.fromkeys(filter(None, map(function_of, keys))):
        for node in ast.walk(home):
            store = flow.addresses(node) if isinstance(node, ast.expr) else None
            if store and isinstance(node, ast.expr) and ast.unparse(node) in written:
                if any(same(store, each) for each in stores) or "pipe" in ast.unparse(store):
                    yield node


def _operation(code: Code, use: Use) -> ast.AST:
    node = code.node(use.span)
    if isinstance(node, (ast.Assign, ast.Delete, ast.AugAssign, ast.AnnAssign)):
        targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
        items = [target for target in targets if isinstance(target, ast.Subscript)]
        return items[0] if len(items) == 1 else node
    return node


def _wrapper(code: Code, flow: KeyFlow, site: Site, operation: ast.AST) -> Function | None:
    """The project's own function, if that is what the operation calls."""
    if not isinstance(operation, ast.Call):
        return None
    if function := flow.callee(operation):
        return function
    home = function_of(operation)
    for qualified in site.chain.via:
        path, _, name = qualified.rpartition(":")
        owner = code.member(code.module(path).tree, name.partition(".")[0])
        method = code.member(owner, last_name(operation)) if isinstance(owner, ast.ClassDef) else None
        if owner and isinstance(method, Function) and not is_within(home or operation, owner):
            return method
    return None


def _keys_in(flow: KeyFlow, operation: ast.AST, origin: ast.AST, is_wrapped: bool) -> list[ast.expr]:
    if isinstance(operation, ast.Subscript):
        options = [operation.slice]
    elif isinstance(operation, ast.Compare):
        options = [operation.left]
    elif isinstance(operation, ast.Call):
        options = [each for argument in arguments(operation) for each in _unpacked(argument, operation, flow)]
        options = options if is_wrapped else [each for each in options if flow.addresses(each)]
    else:
        options = []
    matching = [each for each in options if _is_made_by(each, origin)]
    if not matching and len(options) == 1 and not is_wrapped and not _takes_many(flow, operation, options[0]):
        matching = options
    if not matching and is_wrapped:
        raise Unsure(
            f"`{last_name(operation)}`, called at {place(operation)}, builds the key itself",
            "Give that function the identity, and add it to the key there, in every read, write and delete.",
        )
    if not matching or any(isinstance(each, (ast.Starred, ast.Slice)) for each in matching):
        raise Unsure(f"the key cannot be picked out of the operation at {place(operation)}")
    store = None if is_wrapped else flow.addresses(matching[0])
    if isinstance(store, ast.Subscript) and last_name(store.value) != "caches":
        raise Unsure(f"the store at {place(operation)} is itself an entry of another")
    return matching[:1] if is_wrapped else matching


def _unpacked(argument: ast.expr, call: ast.Call, flow: KeyFlow) -> Iterator[ast.expr]:
    if _takes_many(flow, call, argument) and isinstance(argument, (ast.List, ast.Tuple, ast.Set, ast.Dict)):
        yield from filter(None, argument.keys if isinstance(argument, ast.Dict) else argument.elts)
    else:
        yield argument


def _takes_many(flow: KeyFlow, operation: ast.AST, argument: ast.expr) -> bool:
    """Whether the argument is a collection of keys."""
    name = last_name(operation)
    method = flow.methods.get(name)
    return bool(method and method.many) and name not in ("delete", "unlink") and not flow.is_plain(argument)


def _is_made_by(key: ast.expr, origin: ast.AST) -> bool:
    if isinstance(origin, ast.arg):
        return isinstance(key, ast.Name) and key.id == origin.arg
    value: ast.expr | None = key
    for _ in range(4):
        if value is None or same(value, origin):
            return value is not None
        if isinstance(value, ast.Name):
            found = scopes.bindings(value.id, value)
            if any(is_within(origin, parent(each) or each) for each in found if isinstance(each, ast.Name)):
                return True
        value = value.value if isinstance(value, ast.NamedExpr) else scopes.only_value(value)
    return False


def _check_wrapper(flow: KeyFlow, wrapper: Function, key: ast.expr) -> None:
    call = call_given(key)
    given = [each for each, value in bind(call, wrapper).items() if value is key] if call else []
    if not given or not flow.is_opaque(given[0]):
        raise Unsure(f"`{wrapper.name}` at {place(wrapper)} uses its argument for more than a key")


def _is_built(key: ast.expr) -> bool:
    """Whether it is made to be a key, unlike a plain input that also serves as one."""
    if isinstance(key, ast.Name):
        found = scopes.bindings(key.id, key)
        values = [scopes.assigned_value(each) for each in found]
        is_named = key.id.lower().endswith(("key", "slot"))
        return is_named or any(isinstance(each, (ast.JoinedStr, ast.BinOp, ast.Tuple)) for each in values)
    return not isinstance(key, (ast.Attribute, ast.Subscript, ast.Constant))


def _definition(flow: KeyFlow, keys: Sequence[ast.expr]) -> ast.expr | None:
    """Raises Unsure if a key's variable goes anywhere that may use it as a key unseen."""
    for key in keys:
        if isinstance(key, ast.NamedExpr):
            raise Unsure(f"the key is assigned inside the operation at {place(key)}")
    first = next((key for key in keys if isinstance(key, ast.Name) and not scopes.is_global(key)), None)
    if first is None:
        return None
    found = scopes.bindings(first.id, first)
    others = [load for load in scopes.loads(found[0]) if load not in keys and not is_only_shown(load)]
    others = [load for load in others if not _feeds_itself(load, found)]
    escaping = [load for load in others if not _is_only_read(load)]
    if escaping and _is_built(first):
        path = module_of(first).path
        raise Unsure(
            f"`{first.id}` is also passed on at {path}:{escaping[0].lineno}, and may be used as a key"
        )
    is_one_variable = all(same(key, first) for key in keys) and len(found) == 1
    value = scopes.assigned_value(found[0]) if is_one_variable and not others else None
    holder = parent(found[0])
    is_typed = isinstance(holder, ast.AnnAssign) and last_name(holder.annotation) != "str"
    return None if is_typed or (value and flow.may_be_nothing(value)) else value


def _feeds_itself(load: ast.Name, found: Sequence[ast.AST]) -> bool:
    """As in `key = f"{language}:{key}"`."""
    return any(is_within(load, parent(each) or each) for each in found if isinstance(each, ast.Name))


def _is_only_read(load: ast.Name) -> bool:
    """In a test, or in a response's header."""
    holder = parent(load)
    is_header = isinstance(holder, ast.Assign) and "header" in ast.unparse(holder.targets[0]).lower()
    return (
        is_header
        or isinstance(holder, (ast.If, ast.UnaryOp))
        or (isinstance(holder, ast.Compare) and isinstance(holder.ops[0], (ast.Is, ast.IsNot)))
    )
