import ast
import datetime
import decimal
import enum
import hmac
import itertools
import pathlib
import re
import subprocess
import sys
import uuid

import pytest
import redis

from cachelint.guard import ScopeError, cache_salt, key_prefix, keys, scoped_key, tenant_namespace

SOURCE = pathlib.Path(keys.__file__).read_text()
DOCS = (pathlib.Path(__file__).parents[2] / "docs/keys.md").read_text()
ID = uuid.UUID(int=0xABC)


class Plan(enum.Enum):
    ACME = "acme"


def test_the_documented_vectors_hold():
    vectors = re.findall(r"^(\w+\(.*\))\n# (\S+)$", DOCS, re.MULTILINE)
    assert len(vectors) == 7
    for call, expected in vectors:
        assert eval(call, vars(keys)) == expected


@pytest.mark.parametrize(
    ("part", "encoded"),
    [
        ("é", b"str:2:\xc3\xa9"),
        ("\ud800", b"str:3:\xed\xa0\x80"),
        (bytearray(b"\0"), b"bytes:1:\0"),
        (None, b"none:4:None"),
        (True, b"bool:4:True"),
        (-7, b"int:2:-7"),
        (0.5, b"float:3:0.5"),
        (decimal.Decimal("1.50"), b"decimal:4:1.50"),
        (ID, b"uuid:36:00000000-0000-0000-0000-000000000abc"),
        (datetime.datetime(2020, 1, 2, 3, 4), b"time:19:2020-01-02 03:04:00"),
        (pathlib.PurePosixPath("a/b"), b"path:3:a/b"),
        (Plan.ACME, b"str:4:acme"),
        (int, b"type:12:builtins.int"),
        (["a", (1,)], b"tuple:22:str:1:atuple:7:int:1:1"),
        ({"b", "a"}, b"set:14:str:1:astr:1:b"),
        ({"b": 1, "a": 2}, b"dict:46:tuple:14:str:1:aint:1:2tuple:14:str:1:bint:1:1"),
    ],
)
def test_key_parts_are_encoded_as_documented(secret, part, encoded):
    digest = hmac.digest(secret.encode(), b"scope/1/key\0tenant:1:7session:1:s" + encoded, "sha256")
    assert scoped_key(part, tenant=7, session="s") == key_prefix(tenant=7) + digest.hex()


def test_look_alike_keys_and_scopes_stay_apart():
    parts = [("a:b", "c"), ("a", "b:c"), ("a", ("b",)), ("a", "b"), "a", b"a", ("a",), "", (), 1, "1", True]
    scopes = [{kind: "1"} for kind in ("tenant", "user", "session", "credential")]
    scopes += [{"tenant": "1", "user": "23"}, {"tenant": "12", "user": "3"}, {"tenant": "1user:2:23"}]
    names = [scoped_key(part, **scope) for part, scope in itertools.product(parts, scopes)]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("forms", [(7, "7", b"7"), (0, "0"), (ID, str(ID)), (Plan.ACME, "acme")])
def test_an_identity_is_its_text(forms):
    assert len({(scoped_key("k", user=f), cache_salt(tenant=f), tenant_namespace(f)) for f in forms}) == 1


def test_a_visible_name_says_nothing_of_the_salt():
    assert len({cache_salt(tenant=7)[:32], tenant_namespace(7)[1:], key_prefix(tenant=7)[4:-1]}) == 3


@pytest.mark.parametrize("missing", [None, "", " ", b""])
def test_a_missing_identity_never_widens_the_scope(missing):
    with pytest.raises(ScopeError, match=r"user is (None|empty)"):
        scoped_key("k", tenant="acme", user=missing)


def test_an_identity_is_required():
    with pytest.raises(ScopeError, match="at least one"):
        cache_salt()


@pytest.mark.parametrize("value", [object(), True, 1.0, ("a",)])
def test_an_object_is_no_identity(value):
    with pytest.raises(TypeError, match="pass its id"):
        tenant_namespace(value)


def test_an_object_is_no_key():
    with pytest.raises(TypeError, match="no stable form"):
        scoped_key(("a", object()), tenant=7)


