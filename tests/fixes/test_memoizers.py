"""Each library is the real one, run before and after the fix."""

import asyncio
import inspect

import pytest

CONTEXT = """
from contextvars import ContextVar
from backend import Database

db = Database()
current_tenant = ContextVar("tenant")

def report(tenant_id, name):
    current_tenant.set(tenant_id)
    return load(name)
"""
AMBIENT = "def load(name, *, page=1):\n    return db.fetch(current_tenant.get(), name)\n"
METHOD = """
class Reports:
    def __init__(self, tenant_id):
        self.tenant_id = tenant_id

    {decorator}
    {kind} one(self, name):
        return db.fetch(self.tenant_id, name)

def report(who, name):
    return Reports(who).one(name)
"""
ARGUMENT = """
{decorator}
{kind} report(tenant_id: str, name: str):
    return db.fetch(tenant_id, name)
"""
DATABASE = "from backend import Database\n\ndb = Database()\n"
FLASK = "from flask import Flask\nfrom flask_caching import Cache\n\nweb = Flask('web')\n"
FLASK += "cache = Cache(web, config={'CACHE_TYPE': 'SimpleCache'})\n"
REGION = "from dogpile.cache import make_region\n\nregion = make_region().configure('dogpile.cache.memory')\n"


def ambient(imports, decorator, kind="def"):
    return f"{imports}\n{CONTEXT}\n{decorator}\n{AMBIENT.replace('def', kind)}"


def method(imports, decorator, kind="def"):
    return f"{imports}\n{DATABASE}{METHOD.format(decorator=decorator, kind=kind)}"


def argument(imports, decorator, kind="def"):
    return f"{imports}\n{DATABASE}{ARGUMENT.format(decorator=decorator, kind=kind)}"


VARIANTS = {
    "lru_cache": ambient("import functools", "@functools.lru_cache(maxsize=8)"),
    "alru_cache": ambient("from async_lru import alru_cache", "@alru_cache", "async def"),
    "ttl_cache": ambient("from cachetools.func import ttl_cache", "@ttl_cache(ttl=60)"),
    "cachetools": ambient("from cachetools import cached", "@cached({})"),
    "cachetools key": argument("from cachetools import cached", "@cached({}, lambda tenant_id, name: name)"),
    "cachedmethod": method(
        "from cachetools import cachedmethod\nSHARED = {}", "@cachedmethod(lambda self: SHARED)"
    ),
    "aiocache": method("from aiocache import cached", "@cached(noself=True)", "async def"),
    "aiocache constant": argument(
        "from aiocache import cached", "@cached(ttl=9, key='summary')", "async def"
    ),
    "aiocache builder": argument(
        "from aiocache import cached", "@cached(key_builder=lambda f, *args: args[1])", "async def"
    ),
    "dogpile": method(REGION, "@region.cache_on_arguments()"),
    "Flask-Caching": ambient(FLASK, "@cache.memoize(60)"),
    "Flask-Caching prefix": argument(FLASK, "@cache.cached(60, key_prefix='summary')"),
    "Flask-Caching ignore": argument(FLASK, "@cache.memoize(60, args_to_ignore=['tenant_id'])"),
    "diskcache": argument(
        "import diskcache\ncache = diskcache.Cache()", "@cache.memoize(ignore={0, 'tenant_id'})"
    ),
}


def answers(service):
    app = service.load()

    async def ask():
        found = []
        for who in ("acme", "globex") * 2:
            answer = app.report(who, "plan")
            found.append(await answer if inspect.isawaitable(answer) else answer)
        return found

    return asyncio.run(ask()), app.db.reads


@pytest.mark.parametrize("variant", VARIANTS)
def test_tenants_stop_sharing(service, variant, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    service.write(app=VARIANTS[variant])
    assert answers(service) == (["acme's plan v1"] * 4, 1)
    service.fix("CL101")
    assert answers(service) == (["acme's plan v1", "globex's plan v1"] * 2, 2)


@pytest.mark.parametrize(("variant", "method"), [("lru_cache", "cache_clear"), ("cachetools", "cache.clear")])
def test_clearing_the_whole_cache_still_works(service, variant, method):
    service.write(app=f"{VARIANTS[variant]}\ndef edit():\n    db.edition += 1\n    load.{method}()\n")
    service.fix("CL101")
    app = service.load()
    app.report("acme", "plan")
    app.edit()
    assert app.report("acme", "plan") == "acme's plan v2"


@pytest.mark.parametrize(
    ("variant", "invalidation"),
    [
        ("dogpile", "Reports.one.invalidate(None, name)"),
        ("Flask-Caching", "cache.delete_memoized(load, name)"),
        ("cachedmethod", "SHARED.pop((name,), None)"),
        ("cachetools", "load.cache.pop(load.cache_key(name))"),
        ("cachetools", "getattr(load, 'cache').pop(name)"),
        ("aiocache constant", "caches.get('default').delete('summary')"),
    ],
)
def test_invalidation_by_key_stops_the_fix(service, variant, invalidation):
    service.write(app=f"{VARIANTS[variant]}\ndef edit(caches, name):\n    {invalidation}\n")
    assert "not fixed: app.py" in service.refusal("CL101")


def test_streamlit_arguments_lose_their_underscore(service):
    function = "@st.cache_data\ndef report(_db, _tenant_id: int):\n"
    function += "    return _db.fetch(_tenant_id, f'{_tenant_id}')\n"
    text = f"import streamlit as st\n\n{function}\nreport(None, _tenant_id=st.user['tenant_id'])\n"
    service.write(app=text)
    service.fix("CL101")
    assert service.read("app.py") == text.replace("_tenant_id", "tenant_id")


def test_a_template_gains_the_field_wherever_it_is_filled(service):
    decorated = argument(
        "from cashews import cache\nKEY = 'report:{name}'", "@cache(ttl=60, key=KEY)", "async def"
    )
    service.write(
        app=f"{decorated}\nasync def edit(tenant_id, name):\n    await cache.delete(KEY.format(name=name))\n"
    )
    service.fix("CL101")
    assert "KEY = 'report:{name}:{tenant_id}'" in service.read("app.py")
    assert "KEY.format(name=name, tenant_id=tenant_id)" in service.read("app.py")


def test_an_entry_that_is_dropped_by_the_functions_own_key(service):
    edit = "\ndef edit(who):\n    db.edition += 1\n    del report.cache[report.cache_key(%s, 'plan')]\n"
    service.write(app=VARIANTS["cachetools key"] + edit % "None")
    assert "handled directly" in service.refusal("CL101")
    service.write(app=VARIANTS["cachetools key"] + edit % "who")
    service.fix("CL101")
    app = service.load()
    app.report("acme", "plan")
    app.edit("acme")
    assert app.report("acme", "plan") == "acme's plan v2"
