"""What may stand in the way of a commit, and what may not. These run the real analysis."""

import json

import pytest

from cachelint.project.quoting import Origins

from ..workspace import LEAK

PYTHON_2 = 'print "debug"\n'
KEYS = 'def make_key(tenant_id, name):\n    return f"doc:{tenant_id}:{name}"\n'
VIEWS = """\
import redis

from app.db import load
from app.keys import make_key

cache = redis.Redis()


def doc(tenant_id, name):
    key = make_key(tenant_id, name)
    if (value := cache.get(key)) is None:
        cache.set(key, value := load(tenant_id, name))
    return value
"""
SERVICE = {"app/__init__.py": "", "app/keys.py": KEYS, "app/views.py": VIEWS}
PACKAGES = "packages:\n" + "  - resolution: ollama, a package that is installed\n" * 50_000


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tools/old.py", PYTHON_2),
        ("tools/latin.py", b"# caf\xe9\nx = 1\n"),
        ("template/{{name}}/setup.py", "{% if typed %}\nimport typing\n{% endif %}\n"),
        ("pnpm-lock.yaml", PACKAGES),
    ],
    ids=["python-2", "latin-1", "template", "lock-file"],
)
def test_an_unparsable_file_that_does_not_matter_is_counted(workspace, name, text):
    workspace.write({**SERVICE, name: text})
    result = workspace.run("check")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "Checked 3 files: no findings; skipped 1 unparsable file" in result.stdout
    assert [each["path"] for each in workspace.report()["skipped"]] == [name]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("site.py", LEAK + PYTHON_2),
        ("wide.py", LEAK.encode("utf-16")),
        ("app/keys.py", KEYS + PYTHON_2),
        ("caller.py", "from app.views import doc\nprint doc(1, 2)\n"),
        ("huge.yaml", PACKAGES + "command: vllm serve model\n"),
    ],
    ids=["site", "utf-16", "helper", "caller", "launch"],
)
def test_an_unparsable_file_that_matters_fails_the_run(workspace, name, text):
    workspace.write({**SERVICE, name: text})
    result = workspace.run("check")
    assert result.exit_code == 2
    assert f"error: {name}: " in result.stderr
    assert "`exclude`" in result.stderr


def test_a_large_file_is_judged_again_when_it_changes(workspace):
    workspace.write({**SERVICE, "huge.yaml": PACKAGES})
    assert workspace.run("check").exit_code == 0
    workspace.write({"huge.yaml": PACKAGES + "command: vllm serve model\n"})
    assert workspace.run("check").exit_code == 2


def test_a_broken_helper_is_named_to_its_caller_alone(workspace):
    workspace.write({**SERVICE, "app/keys.py": KEYS + PYTHON_2, "other.py": "x = 1\n"})
    result = workspace.run("check", "app/views.py")
    assert result.exit_code == 2
    assert "error: app/keys.py: " in result.stderr
    assert "checking app/views.py needs this file" in result.stderr
    assert workspace.run("check", "other.py").exit_code == 0


@pytest.mark.parametrize(
    ("setting", "known", "unknown"),
    [
        (
            "key-builders",
            ["app.keys.make_key", "make_key", "app.keys"],
            ["app.keys.mkey", "ap.keys.make_key"],
        ),
        ("scoped-clients", ["app.views.cache", "redis.Redis"], ["app.views.cahce", "redis.Rdis"]),
        ("tenant-words", ["tenant", "TenantId"], ["clinic"]),
    ],
)
def test_a_configured_name_that_matches_nothing_gets_a_warning(workspace, setting, known, unknown):
    workspace.write({**SERVICE, "cachelint.toml": f"{setting} = {known + unknown}"})
    result = workspace.run("check")
    assert result.exit_code == 0
    assert [line.split("'")[1] for line in result.stderr.splitlines()] == unknown


def test_the_closing_line_counts_what_the_inventory_leaves_unresolved(workspace):
    opaque = VIEWS.replace("app.keys", "library").replace("make_key(tenant_id, name)", "make_key(name)")
    hidden = (
        "import redis\nstore = redis.Redis()\ndef put(cache_key, value):\n    store.set(cache_key, value)\n"
    )
    workspace.write(
        {
            "a.py": opaque,
            "b.py": hidden + "def get(cache_key):\n    return store.get(cache_key)\n",
            "c.py": "",
        }
    )
    entries = json.loads(workspace.run("inventory", "--format", "json").stdout)["entries"]
    unresolved = sum(entry["verdict"] == "unresolved" for entry in entries)
    assert workspace.report()["unresolved"] == unresolved > 0
    assert "unresolved: see `cachelint inventory`" in workspace.run("check").stdout
    assert workspace.report("c.py")["unresolved"] == 0


def test_a_secret_is_masked_only_where_it_came_from(workspace):
    names = 'TOKEN = "token"\nPASSWORD = "value"\nAUTH = "tenant"\nPWD = "age:"\nSECRET = "correct-horse"\n'
    keys = "from app.names import SECRET\n" + KEYS.replace("doc:", "token_usage:{SECRET}:")
    workspace.write({**SERVICE, "app/names.py": names, "app/keys.py": keys})
    (entry,) = json.loads(workspace.run("inventory", "--format", "json").stdout)["entries"]
    assert entry["key"] == "token_usage:*************:{tenant_id}:{name}"
    assert "*" not in entry["reason"]


def test_a_suffix_in_capitals_is_python_too(workspace):
    workspace.write({"APP.PY": LEAK})
    assert workspace.found() == ["APP.PY:11 CL101"]


def test_our_own_label_for_a_missing_key_is_never_masked():
    assert Origins(secret={"none"}).code("(none)") == "(none)"
    assert Origins(secret={"none"}).code("none:{name}") == "****:{name}"


def test_an_attribute_named_like_a_secret_is_not_masked():
    origins = Origins(secret={"api_key"})
    assert origins.sentence("`self.api_key` is in `v1:api_key`") == "`self.api_key` is in `v1:*******`"
