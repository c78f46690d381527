import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from cachelint.cli import main
from cachelint.probe import Result
from cachelint.probe.catalog import RULES

TWO_KEYS = ("--key-env", "KEY_A", "--key-env", "KEY_B")
WITHOUT_EXTRA = "import sys; sys.modules.update(httpx=None, scipy=None, numpy=None); "


def cachelint(url, *arguments):
    return CliRunner().invoke(main, ["probe", url, "--prompt-tokens", "200", *map(str, arguments)])


@pytest.fixture
def leaky(serve):
    return serve(scope=lambda request: "everyone")


@pytest.mark.parametrize(
    ("options", "verdict", "code"),
    [
        ({}, "isolated", 0),
        ({"scope": lambda request: None}, "no-cache", 0),
        ({"scope": lambda request: "everyone"}, "leak", 1),
        ({"routes": ()}, "inconclusive", 3),
    ],
)
def test_json_and_exit_code(serve, options, verdict, code):
    outcome = cachelint(serve(**options).url + "/v1/", "--format", "json")
    stored = json.loads(outcome.stdout)
    assert (stored["version"], stored["verdict"], outcome.exit_code) == (1, verdict, code)
    assert outcome.stderr.startswith("Plan: about")
    assert Result.from_json(outcome.stdout).to_json() == outcome.stdout


@pytest.mark.parametrize(("scope", "code"), [(lambda r: r.key, 0), (lambda r: None, 3), (lambda r: "all", 1)])
def test_require_isolated(serve, scope, code):
    outcome = cachelint(serve(scope=scope).url, *TWO_KEYS, "--shape", "plain", "--require", "isolated")
    assert outcome.exit_code == code
    assert ("no cache was seen" in outcome.stderr) == (code == 3)


@pytest.mark.parametrize("form", ["text", "json", "sarif"])
def test_every_report_names_what_was_not_probed(leaky, form):
    report = " ".join(cachelint(leaky.url, "--format", form).stdout.split())
    assert "Probed: plain on chat." in report
    assert "Not probed (not offered): completions, responses, messages." in report


def test_text_report(leaky):
    report = cachelint(leaky.url).stdout
    assert "Hit/cold ratio 0.19 over 12 trials (KVGov's threshold: 0.40)" in report
    assert "cold  |" + " " * 47 + "█| median 121.1 ms" in report
    assert "Remedy: Have a gateway set cache_salt" in report
    assert report.splitlines()[-1].startswith("Verdict: leak.")


def test_sarif(leaky):
    [run] = json.loads(cachelint(leaky.url, "--format", "sarif").stdout)["runs"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [f"probe/{id}" for id in RULES]
    assert [(result["ruleId"], result["level"]) for result in run["results"]] == [
        ("probe/prefix-isolation", "error"),
        ("probe/cached-token-counts", "warning"),
    ]
    assert run["invocations"][0]["executionSuccessful"] is True


@pytest.mark.skipif(not os.environ.get("SARIF_SCHEMA"), reason="set SARIF_SCHEMA to the OASIS schema's path")
@pytest.mark.parametrize("routes", [("chat",), ()])
def test_sarif_fits_the_schema(serve, routes):
    log = cachelint(serve(routes=routes, scope=lambda request: "everyone").url, "--format", "sarif").stdout
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_bytes())
    assert list(jsonschema.Draft4Validator(schema).iter_errors(json.loads(log))) == []


def test_output_file_and_exit_zero(leaky, tmp_path):
    outcome = cachelint(leaky.url, "--format", "json", "--output", tmp_path / "r.json", "--exit-zero")
    assert (outcome.exit_code, outcome.stdout) == (0, "")
    stored = Result.from_json((tmp_path / "r.json").read_bytes())
    [leak] = [check for check in stored.checks if check.status == "leak"]
    assert {arm: len(times) for arm, times in leak.latency_ms.items()} == {"cold": 12, "other": 12, "own": 12}


