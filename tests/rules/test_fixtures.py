"""Each folder in fixtures/<family>/ is a project in which every finding is announced by a comment.

`# expect: CL101` ends the line that is reported, and `# expect-next: CL501` stands on the line above it.
`# safe` or `# unresolved` ends the line of an inventory entry with that verdict.
"""

import re
from pathlib import Path

import pytest

from cachelint import checks, engine, pipeline
from cachelint.program.triggers import Trigger
from cachelint.project.config import load_config
from cachelint.project.files import discover

FIXTURES = Path(__file__).parents[2] / "fixtures"
PROJECTS = [
    *(folder for folder in sorted(FIXTURES.glob("*/*")) if folder.is_dir() and folder.parent.name != "demo"),
]
EXPECTATION = re.compile(r"(?:#|--) expect(?P<next>-next)?: (?P<codes>CL\d+(?:, CL\d+)*)")
VERDICTS = {"# safe": "pass", "# unresolved": "unresolved"}
each_project = pytest.mark.parametrize(
    "folder", PROJECTS, ids=lambda f: f"{f.parent.name}/{f.name}", scope="module"
)


def expected(folder):
    found = set()
    for path in folder.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            for number, line in enumerate(path.read_text("utf-8").split("\n"), 1):
                if match := EXPECTATION.search(line):
                    place = (path.relative_to(folder).as_posix(), number + bool(match["next"]))
                    found.update((*place, code) for code in match["codes"].split(", "))
    return found


def analysed(folder):
    outcome = pipeline.analyse(discover(folder, load_config(folder)), jobs=1, use_cache=False)
    assert outcome.errors == ()
    return outcome


@pytest.fixture(scope="module")
def outcome(folder):
    """One analysis of each project serves all its tests."""
    return analysed(folder)


def findings(folder, outcome):
    enabled = engine.enabled_codes(load_config(folder), None, (), ())
    return [finding for finding in outcome.findings if finding.code in enabled]


@each_project
def test_reports_exactly_what_is_announced(folder, outcome):
    reported = [(finding.span.path, finding.span.line, finding.code) for finding in findings(folder, outcome)]
    assert sorted(set(reported)) == sorted(expected(folder))


@each_project
def test_near_misses_are_seen_and_judged_as_announced(folder, outcome):
    announced = {
        (path.relative_to(folder).as_posix(), number, verdict)
        for path in folder.rglob("*.py")
        for number, line in enumerate(path.read_text("utf-8").split("\n"), 1)
        for marker, verdict in VERDICTS.items()
        if line.endswith(marker)
    }
    listed = {(*entry.span[:2], entry.verdict) for entry in checks.inventory(outcome.facts)}
    assert announced - listed == set()


@each_project
def test_choosing_definitions_by_trigger_loses_no_finding(folder, outcome, monkeypatch):
    chosen = findings(folder, outcome)
    monkeypatch.setattr(Trigger, "matches", lambda *_: True)
    assert {(f.span, f.code) for f in findings(folder, analysed(folder))} == {
        (f.span, f.code) for f in chosen
    }
