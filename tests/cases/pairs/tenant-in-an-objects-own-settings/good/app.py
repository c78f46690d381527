import redis

r = redis.Redis()


class Sales:
    def __init__(self, config):
        self.config = config

    def totals(self):
        key = f"totals:{self.config.shop_id}"
        if hit := r.get(key):
            return hit
        value = totals_of(self.config.shop_id)
        r.set(key, value)
        return value
