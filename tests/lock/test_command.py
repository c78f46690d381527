import subprocess
import sys
import tomllib
from dataclasses import replace

import pytest

from cachelint import engine
from cachelint.findings import FileError

from .projects import HEAD, accept_reported, cache, codes, entries, findings, lock, module, text, unresolved

DROPPED = module('f"price:{item}"')
STOCK = module('f"stock:{shelf}:{item}"', "stock")


def test_a_project_with_no_lock_has_no_such_findings(workspace):
    workspace.write({"a.py": unresolved()})
    assert codes(workspace) == []
    assert workspace.run("lock", "--check").exit_code == 1
    assert not (workspace.root / "cachelint.lock").exists()


def test_a_lost_input_stays_locked_until_a_person_accepts_it(workspace):
    lock(workspace, {"a.py": module()})
    workspace.write({"a.py": DROPPED, "b.py": STOCK})
    refused = workspace.run("lock")
    assert (refused.exit_code, "error[CL601]" in refused.stdout) == (1, True)
    assert "price:{shelf}:{item}" in text(workspace)
    assert "stock:" in text(workspace)
    assert workspace.run("lock", "--check").exit_code == 1

    assert accept_reported(workspace, 'the "same" everywhere\n\\ é').exit_code == 0
    assert (codes(workspace), workspace.run("lock", "--check").exit_code) == ([], 0)
    [note] = [
        note for each in tomllib.loads(text(workspace))["entry"].values() for note in each.get("accepted", ())
    ]
    assert (note["lost"], note["by"], note["reason"]) == (["shelf"], "Security", 'the "same" everywhere \\ é')

    workspace.write({"a.py": module('"price"')})
    assert codes(workspace) == ["CL601"]


def test_check_writes_nothing_and_tells_when_the_lock_is_out_of_date(workspace):
    lock(workspace, {"a.py": module()})
    before = text(workspace)
    workspace.write({"a.py": "\n\n" + module()})
    assert workspace.run("lock", "--check").exit_code == 0
    workspace.write({"b.py": STOCK})
    stale = workspace.run("lock", "--check")
    assert (stale.exit_code, "stock:" in stale.stderr, text(workspace)) == (1, True, before)


def test_a_review_passes_an_entry_until_its_inputs_change(workspace):
    lock(workspace, {"old.py": unresolved(name="old")})
    assert codes(workspace) == []
    workspace.write({"old.py": HEAD, "new.py": unresolved('"new:" + make_key(shelf, item)')})
    assert codes(workspace) == ["CL602"]
    assert accept_reported(workspace, "make_key joins all its arguments").exit_code == 0
    [entry] = entries(workspace)
    assert (entry["verdict"], entry["basis"]) == ("pass", "reviewed")
    assert "Security" in entry["reason"]

    lock(workspace, {"new.py": unresolved('"v2:" + make_key(shelf, item)').replace("shelf", "aisle")})
    assert entries(workspace)[0]["basis"] == "reviewed"

    wider = unresolved('"v2:" + make_key(aisle, item, day)', parameters="aisle, item, day")
    for _ in ("before the lock is updated", "and after"):
        workspace.write({"new.py": wider})
        [finding] = findings(workspace)
        assert (finding["code"], "after its review" in finding["message"]) == ("CL602", True)
        assert entries(workspace)[0]["verdict"] == "unresolved"
        workspace.run("lock")
    accept_reported(workspace)
    assert codes(workspace) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--accept", "PASS"], "needs a --reason"),
        (["--accept", "PASS", "--reason", " "], "needs a --reason"),
        (["--reason", "fine"], "go with --accept"),
        (["--accept", "PASS", "--reason", "fine", "--check"], "writes nothing"),
        (["--accept", "nonsense", "--reason", "fine"], "no entry has the id"),
        (["--accept", "PASS", "--reason", "fine"], "nothing to accept"),
        (["--accept", "UNRESOLVED", "--accept", "FAIL", "--reason", "fine"], "fails CL101"),
    ],
)
def test_a_bad_acceptance_changes_nothing(workspace, arguments, cause):
    sound, leak = (
        module(key, parameters="tenant_id, item") for key in ('f"a:{tenant_id}:{item}"', 'f"b:{item}"')
    )
    lock(workspace, {"a.py": sound, "b.py": leak, "c.py": unresolved()})
    before, ids = text(workspace), {each["verdict"].upper(): each["id"] for each in entries(workspace)}
    result = workspace.run("lock", *(ids.get(each, each) for each in arguments))
    assert (result.exit_code, cause in result.stderr, text(workspace)) == (2, True, before)


