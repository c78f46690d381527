"""Programs put together at random from ordinary ways to write a cache, run before and after `--fix`.

A fix may be declined. If it is made, tenants stop sharing, hits still hit and updates are still seen.
"""

import os
import random

import pytest

DATABASE = """
import fakeredis

SERVER = fakeredis.FakeServer()
ROWS = {("acme", "plan"): "acme-1", ("globex", "plan"): "globex-1"}
LOADS = []


def connect():
    return fakeredis.FakeRedis(server=SERVER, decode_responses=True)


def load(tenant_id: str, name):
    LOADS.append(name)
    return ROWS[tenant_id, name]


def save(tenant_id: str, name, body):
    ROWS[tenant_id, name] = body
"""
COMMON = """
import enum
import hashlib
import logging

log = logging.getLogger(__name__)
PREFIX = "doc"
TEMPLATE = "doc:{name}"
KINDS = ["doc", "summary"]
{client} = connect()


class Kind(str, enum.Enum):
    DOC = "doc"
    SUMMARY = "summary"


def doc_key(name):
    return f"doc:{name}"


def any_key(kind, name):
    return ":".join([kind, name])


"""
WRAPPERS = {
    "remember": """
def remember(key, compute):
    if (value := {client}.get(key)) is None:
        {client}.set(key, value := compute())
    return value
""",
    "forget": """
def forget(key):
    {client}.delete(key)
""",
}
NAMES = "{client}, KINDS, PREFIX, TEMPLATE, Kind, any_key, doc_key, hashlib, log"
SPELLINGS = [
    [
        'f"doc:{name}"',
        '"doc:" + name',
        '"doc:%s" % name',
        '"{}:{}".format("doc", name)',
        '":".join(("doc", name))',
        'f"{PREFIX}:{name}"',
        'f"{Kind.DOC.value}:{name}"',
        "TEMPLATE.format(name=name)",
        "doc_key(name)",
        'any_key("doc", name)',
    ],
    ["name", "name.lower()", "str(name)"],
    ["hashlib.sha256(name.encode()).hexdigest()"],
    ['hashlib.md5(f"doc:{name}".encode()).hexdigest()', "hashlib.md5(doc_key(name).encode()).hexdigest()"],
]
FILL = "if value is None:\n    value = load({who}, name)\n    {client}.set(%s, value)\nreturn value"
READS = [
    "key = {key}\nvalue = {client}.get(key)\n" + FILL % "key",
    "value = {client}.get({key})\n" + FILL % "{key}",
    "value = {client}.get(key := {key})\n" + FILL % "key",
    "key = {key}\nlog.info('reading %s', key)\nvalue = {client}.get(key)\n" + FILL % "key",
    "key = {key}\nvalue = {client}.get(key)\nassert ':' not in key or key.split(':')[1] == name\n"
    + FILL % "key",
    "key = {key}\nif {client}.exists(key):\n    return {client}.get(key)\nvalue = load({who}, name)\n"
    "{client}.pipeline().set(key, value).expire(key, 60).execute()\nreturn value",
    "return remember({key}, lambda: load({who}, name))",
]
UPDATES = [
    "{client}.delete({key})",
    "{client}.unlink('other', {key})",
    "{client}.set({key}, body)",
    "stale = {key}\n{client}.delete(stale)",
    "stale = [{key} for name in [name]]\n{client}.delete(*stale)",
    "stale = []\nstale.append({key})\nfor each in stale:\n    {client}.delete(each)",
    "with {client}.pipeline() as batch:\n    batch.delete({key})\n    batch.execute()",
    "{client}.execute_command('DEL', {key})",
    "other = connect()\nother.delete({key})",
    "drop = {client}.delete\ndrop({key})",
    "forget({key})",
    "for each in {client}.scan_iter():\n    {client}.delete(each)",
    "for each in {client}.keys():\n    if each == {key}:\n        {client}.delete(each)",
]
BY_PREFIX = [
    "for kind in KINDS:\n    {client}.delete(f'{kind}:{name}')",
    "for kind in Kind:\n    {client}.delete(any_key(kind.value, name))",
    "{client}.delete(*[kind + ':' + name for kind in KINDS])",
    "for kind in KINDS:\n    forget(f'{kind}:{name}')",
    "for each in {client}.scan_iter(f'{PREFIX}:*'):\n    {client}.delete(each)",
    "{client}.delete(*map(doc_key, [name]))",
]
LAYOUTS = [
    ("", "", False),
    ("tools", "", False),
    ("tools", "", True),
    ("shop", "shop.", True),
    ("shop", ".", True),
    ("corp/shop", "corp.shop.", False),
    ("corp/shop", ".", False),
]
"""Each is a folder, how its modules import each other, and whether it has an `__init__.py`."""


