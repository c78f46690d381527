"""Where a fix is not certain, the code is left and the user is told why."""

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
    return text
"""
IMPORTS = "from app import report_key\nfrom backend import cache\n\n"


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ("def drop(name):\n    cache.delete(report_key(name))", "no tenant is in reach at other.py:5"),
        (
            "def drop(tenant_slug, name):\n    cache.delete(report_key(name))",
            "`tenant_slug` at other.py:5 may not equal",
        ),
        ("def drop(workspace_id, name):\n    cache.delete(report_key(name))", "may not equal `tenant_id`"),
        (
            "def drop(tenant_id):\n    for key in cache.scan_iter('report:*f'):\n        cache.delete(key)",
            "other.py:5",
        ),
        ("def drop(tenant_id):\n    return cache.keys('rep*')", "the pattern at other.py:5"),
        (
            "def drop(tenant_id, queue, name):\n    queue.send(report_key(name))",
            "also passed on at other.py:5",
        ),
        (
            "def drop(tenant_id, queue, name):\n    queue.send('report:%s' % name)",
            "text is also used at other.py:5",
        ),
        ("def drop(tenant_id, queue):\n    queue.send('report:plan')", "text is also used at other.py:5"),
        ("def drop(tenant_id, names):\n    cache.delete(*map(report_key, names))", "other.py:5"),
        ("cache.delete(report_key('plan'))", "other.py:4"),
        ("def drop(name):\n    report_key(name", "cannot be parsed"),
        (
            "def drop(db, name):\n    if db:\n        tenant_id = db.owner\n"
            "    cache.delete(report_key(name))",
            "no tenant is in reach",
        ),
        (
            "def drop(db, name):\n    cache.delete(report_key(name))\n    tenant_id = db.owner(name)",
            "no tenant is in reach",
        ),
        (
            "def drop(db, name):\n    for tenant_id in db.all():\n        pass\n"
            "    cache.delete(report_key(name))",
            "no tenant is in reach",
        ),
        (
            "def drop(admin, row):\n    print(admin.tenant_id, row.tenant_id)\n"
            "    cache.delete(report_key(row.name))",
            "may be the tenant",
        ),
        (
            "def drop(db, tenant_id, target, name):\n    db.save(tenant_id=target)\n"
            "    cache.delete(report_key(name))",
            "`target` at other.py:5 is another tenant",
        ),
        (
            "def drop(tenant_id, kind, name):\n    return cache.get(f'{kind}:{name}')\nKINDS = ['report']",
            "the key at other.py:5 may be this one",
        ),
    ],
)
def test_a_use_that_cannot_change_stops_them_all(service, other, reason):
    service.write(app=READ, other=f"{IMPORTS}{other}\n")
    before = service.files()
    result = service.workspace.run("check", "--select", "CL101", "--fix", "--unsafe-fixes")
    assert service.files() == before
    assert reason in result.stderr
    assert "By hand: " in result.stderr


@pytest.mark.parametrize(
    "other",
    [
        "def lock(name):\n    return cache.lock(f'report:{name}:lock')",
        "def note(log, name):\n    log.info(f'report:{name}')",
        "def other(name):\n    '''report:{name}'''\n    return {'report': name}",
        "def drop(name):\n    cache.delete(f'draft-report:{name}')",
        "def drop():\n    return cache.keys('session:*')",
        "def report_key(name):\n    return name\n\nprint(report_key(1))",
    ],
)
def test_a_mere_likeness_stops_nothing(service, other):
    service.write(app=READ, other=f"from backend import cache\n\n{other}\n")
    service.fix("CL101")
    assert "scoped_key" not in service.read("other.py")


@pytest.mark.parametrize("update", ["cache.delete(report_key(name))", "cache.set(report_key(name), 'new')"])
def test_adding_a_user_is_unsafe_where_another_may_invalidate(service, update):
    edit = f"{IMPORTS}def edit(user_id: str, name):\n    {update}\n"
    service.write(app=READ.replace("tenant_id", "user_id"), other=edit)
    assert "will reach only the entry of `user_id`" in service.refusal("CL102")


def test_an_acl_that_names_the_key(service):
    service.write(app=READ)
    service.workspace.write({"users.acl": "user default off\nuser web on >secret ~report:*:v1 +get +set\n"})
    assert "users.acl has a pattern for `report:`" in service.refusal("CL101")


def test_a_dictionary_whose_keys_are_walked(service):
    service.write(
        app="""
        _cache = {}

        def report(db, tenant_id, name):
            if name not in _cache:
                _cache[name] = db.fetch(tenant_id, name)
            return _cache[name]

        def drop_drafts():
            for name in [name for name in _cache if name[:5] == "draft"]:
                del _cache[name]
        """
    )
    assert "app.py:" in service.refusal("CL101")


def test_a_wrapper_that_computes_from_its_key(service):
    service.write(
        app="""
        from backend import cache

        def get_or_compute(prompt, compute):
            text = cache.get(f"reply:{prompt}")
            if text is None:
                text = compute(prompt)
                cache.set(f"reply:{prompt}", text)
            return text

        def report(db, tenant_id, name: str):
            return get_or_compute(name, lambda prompt: db.fetch(tenant_id, prompt))
        """
    )
    assert "not fixed: app.py" in service.refusal("CL101")


def test_no_identity_is_invented(service):
    service.write(
        app="""
        from openai import OpenAI
        from backend import cache

        TENANT_ID = "main"
        llm = OpenAI()

        def answer(settings, prompt):
            print(TENANT_ID, settings.tenant_id)
            text = cache.get(prompt)
            if text is None:
                text = llm.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])
                cache.set(prompt, text)
            return text
        """
    )
    assert "no tenant is in reach at app.py:12" in service.refusal("CL101", "--unsafe-fixes")


@pytest.mark.parametrize(
    ("code", "heading", "value"),
    [
        ("CL102", "def report(db, request, name):", "db.fetch(request.user.pk, name)"),
        ("CL101", "def report(db, name):", "db.fetch(g.tenant_id, name) if db.is_private else name"),
        ("CL101", "def report(db, name):", "db.fetch(current_tenant.get(), name)"),
    ],
)
def test_an_identity_that_some_callers_lack_needs_unsafe_fixes(service, code, heading, value):
    text = READ.replace("def report(db, tenant_id: str, name: str):", heading)
    context = "from flask import g\ncurrent_tenant = ContextVar[str]('tenant', default=None)\n"
    service.write(
        app=f"from contextvars import ContextVar\n{context}{text.replace('db.fetch(tenant_id, name)', value)}"
    )
    assert "will get an error" in service.refusal(code)


def test_adding_a_user_is_unsafe_for_an_entry_that_is_changed_in_place(service):
    edit = "def edit(user_id, name):\n    text = cache.get(report_key(name))\n"
    edit += "    cache.set(report_key(name), text + '!')\n"
    service.write(app=READ.replace("tenant_id", "user_id"), other=IMPORTS + edit)
    assert "The change at other.py:6 will reach only" in service.refusal("CL102")


def test_an_object_whose_id_is_not_known(service):
    service.write(app=READ.replace("tenant_id: str", "tenant").replace("tenant_id", "tenant"))
    assert "Annotate `tenant`" in service.refusal("CL101", "--unsafe-fixes")


def test_text_that_only_one_branch_gives_is_searched_for_too(service):
    text = READ.replace("key = report_key(name)", "key = f'draft:{name}' if db.is_open else f'final:{name}'")
    service.write(app=text, other="def drop(queue, name):\n    queue.send(f'draft:{name}')\n")
    assert "other.py:2" in service.refusal("CL101")


@pytest.mark.parametrize(
    "caller",
    [
        "@api.get('/x')\ndef view(tenant_id: str):\n    return report(None, tenant_id, 'plan')",
        "@api.get('/x')\ndef view(who: str = Header()):\n    return report(None, who, 'plan')",
        "def sent(x_tenant: str = Header()):\n    return x_tenant\n\n"
        "@api.get('/x')\ndef view(tenant_id: str = Depends(sent)):\n"
        "    return report(None, tenant_id, 'plan')",
    ],
)
def test_an_identity_that_the_client_chooses_needs_unsafe_fixes(service, caller):
    imports = "from fastapi import Depends, FastAPI, Header\n"
    service.write(app=READ, views=f"{imports}from app import report\n\napi = FastAPI()\n\n{caller}\n")
    assert "The client can choose" in service.refusal("CL101")


def test_a_change_that_may_concern_every_tenant_needs_unsafe_fixes(service):
    edit = "def edit(db, tenant_id, name):\n    db.save_for_all(name)\n    cache.delete(report_key(name))\n"
    service.write(app=READ, other=IMPORTS + edit)
    assert "will reach only the entry of `tenant_id`" in service.refusal("CL101")


def test_a_key_that_is_kept_and_deleted_later_is_scoped_there_too(service):
    text = READ.replace("    return text", "    db.remember(key)\n    return text")
    service.write(app=f"{text}\ndef sweep(db):\n    cache.delete(db.remembered())\n")
    assert "will be the scoped one there" in service.refusal("CL101")
    service.fix("CL101", "--unsafe-fixes")
    assert "key = scoped_key(report_key(name), tenant=tenant_id)" in service.read("app.py")
