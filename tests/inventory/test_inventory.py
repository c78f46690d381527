import csv
import io
import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

from ..workspace import LEAK


def cached(key, store="store", setup="", comment=""):
    """A module that caches a tenant's data under `key`."""
    return f"""\
import redis
from app import db
{setup}
store = redis.Redis()


def report(tenant_id, name):
    key = {key}{comment}
    cache = {store}
    value = cache.get(key)
    if value is None:
        value = db.load(tenant_id, name)
        cache.set(key, value)
    return value
"""


SOUND = cached('f"sound:{tenant_id}:{name}"')
LEAKY = cached('f"leaky:{name}"')
UNSEEN = """\
import redis

store = redis.Redis()


def put(key, value):
    store.set(key, value)
"""


def listed(workspace, *arguments):
    return json.loads(workspace.run("inventory", "--format", "json", *arguments).stdout)


def test_lists_what_passes_fails_and_is_unresolved(workspace):
    workspace.write({"a.py": SOUND, "b.py": LEAKY, "c.py": UNSEEN})
    sound, leaky, unseen = listed(workspace)["entries"]
    assert (sound["verdict"], sound["key"], sound["scopes"]) == (
        "pass",
        "sound:{tenant_id}:{name}",
        ["tenant"],
    )
    assert (leaky["verdict"], leaky["codes"], leaky["hidden"]) == ("fail", ["CL101"], None)
    assert (leaky["path"], leaky["line"], leaky["symbol"]) == ("b.py", 8, "report")
    assert "tenant_id" in leaky["reason"]
    assert (unseen["verdict"], unseen["path"]) == ("unresolved", "c.py")

    table = workspace.run("inventory")
    assert table.exit_code == 0
    assert re.search(r"^fail +b\.py:8 .*leaky:\{name\}\n +\| CL101: ", table.stdout, re.MULTILINE)
    assert "3 entries in 3 files: 1 pass, 1 fail, 1 unresolved." in table.stdout


def test_paths_narrow_the_list_and_are_relative_to_the_working_directory(workspace, monkeypatch):
    workspace.write({"one/a.py": SOUND, "two/b.py": LEAKY})
    monkeypatch.chdir("one")
    assert [each["path"] for each in listed(workspace)["entries"]] == ["a.py"]
    assert [each["path"] for each in listed(workspace, "../two")["entries"]] == ["../two/b.py"]


@pytest.mark.parametrize(
    ("files", "hidden"),
    [
        ({"a.py": cached('f"a:{name}"', comment="  # cachelint: ignore[CL101] public")}, "suppressed"),
        ({"a.py": LEAKY, "cachelint.toml": 'ignore = ["CL1"]'}, "turned off"),
        ({"a.py": LEAKY, "cachelint.toml": 'baseline = "known.json"'}, "baselined"),
    ],
)
def test_a_hidden_finding_still_fails(workspace, files, hidden):
    workspace.write(files)
    assert workspace.run("check", *["--update-baseline"] * (hidden == "baselined")).exit_code == 0
    (entry,) = listed(workspace)["entries"]
    assert (entry["verdict"], entry["hidden"]) == ("fail", hidden)


def test_a_file_that_was_not_analysed_is_named_in_every_format(workspace):
    workspace.write({"a.py": SOUND, "broken.py": SOUND + "def f(:\n", "old.py": "print 1\n"})
    assert [each["path"] for each in listed(workspace)["skipped"]] == ["old.py"]
    assert [error["path"] for error in listed(workspace)["errors"]] == ["broken.py"]
    result = workspace.run("inventory", "--format", "csv")
    assert result.exit_code == 2
    assert "broken.py" in result.stderr
    last = list(csv.DictReader(io.StringIO(result.stdout)))[-1]
    assert (last["verdict"], last["category"], last["path"]) == ("unresolved", "file", "broken.py")
    assert "1 path could not be analysed" in workspace.run("inventory").stdout


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " =", "\\t=", "\\r=", "\\n=", "\uff1d", "a;=", "a,+"])
def test_no_cell_can_become_a_formula(workspace, start):
    workspace.write({"=cmd.py": cached(f'f"{start}SUM(1):{{name}}"')})
    text = workspace.run("inventory", "--format", "csv").stdout
    assert "SUM(1)" in text
    assert text.count("\n") == 2
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@\uff1d\t\r"))]


