"""Ordinary work is quiet, and every way to lose an input is CL601."""

import pytest

from .projects import HEAD, accept_reported, cache, codes, entries, findings, lock, module, text

HELPER = '\n\ndef price_key(where, what):\n    return f"price:{where}:{what}"\n'
REQUEST = {"parameters": "request, item"}
BY_REQUEST = module('f"price:{request.shop.shelf}:{item}"', **REQUEST)
METHOD = (
    HEAD
    + """

class Prices:
    def __init__(self, shelf):
        self.shelf = shelf

    def price(self, item):
        key = f"price:{self.shelf}:{item}"
        value = store.get(key)
        if value is None:
            value = db.load(self.shelf, item)
            store.set(key, value)
        return value
"""
)
AMBIENT = "from contextvars import ContextVar\n" + HEAD + "current_tenant = ContextVar('tenant')\n"
AMBIENT += cache('f"price:{current_tenant.get()}:{item}"', parameters="item")

QUIET = {
    "lines move": (module(), "\n\n# Prices.\n" + module()),
    "parameter renamed": (module(), module().replace("shelf", "aisle")),
    "all parameters renamed": (module(), module().replace("shelf", "a").replace("item", "b")),
    "variable renamed": (module(), module().replace("key", "slot")),
    "store renamed": (module(), module().replace("store", "client")),
    "function renamed": (module(), module(name="cost")),
    "everything renamed": (module(), module().replace("price", "cost").replace("shelf", "aisle")),
    "parts reordered": (module(), module('f"price:{item}:{shelf}"')),
    "parameters reordered": (module(), module(parameters="item, shelf")),
    "prefix changed": (module(), module('f"v2/cost/{shelf}/{item}"')),
    "another way to format": (module(), module('"price:%s:%s" % (shelf, item)')),
    "hashed": (
        module(),
        "import hashlib\n" + module('hashlib.sha256(f"{shelf}:{item}".encode()).hexdigest()'),
    ),
    "new helper": (module(), module("price_key(shelf, item)") + HELPER),
    "helper inlined": (module("price_key(shelf, item)") + HELPER, module()),
    "body extracted": (
        module(),
        module(name="_cached").replace("shelf", "where")
        + "\n\ndef price(shelf, item):\n    return _cached(shelf, item)\n",
    ),
    "input added": (module(), module('f"price:{shelf}:{item}:{day}"', parameters="shelf, item, day")),
    "input gone from the function": (module(), module('f"price:{item}"', parameters="item")),
    "object in place of its id": (
        module().replace("shelf", "shelf_id"),
        module('f"price:{shelf.id}:{item}"'),
    ),
    "cache removed": (module(), HEAD + "\n\ndef price(shelf, item):\n    return db.load(shelf, item)\n"),
    "function removed": (module(), HEAD),
    "another cache added": (module(), module() + cache('f"stock:{item}"', "stock", load="item")),
    "one of two removed": (
        module() + cache('f"stock:{item}"', "stock", load="item"),
        HEAD + cache('f"stock:{item}"', "stock", load="item"),
    ),
    "field renamed": (METHOD, METHOD.replace("shelf", "aisle")),
    "field removed": (
        METHOD,
        METHOD.replace("{self.shelf}:", "").replace("self.shelf, ", "").replace("shelf", "size"),
    ),
    "context variable renamed": (AMBIENT, AMBIENT.replace("current_tenant", "active_tenant")),
}
LOST = {
    "dropped": (module(), module('f"price:{item}"'), "shelf"),
    "constant key": (module('f"price:{shelf}"'), module('"price"'), "shelf"),
    "only part made constant": (
        module("shelf", parameters="shelf"),
        module('"all"', parameters="shelf"),
        "shelf",
    ),
    "with a new prefix": (module(), module('f"v2/cost/{item}"'), "shelf"),
    "with a renamed function": (module(), module('f"price:{item}"', "cost"), "shelf"),
    "with a renamed parameter": (module(), module('f"price:{item}"', parameters="aisle, item"), "shelf"),
    "replaced by another parameter": (
        module(parameters="shelf, item, day"),
        module('f"price:{day}:{item}"', parameters="shelf, item, day"),
        "shelf",
    ),
    "replaced by a new parameter": (
        module(),
        module('f"price:{day}:{item}"', parameters="shelf, item, day"),
        "shelf",
    ),
    "replaced by another field": (
        BY_REQUEST,
        BY_REQUEST.replace("shop.shelf", "shop.city"),
        "request.shop.shelf",
    ),
    "in a helper": (
        module("price_key(shelf, item)") + HELPER,
        module("price_key(shelf, item)") + HELPER.replace("{where}:", ""),
        "shelf",
    ),
    "field": (METHOD, METHOD.replace("{self.shelf}:", ""), "self.shelf"),
    "context variable": (AMBIENT, AMBIENT.replace("{current_tenant.get()}:", ""), "current_tenant"),
    "made unreadable": (module(), "from vendor import make_key\n" + module("make_key(item)"), "shelf"),
    "cut short": (module(), module('f"price:{shelf[:2]}:{item}"'), "shelf"),
    "on one path": (
        module(),
        module('f"price:{shelf}:{item}" if db.is_busy() else f"price:{item}"'),
        "shelf",
    ),
    "from the read alone": (
        module(),
        module().replace("store.get(key)", 'store.get(f"price:{item}")'),
        "shelf",
    ),
}