def test_a_run_on_one_file_judges_and_changes_only_what_it_touches(workspace):
    other = module('f"rate:{shelf}:{item}"', "rate")
    lock(workspace, {"a.py": module(), "b.py": STOCK, "c.py": other})
    workspace.write({"a.py": DROPPED, "b.py": STOCK.replace("stock:", "stock2:"), "c.py": HEAD})
    assert codes(workspace, "b.py") == []
    assert workspace.run("lock", "b.py").exit_code == 0
    assert all(key in text(workspace) for key in ("price:{shelf}", "stock2:", "rate:"))
    assert codes(workspace, "a.py") == ["CL601"]


def test_a_first_lock_is_whole(workspace):
    workspace.write({"a.py": module(), "b.py": STOCK})
    workspace.run("lock", "a.py")
    assert workspace.run("lock", "--check").exit_code == 0


def test_a_run_on_the_file_of_a_template_sees_the_keys_made_from_it(workspace):
    source = "from .names import PRICE\n" + module("PRICE.format(shelf=shelf, item=item)")
    lock(workspace, {"app/__init__.py": "", "app/a.py": source, "app/names.py": 'PRICE = "p:{shelf}:{item}"'})
    workspace.write({"app/names.py": 'PRICE = "p:{item}"'})
    assert codes(workspace, "app/names.py") == ["CL601"]
    assert workspace.run("lock", "app/names.py").exit_code == 1


def test_a_file_that_cannot_be_parsed_keeps_its_entries(workspace):
    lock(workspace, {"a.py": module()})
    before = text(workspace)
    workspace.write({"a.py": "def price(:\n"})
    assert (workspace.run("lock").exit_code, text(workspace), codes(workspace)) == (2, before, [])


def test_the_lock_marks_the_root_of_a_folder_that_is_no_repository(workspace, monkeypatch):
    (workspace.root / ".git").rmdir()
    lock(workspace, {"app/a.py": module()})
    workspace.write({"app/a.py": DROPPED})
    monkeypatch.chdir("app")
    assert codes(workspace, "a.py") == ["CL601"]


def test_a_baseline_cannot_accept_a_loss(workspace):
    lock(workspace, {"a.py": module()})
    workspace.write({"a.py": DROPPED})
    workspace.run("check", "--baseline", "known.json", "--update-baseline")
    assert codes(workspace, "--baseline", "known.json") == ["CL601"]


@pytest.mark.parametrize("output_format", ["text", "json", "sarif", "github", "gitlab"])
def test_every_format_reports_a_loss(workspace, output_format):
    lock(workspace, {"a.py": module()})
    workspace.write({"a.py": DROPPED})
    result = workspace.run("check", "--format", output_format)
    assert (result.exit_code, "The key lost `shelf`" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda good: "", "no `version"),
        (lambda good: good.replace("version = 1", "version = 2"), "newer"),
        (lambda good: good.replace("version = 1", "version = true"), "no `version"),
        (lambda good: good.replace("# 5\n", "<<<<<<< HEAD\n=======\n>>>>>>> theirs\n"), "conflict"),
        (lambda good: good[: good.index("inputs") + 12], "damaged"),
        (lambda good: good[: good.index("inputs")], "`inputs`"),
        (lambda good: good.replace("inputs =", "imputs ="), "`imputs`"),
        (lambda good: good.replace('inputs = ["item"', "inputs = [3"), "not a table"),
        (lambda good: good.replace('inputs = ["item"', 'inputs = [{ name = "a", held = "x" }'), "`held`"),
    ],
)
def test_a_damaged_lock_is_an_error_and_is_never_overwritten(workspace, damage, cause):
    lock(workspace, {"a.py": module()})
    workspace.write({"cachelint.lock": (damaged := damage(text(workspace)))})
    for command in ("lock", "check", "inventory", "review"):
        result = workspace.run(command)
        assert (result.exit_code, text(workspace)) == (2, damaged)
        assert "cachelint.lock" in result.stderr
        assert cause in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_lock_saved_on_windows_is_up_to_date(workspace, encoding):
    lock(workspace, {"café.py": module('f"prix\\x7f\\ud800\\"é:{shelf}"')})
    workspace.write({"cachelint.lock": text(workspace).replace("\n", "\r\n").encode(encoding)})
    assert workspace.run("lock", "--check").exit_code == 0


