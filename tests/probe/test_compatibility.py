"""What the first release promised: its stored results open, and calls written for it still fit."""

import inspect
import json
from dataclasses import asdict
from pathlib import Path

import pytest

from cachelint import probe

from ..workspace import workspace  # noqa: F401

STORED = Path(__file__).parent / "stored"  # Written by the first release. Never regenerate them.

RELEASED = {
    "run": "settings, progress=None",
    "Check": "id, route, status, summary, remedy=None, evidence=<factory>, latency_ms=<factory>",
    "Result": "verdict, summary, url, model, principals, started, cachelint_version, checks, errors, notes, "
    "spent",
    "Settings": "url, *, model=None, key_env=(), routes=(), prompt_tokens=1050, primes=1, delay=0, "
    "timing_only=False, preamble=None, flood=0, burst=0, max_requests=5000, max_tokens=3000000, "
    "max_seconds=1800, timeout=120",
}


@pytest.mark.parametrize("verdict", ["isolated", "leak"])
def test_a_stored_result_opens_whole(verdict):
    text = (STORED / f"version-1-{verdict}.json").read_text()
    stored = json.loads(text)
    result = probe.Result.from_json(text)
    assert result.verdict == verdict
    assert stored.items() <= (asdict(result) | {"version": 1}).items()
    assert stored.items() <= json.loads(result.to_json()).items()


@pytest.mark.parametrize(("verdict", "answer"), [("isolated", "pass"), ("leak", "fail")])
def test_the_review_reads_a_stored_result(workspace, verdict, answer):  # noqa: F811
    workspace.write({"app.py": "x = 1\n"})
    page = workspace.run(
        "review", "--format", "markdown", "--probe", str(STORED / f"version-1-{verdict}.json")
    )
    [row] = [line for line in page.stdout.splitlines() if line.startswith("| 3 |")]
    assert f"**{answer}**" in row


@pytest.mark.parametrize("name", RELEASED)
def test_a_signature_only_gains_optional_arguments_at_its_end(name):
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(getattr(probe, name)).parameters.values()
    ]
    count = len(RELEASED[name].replace("*, ", "").split(", "))
    assert str(inspect.Signature(parameters[:count])) == f"({RELEASED[name]})"
    assert all(each.default is not each.empty for each in parameters[count:])


def test_the_public_names():
    assert {*RELEASED, "UsageError"} <= set(probe.__all__)
    assert issubclass(probe.UsageError, ValueError)
