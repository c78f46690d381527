"""Each folder in `pairs` is a small service with one leak, `bad`, and the same service mended, `good`."""

import tomllib
from pathlib import Path

import pytest

from cachelint import checks, pipeline
from cachelint.project.config import Config
from cachelint.project.files import discover

PAIRS = sorted(Path(__file__).with_name("pairs").iterdir())


def analysed(folder):
    outcome = pipeline.analyse(discover(folder, Config()), jobs=1, use_cache=False)
    assert outcome.errors == ()
    codes = {finding.code for finding in outcome.findings if finding.code.startswith("CL1")}
    return codes, {entry.verdict for entry in checks.inventory(outcome.facts) if entry.category == "cache"}


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
def test_the_leak_is_reported_and_its_mend_is_not(pair):
    label = tomllib.loads((pair / "case.toml").read_text("utf-8"))
    codes, verdicts = analysed(pair / "bad")
    assert codes & set(label["expect"]) or (label.get("or_unresolved") and verdicts == {"unresolved"})
    codes, verdicts = analysed(pair / "good")
    assert codes == set()
    assert verdicts == {"pass"} or not label.get("good_passes")
