import pytest

from cachelint import catalog
from cachelint.probe.catalog import RULES
from cachelint.review.points import POINTS

from ..workspace import LEAK

SOUND = LEAK.replace("(prompt):", "(tenant_id, prompt):").replace("key = ", 'key = f"a:{tenant_id}:" + ')
ENGINE = "services:\n  llm:\n    image: vllm/vllm-openai:v0.30.0\n    command: --model m\n"


def having(result, status):
    return [number for number, answer in result.answers.items() if answer == status]


def test_every_rule_and_decisive_check_has_a_point():
    prefixes = tuple(code for point in POINTS for code in point.rules)
    assert [code for code in catalog.codes() if not code.startswith(prefixes)] == [
        "CL001",
        "CL305",
        "CL501",
        "CL601",
        "CL602",
    ]
    used = {
        name for point in POINTS for name in (*point.must_pass, *point.must_not_fail, *point.by_timing_only)
    }
    assert {name for name, rule in RULES.items() if rule.decisive} <= used <= set(RULES)


def test_nothing_live_passes_without_a_probe(workspace, review):
    workspace.write({"app.py": SOUND, "compose.yaml": ENGINE})
    result = review()
    assert result.exit_code == 0
    assert having(result, "pass") == [1]
    assert having(result, "not applicable") == [2]
    assert having(result, "not checked") == [3, 4, 5, 6]


def test_sound_code_and_a_clean_probe_pass(workspace, review, probe_file):
    workspace.write({"app.py": SOUND})
    assert having(review("--probe", probe_file()), "pass") == [1, 3, 4, 5, 6]
    assert "two salts" in review("--probe", probe_file(principals="salts")).why[3]


def test_a_finding_fails_its_point_whatever_the_probe_says(workspace, review, probe_file):
    workspace.write({"app.py": LEAK})
    result = review("--probe", probe_file())
    assert (result.answers[1], result.exit_code) == ("fail", 1)
    assert review("--exit-zero").exit_code == 0


def test_strict_makes_the_user_mandatory(workspace, review):
    workspace.write({"app.py": SOUND})
    assert "the tenant is in 1 and the user in 0" in review().why[1]
    assert review("--strict").answers[1] == "fail"


def test_a_baselined_finding_fails(workspace, review):
    workspace.write({"app.py": LEAK, "cachelint.toml": 'baseline = "known.json"'})
    workspace.run("check", "--update-baseline")
    assert workspace.run("check").exit_code == 0
    result = review()
    assert result.answers[1] == "fail"
    assert "in the baseline" in result.why[1]


@pytest.mark.parametrize("setting", ['ignore = ["CL101"]', 'select = ["CL5"]'])
def test_a_rule_that_is_turned_off_still_counts(workspace, review, setting):
    workspace.write({"app.py": LEAK, "cachelint.toml": setting})
    result = review()
    assert result.answers[1] == "fail"
    assert "turns off" in result.why[1]


def test_a_suppression_is_put_to_the_reader(workspace, review):
    comment = "# cachelint: ignore[CL101] the prompts are public"
    workspace.write({"app.py": LEAK.replace("hexdigest()", f"hexdigest()  {comment}")})
    result = review()
    assert result.answers[1] == "not checked"
    assert f"Suppressed by `{comment}`" in result.stdout


def test_an_unresolved_cache_is_no_pass(workspace, review):
    unseen = "import redis\nstore = redis.Redis()\ndef put(key, value):\n    store.set(key, value)\n"
    workspace.write({"app.py": SOUND, "store.py": unseen})
    assert review().answers[1] == "not checked"


@pytest.mark.parametrize(
    ("files", "code"), [({"app.py": SOUND, "broken.py": SOUND + "def f(:\n"}, 2), ({}, 0)]
)
def test_source_that_was_not_read_leaves_only_the_live_test(workspace, review, probe_file, files, code):
    workspace.write(files)
    result = review("--probe", probe_file())
    assert having(result, "not checked") == [1, 2, 4, 5, 6]
    assert result.exit_code == code


