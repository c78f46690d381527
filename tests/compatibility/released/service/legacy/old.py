from app.clients import cache
from app.database import load


def excluded(tenant_id, name):
    value = cache.get(f"old:{name}")
    if value is None:
        value = load(tenant_id, name)
        cache.set(f"old:{name}", value)
    return value
