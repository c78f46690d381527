from cachetools import TTLCache, cached
from functools import lru_cache

from app.clients import cache, current_tenant
from app.database import load
from app.keys import report_key
from app.wrapper import remember

_branding = None


def plain(tenant_id, name):
    key = f"plain:{name}"
    value = cache.get(key)
    if value is None:
        value = load(tenant_id, name)
        cache.set(key, value)
    return value


def inline(tenant_id, name):
    value = cache.get("inline:" + name)
    if value is None:
        value = load(tenant_id, name)
        cache.set("inline:" + name, value)
    return value


def through_helper(tenant_id, name):
    key = report_key(name)
    value = cache.get(key)
    if value is None:
        value = load(tenant_id, name)
        cache.set(key, value)
    return value


def through_wrapper(tenant_id, name):
    return remember(f"wrapped:{name}", lambda: load(tenant_id, name))


@lru_cache(maxsize=64)
def memoized(name):
    return load(current_tenant.get(), name)


@cached(TTLCache(64, 60), key=lambda tenant_id, name: name)
def memoized_by_function(tenant_id, name):
    return load(tenant_id, name)


def lazy_global(tenant_id):
    global _branding
    if _branding is None:
        _branding = load(tenant_id, "branding")
    return _branding


class Profiles:
    def read(self, user_id, name):
        key = f"profile:{name}"
        value = cache.get(key)
        if value is None:
            value = load(user_id, name)
            cache.set(key, value)
        return value


def sound(tenant_id, name):
    key = f"sound:{tenant_id}:{name}"
    value = cache.get(key)
    if value is None:
        value = load(tenant_id, name)
        cache.set(key, value)
    return value
