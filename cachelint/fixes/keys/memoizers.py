"""Chooses how to scope a library's memoizing decorator."""

import ast

from cachelint.fixes.draft import Draft
from cachelint.fixes.keys import arguments, hooks
from cachelint.fixes.keys.memoized import Memoized
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.syntax import ancestors, function_of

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
    """None unless the node is in a library's decorator."""
    function = function_of(node)
    for decorator in function.decorator_list if function else ():
        if (
            function
            and decorator in ancestors(node)
            and draft.trace.origin(getattr(decorator, "func", decorator))
        ):
            return Memoized(draft, function, decorator, ())
    return None


def scope(memoized: Memoized) -> None:
    function, decorator = memoized.function, memoized.decorator
    if decorator is not function.decorator_list[-1]:
        raise Unsure(f"another decorator may change the arguments of `{function.name}`")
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
