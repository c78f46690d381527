import json
from dataclasses import replace

import pytest

from cachelint import engine

pytestmark = pytest.mark.usefixtures("scripted_analysis")


def test_concise_gives_each_finding_one_line(workspace):
    workspace.write({"a.py": "x = CL101(\n  key)\nCL102(other)", "::b.py": "CL101(k)"})
    lines = workspace.run("check", "--format", "concise").stdout.splitlines()
    assert lines[0] == "./::b.py:1:7: error[CL101] the key `k` lacks the tenant"
    assert lines[2] == "a.py:3:7: error[CL102] the key `other` lacks the tenant"
    assert lines[3].startswith("Checked 2 files: 3 errors")


def test_statistics_count_each_rule_most_frequent_first(workspace):
    workspace.write({"a.py": "CL301(a)\nCL302(b)\nCL302(c)"})
    result = workspace.run("check", "--statistics")
    assert result.exit_code == 1
    assert [line.split()[:2] for line in result.stdout.splitlines()[:2]] == [["2", "CL302"], ["1", "CL301"]]
    rows = json.loads(workspace.run("check", "--statistics", "--format", "json").stdout)
    assert [(row["code"], row["findings"]) for row in rows] == [("CL302", 2), ("CL301", 1)]
    assert workspace.run("check", "--statistics", "--format", "sarif").exit_code == 2


@pytest.mark.parametrize(
    ("source", "options", "status"),
    [
        ("CL301(a)", [], 1),
        ("CL301(a)", ["--fail-on", "error"], 0),
        ("CL301(a); CL101(b)", ["--fail-on", "error"], 1),
        ("UNPARSABLE", ["--fail-on", "error"], 2),
    ],
)
def test_fail_on_sets_the_lowest_failing_severity(workspace, monkeypatch, source, options, status):
    scripted = engine._analyse

    def with_warnings(*arguments):
        outcome = scripted(*arguments)
        findings = [replace(f, severity="warning") if f.code == "CL301" else f for f in outcome.findings]
        return replace(outcome, findings=tuple(findings))

    monkeypatch.setattr(engine, "_analyse", with_warnings)
    workspace.write({"a.py": source})
    assert workspace.run("check", *options).exit_code == status


@pytest.mark.parametrize(
    ("setting", "left"),
    [
        ('"jobs/" = ["CL101"]', ["app/jobs.py:1 CL101", "jobs/deep/a.py:2 CL301"]),
        ('"./jobs" = "ALL"', ["app/jobs.py:1 CL101"]),
        ('"jobs.py" = ["CL1"]', ["jobs/deep/a.py:1 CL101", "jobs/deep/a.py:2 CL301"]),
        ('"jobs/**/*.py" = ["CL3"]', ["app/jobs.py:1 CL101", "jobs/deep/a.py:1 CL101"]),
        ('"!app/" = ["ALL"]', ["app/jobs.py:1 CL101"]),
    ],
)
def test_per_file_ignores(workspace, setting, left):
    settings = f"[per-file-ignores]\n{setting}"
    workspace.write(
        {"cachelint.toml": settings, "app/jobs.py": "CL101(a)", "jobs/deep/a.py": "CL101(a)\nCL301(b)"}
    )
    assert workspace.found() == left
    assert workspace.report()["suppressed"] == 3 - len(left)
    assert len(workspace.found("--no-ignores")) == 3


def test_an_unquoted_pattern_is_explained(workspace):
    workspace.write({"cachelint.toml": '[per-file-ignores]\njobs.py = ["CL101"]'})
    assert "a pattern with a dot needs quotes" in workspace.run("check").stderr


def test_one_broken_file_does_not_make_a_sarif_run_unsuccessful(workspace):
    def succeeded(*paths):
        (run,) = json.loads(workspace.run("check", "--format", "sarif", *paths).stdout)["runs"]
        assert len(run["invocations"][0]["toolExecutionNotifications"]) == 1
        return run["invocations"][0]["executionSuccessful"]

    workspace.write({"a.py": "CL101(a)", "b.py": "UNPARSABLE"})
    assert succeeded()
    assert not succeeded("b.py")


def test_a_long_call_is_underlined_on_its_first_line(workspace):
    workspace.write({"a.py": "CL101(search(\n    query,\n))"})
    assert "1 | CL101(search(\n  |       ^^^^^^^\n  |\n" in workspace.run("check").stdout
