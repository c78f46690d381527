"""Scopes a memoizer through the key function that it accepts."""

import ast

from cachelint.fixes.keys.memoized import Memoized, uses_only
from cachelint.fixes.keys.stores import Stores
from cachelint.fixes.plan import SetMembers, Substitute, Unsure
from cachelint.fixes.source import scopes, signatures
from cachelint.fixes.source.module import editable, place, source
from cachelint.fixes.source.syntax import (
    call_of,
    class_of,
    is_in_decorator,
    is_method,
    is_only_shown,
    keyword,
    last_name,
    parameters,
    parent,
    text_of,
)


def cachetools(memoized: Memoized) -> None:
    call, function = _call(memoized, has_key_hook=True), memoized.function
    _check_store(memoized, call.args[0] if call.args else keyword(call, "cache"))
    old = call.args[1] if len(call.args) > 1 else keyword(call, "key")
    left_out = {each.arg for each in parameters(function)[: last_name(call) == "cachedmethod"]}
    parts = [_called(memoized, old)] if old else list(signatures.values(function, left_out))
    # The arguments stay outside the digest, since they need only be hashable.
    items = [*memoized.scope(), *parts]
    hook = _lambda(memoized, f"({', '.join(items)})" if items[1:] else items[0])
    if old is not None and old in call.args:
        memoized.draft.changes.append(Substitute(editable(old), hook))
    else:
        _set(memoized, "key", hook)


def aiocache(memoized: Memoized) -> None:
    call = _call(memoized)
    own = signatures.unused_name("func", signatures.names_in(memoized.function))
    constant, builder = keyword(call, "key"), keyword(call, "key_builder")
    if len(call.args) > 1 or not isinstance(constant, (ast.Constant, ast.Lambda, type(None))):
        raise Unsure(f"the key at {place(call)} is not written out")
    for hook in filter(None, (constant, builder)):
        _check_hook(memoized, hook)
    if builder and not constant:
        key = _called(memoized, builder, own)
    else:
        drops_self = getattr(keyword(call, "noself"), "value", False) is True
        key = _as_text(memoized, "repr", drops_self, f"{own}.__module__", f"{own}.__qualname__")
    _set(memoized, "key_builder", _lambda(memoized, memoized.scoped(key), own), *["key"] * bool(constant))


def dogpile(memoized: Memoized) -> None:
    call = _call(memoized)
    if keyword(call, "function_key_generator") or keyword(call, "to_str"):
        raise Unsure(f"the decorator at {place(call)} has a key function of its own")
    taken = signatures.names_in(memoized.function)
    space, own = (signatures.unused_name(name, taken) for name in ("namespace", "fn"))
    first = (space, f"{own}.__module__", f"{own}.__qualname__")
    key = memoized.scoped(_as_text(memoized, "str", is_method(memoized.function), *first))
    _set(memoized, "function_key_generator", f"lambda {space}, {own}: {_lambda(memoized, key)}")


def flask_cached(memoized: Memoized) -> None:
    call, prefix = _call(memoized, keeps_arguments=True), memoized.option("key_prefix")
    others = {each.arg for each in call.keywords} & {"make_cache_key", "query_string", "source_check"}
    if prefix is None or others or "%" in (text_of(prefix) or "%"):
        raise Unsure(f"the key at {place(call)} is not a constant `key_prefix`")
    memoized.check_no_one_spells(prefix)
    are_arguments = {each.code for each in memoized.identities} <= {
        p.arg for p in parameters(memoized.function)
    }
    is_bare = {each.arg for each in call.keywords} <= {"timeout", "key_prefix"} and len(call.args) < 2
    if are_arguments and is_bare and isinstance(call.func, ast.Attribute):
        timeout = [
            *map(source, call.args),
            *(f"timeout={source(k.value)}" for k in call.keywords if k.value is not prefix),
        ]
        memoized.draft.use(memoized.identities)
        memoized.draft.changes.append(
            Substitute(editable(call), f"{source(call.func.value)}.memoize({''.join(timeout)})")
        )
        return
    memoized.members_used()
    key = _as_text(memoized, "repr", False, source(prefix))
    _set(memoized, "make_cache_key", _lambda(memoized, memoized.scoped(key)), "key_prefix")


def flask_memoize(memoized: Memoized) -> None:
    """Its hook is given only the function's name, so it serves identities from the request's context."""
    call = _call(memoized)
    if keyword(call, "make_name") or len(call.args) > 1:
        raise Unsure(f"the decorator at {place(call)} has a `make_name` of its own")
    name = signatures.unused_name("name", {each.path.root.id for each in memoized.identities})
    _set(memoized, "make_name", f"lambda {name}: {memoized.scoped(name)}")


