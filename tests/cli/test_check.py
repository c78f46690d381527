import json
from pathlib import Path

import pytest

from cachelint import catalog, engine

pytestmark = pytest.mark.usefixtures("scripted_analysis")


@pytest.mark.parametrize(
    ("source", "arguments", "status"),
    [
        ("", [], 0),
        ("CL101(key)", [], 1),
        ("CL101(key)", ["--format", "sarif"], 1),
        ("CL101(key)", ["--exit-zero"], 0),
        ("CL101(key)", ["--ignore", "CL2, CL101"], 0),
        ("CL304(key)", [], 0),
        ("CL304(key)", ["--strict"], 1),
        ("CL304(key)", ["--extend-select", "CL305", "--extend-select", "CL304"], 1),
        ("UNPARSABLE", ["--exit-zero"], 2),
    ],
)
def test_exit_status(workspace, source, arguments, status):
    workspace.write({"x.py": source})
    assert workspace.run("check", *arguments).exit_code == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--select", "CL999"], "unknown rule 'CL999'"),
        (["--ignore", "key-missing-tenat"], "did you mean 'key-missing-tenant'"),
        (["--select", ""], "names no rule"),
        (["--jobs", "0"], "--jobs"),
        (["--output", "x.py/report.txt"], "cannot write x.py/report.txt"),
        (["--output", "x.py"], "would overwrite"),
        (["--baseline", "b.json", "--output", "b.json"], "would overwrite"),
        (["--output", "compose.yaml"], "would overwrite"),
        (["--no-ignores", "--update-baseline"], "cannot be combined"),
        ([""], "No such file"),
    ],
)
def test_bad_usage_names_its_cause(workspace, arguments, cause):
    workspace.write({"x.py": "CL101(key)", "b.json": "", "compose.yaml": ""})
    result = workspace.run("check", *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert Path("x.py").read_text() == "CL101(key)"


def test_other_files_are_reported_beside_missing_and_broken_ones(workspace):
    workspace.write({"x.py": "CL101(key)", "broken.py": "UNPARSABLE"})
    result = workspace.run("check", "x.py", "broken.py", "missing.py")
    assert result.exit_code == 2
    *errors, advice = result.stderr.splitlines()
    assert errors == ["error: broken.py: invalid syntax", "error: missing.py: No such file or directory"]
    assert "`exclude`" in advice
    assert "Checked 1 file: 1 error; 2 paths could not be analysed" in result.stdout


def test_bad_settings_cost_only_their_own_project(workspace):
    workspace.write({"x.py": "CL101(key)", "api/cachelint.toml": "strct = true"})
    for path, found in [(".", True), ("api", False)]:
        result = workspace.run("check", path)
        assert (result.exit_code, "CL101" in result.stdout) == (2, found)
        assert "unknown key 'strct' (did you mean 'strict'?)" in result.stderr


def test_flag_overrides_strict_in_the_configuration(workspace):
    workspace.write({"cachelint.toml": "strict = true", "x.py": "CL105_strict(key)"})
    assert workspace.found() == ["x.py:1 CL105"]
    assert workspace.found("--no-strict") == []


def test_output_goes_to_the_file_and_the_count_to_stderr(workspace):
    workspace.write({"x.py": "CL101(key)"})
    result = workspace.run("check", "--format", "json", "--output", "out/report.json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith("Checked 1 file")
    assert json.loads(Path("out/report.json").read_text()) == workspace.report()


def test_checking_nothing_is_said_aloud(workspace):
    assert "no Python or deployment file" in workspace.run("check").stderr


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt, 130), (RuntimeError, 2)])
def test_interruption_and_crash_are_not_mistaken_for_findings(workspace, monkeypatch, failure, status):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr(engine, "_analyse", fail)
    result = workspace.run("check")
    assert (result.exit_code, result.stdout) == (status, "")


def test_explain(workspace):
    table = workspace.run("explain").stdout.splitlines()
    assert [line.split()[0] for line in table[1:]] == list(catalog.codes())
    for name in ("CL101", "cl101", "key-missing-tenant"):
        assert workspace.run("explain", name).stdout == catalog.rule("CL101").page
    unknown = workspace.run("explain", "../README")
    assert unknown.exit_code == 2
    assert "unknown rule" in unknown.stderr
