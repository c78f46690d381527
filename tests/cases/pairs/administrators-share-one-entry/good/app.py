import redis

r = redis.Redis()


def videos(user):
    key = "videos:" + ("all" if user.is_admin else str(user.id))
    if hit := r.get(key):
        return hit
    value = videos_of(None if user.is_admin else user.id)
    r.set(key, value)
    return value
