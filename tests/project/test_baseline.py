import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("scripted_analysis")

VIEW = 'def view():\n    CL101(key("a", prompt))\n'


@pytest.fixture
def service(workspace):
    workspace.write({"cachelint.toml": 'baseline = "baseline.json"', "app/a.py": VIEW, "b.py": "CL102(b)"})
    assert workspace.run("check", "--update-baseline").exit_code == 0
    return workspace


def entries(path="baseline.json"):
    return [
        f"{each['path']} {each['code']} x{each['count']}"
        for each in json.loads(Path(path).read_text())["entries"]
    ]


def test_stored_form(service):
    assert json.loads(Path("baseline.json").read_text()) == {
        "version": 1,
        "entries": [
            {
                "path": "app/a.py",
                "code": "CL101",
                "symbol": "view",
                "expression": "key('a',prompt)",
                "count": 1,
            },
            {"path": "b.py", "code": "CL102", "symbol": "<module>", "expression": "b", "count": 1},
        ],
    }
    result = service.run("check")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "2 in the baseline" in result.stdout
    assert len(service.found("--no-ignores")) == 2


def test_survives_moved_lines_reformatting_and_another_working_directory(service, monkeypatch):
    service.write({"app/a.py": "\n\ndef view():\r\n  CL101(key(\r\n    'a',\r\n    prompt,  # text\r\n  ))"})
    monkeypatch.chdir("app")
    report = service.report()
    assert (report["findings"], report["baselined"], report["stale_baseline"]) == ([], 1, [])


def test_survives_a_move_to_another_file(service):
    service.write({"app/a.py": "", "app/moved.py": VIEW})
    Path("b.py").rename("c.py")
    for paths in ([], ["app/moved.py"], ["app/a.py"]):
        report = service.report(*paths)
        assert (report["findings"], report["stale_baseline"]) == ([], [])
    service.run("check", "--update-baseline", "app/a.py")
    assert entries() == ["app/a.py CL101 x1", "b.py CL102 x1"]
    service.run("check", "--update-baseline")
    assert entries() == ["app/moved.py CL101 x1", "c.py CL102 x1"]


@pytest.mark.parametrize(
    ("files", "new"),
    [
        ({"app/a.py": VIEW + '    CL101(key("a", prompt))'}, "app/a.py:3 CL101"),
        ({"a_copy.py": VIEW}, "a_copy.py:2 CL101"),
        ({"app/a.py": VIEW.replace("view", "other")}, "app/a.py:2 CL101"),
        ({"app/a.py": VIEW.replace('"a"', '"a "')}, "app/a.py:2 CL101"),
        ({"b.py": "", "c.py": "CL102(b)"}, "c.py:1 CL102"),
    ],
)
def test_admits_nothing_new(service, files, new):
    service.write(files)
    assert service.found() == service.found(new.partition(":")[0]) == [new]


def test_stale_entries_are_reported_then_removed(service):
    Path("b.py").unlink()
    result = service.run("check")
    assert result.exit_code == 0
    assert "b.py: the baseline's CL102" in result.stderr
    assert service.report("app")["stale_baseline"] == []
    assert "0 added, 1 removed" in service.run("check", "--update-baseline").stderr
    assert entries() == ["app/a.py CL101 x1"]


@pytest.mark.parametrize(
    ("source", "arguments"),
    [("", ["app"]), ("", ["--select", "CL101"]), ("UNPARSABLE", []), ("", ["missing"])],
)
def test_partial_run_keeps_the_rest(service, source, arguments):
    service.write({"b.py": source})
    service.run("check", "--update-baseline", *arguments)
    assert entries() == ["app/a.py CL101 x1", "b.py CL102 x1"]


def test_default_run_keeps_entries_for_strict_findings_and_excluded_files(service):
    service.write({"c.py": "CL105_strict(c)", "tests/d.py": "CL101(d)"})
    service.run("check", "--update-baseline", "--strict", ".", "tests")
    before = Path("baseline.json").read_text()
    assert len(entries()) == 4
    service.run("check", "--update-baseline")
    assert Path("baseline.json").read_text() == before
    assert service.found("--strict", ".", "tests") == []


