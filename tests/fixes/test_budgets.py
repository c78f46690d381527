"""How much code is read to plan fixes, and what is left when a plan is given up halfway."""

import pytest

from cachelint.fixes import fixer, grades

REPORT = """
{prefix}_cache = {{}}


def {prefix}_report(db, tenant_id, name):
    key = f"{prefix}:{{name}}"
    if key not in {prefix}_cache:
        {prefix}_cache[key] = db.load(tenant_id=tenant_id, name=name)
    return {prefix}_cache[key]
"""
PADDING = "\n" * 100


@pytest.fixture
def two_leaks(service):
    service.write(**{name: REPORT.format(prefix=name) + PADDING for name in ("invoices", "orders")})
    return service


def test_a_report_counts_the_fixes_that_it_had_no_time_for(two_leaks, monkeypatch):
    monkeypatch.setattr(grades, "QUICK_LINES", 150)
    for _ in ("cold", "warm"):
        report = two_leaks.workspace.report()
        assert [finding["fixable"] for finding in report["findings"]] == [True, False]
        assert report["unplanned_fixes"] == 1
    assert "The fixes for 1 finding take longer to work out" in two_leaks.workspace.run("check").output
    assert two_leaks.workspace.report("orders.py")["findings"][0]["fixable"]


def test_fixing_plans_what_a_report_left_out(two_leaks, monkeypatch):
    monkeypatch.setattr(grades, "QUICK_LINES", 0)
    assert two_leaks.workspace.report()["unplanned_fixes"] == 2
    assert two_leaks.workspace.run("check", "--fix").exit_code == 0
    assert two_leaks.workspace.found() == []


def test_what_one_plan_has_read_does_not_count_against_the_next(two_leaks, monkeypatch):
    monkeypatch.setattr(fixer, "MOST_LINES", 150)
    diff = two_leaks.workspace.run("check", "--diff").stdout
    assert "+++ b/invoices.py" in diff
    assert "+++ b/orders.py" in diff


def test_a_fix_that_needs_too_much_code_is_declined(two_leaks, monkeypatch):
    monkeypatch.setattr(fixer, "MOST_LINES", 50)
    before = two_leaks.files()
    assert "through over 50 lines" in two_leaks.workspace.run("check", "--fix").output
    assert two_leaks.files() == before


def test_a_file_that_cannot_be_parsed_stops_every_fix_that_needs_it(service):
    methods = "".join(
        f"""
    def load_{name}(self, db, tenant_id, name):
        key = f"{name}:{{name}}"
        if key not in self.cached_rows:
            self.cached_rows[key] = db.{name}(tenant_id=tenant_id, name=name)
        return self.cached_rows[key]
"""
        for name in ("invoices", "orders")
    )
    service.write(
        app=f"class Reports:\n    cached_rows = {{}}\n{methods}",
        admin="def forget(reports, key):\n    del reports.cached_rows[key",
    )
    findings = service.workspace.report("--unsafe-fixes")["findings"]
    assert [finding["fixable"] for finding in findings] == [False, False]