@pytest.mark.parametrize(("before", "after"), QUIET.values(), ids=QUIET)
def test_ordinary_work_is_quiet(workspace, before, after):
    lock(workspace, {"app/prices.py": before})
    assert entries(workspace)
    workspace.write({"app/prices.py": after})
    assert "CL601" not in codes(workspace)
    assert workspace.run("lock").exit_code == 0
    assert workspace.run("lock", "--check").exit_code == 0


@pytest.mark.parametrize(("before", "after", "name"), LOST.values(), ids=LOST)
def test_a_lost_input_is_reported(workspace, before, after, name):
    lock(workspace, {"app/prices.py": before})
    assert codes(workspace) == []
    workspace.write({"app/prices.py": after})
    [finding] = findings(workspace)
    assert finding["code"] == "CL601"
    assert f"`{name}" in finding["message"].partition(": it ")[0]


@pytest.mark.parametrize(("key", "expected"), [('f"v2:{shelf}:{item}"', []), ('f"v2:{item}"', ["CL601"])])
def test_a_cache_is_followed_into_another_file_and_keeps_its_id(workspace, key, expected):
    lock(workspace, {"app/prices.py": module()})
    [before] = entries(workspace)
    (workspace.root / "app/prices.py").unlink()
    workspace.write({"shop/costs.py": module(key)})
    assert [each for each in codes(workspace) if each == "CL601"] == expected
    assert [each["id"] for each in entries(workspace)] == [before["id"]]


def test_the_message_shows_the_key_before_and_after(workspace):
    lock(workspace, {"a.py": module()})
    workspace.write({"a.py": module('f"price:{item}"')})
    [finding] = findings(workspace)
    assert (
        finding["message"]
        == "The key lost `shelf`: it was `price:{shelf}:{item}`, and is now `price:{item}`."
    )
    [entry] = entries(workspace)
    assert (entry["verdict"], entry["codes"][-1]) == ("fail", "CL601")


