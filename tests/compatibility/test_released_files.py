"""What users made with the first release keeps working. These tests see only the command's output."""

import json
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")
both_projects = pytest.mark.parametrize("project", ["service", "own_models"], indirect=True)
only_service = pytest.mark.parametrize("project", ["service"], indirect=True)


@pytest.fixture
def project(request, workspace):
    shutil.copytree(RELEASED / request.param, workspace.root, dirs_exist_ok=True)
    return workspace


def stored(name):
    return json.loads(Path(name).read_text())


def lines_of(finding):
    return {(place["path"], place["line"]) for place in (finding, *finding["related"])}


def is_same_fault(old, new):
    """A finding may move to another of its places, and change its words."""
    return old["code"] == new["code"] and (
        (old["path"], old["line"]) in lines_of(new) or (new["path"], new["line"]) in lines_of(old)
    )


def named(findings):
    return [f"{each['path']}:{each['line']} {each['code']}" for each in findings]


def fields(value, path=""):
    """Each field of a JSON document with its type, as `.findings[].line: int`."""
    if isinstance(value, dict):
        inner = [fields(item, f"{path}.{name}") for name, item in value.items()]
    else:
        inner = [fields(item, f"{path}[]") for item in value] if isinstance(value, list) else []
    return {f"{path}: {type(value).__name__}"}.union(*inner)


@both_projects
def test_the_configuration_and_models_still_give_every_finding(project):
    found = project.report("--no-ignores")["findings"]
    lost = [old for old in stored("check.json")["findings"] if not any(is_same_fault(old, f) for f in found)]
    assert named(lost) == []


@both_projects
def test_every_baseline_entry_still_matches_its_fault(project):
    report = project.report()
    assert report["stale_baseline"] == []
    assert report["baselined"] == sum(entry["count"] for entry in stored("baseline.json")["entries"])


@both_projects
def test_no_accepted_fault_is_reported_again(project):
    accepted = stored("check.json")["findings"]
    found = project.report()["findings"]
    assert named(new for new in found if any(is_same_fault(old, new) for old in accepted)) == []


@both_projects
def test_an_update_keeps_the_baseline_in_format_1(project):
    before = stored("baseline.json")
    assert " 0 removed" in project.run("check", "--update-baseline").stderr
    assert stored("baseline.json")["version"] == 1
    assert fields(stored("baseline.json")) == fields(before)


@only_service
def test_the_baseline_hides_no_new_fault(project):
    source = Path("app/documents.py").read_text()
    added = source[source.index("def through_helper") : source.index("@lru_cache")].replace("through", "new")
    added = added.replace("key(name)", "key(f'new-{name}')").replace("wrapped:", "new:")
    project.write({"app/documents.py": f"{source}\n\n{added}".replace("plain:", "changed:")})
    assert {"plain", "new_helper", "new_wrapper"} <= {each["symbol"] for each in project.report()["findings"]}


@only_service
def test_suppression_comments_still_hide_their_findings(project):
    report = project.report("app/suppressed.py")
    assert (named(report["findings"]), report["suppressed"], report["baselined"]) == ([], 5, 0)
    assert project.report("deploy/compose.yaml")["suppressed"] == 2


@only_service
def test_what_the_configuration_vouches_for_or_turns_off_stays_quiet(project):
    found = project.report("--no-ignores")["findings"]
    quiet = {"scoped_client", "key_builder", "rule_turned_off", "excluded", "sound"}
    assert named(each for each in found if each["symbol"] in quiet) == []


@only_service
def test_required_scopes_and_strict_still_ask_for_more(project):
    settings = Path("cachelint.toml").read_text()
    for old, new in ("required-scopes = []", 'required-scopes = ["user"]'), ("= false", "= true"):
        project.write({"cachelint.toml": settings.replace(old, new)})
        assert ("CL102", "sound") in [(each["code"], each["symbol"]) for each in project.report()["findings"]]


@only_service
def test_the_configuration_works_from_pyproject_toml(project):
    expected = project.report()
    project.write({"pyproject.toml": "[tool.cachelint]\n" + Path("cachelint.toml").read_text()})
    Path("cachelint.toml").unlink()
    assert project.report() == expected


@both_projects
def test_check_keeps_its_json_fields_and_exit_code(project):
    result = project.run("check", "--no-ignores", "--format", "json")
    assert result.exit_code == 1
    assert fields(stored("check.json")) - fields(json.loads(result.stdout)) == set()


@both_projects
def test_inventory_keeps_its_json_fields_and_its_failing_entries(project):
    result = project.run("inventory", "--format", "json")
    old, new = stored("inventory.json"), json.loads(result.stdout)

    def failing(inventory):
        entries = (each for each in inventory["entries"] if each["verdict"] == "fail")
        return {
            (each["path"], each["category"], code, each["hidden"])
            for each in entries
            for code in each["codes"]
        }

    assert result.exit_code == 0
    assert fields(old) - fields(new) == set()
    assert failing(old) - failing(new) == set()
    assert {each["verdict"] for each in new["entries"]} <= {"pass", "fail", "unresolved"}
