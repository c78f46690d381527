"""`--diff`, the reports, and the API that the editor uses."""

import json
import subprocess
import sys
from urllib.parse import unquote

import pytest

from cachelint import engine, pipeline
from cachelint.fixes import Fix, Fixer, Refusal
from cachelint.fixes.keys.planner import KeyPlanner
from cachelint.fixes.plan import ORIGINAL, Plan, Substitute

APP = """
from backend import cache

def report(db, tenant_id, name):
    key = f"report:{name}"
    text = cache.get(key)
    if text is None:
        text = db.fetch(tenant_id, name)
        cache.set(key, text)
    return text"""
EDIT = 'from backend import cache\n\ndef edit(tenant_id, name):\n    cache.delete(f"report:{name}")\n'


@pytest.fixture
def leaky(service):
    service.write(app=APP)
    service.workspace.write({"more code/\xe9dit.py": EDIT.replace("\n", "\r\n")})
    return service


def test_the_diff_writes_nothing_and_git_applies_it(leaky, tmp_path):
    before = leaky.files()
    shown = leaky.workspace.run("check", "--diff")
    assert (shown.exit_code, leaky.files()) == (1, before)
    assert "would fix: 1 finding in 2 files" in shown.stderr
    copy = tmp_path / "copy"
    for path, data in before.items():
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        (copy / path).write_bytes(data)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=shown.stdout_bytes, cwd=copy, check=True)
    leaky.fix("CL101")
    assert {path: (copy / path).read_bytes() for path in leaky.files()} == leaky.files()
    assert leaky.workspace.run("check", "--diff").exit_code == 0


def test_the_summary_says_what_to_do_next(leaky):
    assert "1 can be fixed with --fix" in leaky.workspace.run("check").stdout
    summary = leaky.fix("CL101")
    assert "Caches start cold" in summary
    assert "Set CACHE_SCOPE_SECRET" in summary
    assert "cache_scope.py is new: add it to git" in summary


def test_naming_one_file_still_changes_every_use(leaky):
    assert leaky.workspace.run("check", "--fix", "app.py").exit_code == 0
    assert "scoped_key" in leaky.read("more code/\xe9dit.py")


def test_what_is_suppressed_or_not_selected_is_left(service):
    service.write(
        app=APP.replace('{name}"', '{name}"  # cachelint: ignore[CL101] public'),
        other=APP.replace("report", "memo"),
    )
    before = service.files()
    service.workspace.run("check", "--fix", "--ignore", "CL101")
    service.workspace.run("check", "--fix", "app.py")
    assert service.files() == before


def test_sarif_holds_the_same_edits(leaky):
    (result,) = json.loads(leaky.workspace.run("check", "--format", "sarif").stdout)["runs"][0]["results"]
    (fix,) = result["fixes"]
    files = leaky.files()
    for change in fix["artifactChanges"]:
        path = unquote(change["artifactLocation"]["uri"])
        lines = files.get(path, b"").decode().splitlines(keepends=True) or [""]
        for replacement in reversed(change["replacements"]):
            region = replacement["deletedRegion"]
            line = lines[region["startLine"] - 1]
            text = replacement["insertedContent"]["text"]
            lines[region["startLine"] - 1] = (
                line[: region["startColumn"] - 1] + text + line[region["endColumn"] - 1 :]
            )
        files[path] = "".join(lines).encode()
    leaky.fix("CL101")
    assert files == leaky.files()


def test_the_api_gives_a_fix_or_a_reason(service):
    service.write(app=APP)
    (part,) = engine.check(["."]).projects
    fix = part.fixer.fix(part.findings[0])
    assert isinstance(fix, Fix)
    assert (fix.title, [new.path for new in fix.created]) == ("Scope the key by tenant", ["cache_scope.py"])
    unsaved = {service.root / "edit.py": EDIT.replace("tenant_id, ", "").encode()}
    (part,) = engine.check(["."], overlays=unsaved).projects
    assert part.fixer.fix(part.findings[0]) == Refusal(
        "no tenant is in reach at edit.py:4", part.findings[0].advice
    )


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (f"str({ORIGINAL})", "the finding is still there"),
        (f"({ORIGINAL}, tenant_id, nowhere)", "`nowhere` would be undefined"),
        (f"dict(a={ORIGINAL}, a=tenant_id)", "would no longer compile"),
    ],
)
def test_a_faulty_fix_is_withdrawn_and_its_neighbour_kept(service, monkeypatch, code, reason):
    plan = KeyPlanner.plan

    def faulty(self, finding):
        is_app = finding.span.path == "app.py"
        return Plan("Faulty", (Substitute(finding.span, code),)) if is_app else plan(self, finding)

    monkeypatch.setattr(KeyPlanner, "plan", faulty)
    service.write(app=APP, other=APP.replace("report", "memo"))
    result = service.workspace.run("check", "--fix", "--format", "json")
    assert reason in result.stderr
    assert [(each["path"], each["fixable"]) for each in json.loads(result.stdout)["findings"]] == [
        ("app.py", False)
    ]
    assert service.read("app.py") == APP.lstrip()


def test_a_warm_run_plans_nothing_until_a_file_changes(service, monkeypatch):
    service.write(app=APP)
    assert service.workspace.report()["findings"][0]["fixable"]
    with monkeypatch.context() as patch:
        patch.delattr(Fixer, "plan_within")
        assert service.workspace.report()["findings"][0]["fixable"]
    service.write(edit="def purge(bus):\n    bus.send('report:*')\n")
    assert not service.workspace.report()["findings"][0]["fixable"]


def test_a_finding_read_back_from_disk_is_not_planned_again(service, monkeypatch):
    service.write(app=APP.replace("tenant_id", "clinic_id").replace('f"report:{name}"', '"report"'))
    first = service.workspace.report()["findings"]
    monkeypatch.setattr(pipeline, "_remembered", {})
    monkeypatch.delattr(Fixer, "plan_within")
    assert service.workspace.report()["findings"] == first != []


def test_a_plain_check_never_loads_libcst(leaky):
    script = "import sys\nfrom cachelint import engine\nfound = engine.check(['.']).projects[0].findings\n"
    script += "assert found[0].fixable and 'libcst' not in sys.modules"
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


@pytest.mark.parametrize("options", [["--fix", "--update-baseline"], ["--diff", "--format", "json"]])
def test_options_that_do_not_go_together(leaky, options):
    before = leaky.files()
    assert leaky.workspace.run("check", *options).exit_code == 2
    assert leaky.files() == before


def test_a_fault_in_planning_costs_only_that_fix(leaky, monkeypatch):
    monkeypatch.setattr(KeyPlanner, "plan", lambda self, finding: 1 / 0)
    assert "internal error while planning the fix: ZeroDivisionError" in leaky.refusal("CL101")
