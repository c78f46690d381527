"""A function under a library's memoizing decorator, and what its fixes share."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from cachelint.fixes.draft import Draft
from cachelint.fixes.identities import Identity
from cachelint.fixes.keys.operations import operations_on
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import (
    Function,
    arguments,
    bind,
    call_given,
    call_of,
    is_in_decorator,
    is_method,
    keyword,
    last_name,
    parameters,
    parent,
    text_of,
)
from cachelint.words import words

_ABOUT_ALL_ENTRIES = frozenset({"cache_clear", "cache_close", "cache_info", "cache_parameters", "clear"})
_KEYED = frozenset({"delete", "invalidate", "set", "evict", "unlink"})
_ABOUT_THE_FUNCTION = frozenset({"__name__", "__qualname__", "__doc__"})


class Memoized(NamedTuple):
    draft: Draft
    function: Function
    decorator: ast.expr
    identities: Sequence[Identity]

    def option(self, name: str) -> ast.expr | None:
        return keyword(self.decorator, name) if isinstance(self.decorator, ast.Call) else None

    def scoped(self, key: str) -> str:
        """Text that holds this text and the identities."""
        return self.draft.scoped(key, self.identities, self.function.body[0])

    def scope(self) -> list[str]:
        """What stands for the identities in a tuple."""
        return self.draft.scope(self.function.name, self.identities, self.function.body[0])

    def check_no_one_spells(self, key: ast.expr) -> None:
        """A constant key that is written elsewhere is perhaps deleted there."""
        text = text_of(key) or ""
        for module in self.draft.code.modules_with(text, "[\"']{}[\"']") if text else ():
            for node in module.strings:
                if node is not key and text_of(node) == text and not is_in_decorator(node):
                    if _KEYED.intersection(words(last_name(call_given(node)))):
                        raise Unsure(f"the key's text is also used at {place(node)}")

    def members_used(self, keeps_arguments: bool = False, has_key_hook: bool = False) -> list[str]:
        """Raises Unsure for `.invalidate(...)`, `delete_memoized(function, 1)` and all else that needs a key.

        With `keeps_arguments`, the library goes on making keys from the arguments, so deletes can name them.
        """
        used = set()
        flow = self.draft.flow
        own_keys = self.own_keys() if has_key_hook else set()
        for reference in flow.spread(flow.references(self.function), lambda _: None):
            is_keyed = not _KEYED.isdisjoint(words(last_name(call_given(reference))))
            if (given := call_given(reference)) and last_name(given) == "delete_memoized":
                is_keyed = len(arguments(given)) > 1 and not (
                    keeps_arguments and self._names_identities(given)
                )
            if (member := _member_read(reference)) and member[0] not in _ABOUT_THE_FUNCTION:
                is_keyed = not (_is_about_all_entries(*member) or uses_only(own_keys, member[1]))
                used.add(member[0])
            if is_keyed:
                raise Unsure(f"the cache of `{self.function.name}` is handled directly at {place(reference)}")
        return sorted(used)

    def own_keys(self) -> set[ast.expr]:
        """What holds a result of cachetools's `function.cache_key(...)`, which will be the new hook."""
        flow, found = self.draft.flow, set()
        for reference in flow.references(self.function):
            member = _member_read(reference)
            if member and member[0] == "cache_key" and (call := call_of(member[1])):
                given = {each.arg: value for each, value in bind(call, self.function).items()}
                passed = {name for name, value in given.items() if not isinstance(value, ast.Constant)}
                if not is_method(self.function) and {each.path.root.id for each in self.identities} <= passed:
                    found |= flow.reach(call)
        return found

    def _names_identities(self, delete: ast.Call) -> bool:
        passed = {each.arg for each in parameters(self.function)[: len(delete.args) - 1]}
        passed |= {each.arg or "" for each in delete.keywords}
        return all(each.path.root.id in passed for each in self.identities)


def uses_only(keys: set[ast.expr], node: ast.expr) -> bool:
    """Whether it is called to make one of these keys, or is a store that is given one of them here."""
    operations = operations_on(node)
    return call_of(node) in keys or (bool(operations) and all(each.key in keys for each in operations))


def _member_read(node: ast.expr) -> tuple[str, ast.expr] | None:
    """The attribute that is read from it, and the expression that does so."""
    holder, call = parent(node), call_given(node)
    if call and last_name(call) == "getattr" and call.args[1:] and call.args[0] is node:
        return text_of(call.args[1]) or "?", call
    return (holder.attr, holder) if isinstance(holder, ast.Attribute) else None


def _is_about_all_entries(name: str, read: ast.expr) -> bool:
    if name == "cache" and (inner := _member_read(read)):
        return _is_about_all_entries(*inner)
    call = call_of(read)
    return name in _ABOUT_ALL_ENTRIES and not (call and arguments(call))
