import json
import math
import os
import random
import subprocess
import sys

import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

from cachelint.cli import main
from cachelint.governance import attacks
from cachelint.governance.model import DEFENCES, Engine, Model
from cachelint.governance.simulation import ablate, boundary_benefit, wilson_interval
from cachelint.guard import block_hashes

ATTACKS = ("PROMPTPEEK", "EarlyBird", "InputSnatch")


@pytest.fixture(scope="module")
def results():
    return {(result.attack, result.defence): result for result in ablate(Model(), trials=100, seed=0)}


@pytest.mark.parametrize("attack", ATTACKS)
def test_salting_leaves_chance_and_flushing_does_not(results, attack):
    assert results[attack, "none"].success == 1
    assert 0.3 < results[attack, "session-flush"].success < 0.7
    for defence in ("root-salt", "boundary-salt"):
        low, high = results[attack, defence].interval
        assert low <= results[attack, defence].chance <= high


def test_jitter_can_be_averaged_away(results):
    assert results["PROMPTPEEK", "jitter"].success < 0.2
    assert results["PROMPTPEEK", "jitter-averaged"].success > 0.95


def test_admission_control_stops_only_attacks_that_outlast_the_cache(results):
    assert results["PROMPTPEEK", "admission-control"].success == 1
    assert results["EarlyBird", "admission-control"].success < 0.1


def test_larger_blocks_make_an_adversary_guess_more_at_once():
    _, earlybird, inputsnatch = attacks.ATTACKS

    def success(attack, block_size, shared_tokens=2048):
        model, rng = Model(block_size=block_size, shared_tokens=shared_tokens), random.Random(0)
        return sum(attack.play(model, DEFENCES[0], rng) for _ in range(10)) / 10

    assert [success(earlybird, size) for size in (1, 2, 16)] == [1, 1, 0]
    assert [success(inputsnatch, size) for size in (1, 32)] == [1, 1]
    assert success(inputsnatch, 16, shared_tokens=2005) == 1
    assert success(inputsnatch, 128) < 0.3


def test_the_block_size_is_reported_and_prices_the_boundary():
    arguments = ["simulate", "--trials", "1", "--block-size", "128", "--format", "json"]
    report = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert report["model"]["block_size"] == 128
    assert report["benefit"]["interpolated"]["kept"] == pytest.approx(1920 / 2119)


@pytest.mark.parametrize("shared", [0, 5, 32, 40])
@pytest.mark.parametrize("defence", DEFENCES, ids=lambda defence: defence.name)
def test_the_engine_caches_what_one_whole_chain_would(defence, shared):
    engine = Engine(Model(shared_tokens=shared), defence, 16, random.Random(0))
    cached = set()
    for principal, tail in [
        ("a", (1,) * 50),
        ("b", (1,) * 50),
        ("b", (1,) * 30 + (2,) * 20),
        ("a", (1,) * 50),
    ]:
        hashes = block_hashes(
            (*range(shared), *tail),
            salt=principal if defence.salt_from else "same",
            boundary=shared if defence.salt_from == "boundary" else 0,
        )
        assert engine.uncached_tokens(principal, tail, math.inf) == shared + 50 - 16 * len(cached & {*hashes})
        cached.update(hashes)


def test_the_benefit_follows_from_the_papers_inputs():
    benefit = boundary_benefit(Model())
    assert benefit["additive"].latency_ms == pytest.approx(32.8 + 149.6 * 119 / 2119)
    assert (round(benefit["additive"].latency_ms, 1), round(benefit["additive"].kept, 2)) == (41.2, 0.93)
    assert benefit["interpolated"].kept == pytest.approx(2000 / 2119)


def test_a_straddling_block_is_paid_for():
    assert boundary_benefit(Model(shared_tokens=31, private_tokens=1))["interpolated"].kept == pytest.approx(
        0.5
    )


@pytest.mark.parametrize("wins", [0, 3, 50, 100])
def test_intervals_are_wilsons(wins):
    expected = binomtest(wins, 100).proportion_ci(method="wilson")
    assert wilson_interval(wins / 100, 100) == pytest.approx(tuple(expected), abs=1e-9)


def test_a_seed_gives_one_report_in_any_process_without_scientific_libraries():
    script = "import sys; sys.modules.update(numpy=None, scipy=None); from cachelint.cli import main; main()"
    command = [sys.executable, "-c", script, "simulate", "--trials", "5", "--format", "json"]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": n}) for n in "12")
    assert first == second
    assert len(json.loads(first)["results"]) == 21


def test_the_text_report_states_chance_and_the_paper():
    output = CliRunner().invoke(main, ["simulate", "--trials", "2"]).stdout
    assert "Chance level 3.1%" in output
    assert "19.5%" in output


@pytest.mark.parametrize(
    "arguments", [["--cached-ms", "200"], ["--noise-ms", "nan"], ["--trials", "0"], ["http://127.0.0.1"]]
)
def test_bad_arguments_are_refused(arguments):
    assert CliRunner().invoke(main, ["simulate", *arguments]).exit_code == 2