def test_a_report_never_overwrites_the_lock(workspace):
    lock(workspace, {"a.py": module()})
    assert workspace.run("check", "-o", "cachelint.lock").exit_code == 2


def test_no_secret_is_stored(workspace):
    source = "from constants import PEPPER\n" + module('f"r:{PEPPER}:{shelf}"')
    lock(workspace, {"a.py": source, "constants.py": 'PEPPER = "correct horse"\n'})
    assert 'key = "r:***:{shelf}"' in text(workspace)
    workspace.write({"constants.py": 'PEPPER = "battery"\n'})
    assert workspace.run("lock", "--check").exit_code == 0


@pytest.mark.parametrize(("caches", "attributes"), [(1, ""), (20, "cachelint.lock merge=union\n")])
def test_two_branches_that_add_caches_merge(workspace, caches, attributes):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    def commit(files):
        lock(workspace, files)
        git("add", ".")
        git("commit", "-m", "Add caches")

    git("init", "-b", "base")
    commit({"a.py": module(), ".gitattributes": attributes})
    for branch in ("left", "right"):
        git("checkout", "-b", branch, "base")
        added = (cache(f'f"{branch}{n}:{{shelf}}:{{item}}"', f"{branch}{n}") for n in range(caches))
        commit({f"{branch}.py": HEAD + "".join(added)})
    git("merge", "left", "-m", "Merge")
    assert workspace.run("lock", "--check").exit_code == 0
    assert len(tomllib.loads(text(workspace))["entry"]) == 1 + 2 * caches


def test_a_warm_check_gives_the_same_answer_without_the_analysis(workspace):
    lock(workspace, {"a.py": module()})
    workspace.write({"a.py": DROPPED})
    cold = workspace.run("check", "--select", "CL6", "--format", "json").stdout
    script = "import sys; sys.modules['cachelint.checks'] = None; import cachelint.cli as c; c.main()"
    command = [sys.executable, "-c", script, "check", "--select", "CL6", "--format", "json"]
    assert "CL601" in cold
    assert subprocess.run(command, capture_output=True, text=True).stdout == cold


def test_a_file_that_was_analysed_in_part_is_locked_as_far_as_it_was_read(workspace, monkeypatch):
    def with_an_error(*arguments, analyse=engine._analyse):
        return replace(analyse(*arguments), errors=(FileError("a.py", "nested too deeply"),))

    monkeypatch.setattr(engine, "_analyse", with_an_error)
    workspace.write({"a.py": unresolved()})
    workspace.run("lock")
    assert ("make_key()" in text(workspace), codes(workspace)) == (True, [])


def test_entries_that_are_alike_keep_their_own_ids(workspace):
    source = 'from openai import OpenAI\n\nvllm = OpenAI(base_url="http://vllm:8000/v1")\n'
    for number in range(4):
        source += f"\n\ndef ask{number}(tenant_id, text):\n"
        source += '    vllm.chat.completions.create(model="m", messages=text)\n'
        source += '    vllm.completions.create(model="m", prompt=text)\n'
    lock(workspace, {"a.py": source})
    assert len(entries(workspace)) == 8
    assert workspace.run("lock", "--check").exit_code == 0
