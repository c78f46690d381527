"""Ways to drop an entry. After a fix each still does; where that cannot be had, there is no fix."""

import importlib
import textwrap

import pytest

PROGRAM = """
import dataclasses
import functools
import json
import re
from concurrent.futures import ThreadPoolExecutor

from backend import cache

memo = dict()
CLIENTS = {{"main": cache}}


@dataclasses.dataclass
class Doc:
    client: object


class Proxy:
    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        return getattr(self._inner, name)


def report(db, tenant_id: str, name: str):
    key = {key}
    text = {store}.get(key)
    if text is None:
        text = db.fetch(tenant_id, name)
        {keep}
    return text


def edit(tenant_id: str, name: str):
    global memo
{edit}
"""
PREFIXED, BARE = 'f"doc:{name}"', "name"
SORTED = "cache.delete(json.dumps(dict(b=name, a=name), sort_keys=True))"
HELPER = "def drop(name, tenant_id%s):\n    cache.delete(name)\n"


def write(service, store, key, edit):
    keep = "memo[key] = text" if store == "memo" else "cache.set(key, text)"
    service.write(app=PROGRAM.format(store=store, key=key, keep=keep, edit=textwrap.indent(edit, "    ")))


def scan(pattern="", test="True"):
    return f"for each in cache.scan_iter({pattern}):\n    if {test}:\n        cache.delete(each)"


def walk(test):
    return f"for each in list(memo):\n    if {test}:\n        del memo[each]"


def behaviour(service):
    app = service.load()
    db = importlib.import_module("backend").Database()
    answers = [app.report(db, who, "plan") for who in ("acme", "globex", "acme")]
    reads, db.edition = db.reads, 2
    app.edit("acme", "plan")
    return answers[1], reads, app.report(db, "acme", "plan")


@pytest.mark.parametrize("style", ["hmac", "plain"])
@pytest.mark.parametrize(
    ("store", "key", "edit"),
    [
        ("cache", PREFIXED, scan("'doc:*'")),
        ("cache", PREFIXED, scan("f'doc:{name}*'")),
        ("cache", PREFIXED, scan(test="each.endswith(name)")),
        ("cache", PREFIXED, scan(test="each.split(':')[0] == 'doc' and name in each")),
        (
            "cache",
            PREFIXED,
            "cursor, keys = cache.scan(0, f'*:{name}')\nif not cursor:\n    cache.delete(*keys)",
        ),
        ("cache", PREFIXED, "functools.partial(cache.delete)('doc:' + name)"),
        ("cache", PREFIXED, "cache.delete(re.escape('x:' + name).replace('x:', 'doc:'))"),
        ("cache", BARE, "ThreadPoolExecutor().submit(cache.delete, name).result()"),
        ("cache", BARE, "cache.transaction(lambda pipe: pipe.delete(name))"),
        ("cache", PREFIXED, "cache.delete(f'{Doc.__name__.lower()}:{name}')"),
        ("cache", "json.dumps({'a': name, 'b': name}, sort_keys=True)", SORTED),
        ("cache", BARE, "for client in CLIENTS.values():\n    client.delete(name)"),
        ("cache", BARE, "Doc(cache).client.delete(name)"),
        ("cache", BARE, "Proxy(cache).delete(name)"),
        ("cache", BARE, "def drop(client=cache):\n    client.delete(name)\ndrop()"),
        ("memo", PREFIXED, walk("each.startswith('doc:')")),
        ("memo", BARE, walk("each == name")),
    ],
)
def test_it_still_drops_the_entry(service, store, key, edit, style):
    write(service, store, key, edit)
    service.workspace.write({"cachelint.toml": f'key-style = "{style}"\n'})
    assert behaviour(service) == ("acme's plan v1", 1, "acme's plan v2")
    service.fix("CL101", "--unsafe-fixes")
    assert behaviour(service) == ("globex's plan v1", 2, "acme's plan v2")


@pytest.mark.parametrize(
    ("store", "key", "edit", "reason"),
    [
        ("cache", PREFIXED, scan("'do[c]:' + name"), "the pattern"),
        ("cache", PREFIXED, scan("'doc:????'"), "the pattern"),
        ("cache", PREFIXED, scan("'doc:*'", "each.endswith(name)"), "the pattern"),
        ("cache", PREFIXED, scan("'doc:*'", "len(each) < 20"), "the pattern"),
        ("cache", PREFIXED, "return [each.split(':')[1] for each in cache.keys('doc:*')]", "the pattern"),
        ("cache", PREFIXED, scan(test="each[-4:].startswith('p')"), "picked by their text"),
        ("cache", PREFIXED, "cache.delete(*filter(re.compile('doc').match, cache.keys()))", "their text"),
        ("cache", BARE, "ThreadPoolExecutor(initializer=cache.delete)", "is handed on"),
        ("cache", BARE, "cache.incr(tenant_id)", "is taken to be the same key"),
        ("cache", BARE, "tenant_id = f't-{tenant_id}'\ncache.delete(name)", "not changed in the same way"),
        ("cache", BARE, HELPER % "" + "drop(name, None)", "gives no `tenant_id`"),
        ("cache", BARE, HELPER % "='main'" + "drop(name)", "gives no `tenant_id`"),
        ("memo", BARE, "memo |= {name: 'new'}", "is handed on"),
        ("memo", BARE, "for each in memo.keys() & {name}:\n    del memo[each]", "picked by their text"),
        ("memo", BARE, "changed = {name}\n" + walk("each in changed"), "picked by their text"),
        ("memo", "(name, 1)", "return [title for title, _ in memo]", "picked by their text"),
    ],
)
def test_the_fix_is_declined(service, store, key, edit, reason):
    write(service, store, key, edit)
    assert reason in service.refusal("CL101")


def test_an_acl_that_knows_the_start_still_matches(service):
    write(service, "cache", PREFIXED, "pass")
    service.workspace.write({"users.acl": "user default off\nuser web on >secret ~doc:* +get +set\n"})
    service.fix("CL101")
    assert 'key = f"doc:{name}:" + scoped_key("", tenant=tenant_id)' in service.read("app.py")


@pytest.mark.parametrize("count", [6, 40])
def test_a_key_with_many_optional_parts(service, count):
    parts = "".join(f"\n    if len(name) > {n + 9}:\n        key += ':{n}'" for n in range(count))
    write(service, "cache", PREFIXED + parts, scan("'doc:*'"))
    service.fix("CL101")
    assert behaviour(service) == ("globex's plan v1", 2, "acme's plan v2")


def test_a_module_that_is_written_to_load_in_two_ways(service, monkeypatch):
    imports = "try:\n    from .backend import cache\nexcept ImportError:\n    from backend import cache"
    text = PROGRAM.format(store="cache", key=BARE, keep="cache.set(key, text)", edit="    cache.delete(name)")
    backend = service.read("backend.py")
    (service.root / "backend.py").unlink()
    service.write(shop__app=text.replace("from backend import cache", imports), shop__backend=backend)
    service.fix("CL101")
    assert service.load("shop.app").scoped_key
    monkeypatch.syspath_prepend(service.root / "shop")
    assert behaviour(service) == ("globex's plan v1", 2, "acme's plan v2")
