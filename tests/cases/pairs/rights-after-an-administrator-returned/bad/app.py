import redis

r = redis.Redis()


class Access:
    def __init__(self, user_id, roles, is_admin):
        self.user_id = user_id
        self.roles = roles
        self.is_admin = is_admin

    def folders(self):
        if self.is_admin:
            return every_folder()
        key = "folders"
        if hit := r.get(key):
            return hit
        value = folders_for(self.roles)
        r.set(key, value)
        return value