def program(seed):
    pick = random.Random(seed).choice
    folder, package, is_marked = pick(LAYOUTS)
    spellings = pick([SPELLINGS[0], *SPELLINGS])
    update = pick(UPDATES + BY_PREFIX * (spellings is SPELLINGS[0]))
    client, who = pick(["r", "store", "conn", "cache", "kv", "backend"]), pick(["tenant_id", "org_id"])

    def function(signature, body):
        body = body.replace("{key}", pick(spellings)).replace("{who}", who).replace("\n", "\n    ")
        return f"\n\ndef {signature}:\n    {body}\n"

    imports = f"from {package}db import connect, load, save\n"
    reader = function(f"get({who}: str, name: str)", pick(READS))
    writer = function(f"update({who}: str, name: str, body)", f"save({{who}}, name, body)\n{update}")
    wrappers = [name for name in WRAPPERS if f"{name}(" in reader + writer]
    common = imports + COMMON + "".join(map(WRAPPERS.get, wrappers))
    shared = f"{imports}from {package}common import {', '.join([NAMES, *wrappers])}\n"
    gather = f"from {package}editing import update\n"
    files = pick(
        [
            {"service": common + reader + writer},
            {"common": common, "service": shared + reader + writer},
            {"common": common, "editing": shared + writer, "service": shared + gather + reader},
        ]
    )
    files |= {"db": DATABASE} | ({"__init__": ""} if is_marked else {})
    texts = {
        f"{folder}/{name}.py".lstrip("/"): text.replace("{client}", client) for name, text in files.items()
    }
    prefix = f"{folder.replace('/', '.')}." if package else ""
    return texts, "" if package else folder, prefix


def behaviour(service, prefix):
    app = service.load(f"{prefix}service")
    first, again, loads = app.get("acme", "plan"), app.get("acme", "plan"), len(app.load.__globals__["LOADS"])
    other = app.get("globex", "plan")
    app.update("acme", "plan", "acme-2")
    return first, again, loads, other, app.get("acme", "plan")


@pytest.mark.parametrize("style", ["hmac", "plain"])
def test_no_program_is_broken_and_most_are_fixed(service, monkeypatch, style):
    count = int(os.environ.get("CACHELINT_PROGRAMS", "25"))
    outcomes = []
    for seed in range(style == "plain", count * 2, 2):
        files, start, prefix = program(seed)
        root = service.root / f"program_{seed}"
        service.workspace.write({f"{root.name}/{name}": text for name, text in files.items()})
        (root / "cachelint.toml").write_text(f'key-style = "{style}"\n')
        with monkeypatch.context() as patch:
            patch.syspath_prepend(root / start)
            assert behaviour(service, prefix) == ("acme-1", "acme-1", 1, "acme-1", "acme-2"), seed
            result = service.workspace.run("check", "--fix", "--no-cache", "--select", "CL101", root.name)
            assert "internal error" not in result.output, seed
            if any((root / name).read_text() != text for name, text in files.items()):
                after = behaviour(service, prefix)
                assert after == ("acme-1", "acme-1", 1, "globex-1", "acme-2"), (seed, str(root))
                assert style == "hmac" or not any(root.rglob("cache_scope.py"))
                outcomes.append(True)
            elif result.exit_code:
                outcomes.append(False)
                print(seed, result.stderr)
            service.unload()
    assert len(outcomes) > 0.8 * count
    assert sum(outcomes) > 0.65 * len(outcomes)
