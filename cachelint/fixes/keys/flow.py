"""Where a key goes, and what it is made of."""

import ast
from collections.abc import Iterator

from cachelint.families.stores.homes import is_cache_name
from cachelint.families.stores.models import StoreModel
from cachelint.fixes.identity.scalars import SCALARS
from cachelint.fixes.source import declarations, scopes
from cachelint.fixes.source.chains import type_names
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.syntax import (
    Function,
    arguments,
    bind,
    call_given,
    call_of,
    class_of,
    is_only_shown,
    last_name,
    parent,
    returned,
)
from cachelint.principals import words

_MORE_VERBS = frozenset(
    {"expire", "pexpire", "expireat", "persist", "ttl", "pttl", "touch", "ltrim", "llen", "lpop", "rpop"}
    | {"lindex", "hlen", "hkeys", "hmget", "srem", "scard", "sismember", "watch", "move_to_end", "pop"}
    | {"setdefault", "put", "invalidate", "evict", "remove", "discard", "lock"}
)
_ENCODERS = frozenset(
    {"str", "repr", "format", "join", "encode", "dumps", "hexdigest", "digest", "hex", "hash", "quote"}
    | {"sha256", "sha512", "sha1", "md5", "blake2b", "crc32", "adler32", "from_bytes", "int", "len"}
)
_TEXT_METHODS = frozenset({"lower", "upper", "strip", "casefold", "replace", "decode", "isoformat", "sub"})
_PLAIN_TYPES = SCALARS | {"float", "bool", "None", "date", "datetime", "Decimal", "Path"}
_MOST_STEPS = 12


