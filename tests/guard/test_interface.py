"""What release 1 promised. An argument may be added, with a default; none may go, move or change."""

import hmac
import inspect

import pytest

from cachelint import guard

IDENTITIES = "* tenant? user? session? credential?"
RELEASED = {
    "CacheGuard": "app * principal mode preambles? mask? throttle? open_paths? extra_fields? extra_headers?"
    " max_body_bytes?",
    "Jitter": "low high",
    "LatencyFloor": "initial",
    "Throttle": "* limit? window? enforce? redis?",
    "block_hashes": "tokens * salt boundary? block_size? parent?",
    "cache_salt": IDENTITIES,
    "key_prefix": IDENTITIES,
    "scoped_key": f"key {IDENTITIES}",
    "tenant_namespace": "tenant",
}


def test_every_released_name_is_exported():
    assert {*RELEASED, "ScopeError"} <= set(guard.__all__)
    assert issubclass(guard.ScopeError, ValueError)
    assert inspect.iscoroutinefunction(guard.Throttle.flags)


@pytest.mark.parametrize("name", RELEASED)
def test_every_released_call_still_binds(name):
    signature = inspect.signature(getattr(guard, name))
    positional, _, keywords = (part.split() for part in RELEASED[name].partition("*"))
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(*positional, **{word: 0 for word in keywords if not word.endswith("?")})
    signature.bind(**{word.rstrip("?"): 0 for word in positional + keywords})


def test_keys_salts_and_namespaces_of_format_1():
    prefix = "sk1:dc5995860506a81f79e96fa05d4abb86:"
    assert guard.key_prefix(tenant="acme") == prefix
    assert guard.scoped_key("report:7", tenant="acme") == (
        prefix + "bd4cbb52cdf8e9e9da5b94fc1521706596a82bf41c6f86e13f0aad942ab528be"
    )
    assert guard.cache_salt(tenant="acme", user=7) == (
        "a6dc6617fd692134157f6df3f9a9779a6f0793f5f6f67fa91164fca9132e518d"
    )
    assert guard.tenant_namespace("acme") == "t25203ceb5e6d5585af8dbd722153dfef"


def test_identities_are_framed_widest_first(secret):
    message = b"scope/1/salt\0tenant:1:tuser:1:usession:1:scredential:1:c"
    expected = hmac.digest(secret.encode(), message, "sha256").hex()
    assert guard.cache_salt(credential="c", session="s", user="u", tenant="t") == expected
