"""Each test runs the code before and after its fix."""

import pytest

READ = """
from backend import cache


def report_key(name):
    return f"report:{name}"


def report(db, tenant_id: str, name: str):
    key = report_key(name)
    text = cache.get(key)
    if text is None:
        text = db.fetch(tenant_id, name)
        cache.set(key, text)
        cache.expire(key, 60)
    return text
"""

VARIANTS = {
    "builder": READ,
    "inline": """
        from backend import cache

        def report(db, tenant_id, name):
            if not cache.exists("report:" + name):
                cache.setex("report:" + name, 60, db.fetch(tenant_id, name))
            return cache.get("report:" + name)
        """,
    "constant prefix": """
        from backend import cache

        TEMPLATE = "report:{}"

        def report(db, tenant_id, name):
            if text := cache.get(name=TEMPLATE.format(name)):
                return text
            text = db.fetch(tenant_id, name)
            cache.set(name=TEMPLATE.format(name), value=text)
            return text
        """,
    "built in steps": """
        from backend import cache

        def report(db, tenant_id, name, language="en"):
            key = f"report:{name}"
            if language:
                key += f":{language}"
            text = cache.get(key)
            if text is None:
                text = db.fetch(tenant_id, name)
                cache.set(key, text)
            return text
        """,
    "hash": """
        from backend import cache

        def report(db, tenant_id, name):
            text = cache.hget("reports", name)
            if text is None:
                text = db.fetch(tenant_id, name)
                cache.hset("reports", name, text)
                cache.expire("reports", 60)
            return text
        """,
    "dictionary": """
        _reports = {}

        def report(db, tenant_id, name):
            if name not in _reports:
                if len(_reports) > 100:
                    _reports.pop(next(iter(_reports)))
                _reports[name] = db.fetch(tenant_id, name)
            return _reports[name]
        """,
    "bare tuple": """
        _cache = {}

        def report(db, tenant_id, name: str, page: int = 1):
            if (name, page) not in _cache:
                _cache[name, page] = db.fetch(tenant_id, name)
            return _cache[name, page]
        """,
    "wrapper class": """
        import json
        from backend import cache

        class JsonCache:
            def __init__(self, client):
                self.client = client

            def get(self, key):
                raw = self.client.get(f"json:{key}")
                return raw and json.loads(raw)

            def set(self, key, value):
                self.client.set(f"json:{key}", json.dumps(value))

            def delete(self, key):
                self.client.delete(f"json:{key}")

        report_cache = JsonCache(cache)

        def drop_rates(day):
            report_cache.delete(f"rates:{day}")

        def report(db, tenant_id, name):
            key = f"report:{name}"
            text = report_cache.get(key)
            if text is None:
                text = db.fetch(tenant_id, name)
                report_cache.set(key, text)
            return text
        """,
    "loader passed in": """
        from backend import cache

        def cached(key, load):
            text = cache.get(key)
            if text is None:
                text = load()
                cache.set(key, text)
            return text

        def report(db, tenant_id, name):
            return cached(f"report:{name}", lambda: db.fetch(tenant_id, name))
        """,
    "identity known after the key": """
        from backend import cache

        def report(db, claims, name):
            key = f"report:{name}"
            tenant_id = str(claims)
            text = cache.get(key)
            if text is None:
                text = db.fetch(tenant_id, name)
                cache.set(key, text)
            return text
        """,
    "field": """
        from backend import cache

        class Reports:
            def __init__(self, db, org_id):
                self.db, self._org_id = db, org_id

            def one(self, name):
                text = cache.get(f"report:{name}")
                if text is None:
                    text = self.db.fetch(self._org_id, name)
                    cache.set(f"report:{name}", text)
                return text

        def report(db, org_id, name):
            return Reports(db, org_id).one(name)
        """,
    "context read by a callee": """
        from contextvars import ContextVar
        from backend import cache

        current_tenant: ContextVar[str] = ContextVar("tenant")

        def load(db, name):
            return db.fetch(current_tenant.get(), name)

        def cached_report(db, name):
            text = cache.get(f"report:{name}")
            if text is None:
                text = load(db, name)
                cache.set(f"report:{name}", text)
            return text

        def report(db, who, name):
            current_tenant.set(who)
            return cached_report(db, name)
        """,
}


