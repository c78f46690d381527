from app.clients import cache, own_store
from app.database import load
from app.keys import sealed


def own_tenant_word(clinic_id, name):
    key = f"clinic-page:{name}"
    value = cache.get(key)
    if value is None:
        value = load(clinic_id, name)
        cache.set(key, value)
    return value


def own_user_word(clinician_id, name):
    key = f"note:{name}"
    value = cache.get(key)
    if value is None:
        value = load(clinician_id, name)
        cache.set(key, value)
    return value


def own_session_word(visit_id, name):
    key = f"step:{name}"
    value = cache.get(key)
    if value is None:
        value = load(visit_id, name)
        cache.set(key, value)
    return value


def own_credential_word(passkey, name):
    key = f"remote:{name}"
    value = cache.get(key)
    if value is None:
        value = load(passkey, name)
        cache.set(key, value)
    return value


def scoped_client(tenant_id, name):
    key = f"own:{name}"
    value = own_store().get(key)
    if value is None:
        value = load(tenant_id, name)
        own_store().set(key, value)
    return value


def key_builder(tenant_id, name):
    key = sealed(name)
    value = cache.get(key)
    if value is None:
        value = load(tenant_id, name)
        cache.set(key, value)
    return value


def rule_turned_off(tenant_id, name):
    key = f"{tenant_id}{name}"
    value = cache.get(key)
    if value is None:
        value = load(tenant_id, name)
        cache.set(key, value)
    return value
