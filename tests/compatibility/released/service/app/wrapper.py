from app.clients import cache


def remember(key, compute):
    value = cache.get(key)
    if value is None:
        value = compute()
        cache.set(key, value)
    return value