def test_the_secret_is_read_at_each_call(monkeypatch):
    before = cache_salt(tenant=7)
    monkeypatch.setenv("CACHE_SCOPE_SECRET", "x" * 32)
    assert cache_salt(tenant=7) != before
    monkeypatch.setenv("CACHE_SCOPE_SECRET", "x" * 31)
    with pytest.raises(ScopeError, match="shorter than 32"):
        cache_salt(tenant=7)
    monkeypatch.delenv("CACHE_SCOPE_SECRET")
    with pytest.raises(ScopeError, match="CACHE_SCOPE_SECRET is not set"):
        cache_salt(tenant=7)


def every_name(**secret):
    return [
        scoped_key("k", tenant=7, **secret),
        key_prefix(tenant=7, **secret),
        cache_salt(tenant=7, **secret),
        tenant_namespace(7, **secret),
    ]


def test_an_explicit_secret_gives_the_same_names_and_overrides_the_environment(monkeypatch, secret):
    expected = every_name()
    monkeypatch.delenv("CACHE_SCOPE_SECRET")
    monkeypatch.setenv("CACHE_NAMESPACE_SECRET", "x" * 32)
    assert every_name(secret=secret) == every_name(secret=secret.encode()) == expected
    assert not set(every_name(secret=b"\n" + bytes(31))) & set(expected)


@pytest.mark.parametrize("value", [None, "", "short", b"short", " " * 40])
def test_a_bad_explicit_secret_does_not_fall_back_on_the_environment(value):
    with pytest.raises(ScopeError, match=r"^secret is (not set|shorter)"):
        cache_salt(tenant=7, secret=value)


def test_a_wrapped_secret_is_refused():
    with pytest.raises(TypeError, match="pass its value"):
        cache_salt(tenant=7, secret=object())


def test_namespaces_outlive_a_new_cache_secret(monkeypatch, secret):
    before = every_name()
    monkeypatch.setenv("CACHE_NAMESPACE_SECRET", secret)
    monkeypatch.setenv("CACHE_SCOPE_SECRET", "x" * 32)
    assert [old == new for old, new in zip(before, every_name(), strict=True)] == [False, False, False, True]
    monkeypatch.setenv("CACHE_NAMESPACE_SECRET", "")
    with pytest.raises(ScopeError, match="CACHE_NAMESPACE_SECRET is not set"):
        tenant_namespace(7)


def test_names_suit_their_stores():
    hostile = "a b/*\n" * 500
    assert re.fullmatch(r"[a-z0-9:]{101}", scoped_key(hostile, tenant=hostile))
    assert re.fullmatch(r"[0-9a-f]{64}", cache_salt(tenant=hostile))
    assert re.fullmatch(r"t[0-9a-f]{32}", tenant_namespace(hostile))


def test_a_copy_of_the_source_works_alone_in_another_process(tmp_path):
    ast.parse(SOURCE, feature_version=(3, 9))
    assert "cachelint" not in SOURCE.lower()
    copy = tmp_path / "copy_of_keys.py"
    copy.write_text(SOURCE + "print(scoped_key({'a', 'b', 'c', 'd'}, tenant=7))")
    printed = subprocess.check_output([sys.executable, "-I", "-S", copy], text=True)
    assert printed.strip() == scoped_key({"a", "b", "c", "d"}, tenant=7)


def test_a_redis_acl_confines_a_tenant_to_its_prefix(redis_server):
    admin = redis.Redis("127.0.0.1", redis_server)
    rules = f"reset on >pw ~{key_prefix(tenant=1)}* +@read +@write -@dangerous -scan -randomkey"
    admin.execute_command("ACL", "SETUSER", "one", *rules.split())
    one = redis.Redis("127.0.0.1", redis_server, username="one", password="pw")
    for own in (scoped_key("k", tenant=1), scoped_key("k", tenant="1", user="ann")):
        one.set(own, "mine")
        assert one.get(own) == b"mine"
    for foreign in (scoped_key("k", tenant=10), scoped_key("k", user=1), "k"):
        with pytest.raises(redis.exceptions.NoPermissionError):
            one.get(foreign)
    with pytest.raises(redis.exceptions.NoPermissionError):
        one.scan()
