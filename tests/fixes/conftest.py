import importlib
import sys
import textwrap

import pytest

from ..redis_fixture import redis_server  # noqa: F401
from ..workspace import workspace  # noqa: F401

SECRET = "0123456789abcdef" * 2


class Service:
    """A small project that can be fixed, and run before and after."""

    def __init__(self, workspace):  # noqa: F811
        self.workspace = workspace
        self.root = workspace.root

    def write(self, **modules):
        files = {
            f"{name.replace('__', '/')}.py": textwrap.dedent(text).lstrip("\n")
            for name, text in modules.items()
        }
        self.workspace.write(files)

    def read(self, path):
        return (self.root / path).read_text()

    def files(self):
        found = (path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in found}

    def load(self, name="app"):
        """Imports it afresh."""
        self.unload()
        importlib.invalidate_caches()
        return importlib.import_module(name)

    def unload(self):
        for name, module in sorted(sys.modules.items(), reverse=True):  # A package outlives its members.
            places = (
                [vars(module).get("__file__"), *list(vars(module).get("__path__") or ())[:1]]
                if module
                else []
            )
            if any(str(place).startswith(str(self.root)) for place in places):
                del sys.modules[name]

    def fix(self, code, *options):
        """Fixes every finding of a rule, as the report promised, and for good."""
        found = self.workspace.report("--select", code, *options)["findings"]
        assert found, f"there is no {code} to fix"
        result = self.workspace.run("check", "--select", code, "--fix", *options)
        assert result.exit_code == 0, result.output
        assert all(finding["fixable"] for finding in found)
        fixed = self.files()
        assert self.workspace.run("check", "--select", code, "--fix", *options).exit_code == 0
        assert self.files() == fixed
        return result.stderr

    def refusal(self, code, *options):
        """Why the findings of a rule are left as they are."""
        before = self.files()
        found = self.workspace.report("--select", code, *options)["findings"]
        assert found, f"there is no {code} to refuse"
        result = self.workspace.run("check", "--select", code, "--fix", *options)
        assert self.files() == before, result.output
        assert result.exit_code == 1
        assert not any(finding["fixable"] for finding in found)
        return result.stderr


@pytest.fixture
def service(workspace, monkeypatch, tmp_path):  # noqa: F811
    monkeypatch.setenv("CACHE_SCOPE_SECRET", SECRET)
    monkeypatch.setenv("CACHELINT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(workspace.root)
    service = Service(workspace)
    service.write(
        backend="""
        import fakeredis

        cache = fakeredis.FakeRedis(decode_responses=True, server=fakeredis.FakeServer())


        class Database:
            def __init__(self):
                self.reads = 0
                self.edition = 1

            def fetch(self, owner, name):
                self.reads += 1
                return f"{owner}'s {name} v{self.edition}"
        """
    )
    yield service
    service.unload()
