import os
import subprocess
import sys

import yaml

from cachelint.families.deployment.names import DEPLOYMENT_FILES

from ..workspace import LEAK


def test_hooks_ask_for_every_kind_of_file_that_is_checked(checkout):
    hooks = yaml.safe_load((checkout / ".pre-commit-hooks.yaml").read_text())
    assert {hook["id"]: hook["files"] for hook in hooks}["cachelint"] == rf"\.pyw?$|{DEPLOYMENT_FILES}"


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
