"""The action's shell steps are run as GitHub's runner would run them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ..lock import projects
from ..workspace import LEAK


@pytest.fixture(scope="module")
def action(checkout):
    return yaml.safe_load((checkout / "action.yml").read_text())


@pytest.fixture(scope="module")
def run_action(action, repository, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("runner")
    source = shutil.copytree(repository, temporary / "action")
    install, check = (step for step in action["runs"]["steps"] if "run" in step)

    def run_step(step, inputs):
        context = {
            f"inputs.{name}": inputs.get(name, each["default"]) for name, each in action["inputs"].items()
        }
        context["steps.python.outputs.python-path"] = sys.executable
        environment = {"RUNNER_TEMP": str(temporary), "GITHUB_ACTION_PATH": str(source)}
        for name, value in step["env"].items():
            environment[name] = re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context[match[1]], value)
        assert "${{" not in step["run"]
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)

    installed = run_step(install, {})
    assert installed.returncode == 0, installed.stderr
    return lambda inputs: run_step(check, inputs)


def sarif_codes():
    return [each["ruleId"] for each in json.loads(Path("cachelint.sarif").read_text())["runs"][0]["results"]]


def test_findings_fail_the_step_and_still_leave_sarif(workspace, run_action):
    workspace.write({"app.py": LEAK})
    result = run_action({})
    assert result.returncode == 1
    assert result.stdout.startswith("::error title=cachelint CL101")
    assert sarif_codes() == ["CL101"]


def test_inputs_are_text_and_not_shell_code(workspace, run_action):
    workspace.write({"my app/$(touch ran).py": LEAK, "other.py": LEAK})
    result = run_action({"paths": "my app/$(touch ran).py\n", "args": "--select CL101\n--exit-zero"})
    assert (result.returncode, sarif_codes()) == (0, ["CL101"])
    assert not Path("ran").exists()


def test_bad_usage_fails_the_step_and_leaves_no_old_sarif(workspace, run_action):
    workspace.write({"cachelint.sarif": "{}"})
    assert run_action({"args": "--select CL999"}).returncode == 2
    assert not Path("cachelint.sarif").exists()


def test_a_lost_input_fails_the_step_and_a_stale_lock_does_on_request(workspace, run_action):
    only_lock = {"args": "--select CL6"}
    workspace.write({"app.py": projects.module()})
    assert run_action(only_lock | {"check-lock": "true"}).returncode == 1
    projects.lock(workspace, {})
    assert run_action(only_lock | {"check-lock": "true"}).returncode == 0
    assert run_action(only_lock | {"check-lock": "yes"}).returncode == 2
    workspace.write({"app.py": projects.module('f"price:{item}"')})
    assert (run_action(only_lock).returncode, sarif_codes()) == (1, ["CL601"])


def test_workflow_passes_actionlint_with_the_action(workspace, checkout, program):
    workflow = (checkout / "examples/ci/cachelint.yml").read_text()
    workspace.write({"action/action.yml": (checkout / "action.yml").read_text()})
    workspace.write({".github/workflows/copied.yml": workflow})
    workspace.write({".github/workflows/local.yml": workflow.replace("OWNER/cachelint@COMMIT", "./action")})
    result = subprocess.run([program("actionlint")], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
