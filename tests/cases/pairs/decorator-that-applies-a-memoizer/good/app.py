from flask import g
from flask_caching import Cache

cache = Cache()


def memoize_for(seconds):
    def decorate(function):
        return cache.memoize(seconds)(function)

    return decorate


@memoize_for(60)
def saved_searches(user_id):
    return searches_of(user_id)
