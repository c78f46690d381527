"""The identities that code at one place can name, each as an expression that is bound there."""

import ast
import functools
from collections.abc import Iterator, Sequence

from cachelint.fixes.identity import presence
from cachelint.fixes.identity.identities import Identity, identities_in
from cachelint.fixes.identity.trust import Trust
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import declarations, scopes
from cachelint.fixes.source.chains import Chain, chain_of
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import module_of, place, source
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    call_of,
    function_of,
    is_within,
    parent,
    start,
)
from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind

_AMBIENT = frozenset({"g", "request", "session", "connection", "st"})


class Reach:
    """For code that is to run at `at`, inside a function."""

    def __init__(self, code: Code, at: ast.AST, on_entry: bool = False) -> None:
        """`on_entry` is for code that is given the function's arguments and runs before it."""
        function = function_of(at)
        if function is None:
            raise Unsure(f"{place(at)} is outside any function, where there is no caller to scope by")
        self._code = code
        self._at = at
        self._function = function
        self._on_entry = on_entry

    def of(self, kind: Kind) -> list[Identity]:
        """Distinct identities; those that the function spells out come first, the shortest before others."""
        found = sorted(self._found, key=lambda each: (bool(each.path), len(each.code), each.code))
        distinct = {
            each.chain.names: each for each in reversed(found) if each.meaning.kind == kind and each.code
        }
        return [each for each in found if distinct.get(each.chain.names) is each]

    def only(self, kind: Kind, options: Sequence[Identity]) -> Identity:
        """The one that `options` agree on. Raises Unsure if there is none, or the client supplies it."""
        trust = Trust(self._code)
        sound = [o for o in options if kind not in PRINCIPALS or not trust.is_client_supplied(o.node, o.path)]
        if options and not sound:
            raise Unsure(f"the client can choose `{options[0].code}` at {place(self._at)}")
        objects = [each.node for each in self._found if each.meaning.kind == kind]
        if not sound and objects and not self.of(kind):
            name = source(objects[0])
            advice = f"Annotate `{name}` with its class, or as `str` or `int`, and run --fix again."
            raise Unsure(f"`{name}` at {place(self._at)} may be an object, whose id is not known", advice)
        if not sound:
            raise Unsure(f"no {kind} is in reach at {place(self._at)}")
        sound = [each for each in sound if not each.path] or sound
        if len({each.meaning.noun for each in sound}) == 1:
            sound = [each for each in sound if each.meaning.form == "id"] or sound
        if len(sound) > 1:
            raise Unsure(f"`{sound[0].code}` or `{sound[1].code}` may be the {kind} at {place(self._at)}")
        return sound[0]

    def may_be_absent(self, identity: Identity) -> bool:
        chain, function = identity.chain, self._function
        is_doubtful = identity.is_nullable or chain.may_miss or presence.is_tested(chain, function)
        is_doubtful = is_doubtful or presence.may_be_anonymous(chain, function)
        if not identity.path and declarations.annotation_of(self._code, identity.node) is None:
            is_doubtful = is_doubtful or presence.is_only_in_a_branch(identity.node, self._at)
        return is_doubtful and (self._on_entry or not presence.is_guarded(chain, function, self._at))

    def borrowed(self, node: ast.AST) -> list[Identity]:
        """What another function reads from the request's context, if the same words mean the same here."""
        chain = chain_of(node)
        if chain is None or not scopes.is_global(chain.root):
            return []
        ours, theirs = (scopes.bindings(chain.root.id, at) for at in (self._at, node))
        if len(ours) != 1 or len(theirs) != 1 or not isinstance(scopes.scope_of(ours[0]), ast.Module):
            return []
        code = self._code
        meant = code.member(module_of(self._at).tree, chain.root.id)
        is_same = meant is code.resolve(chain.root) if meant else _statement(ours[0]) == _statement(theirs[0])
        return [each for each in identities_in(code, node, chain) if each.code] if is_same else []

    @functools.cached_property
    def _found(self) -> list[Identity]:
        found: list[Identity] = []
        seen = set()
        for node in self._mentions():
            chain = chain_of(node)
            if chain and (written := ast.unparse(node)) not in seen and self._is_usable(node, chain):
                seen.add(written)
                found += identities_in(self._code, node, chain)
        return found

    def _mentions(self) -> Iterator[ast.AST]:
        for outer in ancestors(self._function):
            if isinstance(outer, Function) and (outer is self._function or not self._on_entry):
                for node in ast.walk(outer):
                    if isinstance(node, ast.arg) and scopes.scope_of(node) is outer:
                        # A parameter that the body never reads is in reach all the same.
                        name = ast.Name(node.arg, ast.Load(), **_position(node))
                        vars(name)["parent"] = outer.body[0]
                        yield name
                    elif function_of(node) is outer or is_within(node, self._function):
                        is_in_body = start(node) >= start(outer.body[0])
                        if is_in_body and not call_of(node) and not _is_target(node):
                            yield node

    def _is_usable(self, node: ast.AST, chain: Chain) -> bool:
        root = chain.root
        found = scopes.bindings(root.id, root)
        is_awaited = isinstance(node, ast.Call) and isinstance(parent(node), ast.Await)
        if not found or is_awaited or found != scopes.bindings(root.id, self._at):
            return False
        if scopes.is_global(root):
            is_called = any(isinstance(each, ast.Call) for each in ast.walk(node))
            is_ambient = is_called or root.id in _AMBIENT or any(map(words.is_ambient, chain.names))
            return is_ambient and not self._changes_later(chain)
        if self._on_entry:
            is_outside = not is_within(found[0], self._function)
            return is_outside or (len(found) == 1 and isinstance(found[0], ast.arg))
        return scopes.is_settled(root.id, self._at) and not self._changes_later(chain)

    def _changes_later(self, chain: Chain) -> bool:
        """Whether the function goes on to assign it, or to switch the context that it is read from."""
        for node in ast.walk(self._function):
            if start(node) <= start(self._at) and not self._on_entry:
                continue
            target = chain_of(node) if _is_target(node) and not isinstance(node, ast.Name) else None
            if target and chain.names[: len(target.names)] == target.names:
                return True
            if isinstance(node, ast.Call) and scopes.is_global(chain.root):
                said = words.words(ast.unparse(node.func))
                is_switch = not {"set", "switch", "context", "activate"}.isdisjoint(said) and bool(node.args)
                if (
                    is_switch
                    and "cache" not in said
                    and any(self._code.vocabulary.kind(w) in PRINCIPALS for w in said)
                ):
                    return True
        return False


def _is_target(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del))


def _statement(binding: ast.AST) -> tuple[object, ...]:
    return getattr(parent(binding), "module", None), getattr(binding, "name", binding)


def _position(node: ast.AST) -> dict[str, int]:
    line, column = start(node)
    width = len(getattr(node, "arg", "").encode())
    return {"lineno": line, "col_offset": column, "end_lineno": line, "end_col_offset": column + width}