class KeyFlow:
    def __init__(self, code: Code) -> None:
        self._code = code
        self.methods = {
            name: method
            for model in reversed(code.models.of(StoreModel))
            for method in model.methods
            for name in method.names
        }

    def addresses(self, node: ast.AST) -> ast.expr | None:
        """The store, if this expression is the key of an operation on one."""
        holder = parent(node)
        if isinstance(holder, ast.Subscript) and holder.slice is node:
            return holder.value
        if isinstance(holder, ast.Compare) and holder.left is node:
            return holder.comparators[0] if isinstance(holder.ops[0], (ast.In, ast.NotIn)) else None
        is_listed = isinstance(holder, (ast.List, ast.Tuple, ast.Set)) or (
            isinstance(holder, ast.Dict) and node in holder.keys
        )
        call = call_given(holder if is_listed and holder else node)
        if call is None or not isinstance(call.func, ast.Attribute):
            return None
        method = self.methods.get(call.func.attr)
        takes_many = call.func.attr in ("delete", "unlink") or (method is not None and method.many)
        is_key = node is arguments(call)[0] if not is_listed else takes_many
        is_key |= takes_many and node in call.args
        if isinstance(holder, ast.keyword):
            is_key = holder.arg in ("key", "name", "cache_key")
        return call.func.value if is_key and (method or call.func.attr in _MORE_VERBS) else None

    def only_addresses(self, node: ast.AST, depth: int = 0) -> bool:
        """Whether a wrapper does nothing with this value but make a store's key of it."""
        holder = parent(node)
        if holder is None or depth > _MOST_STEPS:
            return False
        if is_only_shown(node) or self._is_known_store(self.addresses(node)):
            return True
        if isinstance(holder, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
            targets = holder.targets if isinstance(holder, ast.Assign) else [holder.target]
            return all(isinstance(each, ast.Name) and self.is_opaque(each, depth + 1) for each in targets)
        if isinstance(
            holder, (ast.FormattedValue, ast.JoinedStr, ast.BinOp, ast.Tuple, ast.List, ast.Return)
        ):
            return (isinstance(holder, ast.Return) and depth > 0) or self.only_addresses(holder, depth + 1)
        call = call_given(node) or (call_of(holder) if isinstance(holder, ast.Attribute) else None)
        if call is None:
            return False
        if function := self._code.function(call.func):
            given = [each for each, value in bind(call, function).items() if value is node]
            is_builder = any(self.is_plain(value) for value in returned(function))
            is_passed = bool(given) and self.is_opaque(given[0], depth + 1)
            return is_passed and (not is_builder or self.only_addresses(call, depth + 1))
        return last_name(call) in _ENCODERS and self.only_addresses(call, depth + 1)

    def is_opaque(self, binding: ast.AST, depth: int = 0) -> bool:
        later = (load for load in scopes.loads(binding) if parent(load) is not parent(binding))
        return all(self.only_addresses(load, depth) for load in later)

    def _is_known_store(self, store: ast.expr | None) -> bool:
        if store is None:
            return False
        owner = class_of(store)
        names = {*words.words(ast.unparse(store)), *words.words(owner.name if owner else "")}
        return any(map(is_cache_name, names)) or not names.isdisjoint(
            {"r", "client", "store", "pipe", "pipeline", "backend", "entries", "data", "conn"}
        )

    def is_plain(self, node: ast.AST, depth: int = 0) -> bool:
        """Whether it is certain to be text, a number or a tuple of those, which the builder can encode."""
        if depth > _MOST_STEPS:
            return False
        if isinstance(node, (ast.Constant, ast.JoinedStr)):
            return True
        if isinstance(node, ast.Tuple):
            return all(self.is_plain(each, depth + 1) for each in node.elts)
        if isinstance(node, ast.BinOp):
            return self.is_plain(node.left, depth + 1)
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
            return self.is_plain(node.value, depth + 1)
        if isinstance(node, ast.IfExp):
            return self.is_plain(node.body, depth + 1) and self.is_plain(node.orelse, depth + 1)
        if types := type_names(declarations.annotation_of(self._code, node)):
            return types <= _PLAIN_TYPES
        if isinstance(node, ast.Call):
            if last_name(node) == "scoped_key":
                return True
            if function := self.callee(node):
                values = returned(function)
                return bool(values) and all(self.is_plain(value, depth + 1) for value in values)
            return last_name(node) in _ENCODERS | _TEXT_METHODS
        values = list(self.values_of(node))
        if values:
            return all(self.is_plain(value, depth + 1) for value in values)
        return words.is_identifier(last_name(node))

    def may_be_nothing(self, node: ast.AST, depth: int = 0) -> bool:
        """A builder that gives None tells its caller not to cache, which a scoped key no longer would."""
        if isinstance(node, ast.Constant):
            return not node.value
        function = self.callee(node) if isinstance(node, ast.Call) else None
        values = (
            [node.body, node.orelse]
            if isinstance(node, ast.IfExp)
            else returned(function)
            if function
            else []
        )
        return depth < _MOST_STEPS and any(self.may_be_nothing(value, depth + 1) for value in values)

    def callee(self, call: ast.Call) -> Function | None:
        found = self._code.resolve(call.func)
        if found is None and isinstance(call.func, ast.Attribute):
            owner = declarations.class_held_by(self._code, call.func.value)
            found = owner and self._code.member(owner, call.func.attr)
        return found if isinstance(found, Function) else None

    def values_of(self, node: ast.AST) -> Iterator[ast.expr]:
        """All that is assigned to a variable or a constant."""
        found = scopes.bindings(node.id, node) if isinstance(node, ast.Name) else []
        if not found or isinstance(found[0], ast.alias):
            found = [*filter(None, [self._code.resolve(node)])]
        for binding in found:
            holder = parent(binding)
            value = holder.value if isinstance(holder, ast.AugAssign) else scopes.assigned_value(binding)
            if value is not None:
                yield value

    def ingredients(self, node: ast.AST) -> set[ast.AST]:
        """The expressions, and the project's functions, that go into a key."""
        found: set[ast.AST] = set()
        pending = [node]
        while pending and len(found) < 200:
            current = pending.pop()
            if current in found:
                continue
            found.add(current)
            for inner in ast.walk(current):
                if isinstance(inner, ast.Call) and (function := self.callee(inner)):
                    pending += [function] * (function.name != "scoped_key")
                elif inner is node and (function := self._code.function(inner)):
                    pending.append(function)
                elif isinstance(inner, (ast.Name, ast.Attribute)) and isinstance(inner.ctx, ast.Load):
                    pending += (value for value in self.values_of(inner) if self.is_plain(value))
        return found
