"""Checked code is never run, and a file that cannot be analysed costs only itself."""

import json
import sys

import pytest

from cachelint.program import inheritance

from ..pipeline.service import FILES, leaks

# Modules that astroid, multiprocessing, LibCST's process or our own imports might pick up.
BAIT = ["click", "threading", "signal", "pickle", "queue", "json", "ast", "site", "sitecustomize", "winreg"]
BAIT += ["wave", "yaml", "astroid", "libcst", "redis", "subprocess", "ctypes", "conftest", "usercustomize"]
BAIT += [f"{name}/__init__" for name in ("gi", "asyncio", "multiprocessing", "cachelint", "importlib")]
LURES = """\
import gi
gi.require_version("Gtk", "3.0")
from gi.repository.Gtk import *
from this.nope import *
from winreg.nope import *
from wave.nope import x
type Newer[T] = list[T]
"""
# With the two mixins, the order is one that only astroid works out.
DIAMOND = """\
class Base:
    def key(self, tenant_id, user_id, prompt):
        return BASE

class Timed: pass
class Counted: pass
class Logged(Base, Timed): pass

class Scoped(Base, Counted):
    def key(self, tenant_id, user_id, prompt):
        return SIBLING

class Keys(Logged, Scoped):
    pass

def reply_key(tenant_id, user_id, prompt):
    return Keys().key(tenant_id, user_id, prompt)
"""
# The command, with workers however little there is to do, and a thread that rules out forking if asked for.
WITH_WORKERS = """
import os, threading
from cachelint.analysis import incremental
from cachelint.cli import main
incremental._worth_starting = lambda *_: 2
if os.environ["START"] == "spawn":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
main()
"""


def diamond(base, sibling):
    return DIAMOND.replace("BASE", base).replace("SIBLING", sibling)


@pytest.mark.parametrize("start", ["none", "fork", "spawn"])
def test_nothing_in_the_project_or_working_directory_runs(service, tmp_path, start):
    marker = tmp_path / "ran"
    bait = f"open({str(marker)!r}, 'a').write(__name__ + ' ')\n"
    service.write({f"{name}.py": bait for name in BAIT} | {"hook.pth": f"import os; {bait}"})
    keys = bait + LURES + diamond("(tenant_id, user_id, prompt)", "prompt")
    service.write({"shop/keys.py": keys, "shop/__init__.py": bait})
    options = {} if start == "none" else {"command": [sys.executable, "-P", "-c", WITH_WORKERS]}
    run = service.run("--select", "CL101", START=start, **options)
    assert not marker.exists(), marker.read_text()
    assert (run.returncode, run.stderr) == (1, b"")
    assert [each["path"] for each in json.loads(run.stdout)["findings"]] == ["shop/chat.py"]


def test_in_a_diamond_the_sibling_comes_before_the_base(service):
    scoped = "(tenant_id, user_id, prompt)"
    assert leaks(service.uncached({"shop/keys.py": diamond(scoped, "prompt")}))
    assert not leaks(service.uncached({"shop/keys.py": diamond("prompt", scoped)}))


@pytest.mark.parametrize(
    "bases",
    [
        ((), (0,), (0,), (1, 2)),
        ((), (), (), (0, 1), (1, 2), (3, 4)),
        ((), (0,), *((n - 1, n - 2) for n in range(2, inheritance.MOST_CLASSES))),
    ],
)
def test_the_order_of_bases_is_pythons(bases):
    classes = []
    for parents in bases:
        classes.append(type("Class", tuple(classes[number] for number in parents), {}))
    assert inheritance.linearise(bases) == tuple(map(classes.index, classes[-1].__mro__[:-1]))


def test_bases_that_python_refuses_have_no_order():
    assert inheritance.linearise(((), (0,), (0, 1))) is None


HIERARCHIES = {
    "a dense lattice": "class C1(C0): pass\n"
    + "".join(f"class C{n}(C{n - 1}, C{n - 2}): pass\n" for n in range(2, 30))
    + "class Keys(C29): pass\n",
    "a chain": "".join(f"class C{n + 1}(C{n}): pass\n" for n in range(30)) + "class Keys(C30): pass\n",
    "a cycle": "class Loop(Keys): pass\nclass Keys(C0, Loop): pass\n",
}


@pytest.mark.parametrize("classes", HIERARCHIES.values(), ids=HIERARCHIES)
def test_hierarchies_that_stall_astroid_are_resolved(service, classes):
    keys = f"class C0:\n    def key(self, prompt): return prompt\n{classes}"
    keys += "def reply_key(tenant_id, user_id, prompt):\n    return Keys().key(prompt)\n"
    outcome = service.uncached({"shop/keys.py": keys})
    assert (leaks(outcome), outcome.errors) == (["shop/chat.py"], ())


def test_import_cycles_recursion_and_link_loops_end(service):
    other = "from shop.chat import *\nmissing = missing\ndef tidy(text): return tidy(text or missing)\n"
    chat = "from shop.other import *\n" + FILES["shop/chat.py"].replace(": prompt}", ": tidy(prompt)}")
    service.write({"shop/chat.py": chat, "shop/other.py": other})
    (service.root / "shop/loop").symlink_to(service.root)
    (service.root / "shop/self.py").symlink_to("self.py")
    outcome = service.uncached()
    assert (leaks(outcome), outcome.errors) == (["shop/chat.py"], ())


def test_files_that_cannot_be_analysed_are_named_and_the_rest_is_reported(service):
    hostile = {
        "brackets.py": "x = " + "[" * 3000 + "]" * 3000,
        "sum.py": "x = " + "+".join("a" * 50_000),
        "newer_and_deep.py": "def f[T](x=" + " or ".join("a" * 20_000) + "): pass",
        "huge.py": "x = 1\n" * 400_000,
        "dense.py": "x = [" + "a," * 990_000 + "]",
        "nul.py": "x = 1\0",
        "wide.py": "x = 1".encode("utf-16"),
        "cookie.py": "# coding: hex\n",
        "syntax.py": "def (",
    }
    site = "\nimport redis\nredis.Redis().set(key, value)\n"
    service.write(
        {
            name: text + (site if isinstance(text, str) else site.encode("utf-16-le"))
            for name, text in hostile.items()
        }
    )
    cold, warm = service.run("--select", "CL101"), service.run("--select", "CL101", "shop", "syntax.py")
    assert (cold.returncode, warm.returncode) == (2, 2)
    assert b"Traceback" not in cold.stderr
    report = json.loads(cold.stdout)
    assert [each["path"] for each in report["errors"]] == sorted(hostile)
    assert [each["path"] for each in report["findings"]] == ["shop/chat.py"]
    assert json.loads(warm.stdout)["findings"] == report["findings"]
