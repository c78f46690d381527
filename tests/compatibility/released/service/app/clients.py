import contextvars

import gatekeeper
import redis

cache = redis.Redis()
current_tenant = contextvars.ContextVar("current_tenant")


def own_store():
    return redis.Redis(connection_pool=gatekeeper.pool())
