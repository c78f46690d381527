"""The examples on the rule pages are run through the real analysis."""

import re

import pytest
from click.testing import CliRunner

from cachelint import catalog, engine
from cachelint.cli import main

HEADINGS = ["Why it matters", "What it leaves alone", "How to fix it", "Bad", "Good"]
EXAMPLE = re.compile(r"(?:^`(?P<name>[\w./-]+)`\n\n)?^```\w+\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)


def codes_reported(rule, heading, folder):
    """A fenced block is app/service.py, unless a file name stands above it."""
    files = {
        each["name"] or "app/service.py": each["text"] for each in EXAMPLE.finditer(rule.section(heading))
    }
    assert files
    for name, text in {"app/__init__.py": "", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        if name.endswith(".py"):
            compile(text, name, "exec")
    options = engine.Options(extend_select=(rule.code,), use_cache=False, jobs=1)
    [result] = engine.check([folder], options).projects
    assert result.errors == ()
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize("code", catalog.codes())
class TestPage:
    def test_has_every_section(self, code):
        rule = catalog.rule(code)
        assert re.findall(r"^## (.+)", rule.page, re.MULTILINE) == HEADINGS
        assert all(map(rule.section, HEADINGS))
        assert bool(rule.cwe) == bool(rule.security_severity) == (code != "CL001")

    def test_bad_example_is_reported(self, code, tmp_path):
        if code.startswith("CL6"):
            codes_reported(catalog.rule(code), "Good", tmp_path)
            assert CliRunner().invoke(main, ["lock", str(tmp_path)]).exit_code == 0
        assert code in codes_reported(catalog.rule(code), "Bad", tmp_path)

    def test_good_example_is_clean(self, code, tmp_path):
        assert codes_reported(catalog.rule(code), "Good", tmp_path) == set()


def test_names_are_unique_and_only_the_timing_and_throttling_rules_are_opt_in():
    assert len({rule.name for rule in catalog.rules()}) == len(catalog.codes())
    assert [rule.code for rule in catalog.rules() if rule.opt_in] == ["CL304", "CL305"]
