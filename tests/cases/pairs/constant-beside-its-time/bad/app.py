import time

from app_db import fetch_state

_state_cache = {}


def is_frozen(tenant_id: str):
    kept = _state_cache.get("state")
    if kept and time.time() - kept[1] < 60:
        return kept[0] == "frozen"
    if fetch_state(tenant_id) == "frozen":
        _state_cache["state"] = ("frozen", time.time())
        return True
    _state_cache["state"] = ("open", time.time())
    return False
