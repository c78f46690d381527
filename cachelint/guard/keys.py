"""Cache keys, prompt-cache salts and store names that belong to one identity.

Each is an HMAC-SHA256 under `secret`, or else under CACHE_SCOPE_SECRET, which every process that
shares a cache must agree on. The results are stored: changing the secret or the encoding below
empties the caches and renames the namespaces. With CACHE_NAMESPACE_SECRET set, namespaces use that,
and outlive a new cache secret. This is version 1 of the format.
"""

from __future__ import annotations

import datetime
import decimal
import enum
import functools
import hmac
import os
import pathlib
import uuid

__all__ = ["ScopeError", "cache_salt", "key_prefix", "scoped_key", "tenant_namespace"]

_SECRET_VARIABLE = "CACHE_SCOPE_SECRET"
_NAMESPACE_SECRET_VARIABLE = "CACHE_NAMESPACE_SECRET"
_MIN_SECRET_BYTES = 32
# Not None: an identity that is passed but missing must fail, not widen the scope.
_OMITTED = object()


class ScopeError(ValueError):
    """The secret or an identity is missing, so nothing can be scoped safely."""


def scoped_key(
    key: object,
    *,
    tenant: object = _OMITTED,
    user: object = _OMITTED,
    session: object = _OMITTED,
    credential: object = _OMITTED,
    secret: object = _OMITTED,
) -> str:
    """Return the name under which the given identities, and no others, store `key`."""
    scope = _scope(tenant, user, session, credential)
    return _prefix(scope, secret) + _mac(b"key", b"".join(scope) + _key_part(key), secret)


def key_prefix(
    *,
    tenant: object = _OMITTED,
    user: object = _OMITTED,
    session: object = _OMITTED,
    credential: object = _OMITTED,
    secret: object = _OMITTED,
) -> str:
    """Return how every scoped key of the widest given identity starts, for an ACL or a purge."""
    return _prefix(_scope(tenant, user, session, credential), secret)


def cache_salt(
    *,
    tenant: object = _OMITTED,
    user: object = _OMITTED,
    session: object = _OMITTED,
    credential: object = _OMITTED,
    secret: object = _OMITTED,
) -> str:
    """Return the `cache_salt` of an inference request. Keep it from clients and logs."""
    return _mac(b"salt", b"".join(_scope(tenant, user, session, credential)), secret)


def tenant_namespace(tenant: object, *, secret: object = _OMITTED) -> str:
    """Return a name for the tenant's own namespace, collection, index or schema."""
    variable = _NAMESPACE_SECRET_VARIABLE if _NAMESPACE_SECRET_VARIABLE in os.environ else _SECRET_VARIABLE
    return "t" + _mac(b"namespace", _identity("tenant", tenant), secret, variable)[:32]


def _prefix(scope: list[bytes], secret: object) -> str:
    return f"sk1:{_mac(b'prefix', scope[0], secret)[:32]}:"


def _scope(tenant: object, user: object, session: object, credential: object) -> list[bytes]:
    """Encode the identities that were passed, widest first."""
    scope = []
    if tenant is not _OMITTED:
        scope.append(_identity("tenant", tenant))
    if user is not _OMITTED:
        scope.append(_identity("user", user))
    if session is not _OMITTED:
        scope.append(_identity("session", session))
    if credential is not _OMITTED:
        scope.append(_identity("credential", credential))
    if not scope:
        raise ScopeError("pass at least one of tenant, user, session and credential")
    return scope


def _identity(kind: str, value: object) -> bytes:
    if isinstance(value, str):
        data = value.encode("utf-8", "surrogatepass")
    elif isinstance(value, bytes):
        data = value
    elif isinstance(value, enum.Enum):
        return _identity(kind, value.value)
    elif isinstance(value, (int, uuid.UUID)) and not isinstance(value, bool):
        data = str(value).encode()
    elif value is None:
        raise ScopeError(f"{kind} is None: callers with no {kind} would share one scope")
    else:
        # str() of an arbitrary object may be a display name or an address.
        raise TypeError(f"{kind} must be a str, bytes, int or UUID, not {type(value).__name__}: pass its id")
    if not data.strip():
        raise ScopeError(f"{kind} is empty: callers with no {kind} would share one scope")
    return _frame(kind, data)


def _key_part(part: object) -> bytes:
    if isinstance(part, enum.Enum):
        return _key_part(part.value)
    if isinstance(part, str):
        return _frame("str", part.encode("utf-8", "surrogatepass"))
    if isinstance(part, (bytes, bytearray, memoryview)):
        return _frame("bytes", bytes(part))
    if isinstance(part, (tuple, list)):
        return _frame("tuple", b"".join(map(_key_part, part)))
    if isinstance(part, (set, frozenset)):
        return _frame("set", b"".join(sorted(map(_key_part, part))))
    if isinstance(part, dict):
        return _frame("dict", b"".join(sorted(map(_key_part, part.items()))))
    if isinstance(part, type):  # Memoizers put classes in their keys, as markers.
        return _frame("type", f"{part.__module__}.{part.__qualname__}".encode())
    for tag, kind in _TEXT_PARTS:
        if isinstance(part, kind):
            return _frame(tag, str(part).encode("utf-8", "surrogatepass"))
    raise TypeError(f"a {type(part).__name__} has no stable form in a cache key: pass its id or text")


_TEXT_PARTS = (
    ("none", type(None)),
    ("bool", bool),
    ("int", int),
    ("float", float),
    ("decimal", decimal.Decimal),
    ("uuid", uuid.UUID),
    ("time", (datetime.date, datetime.time, datetime.timedelta)),
    ("path", pathlib.PurePath),
)


def _frame(tag: str, data: bytes) -> bytes:
    return b"%b:%d:%b" % (tag.encode(), len(data), data)


def _mac(domain: bytes, message: bytes, secret: object = _OMITTED, variable: str = _SECRET_VARIABLE) -> str:
    if secret is _OMITTED:
        mac = _keyed(os.environ.get(variable), variable, domain).copy()
    elif secret is None or isinstance(secret, (str, bytes)):
        mac = _keyed(secret, "secret", domain).copy()
    else:
        # str() of a settings library's secret type is a row of asterisks.
        raise TypeError(f"secret must be a str or bytes, not {type(secret).__name__}: pass its value")
    mac.update(message)
    return mac.hexdigest()


@functools.lru_cache(maxsize=16)
def _keyed(secret: str | bytes | None, source: str, domain: bytes) -> hmac.HMAC:
    """Key an HMAC once for each use: copying it is cheaper than keying another."""
    data = secret if isinstance(secret, bytes) else (secret or "").encode("utf-8", "surrogateescape")
    # Random bytes may well start with one that reads as white space.
    if len(data if isinstance(secret, bytes) else data.strip()) < _MIN_SECRET_BYTES:
        problem = f"is shorter than {_MIN_SECRET_BYTES} bytes" if secret else "is not set"
        raise ScopeError(f"{source} {problem}: make one with `openssl rand -hex 32`")
    return hmac.new(data, b"scope/1/%b\0" % domain, "sha256")
