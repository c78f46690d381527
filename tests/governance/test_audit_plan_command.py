import json

import pytest
from click.testing import CliRunner

from cachelint.cli import main

PLAIN = "tenant,value,suspicion\nMüller,1200.5,2\nb,300,\n"
AT_RISK = {"Müller": 2401, "b": 300}


@pytest.fixture
def plan(tmp_path):
    def run(table, *options):
        path = tmp_path / "tenants.csv"
        path.write_bytes(table if isinstance(table, bytes) else table.encode())
        return CliRunner().invoke(main, ["audit-plan", str(path), "--budget", "1", *options])

    return run


@pytest.mark.parametrize(
    "table",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r").encode("cp1252"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        'sep=;\n"Risk; Q2";;\n\n Tenant ;VALUE;Suspicion;\nMüller;1.200,50 €;200%;\n;;;\nb;300 €;;\n',
        'value, notes, tenant, suspicion\n"$1,200.50", "two\nlines", Müller, 2\n3E+02,,b\n',
        "tenant;value;suspicion\nMüller;1\u202f200,5;2\nb;300;1",
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(plan, table):
    report = json.loads(plan(table, "--format", "json").stdout)
    assert report["at_risk"] == AT_RISK
    assert report["coverage"] == pytest.approx({"Müller": 2401 / 2701, "b": 300 / 2701})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1\nb,lots", "line 3: the value of 'b', 'lots', is not a number"),
        ('"a\na",1\n\nb,nan', "line 5: the value of 'b'"),
        ("a,1e999", "line 2: the value of 'a'"),
        ("a,-1", "line 2: the value of 'a', '-1', is negative"),
        ("a,1\na,2", "line 3: 'a' is already on line 2"),
        ("a", "line 2: 'a' has no value"),
        (",1", "line 2: the tenant is blank"),
        ("a,1,200", "line 2: more cells"),
        ('a,1\n"b,2\nc,3', "line 3: not valid CSV"),
        ("a,1\nTotal,1", "line 3: 'Total' looks like a sum"),
        ('a,1.5\nb,"1,5"', "line 3: the value of 'b', '1,5', is not a number with '.'"),
        ("a,$1\nb,€1", "mix currencies"),
        ("", "no tenants"),
    ],
)
def test_a_bad_row_is_named(plan, rows, message):
    result = plan(f"tenant,value\n{rows}\n")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (b"", "no header"),
        (b"name,value\na,1", "no header"),
        (b"PK\x03\x04", "workbook"),
        (b"\0\x81", "no header"),
    ],
)
def test_a_file_that_is_no_table_is_refused(plan, table, message):
    result = plan(table)
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_ambiguous_number_is_never_guessed_in_silence(plan):
    table = "tenant;value\na;1.200\n"
    assert "line 2: '1.200' may be 1.2 or 1200" in plan(table).stderr
    assert json.loads(plan(table, "--decimal-mark", "comma", "--format", "json").stdout)["at_risk"] == {
        "a": 1200
    }
    assert "reading '1,200' as 1200" in plan('tenant,value\na,"1,200"\n').stderr


def test_a_misspelt_column_is_pointed_out(plan):
    assert "ignoring the columns 'suspicon'" in plan("tenant,value,suspicon\na,1,2\n").stderr


@pytest.mark.parametrize("options", [("--budget", "nan"), ("--budget", "-1"), ("--benefit", "1")])
def test_bad_options_are_refused(plan, options):
    result = plan(PLAIN, *options)
    assert result.exit_code == 2
    assert options[0] in result.stderr


def test_a_schedule_is_unpredictable_until_its_seed_is_given(plan):
    first, second = (json.loads(plan(PLAIN, "--format", "json").stdout) for _ in range(2))
    assert first["seed"] != second["seed"]
    assert json.loads(plan(PLAIN, "--format", "json", "--seed", str(first["seed"])).stdout) == first


def test_the_text_report_keeps_names_as_text(plan):
    output = plan("tenant,value\n\x1b[2Ja,100\nb,50\nc,10\n", "--benefit", "25", "--loss", "100").stdout
    assert "\\x1b[2Ja" in output
    assert "Gain 50.0%" in output
    assert "above 25.0% adversaries" in output


def test_nothing_at_risk_needs_no_audits(plan):
    assert json.loads(plan("tenant,value\na,0\n", "--format", "json").stdout)["coverage"] == {"a": 0}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_throttles_flags_raise_suspicion(plan, tmp_path, encoding):
    (tmp_path / "flags.json").write_text('{"b": 9, "stranger": 1}', encoding)
    result = plan(PLAIN, "--flags", str(tmp_path / "flags.json"), "--format", "json")
    assert json.loads(result.stdout)["at_risk"] == AT_RISK | {"b": 3000}
    assert "flags.json: 'stranger' was flagged but is not in the table" in result.stderr


@pytest.mark.parametrize("flags", ["", "[]", '{"b": -1}', '{"b": "3"}', '{"error": {"message": "no"}}'])
def test_flags_that_are_not_counts_are_refused(plan, tmp_path, flags):
    (tmp_path / "flags.json").write_text(flags)
    result = plan(PLAIN, "--flags", str(tmp_path / "flags.json"))
    assert result.exit_code == 2
    assert "flags.json: " in result.stderr