def database(service):
    service.unload()
    return service.load("backend").Database()


def leaks(service, first="acme", second="globex"):
    db, app = database(service), service.load()
    app.report(db, first, "plan")
    return app.report(db, second, "plan") == f"{first}'s plan v1"


def assert_isolated(service, first="acme", second="globex"):
    db, app = database(service), service.load()
    for _ in range(2):
        assert app.report(db, first, "plan") == f"{first}'s plan v1"
        assert app.report(db, second, "plan") == f"{second}'s plan v1"
    assert db.reads == 2


@pytest.mark.parametrize("variant", VARIANTS)
def test_tenants_stop_sharing(service, variant):
    service.write(app=VARIANTS[variant])
    assert leaks(service)
    service.fix("CL101")
    assert_isolated(service)


def test_commands_that_the_analysis_ignores_follow_the_key(service):
    service.write(app=VARIANTS["hash"])
    service.fix("CL101")
    app = service.load()
    app.report(database(service), "acme", "plan")
    assert [app.cache.ttl(key) > 0 for key in app.cache.keys()] == [True]  # noqa: SIM118


@pytest.mark.parametrize(
    "invalidation",
    [
        "cache.delete(report_key(name))",
        'cache.delete("index", f"report:{name}")',
        "stale = report_key(name)\n    cache.unlink(stale)",
        "cache.set(report_key(name), db.fetch(tenant_id, name))",
    ],
)
def test_one_user_edits_and_another_reads(service, invalidation):
    edit = "import app\nfrom app import report_key\nfrom backend import cache\n\n"
    edit += f"def edit(db, tenant_id: str, user_id: str, name):\n    db.edition += 1\n    {invalidation}\n"
    service.write(app=READ, editing=edit)
    assert leaks(service)
    service.fix("CL101")
    db, editing = database(service), service.load("editing")
    assert [editing.app.report(db, tenant, "plan") for tenant in "ab"] == ["a's plan v1", "b's plan v1"]
    editing.edit(db, "a", "bob", "plan")
    assert [editing.app.report(db, tenant, "plan") for tenant in "ab"] == ["a's plan v2", "b's plan v1"]


def test_a_worker_with_the_id_as_text_clears_the_entry_of_a_view_with_a_number(service):
    worker = "import app\n\ndef forget(tenant_id: str, name):\n    app.cache.delete(app.report_key(name))\n"
    service.write(app=READ.replace("tenant_id: str", "tenant_id: int"), worker=worker)
    service.fix("CL101")
    db, worker = database(service), service.load("worker")
    worker.app.report(db, 7, "plan")
    worker.forget("7", "plan")
    worker.app.report(db, 7, "plan")
    assert db.reads == 2


@pytest.mark.parametrize(("code", "name"), [("CL102", "user_id"), ("CL110", "access_token")])
def test_users_and_credentials(service, code, name):
    caller = f"\ndef view(request):\n    return report(request.db, request.user.{name}, 'plan')\n"
    service.write(app=READ.replace("tenant_id", name) + caller)
    assert leaks(service)
    service.fix(code)
    assert_isolated(service)


def test_sessions_keep_and_clear_their_own_history(service):
    service.write(
        app="""
        import json
        from backend import cache

        def say(user_id: str, session_id: str, text: str):
            key = f"chat-history:{user_id}"
            cache.rpush(key, json.dumps({"role": "user", "content": text}))
            return [json.loads(each)["content"] for each in cache.lrange(key, 0, -1)]

        def clear(user_id: str, session_id: str):
            cache.delete(f"chat-history:{user_id}")
        """
    )
    app = service.load()
    app.say("ann", "s1", "one")
    assert app.say("ann", "s2", "two") == ["one", "two"]
    service.fix("CL103")
    app = service.load()
    app.say("ann", "s1", "one")
    assert app.say("ann", "s2", "two") == ["two"]
    app.clear("ann", "s2")
    assert app.say("ann", "s1", "three") == ["one", "three"]
    assert app.say("ann", "s2", "four") == ["four"]


