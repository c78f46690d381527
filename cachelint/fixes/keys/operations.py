"""What a call or a subscript does to a store, and with which key.

Any method counts, whether or not a library model lists it: the one that nobody listed is the one that a fix
would leave behind.
"""

import ast
from typing import Literal, NamedTuple

from cachelint.fixes.source.flow import COPIERS
from cachelint.fixes.source.syntax import arguments, call_given, call_of, last_name, parent
from cachelint.words import words

Action = Literal["read", "write", "delete", "scan"]

_DELETES = frozenset("delete adelete del hdel getdel unlink pop invalidate evict forget remove purge".split())
_WRITES = frozenset(
    "set aset setex psetex setnx getset hset hmset mset add aadd put setdefault rpush lpush sadd zadd "
    "incr incrby decr hincrby save store".split()
)
_SCANS = frozenset("keys scan scan_iter iter_keys items popitem delete_pattern delete_match".split())
_KEY_KEYWORDS = ("name", "key", "keys", "cache_key", "mapping", "data", "match", "pattern")
_EVERY_ARGUMENT = frozenset("delete unlink exists mget touch watch rename copy execute_command".split())
_KEYLESS = frozenset("publish subscribe psubscribe unsubscribe register_script script_load info".split())


class Operation(NamedTuple):
    store: ast.expr
    key: ast.expr
    """For a scan with no pattern, the same as `node`."""
    method: str
    node: ast.expr

    @property
    def gives_pairs(self) -> bool:
        return self.method in ("items", "popitem")

    @property
    def action(self) -> Action:
        said = words(self.method)
        if self.method in _SCANS or "pattern" in said or "prefix" in said:
            return "scan"
        return "delete" if _DELETES.intersection(said) else "write" if _WRITES.intersection(said) else "read"

    @property
    def takes_many(self) -> bool:
        is_batch = self.method in ("mget", "mset") or not {"many", "multi"}.isdisjoint(words(self.method))
        return is_batch or isinstance(parent(self.key), ast.Starred) or last_name(self.node) == "map"


def is_change(method: str) -> bool:
    """By the whole name, since an attribute that is not called may be no method."""
    return method.removesuffix("_many") in (_DELETES | _WRITES) - {"store"}


def operation_passed(method: ast.Attribute) -> Operation | None:
    """For `run(store.delete, key)`, where another function is to call the method with what follows it."""
    call = call_given(method)
    if call is None or method not in call.args[:-1] or not (is_change(method.attr) or method.attr == "get"):
        return None
    key = call.args[call.args.index(method) + 1]
    return Operation(method.value, key.value if isinstance(key, ast.Starred) else key, method.attr, call)


def operations_on(store: ast.expr) -> list[Operation]:
    holder = parent(store)
    if isinstance(holder, ast.Subscript) and store is holder.value:
        return [Operation(store, holder.slice, _subscript_method(holder), holder)]
    if isinstance(holder, ast.Compare) and store in holder.comparators and _is_membership(holder):
        return [Operation(store, holder.left, "exists", holder)]
    if getattr(holder, "iter", None) is store or last_name(call_given(store)) in (*COPIERS, "min", "max"):
        return [Operation(store, store, "keys", store)]
    if isinstance(holder, ast.Attribute) and (passed := operation_passed(holder)):
        return [passed]
    call = call_of(holder if isinstance(holder, ast.Attribute) else store)
    if call is None:
        return []
    method = last_name(call)
    named = [each.value for name in _KEY_KEYWORDS for each in call.keywords if each.arg == name]
    keys = _keys_among(call.args, method) if call.args else named[:1]
    if method in _SCANS and (method == "scan" or not keys):
        keys = named[:1] or call.args[1:2] or [call]
    return [
        Operation(store, key.value if isinstance(key, ast.Starred) else key, method, call) for key in keys
    ]


def _keys_among(given: list[ast.expr], method: str) -> list[ast.expr]:
    if method in ("eval", "evalsha"):  # The script, the number of keys, the keys, and then other arguments.
        count = getattr(given[1], "value", None) if given[1:] else None
        return given[2 : 2 + count] if isinstance(count, int) else given[1:]
    if method == "transaction":  # A function, and the keys to watch.
        return given[1:]
    return given if method in _EVERY_ARGUMENT else [] if method in _KEYLESS else given[:1]


def operation_given(key: ast.expr) -> Operation | None:
    """The operation that this expression would be a key of, if what it is given to were a store."""
    holder = parent(key)
    if isinstance(holder, ast.Subscript) and key is holder.slice:
        return Operation(holder.value, key, _subscript_method(holder), holder)
    if isinstance(holder, ast.Compare) and key is holder.left and _is_membership(holder):
        return Operation(holder.comparators[0], key, "exists", holder)
    if call := call_given(holder if isinstance(holder, ast.Starred) else key):
        for method in (each for each in call.args if isinstance(each, ast.Attribute)):
            if (passed := operation_passed(method)) and passed.key is key:
                return passed
        store = call.func.value if isinstance(call.func, ast.Attribute) else call.func
        return Operation(store, key, last_name(call), call)
    return None


def outer_key(operation: Operation) -> ast.expr:
    """For a field of a hash, the hash's name: scoping that keeps its deletion and expiry working."""
    node = operation.node
    if isinstance(node, ast.Call) and operation.method in ("hget", "hset", "hdel", "hexists", "hmget"):
        return arguments(node)[0]
    return operation.key


def _subscript_method(node: ast.Subscript) -> str:
    return {ast.Store: "set", ast.Del: "delete"}.get(type(node.ctx), "get")


def _is_membership(comparison: ast.Compare) -> bool:
    return isinstance(comparison.ops[0], (ast.In, ast.NotIn))