def test_one_file_serves_nested_projects(workspace):
    workspace.write(
        {f"{name}/{file}": VIEW * (file == "x.py") for name in "ab" for file in ("cachelint.toml", "x.py")}
    )
    workspace.run("check", "--baseline", "all.json", "--update-baseline")
    workspace.run("check", "--baseline", "all.json", "--update-baseline", "a")
    assert entries("all.json") == ["a/x.py CL101 x1", "b/x.py CL101 x1"]
    assert workspace.found("--baseline", "all.json", "b/x.py") == []


def test_works_for_one_file_of_a_folder_that_is_no_repository(workspace):
    Path(".git").rmdir()
    workspace.write({"app/a.py": VIEW})
    workspace.run("check", "--baseline", "b.json", "--update-baseline")
    assert workspace.found("--baseline", "b.json", "app/a.py") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("{\n<<<<<<< HEAD", "merge conflict"),
        ("[]", "not a cachelint baseline"),
        ('{"version": 2}', "version 2 is unknown"),
        ('{"version": 1}', "no list of `entries`"),
        ('{"version": 1, "entries": [{"path": "a"}]}', "entry 1 needs a string `code`"),
    ],
)
def test_bad_baseline_is_an_error_and_is_not_overwritten(service, content, cause):
    service.write({"baseline.json": content})
    result = service.run("check", "--update-baseline")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert Path("baseline.json").read_text() == content


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_baseline_saved_on_windows(service, encoding):
    service.write({"baseline.json": Path("baseline.json").read_text().replace("\n", "\r\n").encode(encoding)})
    assert service.found() == []


def test_missing_baseline_is_an_error(workspace):
    for arguments, cause in [
        (["--baseline", "b.json"], "does not exist"),
        (["--update-baseline"], "needs --baseline"),
    ]:
        result = workspace.run("check", *arguments)
        assert result.exit_code == 2
        assert cause in result.stderr


READ_AND_HELPER = {
    "keys.py": "def build(name):\n    return uses(key)\n",
    "views.py": "def view(name):\n    key = build(name)\n    return store.get(CL101(key))\n",
}


def record(workspace, path, symbol, expression, code="CL101"):
    entry = {"path": path, "code": code, "symbol": symbol, "expression": expression, "count": 1}
    document = json.dumps({"version": 1, "entries": [entry]})
    workspace.write({"cachelint.toml": 'baseline = "baseline.json"', "baseline.json": document})


@pytest.mark.parametrize(
    "place",
    [
        ("keys.py", "build", "key"),
        ("views.py", "view", "build(name)"),
        ("views.py", "view", "store.get(CL101(key))"),
    ],
    ids=["a related location", "what the key is assigned from", "the call around the key"],
)
def test_an_entry_matches_through_another_place_of_the_same_fault(workspace, place):
    workspace.write(READ_AND_HELPER)
    record(workspace, *place)
    report = workspace.report()
    assert (report["findings"], report["baselined"], report["stale_baseline"]) == ([], 1, [])
    assert "0 added, 0 removed" in workspace.run("check", "--update-baseline").stderr
    (entry,) = json.loads(Path("baseline.json").read_text())["entries"]
    assert (entry["path"], entry["symbol"], entry["expression"]) == ("views.py", "view", "key")


@pytest.mark.parametrize(
    "place",
    [
        ("keys.py", "build", "key", "CL102"),
        ("keys.py", "other", "key"),
        ("views.py", "other", "build(name)"),
        ("views.py", "view", "build(other)"),
        ("views.py", "view", "name"),
    ],
)
def test_an_entry_for_another_rule_function_or_key_matches_through_no_place(workspace, place):
    workspace.write(READ_AND_HELPER)
    record(workspace, *place)
    assert workspace.found() == ["views.py:3 CL101"]


def test_an_entry_in_a_shared_helper_accepts_one_caller(workspace):
    workspace.write({**READ_AND_HELPER, "worker.py": "def work():\n    CL101(key)\n"})
    record(workspace, "keys.py", "build", "key")
    assert workspace.found() == ["worker.py:2 CL101"]