def test_dry_run_sends_nothing_and_foretells_the_cost(serve):
    service = serve(scope=lambda request: request.key)
    plan = cachelint(service.url, *TWO_KEYS, "--route", "chat", "--dry-run").stdout
    assert service.requests == []
    cachelint(service.url, *TWO_KEYS, "--route", "chat")
    assert int(plan.split()[2]) == pytest.approx(len(service.requests), rel=0.1)


@pytest.mark.parametrize("form", ["text", "json", "sarif"])
@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_keys_and_escapes_from_the_server_reach_no_output(serve, keys, form, status):
    def echo(request):
        message = f"bad \x1b[2J {request.key} or {request.key[:-3]}... or {'x' * 240}{request.key}"
        return status, {}, json.dumps({"error": {"message": message}})

    outcome = cachelint(serve(intercept=echo).url, *TWO_KEYS, "--format", form)
    assert outcome.exit_code == 3
    assert keys["KEY_A"][3:14] not in outcome.output
    assert "\x1b" not in outcome.output


@pytest.mark.parametrize(
    ("suffix", "arguments", "message"),
    [
        ("?key=hunter2", [], "no credentials, query"),
        ("/v1/chat/completions", [], "--route"),
        ("999999", [], "must have the form"),
        ("", ["--key-env", "NOT_SET_AT_ALL"], "NOT_SET_AT_ALL is unset"),
        ("", ["--key-env", "sk-hunter2"], "takes a name, not a key"),
        ("", ["--key-env", "KEY_A", "--key-env", "KEY_A"], "the same key"),
        ("", [*TWO_KEYS, "--key-env", "KEY_A"], "at most two"),
        ("", ["--key-env", "ODD_KEY"], "cannot carry"),
        ("", ["--max-seconds", "nan"], "--max-seconds"),
        ("", ["--primes", "0"], "--primes"),
        ("", ["--margin", "33"], "--margin must be from"),
        ("", ["--margin", "nan"], "--margin must be from"),
        ("", ["--route", "completions", "--shape", "tools"], "does not exist on completions"),
        ("", ["--preamble", "empty.txt"], "is empty"),
        ("", ["--preamble", "latin.txt"], "UTF-8"),
        ("", ["--output", "missing/r.json"], "cannot write"),
    ],
)
def test_bad_usage(serve, monkeypatch, tmp_path, suffix, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ODD_KEY", "hunter2\nx")
    (tmp_path / "empty.txt").write_text("\n")
    (tmp_path / "latin.txt").write_bytes(b"caf\xe9")
    service = serve()
    outcome = cachelint(service.url + suffix, *arguments)
    assert (outcome.exit_code, service.requests) == (2, [])
    assert message in outcome.stderr
    assert "hunter2" not in outcome.output


def test_there_is_no_default_url():
    assert CliRunner().invoke(main, ["probe"]).exit_code == 2


def test_without_the_extra(leaky):
    command = [
        sys.executable,
        "-c",
        WITHOUT_EXTRA + "from cachelint.cli import main; main()",
        "probe",
        leaky.url,
    ]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 2
    assert "pip install '.[probe]'" in process.stderr

    read = (
        WITHOUT_EXTRA
        + "from cachelint.probe import Result; print(Result.from_json(sys.stdin.read()).verdict)"
    )
    stored = cachelint(leaky.url, "--format", "json").stdout
    assert subprocess.check_output([sys.executable, "-c", read], input=stored, text=True) == "leak\n"


def test_reading_a_stored_result(leaky):
    stored = json.loads(cachelint(leaky.url, "--format", "json").stdout)
    assert Result.from_json(json.dumps(stored | {"added_later": 1})).verdict == "leak"
    bad_sample = stored["checks"][0] | {"latency_ms": {"own": ["<b>"]}}
    for change, message in [
        ({"version": 2}, "version 2"),
        ({"verdict": "fine"}, '"verdict"'),
        ({"checks": [7]}, "JSON object"),
        ({"checks": [bad_sample]}, '"latency_ms"'),
    ]:
        with pytest.raises(ValueError, match=message):
            Result.from_json(json.dumps(stored | change))
    with pytest.raises(ValueError, match="invalid JSON"):
        Result.from_json(b"\xff{")
