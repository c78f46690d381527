"""A quick, seeded cut of benchmarks/probe_error_rates.py."""

import runpy
from collections import Counter
from pathlib import Path

import pytest

simulate = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/probe_error_rates.py"))["simulate"]


def verdicts(scenario, runs):
    return Counter(simulate(scenario, seed)[0].verdict for seed in range(runs))


@pytest.mark.parametrize("scenario", ["isolated", "isolated-drift", "isolated-heavy-tails"])
def test_no_false_leak(scenario):
    tally = verdicts(scenario, 20)
    assert tally["leak"] == 0
    assert tally["isolated"] >= 17


def test_clear_leak_is_found_cheaply():
    runs = [simulate("leak", seed) for seed in range(100)]
    assert all(result.verdict == "leak" and tokens <= 150_000 for result, tokens in runs)


@pytest.mark.parametrize("scenario", ["leak-jitter", "leak-jitter-on-other-only", "leak-three-replicas"])
def test_masked_leak_is_found(scenario):
    tally = verdicts(scenario, 30)
    assert tally["leak"] >= 27
    assert tally["isolated"] == tally["no-cache"] == 0


@pytest.mark.parametrize(
    "scenario",
    [
        *("leak-round-robin-of-2", "leak-round-robin-of-8", "leak-second-sight", "leak-from-4096-tokens"),
        *("leak-tools-only", "leak-tools-only-drift-heavy-tails", "leak-template"),
    ],
)
def test_leak_that_one_plain_prime_would_miss(scenario):
    assert verdicts(scenario, 10) == {"leak": 10}


def test_one_unsalted_replica_in_eight_does_not_pass():
    tally = verdicts("leak-one-replica-in-8", 40)
    assert tally["isolated"] + tally["no-cache"] <= 2


def test_no_cache():
    tally = verdicts("no-cache", 20)
    assert tally.keys() <= {"no-cache", "inconclusive"}
    assert tally["no-cache"] >= 18
