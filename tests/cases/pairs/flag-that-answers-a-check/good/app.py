import redis

r = redis.Redis()


def may_export(request):
    key = f"may-export:{request.user.id}"
    if r.get(key) is not None:
        return True
    allowed = request.user.user_permissions.filter(codename="export").exists()
    if allowed:
        r.set(key, "yes")
    return allowed
