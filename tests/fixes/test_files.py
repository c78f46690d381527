"""What survives in a file, where the helper and its import go, and how files are written."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from cachelint.fixes.builder import builder_source
from cachelint.fixes.editing.disk import undo_unfinished, write_all
from cachelint.project.errors import ProjectError

BODY = """\
_cache = {}


def report(db, tenant_id, name):  # caf\xe9
\tkey = ( "\xe9:" +  name )   # odd  spacing
\ttry:
\t\treturn _cache[key]
\texcept KeyError :
\t\t_cache[key] = db.fetch(tenant_id, name)
\treturn _cache[key]"""
FIXED = BODY.replace('"\xe9:" +  name', 'scoped_key("\xe9:" +  name, tenant=tenant_id)')
IMPORT = "from cache_scope import scoped_key\n"


@pytest.mark.parametrize(
    ("heading", "encoding", "newline"),
    [
        ("", "utf-8", "\n"),
        ("", "utf-8-sig", "\r\n"),
        ("", "utf-8", "\r"),
        ("#!/usr/bin/env python\n# coding: latin-1\n", "latin-1", "\r\n"),
    ],
)
def test_encoding_line_ends_layout_and_mode_survive(service, heading, encoding, newline):
    def encoded(text):
        return text.replace("\n", newline).encode(encoding)

    service.workspace.write({"app.py": encoded(f"{heading}import os\n\x0c\n{BODY}")})
    (service.root / "app.py").chmod(0o750)
    service.fix("CL101")
    assert service.files()["app.py"] == encoded(f"{heading}import os\n\n{IMPORT}\x0c\n{FIXED}")
    assert stat.S_IMODE((service.root / "app.py").stat().st_mode) == 0o750
    assert sorted(service.files()) == ["app.py", "backend.py", "cache_scope.py"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"{IMPORT}\n"),
        ('"""Doc."""\n\n', f'"""Doc."""\n\n{IMPORT}\n'),
        ("#!/usr/bin/env python\n# Licence\n\n", f"#!/usr/bin/env python\n# Licence\n\n{IMPORT}\n"),
        ("# About the cache.\n", f"{IMPORT}\n# About the cache.\n"),
        ("from __future__ import annotations\n\n", f"from __future__ import annotations\n\n{IMPORT}\n"),
        ("import os\n\nfrom backend import cache\n\n", f"import os\n\nfrom backend import cache\n{IMPORT}\n"),
        ("type Name = str\n", f"{IMPORT}\ntype Name = str\n"),
    ],
)
def test_where_the_import_goes(service, before, after):
    service.write(app=before + BODY)
    service.fix("CL101")
    assert service.read("app.py") == after + FIXED


@pytest.mark.parametrize(
    ("path", "imports", "markers", "helper", "statement"),
    [
        ("shop/api/app.py", "from .. import api", ["shop", "shop/api"], "shop", "from ..cache_scope import"),
        ("shop/app.py", "", [], "shop", "if __package__:\n    from .cache_scope import"),
        ("tools/app.py", "", ["tools"], "tools", "else:\n    from cache_scope import"),
        ("src/shop/app.py", "import shop", ["src/shop"], "src/shop", "from shop.cache_scope import"),
        ("shop/app.py", "from shop import other", [], "shop", "from shop.cache_scope import"),
        ("shop/app.py", "from . import other", [], "shop", "from .cache_scope import"),
        ("tools/app.py", "import other", ["tools"], "tools", "from cache_scope import"),
    ],
)
def test_the_helper_can_be_imported_in_any_layout(service, path, imports, markers, helper, statement):
    folder = path.rpartition("/")[0]
    files = {f"{each}/__init__.py": "" for each in markers}
    service.workspace.write({path: f"{imports}\n{BODY}", f"{folder}/other.py": "", **files})
    assert f"{helper}/cache_scope.py is new: add it to git" in service.fix("CL101")
    assert statement in service.read(path)
    assert service.read(f"{helper}/cache_scope.py") == builder_source()
    home = "tools" if folder == "tools" else "src" if folder.startswith("src") else ""
    name = path.removeprefix(home).removesuffix(".py").strip("/").replace("/", ".")
    subprocess.run([sys.executable, "-B", "-S", "-c", f"import {name}"], cwd=service.root / home, check=True)


def test_an_existing_file_is_never_overwritten_and_a_helper_is_reused(service):
    service.write(app=BODY, cache_scope="MINE = 1\n")
    service.fix("CL101")
    service.write(second=BODY)
    service.fix("CL101")
    assert service.read("cache_scope.py") == "MINE = 1\n"
    assert "from cache_scope_2 import scoped_key" in service.read("second.py")
    assert "cache_scope_3.py" not in service.files()


@pytest.mark.parametrize("taken", ["def scoped_key(): ...\n", "def f(scoped_key, cache_scope): ...\n"])
def test_the_import_shadows_nothing(service, taken):
    service.write(app=taken + BODY)
    service.fix("CL101")
    app = service.load()
    assert getattr(app, "scoped_key", app.report).__module__ == "app"
    assert app.report(service.load("backend").Database(), "acme", "plan") == "acme's plan v1"


@pytest.fixture
def pending(tmp_path):
    originals = {tmp_path / "a.py": b"a", tmp_path / "b.py": b"b", tmp_path / "new.py": None}
    for path, data in originals.items():
        if data:
            path.write_bytes(data)
    return [tmp_path], dict.fromkeys(originals, b"fixed"), originals


def on_disk(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_part_way_undoes_the_rest(pending, tmp_path, monkeypatch, failure):
    replace = os.replace

    def fail_on_the_last(source, target):
        if target.name == "b.py":
            raise failure
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_on_the_last)
    with pytest.raises(ProjectError if isinstance(failure, OSError) else KeyboardInterrupt):
        write_all(*pending)
    assert on_disk(tmp_path) == {"a.py": b"a", "b.py": b"b"}


STOPPED = """
import os, signal, sys
from pathlib import Path
from cachelint.fixes.editing.disk import write_all