SEARCH = """\
from pinecone import Pinecone

index = Pinecone().Index("notes")


def search(tenant_id, shelf_id, vector):
    near = index.query(vector=vector, top_k=3, namespace=tenant_id, filter={"shelf": shelf_id})
    far = index.query(vector=vector, top_k=30, namespace=tenant_id, filter={"shelf": shelf_id})
    return near, far
"""
VIEW = """\
from django.http import JsonResponse
from django.views.decorators.cache import cache_page
from django.views.decorators.vary import vary_on_headers


@cache_page(60)
@vary_on_headers("X-Shelf")
def prices(request):
    return JsonResponse({})
"""
SALT = """\
from openai import OpenAI
from cachelint.guard import cache_salt

vllm = OpenAI(base_url="http://vllm:8000/v1")


def ask(tenant_id, user_id, messages):
    salt = cache_salt(tenant=tenant_id, user=user_id)
    return vllm.chat.completions.create(model="m", messages=messages, extra_body={"cache_salt": salt})
"""
NGINX = """\
location /prices/ {
    proxy_cache zone;
    proxy_cache_valid 200 1m;
    proxy_cache_key $http_x_shelf$request_uri;
    proxy_pass http://app;
}
"""
MEMOIZER = """\
from flask_caching import Cache
from app import db

cache = Cache()


@cache.memoize(60)
def price(shelf, item):
    return db.load(shelf, item)
"""
OTHER_FAMILIES = {
    "partition of one of two searches": ("a.py", SEARCH, " namespace=tenant_id,", ""),
    "filter": ("a.py", SEARCH, ', filter={"shelf": shelf_id}', ""),
    "Vary replaced": ("a.py", VIEW, "X-Shelf", "Accept"),
    "Vary removed": ("a.py", VIEW, '@vary_on_headers("X-Shelf")\n', ""),
    "part of a salt": ("a.py", SALT, ", user=user_id", ""),
    "whole salt": ("a.py", SALT, ', extra_body={"cache_salt": salt}', ""),
    "nginx": ("nginx.conf", NGINX, "$http_x_shelf", ""),
    "ignored argument": ("a.py", MEMOIZER, "(60)", '(60, args_to_ignore=["shelf"])'),
    "another kind of cache": ("a.py", MEMOIZER, "memoize(60)", 'cached(60, key_prefix="price")'),
}


@pytest.mark.parametrize(("path", "source", "old", "new"), OTHER_FAMILIES.values(), ids=OTHER_FAMILIES)
def test_every_family_is_locked(workspace, path, source, old, new):
    lock(workspace, {path: source})
    workspace.write({path: "\n\n" + source.replace("tenant_id", "org_id").replace("prices", "costs")})
    assert codes(workspace) == []
    workspace.write({path: source.replace(old, new, 1)})
    assert codes(workspace) == ["CL601"]


def test_a_fix_is_no_loss(workspace):
    lock(workspace, {"a.py": module('f"price:{item}"', parameters="tenant_id, item")})
    assert workspace.run("check", "--fix").exit_code == 0
    assert "tenant" in entries(workspace)[0]["scopes"]


def test_a_vary_above_the_cache_is_in_the_key_of_a_response_that_is_rendered_later(workspace):
    above = VIEW.replace(
        '@cache_page(60)\n@vary_on_headers("X-Shelf")', '@vary_on_headers("X-Shelf")\n@cache_page(60)'
    )
    lazy = "from rest_framework.response import Response\n" + above.replace(
        "JsonResponse({})", "Response({})"
    )
    lock(workspace, {"eager.py": above, "lazy.py": lazy})
    assert ["x-shelf" in each["inputs"] for each in entries(workspace)] == [False, True]
    workspace.write({"lazy.py": lazy.replace("X-Shelf", "Accept")})
    assert codes(workspace) == ["CL601"]


def test_a_call_that_is_no_longer_read_as_a_cache_is_a_loss_until_it_is_accepted(workspace):
    lock(
        workspace,
        {
            "a.py": MEMOIZER.replace("@cache.memoize", "@remember").replace(
                "Cache()", "Cache(); remember = cache.memoize"
            )
        },
    )
    workspace.write(
        {"a.py": MEMOIZER.replace("@cache.memoize", "@remember").replace("Cache()", "remember = db.helper")}
    )
    [finding] = findings(workspace)
    assert (finding["code"], finding["line"]) == ("CL601", 7)
    assert accept_reported(workspace).exit_code == 0
    assert (codes(workspace), workspace.run("lock", "--check").exit_code) == ([], 0)
    assert "the same on every shelf" in text(workspace)