def test_the_output_file_chooses_the_format_and_is_never_a_source(workspace):
    workspace.write({"a.py": cached('f"caf\u00e9:{name}"')})
    workspace.run("inventory", "-o", "out.csv")
    assert (workspace.root / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfverdict,")
    assert workspace.run("inventory", "-o", "a.py").exit_code == 2
    assert (workspace.root / "a.py").read_text().startswith("import redis")


def test_control_characters_do_not_reach_the_terminal(workspace):
    workspace.write({"a.py": cached('f"\\x1b[2Jwiped:{name}"')})
    table = workspace.run("inventory").stdout
    assert "\x1b" not in table
    assert r"\x1b[2Jwiped" in table


@pytest.mark.parametrize("output_format", ["table", "json", "csv"])
def test_a_secret_from_another_file_is_masked_in_the_key(workspace, output_format):
    source = cached('f"r:{PEPPER}:{tenant_id}"', setup="from constants import PEPPER")
    workspace.write({"a.py": source, "constants.py": 'PEPPER = "correct horse"\n'})
    shown = workspace.run("inventory", "--format", output_format).stdout
    assert "r:*************:{tenant_id}" in shown
    assert "horse" not in shown


FACTORY = "import diskcache\n\n\ndef for_org(org_id):\n    return diskcache.Cache(f'/var/cache/{org_id}')\n"


@pytest.mark.parametrize(
    ("setup", "store"),
    [
        ("from app.caches import for_org", "for_org(org_id)"),
        ("from .caches import for_org as mine", "mine(org_id)"),
        ("from app import caches", "caches.for_org(org_id)"),
    ],
)
@pytest.mark.parametrize("own_file", [False, True])
def test_what_is_inferred_can_be_pasted(workspace, setup, store, own_file):
    name = "cachelint.toml" if own_file else "pyproject.toml"
    scoped = cached('f"r:{name}"', store, setup).replace("tenant_id", "org_id")
    workspace.write({"app/caches.py": FACTORY, "app/a.py": scoped, "app/leak.py": LEAK, name: ""})
    before = listed(workspace)
    (inferred,) = before["inferred"]
    assert inferred["tenant_word"] == "organization"
    assert inferred["scoped_clients"] == ["app.caches.for_org"]

    pasted = "# Inferred" + workspace.run("inventory").stdout.partition("# Inferred")[2]
    assert ("tool" in tomllib.loads(pasted)) != own_file
    workspace.write({name: pasted})
    after = listed(workspace)["entries"]
    assert [each["verdict"] for each in after] == [each["verdict"] for each in before["entries"]]


def test_a_library_class_is_never_offered_as_a_scoped_client(workspace):
    workspace.write({"a.py": cached('f"r:{name}"', "diskcache.Cache(tenant_id)", "import diskcache")})
    document = listed(workspace)
    assert document["entries"][0]["scopes"] == ["tenant"]
    assert document["inferred"][0]["scoped_clients"] == []


def test_caches_in_deployment_files_are_listed(workspace):
    nginx = "location /{} {{\n proxy_cache z;\n proxy_cache_valid 200 1m;\n{} proxy_pass http://app;\n}}\n"
    engine = "services:\n  llm:\n    image: vllm/vllm-openai:v0.30.0\n    command: --model m {}\n"
    workspace.write(
        {
            "a/nginx.conf": nginx.format("static/", ""),
            "b/nginx.conf": nginx.format("account/", "  auth_request /auth;\n"),
            "c/compose.yaml": engine.format(""),
            "d/compose.yaml": engine.format("--prefix-caching-hash-algo builtin"),
        }
    )
    assert [(each["category"], each["verdict"], each["codes"]) for each in listed(workspace)["entries"]] == [
        ("http-cache", "pass", []),
        ("http-cache", "fail", ["CL108"]),
        ("kv-cache", "pass", []),
        ("kv-cache", "fail", ["CL405"]),
    ]


def test_a_constant_salt_is_masked(workspace):
    source = """\
from openai import OpenAI

vllm = OpenAI(base_url="http://vllm:8000/v1")
MIX = "correct horse"


def ask(tenant_id, messages):
    return vllm.chat.completions.create(model="m", messages=messages, extra_body={"cache_salt": MIX})
"""
    workspace.write({"a.py": source})
    (entry,) = listed(workspace)["entries"]
    assert (entry["category"], entry["codes"]) == ("engine-call", ["CL402"])
    assert "horse" not in str(entry)


def test_a_cache_that_only_a_finding_shows_is_listed(workspace):
    source = """\
from fastapi import Depends, FastAPI, Response

app = FastAPI()


@app.get("/me")
def me(response: Response, user=Depends(get_current_user)):
    response.headers["Cache-Control"] = "public, max-age=60"
    return {"name": user.name}
"""
    workspace.write({"app.py": source})
    (entry,) = listed(workspace)["entries"]
    assert (entry["category"], entry["verdict"], entry["codes"]) == ("http-cache", "fail", ["CL108"])


def test_one_row_has_every_use_and_an_id_that_outlasts_edits(workspace):
    forget = '\n\ndef forget(tenant_id, name):\n    store.delete(f"sound:{tenant_id}:{name}")\n'
    workspace.write({"a.py": SOUND + forget})
    [entry] = listed(workspace)["entries"]
    assert (entry["basis"], entry["inputs"]) == ("scoped", ["tenant_id", "name"])
    uses = [(each["action"], each["symbol"]) for each in entry["uses"]]
    assert uses == [("read", "report"), ("write", "report"), ("delete", "forget")]
    workspace.write({"a.py": "\n\n" + SOUND.replace("name", "title")})
    assert [each["id"] for each in listed(workspace)["entries"]] == [entry["id"]]


@pytest.mark.parametrize("profile", ["--no-strict", "--strict"])
def test_whatever_check_reports_has_a_row(workspace, profile):
    demo = str(Path(__file__).parents[2] / "fixtures/demo")
    shutil.copytree(demo, workspace.root, dirs_exist_ok=True)
    rows = listed(workspace, profile)["entries"]
    assert {code for row in rows for code in row["codes"]} == {
        each["code"] for each in workspace.report(profile)["findings"]
    }
    assert all((row["verdict"] == "pass") == bool(row["basis"]) for row in rows)