@pytest.mark.parametrize(
    ("probe", "failed", "unchecked"),
    [
        ({"verdict": "leak", "prefix_isolation": "leak"}, [3, 4, 5], []),
        ({"verdict": "leak", "prefix_isolation": "leak", "shown_by": ["counts"]}, [3, 5], [4]),
        ({"verdict": "leak", "response_cache": "leak", "shown_by": ["id"]}, [2, 3], [4]),
        ({"verdict": "leak", "client_override": "leak"}, [3, 4, 5], []),
        ({"verdict": "leak", "request_shapes": "leak"}, [3, 4, 5], []),
        ({"cache_headers": "warning"}, [4], []),
        ({"hit_metrics": "warning"}, [6], []),
        ({"cached_token_counts": "warning"}, [6], []),
        ({"hit_metrics": "inconclusive"}, [], [6]),
        ({"hit_metrics": None, "cache_headers": None}, [], [4, 6]),
        ({"verdict": "inconclusive", "prefix_isolation": "inconclusive"}, [], [3, 4, 5, 6]),
        ({"verdict": "no-cache", "controls": "no-cache", "prefix_isolation": "no-cache"}, [], [3, 5]),
    ],
)
def test_each_probe_outcome_lands_on_its_points(workspace, review, probe_file, probe, failed, unchecked):
    workspace.write({"app.py": SOUND, "compose.yaml": ENGINE})
    result = review("--probe", probe_file(**probe))
    assert (having(result, "fail"), having(result, "not checked")) == (failed, unchecked)


def test_a_probe_of_an_own_route_answers_the_collision_test_but_not_for_the_engine(
    workspace, review, probe_file
):
    workspace.write({"app.py": SOUND, "compose.yaml": ENGINE})
    own = {"template": "GET /summary", "hit_metrics": None, "cached_token_counts": None}
    clean = probe_file(prefix_isolation="no-cache", **own)
    result = review("--probe", clean)
    assert (result.answers[3], having(result, "not checked")) == ("pass", [5, 6])
    assert "Only `GET /summary` was probed" in result.why[3]
    assert "without `--template`" in result.why[5]
    assert having(review("--probe", clean, "--probe", probe_file()), "pass") == [1, 3, 4, 5, 6]
    assert review("--probe", probe_file("leak", response_cache="leak", **own)).answers[3] == "fail"


def test_a_clean_probe_does_not_outweigh_a_leaking_one(workspace, review, probe_file):
    workspace.write({"app.py": SOUND})
    leak = probe_file("leak", prefix_isolation="leak")
    assert review("--probe", leak, "--probe", probe_file()).answers[3] == "fail"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        ("leak: yes", "invalid JSON"),
        ("[]", "JSON object"),
        ('{"version": 9}', "version 9"),
    ],
)
def test_a_bad_probe_file_is_named(workspace, review, content, cause):
    workspace.write({"app.py": SOUND, **({"p.json": content} if content else {})})
    result = review("--probe", "p.json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert "p.json" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_probe_file_saved_by_powershell_is_read(workspace, review, probe_file, encoding):
    with open(probe_file()) as file:
        workspace.write({"app.py": SOUND, "p.json": file.read().encode(encoding)})
    assert review("--probe", "p.json").answers[3] == "pass"


def test_the_probe_file_is_not_overwritten(workspace, review, probe_file):
    path = probe_file()
    assert "would overwrite" in review("--probe", path, "-o", path).stderr


def test_an_engine_that_is_only_launched_needs_a_probe(workspace, review):
    workspace.write({"compose.yaml": ENGINE})
    assert review().answers[5] == "not checked"
    workspace.write({"compose.yaml": "services: {}\n"})
    assert review().answers[5] == "not applicable"


def test_a_dictionary_of_loggers_fails_nothing(workspace, review):
    loggers = """\
import logging

_loggers = {}


def logger_for(name):
    if name not in _loggers:
        _loggers[name] = logging.getLogger(name)
    return _loggers[name]
"""
    workspace.write({"app.py": SOUND, "logs.py": loggers})
    result = review()
    assert (having(result, "fail"), result.answers[1], result.exit_code) == ([], "pass", 0)
