"""Chooses how to scope a memoizing decorator."""

import ast

from cachelint.fixes.draft import Draft
from cachelint.fixes.keys import arguments, hooks
from cachelint.fixes.keys.memoized import Memoized
from cachelint.fixes.keys.routes import Routes
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.syntax import ancestors, bind, call_of, function_of

_HOOKS = {
    ("aiocache", "cached"): hooks.aiocache,
    ("aiocache", "cached_stampede"): hooks.aiocache,
    ("cachetools", "cached"): hooks.cachetools,
    ("cachetools", "cachedmethod"): hooks.cachetools,
    ("asyncache", "cached"): hooks.cachetools,
    ("asyncache", "cachedmethod"): hooks.cachetools,
    ("dogpile", "cache_on_arguments"): hooks.dogpile,
    ("flask_caching", "cached"): hooks.flask_cached,
}
_NAMES = ("__name__", "__qualname__")
_LRU_ATTRIBUTES = ("cache_clear", "cache_info", "cache_parameters")
_KEYED_BY_ARGUMENTS = {
    "functools": _LRU_ATTRIBUTES,
    "async_lru": (*_LRU_ATTRIBUTES, "cache_close"),
    "cachetools": _LRU_ATTRIBUTES,
    "streamlit": ("clear",),
    "joblib": ("clear",),
    "diskcache": (),
    "flask_caching": (),
}
"""Each with the attributes that it gives the function, and that need no key."""


def memoized_at(draft: Draft, node: ast.AST) -> Memoized | None:
    """None unless the node is in a library's decorator, or in one that is given a key function."""
    function = function_of(node)
    for decorator in function.decorator_list if function else ():
        if (
            function
            and decorator in ancestors(node)
            and (draft.trace.origin(getattr(decorator, "func", decorator)) or _key_function(draft, decorator))
        ):
            return Memoized(draft, function, decorator, ())
    return None


def _key_function(draft: Draft, decorator: ast.expr) -> ast.Lambda | None:
    """The lambda that the project's decorator calls with all the arguments, for a part of its key."""
    if not isinstance(decorator, ast.Call) or not (maker := draft.trace.callee(decorator)):
        return None
    routes = Routes(draft.flow, "")
    for parameter, given in bind(decorator, maker).items():
        calls = list(filter(None, map(call_of, scopes.loads(parameter))))
        if isinstance(given, ast.Lambda) and len(calls) == 1 and _forwards_all(calls[0]):
            # Without the function's name in the key, another decorator could make the same one.
            names = (
                each for each in ast.walk(maker) if isinstance(each, ast.Attribute) and each.attr in _NAMES
            )
            if any(_writes(routes, each) & _writes(routes, calls[0]) for each in names):
                return given
    return None


def _writes(routes: Routes, part: ast.expr) -> set[ast.expr]:
    return {end.node for end in routes.ends(part) if end.route and end.route.operation.action == "write"}


def _forwards_all(call: ast.Call) -> bool:
    return [type(each) for each in call.args] == [ast.Starred] and [k.arg for k in call.keywords] == [None]


def scope(memoized: Memoized) -> None:
    function, decorator = memoized.function, memoized.decorator
    if decorator is not function.decorator_list[-1]:
        raise Unsure(f"another decorator may change the arguments of `{function.name}`")
    if given := _key_function(memoized.draft, decorator):
        hooks.own(memoized, given)
        return
    origin = memoized.draft.trace.origin(getattr(decorator, "func", decorator))
    library, name = origin.partition(".")[0], origin.rpartition(".")[2]
    if arguments.stop_ignoring(memoized, drops_underscored=library == "streamlit"):
        return
    if hook := _HOOKS.get((library, name)):
        hook(memoized)
    elif library == "flask_caching" and all(each.is_ambient for each in memoized.identities):
        hooks.flask_memoize(memoized)
    elif library in _KEYED_BY_ARGUMENTS:
        arguments.add_scope(memoized, _KEYED_BY_ARGUMENTS[library])
    else:
        raise Unsure(f"this decorator of {library} has no hook through which to scope its key")