def test_an_optional_tenant_is_fixed_only_on_request(service):
    service.write(
        app="""
        from backend import cache

        def report(db, tenant_id: str | None = None, name: str = "", llm=None):
            key = f"{tenant_id or 'all'}:report:{name}"
            text = cache.get(key)
            if text is None:
                text = db.fetch(tenant_id, name)
                if llm:
                    text = llm.chat.completions.create(model="m", messages=[text])
                cache.set(key, text)
            return text
        """
    )
    assert leaks(service, None, "all")
    assert "needs --unsafe-fixes" in service.refusal("CL104")
    assert "Callers with no `tenant_id` will get an error" in service.fix("CL104", "--unsafe-fixes")
    assert_isolated(service, "acme", "all")
    with pytest.raises(ValueError, match="tenant is None"):
        service.load().report(database(service), None, "plan")


def test_a_guard_makes_an_optional_tenant_safe_to_use(service):
    optional = READ.replace("tenant_id: str,", "tenant_id: str | None,")
    service.write(app=optional)
    assert "needs --unsafe-fixes" in service.refusal("CL101")
    service.write(app=optional.replace("    key =", "    if not tenant_id:\n        return None\n    key ="))
    service.fix("CL101")
    assert_isolated(service)


def test_ids_that_run_together_and_their_owners_delete(service):
    service.write(
        app="""
        from backend import cache

        def prefs(db, tenant_id: int, user_id: int):
            key = f"prefs:{tenant_id}{user_id}"
            text = cache.get(key)
            if text is None:
                text = db.fetch(tenant_id, user_id)
                cache.set(key, text)
            return text

        def reset(tenant_id: int, user_id: int):
            cache.delete(f"prefs:{tenant_id}{user_id}")
        """
    )
    db, app = database(service), service.load()
    assert app.prefs(db, 1, 23) == app.prefs(db, 12, 3)
    service.fix("CL105")
    db, app = database(service), service.load()
    assert [app.prefs(db, 1, 23), app.prefs(db, 12, 3)] == ["1's 23 v1", "12's 3 v1"]
    db.edition = 2
    app.reset(1, 23)
    assert [app.prefs(db, 1, 23), app.prefs(db, 12, 3)] == ["1's 23 v2", "12's 3 v1"]


def test_a_checksum_of_the_tenant(service):
    weak = READ.replace("report_key(name)\n", 'f"report:{zlib.crc32(tenant_id.encode())}:{name}"\n')
    service.write(app=f"import zlib\n{weak}".replace('f"report:{name}"', "name"))
    colliding = ("plumless", "buckeroo")
    assert leaks(service, *colliding)
    service.fix("CL106")
    assert_isolated(service, *colliding)


def test_an_input_that_is_cut_before_hashing(service):
    service.write(
        app="""
        import hashlib
        from backend import cache

        def read(db, tenant_id: str, text: str):
            key = f"scan:{tenant_id}:" + hashlib.sha256(text[:4].encode()).hexdigest()
            found = cache.get(key)
            if found is None:
                found = db.fetch(tenant_id, text)
                cache.set(key, found)
            return found
        """
    )
    db, app = database(service), service.load()
    assert app.read(db, "a", "page one") == app.read(db, "a", "page two")
    service.fix("CL106")
    db, app = database(service), service.load()
    for _ in range(2):
        assert [app.read(db, "a", text) for text in ("page 1", "page 2")] == [
            "a's page 1 v1",
            "a's page 2 v1",
        ]
    assert db.reads == 2


def test_a_key_that_is_already_scoped_gains_a_keyword(service):
    service.write(app=READ)
    service.fix("CL101")
    text = service.read("app.py").replace("name: str)", "name: str, user_id='')".replace("=''", ": str"))
    service.write(app=text.replace("db.fetch(tenant_id, name)", "db.fetch((tenant_id, user_id), name)"))
    service.fix("CL102")
    assert "key = scoped_key(report_key(name), tenant=tenant_id, user=user_id)\n" in service.read("app.py")
    db, app = database(service), service.load()
    assert app.report(db, "acme", "plan", "ann") != app.report(db, "acme", "plan", "bob")


def test_the_projects_own_builder_is_used(service):
    service.write(
        app=READ, keys="def scoped(key, *, tenant=None, user=None):\n    return repr((tenant, user, key))\n"
    )
    service.workspace.write({"cachelint.toml": 'key-builder = "keys.scoped"\n'})
    assert "CACHE_SCOPE_SECRET" not in service.fix("CL101")
    assert "cache_scope.py" not in service.files()
    assert_isolated(service)