def own(memoized: Memoized, hook: ast.Lambda) -> None:
    """The project's decorator joins what `hook` gives to the function's name."""
    name = memoized.function.name
    _call(memoized)
    _check_hook(memoized, hook)
    for module in memoized.draft.code.modules_with(name):
        for node in module.strings:
            if name in (text_of(node) or "") and not is_only_shown(node):
                raise Unsure(f"the key of `{name}` may be spelled at {place(node)}")
    for each in memoized.draft.flow.references(memoized.function):
        if not call_of(each):
            raise Unsure(f"`{name}` is handed on at {place(each)}, perhaps to make its key")
    memoized.draft.doubts.append(f"Code that spells the key of `{name}` by hand will miss its entries.")
    scoped = _lambda(memoized, memoized.scoped(_called(memoized, hook)))
    memoized.draft.changes.append(Substitute(editable(hook), scoped))


def _call(memoized: Memoized, keeps_arguments: bool = False, has_key_hook: bool = False) -> ast.Call:
    memoized.members_used(keeps_arguments, has_key_hook)
    call = memoized.decorator
    if not isinstance(call, ast.Call) or any(each.arg is None for each in call.keywords):
        raise Unsure(f"the options of the decorator at {place(call)} are not written out")
    return call


def _set(memoized: Memoized, option: str, code: str, *dropped: str) -> None:
    memoized.draft.changes.append(SetMembers(editable(memoized.decorator), ((option, code),), dropped))


def _lambda(memoized: Memoized, body: str, *first: str) -> str:
    declared = ", ".join([*first, *filter(None, [signatures.untyped(memoized.function)])])
    return f"lambda {declared}: {body}" if declared else f"lambda: {body}"


def _called(memoized: Memoized, hook: ast.expr, *first: str) -> str:
    """What the user's own key function gives."""
    names = {each.id for each in ast.walk(hook) if isinstance(each, ast.Name)}
    names -= {each.arg for each in ast.walk(hook) if isinstance(each, ast.arg)}
    homes = (scopes.scope_of(each) for name in names for each in scopes.bindings(name, hook))
    is_hidden = not names.isdisjoint(each.arg for each in parameters(memoized.function))
    if is_hidden or any(isinstance(home, ast.ClassDef) for home in homes):
        raise Unsure(f"the key function at {place(hook)} cannot be called from another")
    passed = [*first, *signatures.forwarded(memoized.function)]
    if not isinstance(hook, ast.Lambda):
        return f"{source(hook)}({', '.join(passed)})"
    if [each.arg for each in parameters(hook)] == passed:
        return source(hook.body)
    return f"({source(hook)})({', '.join(passed)})"


def _as_text(memoized: Memoized, conversion: str, drops_self: bool, *first: str) -> str:
    """A tuple of the arguments, each as the library would write it."""
    left_out = {each.arg for each in parameters(memoized.function)[:drops_self]}
    parts = (f"{conversion}({each})" for each in signatures.values(memoized.function, left_out))
    items = f"({', '.join([*first, *parts])})"
    return f"repr({items})" if memoized.draft.is_plain else items


def _check_hook(memoized: Memoized, hook: ast.expr) -> None:
    """Whoever else makes the key, or calls its function, would be left with the old one."""
    for node in ast.walk(hook):
        if isinstance(node, ast.Constant):
            memoized.check_no_one_spells(node)
        elif isinstance(node, ast.Name) and scopes.is_global(node) and memoized.draft.flow.imports.home(node):
            for mention in memoized.draft.flow.variable(node):
                if not is_in_decorator(mention):
                    raise Unsure(f"`{node.id}` is also used at {place(mention)}, perhaps for this key")


def _check_store(memoized: Memoized, store: ast.expr | None) -> None:
    flow = memoized.draft.flow
    store = store.body if isinstance(store, ast.Lambda) else store
    mentions: list[ast.expr] = []
    if isinstance(store, ast.Call) and last_name(store) == "attrgetter" and store.args:
        mentions = flow.members(class_of(store), text_of(store.args[0]) or "")
    elif isinstance(store, ast.Attribute):
        mentions = flow.members(class_of(store), store.attr)
    elif isinstance(store, ast.Name):
        stores = Stores(flow)
        table = stores.table(stores.held_by(store))
        mentions = [*(each.store for each in (*table.keyed, *table.scans)), *table.escapes]
    own_keys = memoized.own_keys()
    for mention in (each for each in mentions if not uses_only(own_keys, each)):
        if not is_in_decorator(mention) and getattr(parent(mention), "attr", "") != "clear":
            raise Unsure(f"`{last_name(mention)}` is also used at {place(mention)}, perhaps with this key")
