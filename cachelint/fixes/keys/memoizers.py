"""Chooses how to scope a library's memoizing decorator."""

from collections.abc import Sequence

from cachelint.families.stores.facts import Site
from cachelint.fixes.helper import Draft
from cachelint.fixes.identity.identities import Identity
from cachelint.fixes.keys import arguments, hooks
from cachelint.fixes.keys.memoized import Memoized
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.syntax import Function, function_of, is_within, last_name

_HOOKS = {
    ("aiocache", "cached"): hooks.aiocache,
    ("aiocache", "cached_stampede"): hooks.aiocache,
    ("cachetools", "cached"): hooks.cachetools,
    ("cachetools", "cachedmethod"): hooks.cachetools,
    ("dogpile.cache", "cache_on_arguments"): hooks.dogpile,
    ("Flask-Caching", "cached"): hooks.flask_cached,
}
_KEYED_BY_ARGUMENTS = frozenset(
    {"functools", "async-lru", "cachetools", "Streamlit", "joblib", "diskcache", "Flask-Caching"}
)


def function_at(code: Code, site: Site) -> Function:
    function = function_of(code.node(site.span))
    if function is None:
        raise Unsure("the memoizer is not written as a decorator")
    return function


def scope(draft: Draft, site: Site, function: Function, identities: Sequence[Identity]) -> None:
    if not function.decorator_list or not is_within(draft.code.node(site.span), function.decorator_list[-1]):
        raise Unsure(f"another decorator may change the arguments of `{function.name}`")
    memoized = Memoized(draft, function, function.decorator_list[-1], identities)
    if arguments.stop_ignoring(memoized, drops_underscored=site.library == "Streamlit"):
        return
    name = draft.code.origin(getattr(memoized.decorator, "func", None)).rpartition(".")[2]
    name = name or last_name(memoized.decorator)
    if hook := _HOOKS.get((site.library, name)):
        hook(memoized)
    elif site.library == "Flask-Caching" and all(scopes.is_global(each.chain.root) for each in identities):
        hooks.flask_memoize(memoized)
    elif site.library in _KEYED_BY_ARGUMENTS:
        arguments.add_scope(memoized)
    else:
        raise Unsure(f"this decorator of {site.library} has no hook through which to scope its key")