def test_a_django_view(service):
    service.write(
        app="""
        from django.core.cache import cache

        def report(db, request, name):
            if not request.user.is_authenticated:
                return None
            return cache.get_or_set(f"report:{name}", lambda: db.fetch(request.user.username, name))
        """
    )
    from types import SimpleNamespace

    from django.conf import settings
    from django.core.cache import cache

    if not settings.configured:
        settings.configure()
    ann, bob = (
        SimpleNamespace(user=SimpleNamespace(pk=pk, username=name, is_authenticated=True))
        for pk, name in enumerate(["ann", "bob"])
    )
    cache.clear()
    db, app = database(service), service.load()
    assert app.report(db, ann, "plan") == app.report(db, bob, "plan")
    service.fix("CL102")
    db, app = database(service), service.load()
    for _ in range(2):
        assert [app.report(db, each, "plan") for each in (ann, bob)] == ["ann's plan v1", "bob's plan v1"]
    assert db.reads == 2


def test_the_viewer_is_chosen_and_not_the_user_who_is_viewed(service):
    service.write(
        app="""
        from dataclasses import dataclass
        from backend import cache

        @dataclass
        class User:
            id: int
            locale: str

        def profile(db, viewer: User, user_id: int):
            text = cache.get("profiles")
            if text is None:
                text = db.fetch(viewer.locale, "page")
                cache.set("profiles", text)
            return text, user_id
        """
    )
    service.fix("CL102")
    db, app = database(service), service.load()
    assert app.profile(db, app.User(1, "fr"), 9) != app.profile(db, app.User(2, "de"), 9)


def test_a_helper_that_is_passed_the_tenant_is_changed_once(service):
    helped = READ.replace("report_key(name)", "report_key(tenant_id, name)")
    sweep = """
def sweep(rows):
    keys = []
    for row in rows:
        keys.append(report_key(row[0], row[1]))
    for start in range(0, len(keys), 100):
        cache.delete(*keys[start : start + 100])
"""
    service.write(app=helped + sweep)
    service.fix("CL101")
    assert service.read("app.py").count("scoped_key(") == 1
    db, app = database(service), service.load()
    assert [app.report(db, tenant, "plan") for tenant in "ab"] == ["a's plan v1", "b's plan v1"]
    db.edition = 2
    app.sweep([("a", "plan")])
    assert [app.report(db, tenant, "plan") for tenant in "ab"] == ["a's plan v2", "b's plan v1"]


def test_the_key_is_computed_once_within_the_projects_line_length(service):
    service.write(app=VARIANTS["inline"])
    service.workspace.write({"setup.cfg": "[flake8]\nmax-line-length = 50\n"})
    service.fix("CL101")
    text = service.read("app.py")
    assert '    key = scoped_key(\n        "report:" + name, tenant=tenant_id\n    )\n' in text
    assert text.count("scoped_key(") == 1
    assert_isolated(service)


@pytest.mark.parametrize(
    ("variant", "key"),
    [
        ("builder", 'f"{len(str(tenant_id))}:{tenant_id}:" + report_key(name)'),
        ("dictionary", "(str(tenant_id), name)"),
    ],
)
def test_the_plain_style_needs_no_secret_and_no_module(service, monkeypatch, variant, key):
    service.write(app=VARIANTS[variant])
    service.workspace.write({"cachelint.toml": 'key-style = "plain"\n'})
    assert "CACHE_SCOPE_SECRET" not in service.fix("CL101")
    assert f"key = {key}\n" in service.read("app.py")
    assert "cache_scope.py" not in service.files()
    monkeypatch.delenv("CACHE_SCOPE_SECRET")
    assert_isolated(service)


def test_a_field_of_the_callers_user_is_found_as_an_argument(service):
    service.write(
        app="""
        from backend import cache

        class Passwords:
            def key(self, email):
                return "password"

            def status(self, db, email: str):
                if (text := cache.get(self.key(email))) is None:
                    cache.set(self.key(email), text := db.fetch(email, "password"))
                return text

        class Access:
            def __init__(self):
                self.passwords = Passwords()

            def check(self, db, user):
                return self.status(db, user.email)

            def status(self, db, address):
                return self.passwords.status(db, address)
        """
    )
    service.fix("CL102", "--unsafe-fixes")
    assert 'return scoped_key("password", user=email)' in service.read("app.py")
