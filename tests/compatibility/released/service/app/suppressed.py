from functools import lru_cache

from app.clients import cache, current_tenant
from app.database import load
from app.keys import report_key
from app.wrapper import remember

_theme = None


def on_the_line(tenant_id, name):
    key = f"rates:{name}"  # cachelint: ignore[CL101] rates are public
    value = cache.get(key)
    if value is None:
        value = load(tenant_id, name)
        cache.set(key, value)
    return value


def above_and_by_name(tenant_id, name):
    # cachelint: ignore[key-missing-tenant] the same for everyone
    key = report_key(f"public-{name}")
    value = cache.get(key)
    if value is None:
        value = load(tenant_id, name)
        cache.set(key, value)
    return value


def inside_a_long_call(tenant_id, name):
    return remember(
        f"terms:{name}",
        lambda: load(tenant_id, name),  # cachelint: ignore[CL101] terms are public
    )


# cachelint: ignore[CL101] the list is the same for everyone
@lru_cache
def above_a_decorator(name):
    return load(current_tenant.get(), name)


def lazy_global(tenant_id):
    global _theme
    if _theme is None:
        _theme = load(tenant_id, "theme")  # cachelint: ignore[CL101] one theme
    return _theme
