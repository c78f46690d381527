import os
import subprocess
import sys

import pytest
import yaml

from cachelint.project.deployment_names import DEPLOYMENT_FILES

from ..lock import projects
from ..workspace import LEAK


def test_hooks_ask_for_every_kind_of_file_that_is_checked(checkout):
    hooks = yaml.safe_load((checkout / ".pre-commit-hooks.yaml").read_text())
    files = {hook["id"]: hook["files"] for hook in hooks}
    assert files["cachelint"] == files["cachelint-lock"] == rf"\.pyw?$|{DEPLOYMENT_FILES}"


def test_hook_blocks_a_leak_and_passes_excluded_and_suppressed_ones(workspace, repository, git, tmp_path):
    def run_hook(files):
        workspace.write(files)
        git(workspace.root, "add", ".")
        environment = os.environ | {"PRE_COMMIT_HOME": str(tmp_path / "hooks")}
        command = [sys.executable, "-m", "pre_commit", "run"]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    git(workspace.root, "init", "-q")
    source = {
        "repo": str(repository),
        "rev": git(repository, "rev-parse", "HEAD"),
        "hooks": [{"id": "cachelint"}],
    }
    workspace.write({".pre-commit-config.yaml": yaml.safe_dump({"repos": [source]})})
    excluded = run_hook({"cachelint.toml": 'exclude = ["legacy"]', "legacy/a.py": LEAK, "tests/b.py": LEAK})
    assert (excluded.returncode, "Passed" in excluded.stdout) == (0, True), excluded.stdout

    blocked = run_hook({"app.py": LEAK})
    assert blocked.returncode == 1
    assert blocked.stdout.count("error[CL101]") == 1
    assert git(workspace.root, "ls-files", "--others", "--exclude-standard") == ""

    [finding] = workspace.report("app.py")["findings"]
    lines = LEAK.splitlines()
    lines[finding["line"] - 1] += "  # cachelint: ignore[CL101] the prompts are public"
    assert run_hook({"app.py": "\n".join(lines)}).returncode == 0


def test_fix_hook_rewrites_a_leak_and_then_passes(workspace, repository, git, tmp_path):
    def run_hook():
        git(workspace.root, "add", ".")
        environment = os.environ | {"PRE_COMMIT_HOME": str(tmp_path / "hooks")}
        command = [sys.executable, "-m", "pre_commit", "run"]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    git(workspace.root, "init", "-q")
    revision = git(repository, "rev-parse", "HEAD")
    source = {"repo": str(repository), "rev": revision, "hooks": [{"id": "cachelint-fix"}]}
    leak = LEAK.replace("answer(prompt)", "answer(tenant_id, prompt)")
    workspace.write({".pre-commit-config.yaml": yaml.safe_dump({"repos": [source]}), "app.py": leak})
    fixed = run_hook()
    assert fixed.returncode == 1
    assert "files were modified by this hook" in fixed.stdout
    assert "cache_scope.py is new: add it to git" in fixed.stdout
    assert run_hook().returncode == 0


def test_lock_hook_refuses_a_dropped_tenant_until_it_is_accepted(
    workspace, repository, git, tmp_path, monkeypatch
):
    def commit():
        git(workspace.root, "add", ".")
        git(workspace.root, "commit", "-m", "Change")

    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "hooks"))
    git(workspace.root, "init", "-q")
    source = {
        "repo": str(repository),
        "rev": git(repository, "rev-parse", "HEAD"),
        "hooks": [{"id": "cachelint-lock"}],
    }
    scoped = projects.module('f"price:{tenant_id}:{item}"', parameters="tenant_id, item")
    projects.lock(
        workspace, {".pre-commit-config.yaml": yaml.safe_dump({"repos": [source]}), "app.py": scoped}
    )
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], check=True, capture_output=True)
    commit()

    workspace.write({"app.py": scoped.replace("{tenant_id}:", "")})
    with pytest.raises(subprocess.CalledProcessError):
        commit()
    assert "{tenant_id}" in projects.text(workspace)
    assert projects.accept_reported(workspace).exit_code == 0
    commit()
    assert git(workspace.root, "rev-list", "--count", "HEAD") == "2"
    assert git(workspace.root, "status", "--porcelain") == ""