root, stop, call, count = Path(sys.argv[1]), getattr(signal, sys.argv[2]), sys.argv[3], [int(sys.argv[4])]
real = getattr(os, call)

def stopping(*arguments):
    count[0] -= 1
    if not count[0]:
        os.kill(os.getpid(), stop)
    return real(*arguments)

setattr(os, call, stopping)
originals = {root / "a.py": b"a", root / "b.py": b"b", root / "new.py": None}
write_all([root], dict.fromkeys(originals, b"fixed"), originals)
"""


@pytest.mark.parametrize(("call", "count"), [("fsync", 1), ("fsync", 4), ("replace", 3), ("unlink", 2)])
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_a_run_that_is_stopped_leaves_all_files_fixed_or_none(pending, tmp_path, stop, call, count):
    before = on_disk(tmp_path)
    stopped = subprocess.run([sys.executable, "-P", "-c", STOPPED, tmp_path, stop, call, str(count)])
    assert stopped.returncode == -getattr(signal, stop)
    assert undo_unfinished(tmp_path) == (stop == "SIGKILL")
    is_finished = stop == "SIGTERM" or call == "unlink"
    assert on_disk(tmp_path) == (dict.fromkeys([*before, "new.py"], b"fixed") if is_finished else before)


def test_the_next_fix_clears_up_after_a_kill(service):
    service.write(app=BODY, a="a", b="b")
    subprocess.run([sys.executable, "-P", "-c", STOPPED, service.root, "SIGKILL", "replace", "3"])
    assert "that was cut short" in service.fix("CL101")
    assert sorted(service.files()) == ["a.py", "app.py", "b.py", "backend.py", "cache_scope.py"]
    assert service.read("a.py") == "a"


@pytest.mark.parametrize("name", ["b.py", "new.py"])
def test_a_file_that_changed_meanwhile_is_kept(pending, tmp_path, name):
    (tmp_path / name).write_bytes(b"typed just now")
    before = on_disk(tmp_path)
    with pytest.raises(ProjectError, match="changed while it was being fixed; no file was changed"):
        write_all(*pending)
    assert on_disk(tmp_path) == before


def test_a_read_only_file_stops_the_run(service, monkeypatch):
    service.write(app=BODY)
    (service.root / "app.py").chmod(0o444)
    # Root may write to anything, so ask as anyone else would.
    monkeypatch.setattr(
        os, "access", lambda path, mode: mode != os.W_OK or bool(os.stat(path).st_mode & 0o200)
    )
    before = service.files()
    result = service.workspace.run("check", "--fix")
    assert (result.exit_code, service.files()) == (2, before)
    assert "cannot fix app.py: it is read-only" in result.stderr


def test_each_project_in_a_run_gets_its_own_helper(service):
    files = {"cachelint.toml": "", "app.py": BODY}
    service.workspace.write({f"{folder}/{name}": text for folder in "ab" for name, text in files.items()})
    assert "fixed: 2 findings in 2 files" in service.fix("CL101")
    assert {"a/cache_scope.py", "b/cache_scope.py"} <= service.files().keys()
