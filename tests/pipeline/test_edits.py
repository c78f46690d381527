"""After any edit the outcome is that of an uncached run, and only what the edit touched is done again."""

import dataclasses
import gc
import random
import re
from pathlib import Path

import pytest

from cachelint import checks, pipeline
from cachelint.analysis import incremental
from cachelint.project.config import load_config
from cachelint.project.files import discover

from .service import FILES, SCOPED_KEYS, leaks

KEYS, STORE = FILES["shop/keys.py"], FILES["shop/store.py"]
UNSET = STORE.replace("self.redis = redis.Redis()", "pass")
FIXTURES = sorted({path.parent for path in Path(__file__).parents[2].glob("fixtures/*/*/*.py")})

EDITS = {
    "a helper is mended": {"shop/keys.py": SCOPED_KEYS},
    "a helper is redefined": {"shop/keys.py": KEYS + SCOPED_KEYS},
    "a helper moves down": {"shop/keys.py": "\n\n" + KEYS, "shop/store.py": "\n" + STORE},
    "a helper breaks": {"shop/keys.py": "def ("},
    "a helper's import changes": {"shop/keys.py": KEYS.replace("import hashlib", "import zlib as hashlib")},
    "a package hides a module": {"shop/keys/__init__.py": SCOPED_KEYS},
    "a star import brings a helper": {"shop/keys.py": "from .more import *", "shop/more.py": SCOPED_KEYS},
    "a variable is bound again": {"shop/store.py": STORE + "replies = None\n"},
    "a client is no longer made": {"shop/store.py": UNSET},
    "a deployment file changes": {"compose.yaml": FILES["compose.yaml"].replace("xxhash", "sha256")},
}


def assert_as_uncached(outcome, expected):
    assert (outcome, outcome.facts) == (expected, expected.facts)


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_and_its_undoing_are_seen(service, edit, in_memory):
    analyse = service.analyse if in_memory else service.afresh
    first = analyse()
    service.write(edit)
    expected = service.uncached()
    assert (expected, expected.facts) != (first, first.facts)
    assert_as_uncached(analyse(), expected)
    for path in edit:
        (service.root / path).unlink()
    service.write(FILES)
    assert_as_uncached(analyse(), first)


def test_a_new_method_that_a_search_would_have_found_is_seen(service):
    service.write({"shop/store.py": UNSET})
    before = service.analyse()
    connect = "    def connect(self):\n        self.redis = redis.Redis()\n\n\nreplies"
    service.write({"shop/store.py": UNSET.replace("\nreplies", connect)})
    assert service.uncached().facts != before.facts
    assert_as_uncached(service.analyse(), service.uncached())


def test_an_edit_beside_a_helper_redoes_no_job(service, work):
    service.analyse()
    service.write({"shop/keys.py": KEYS.replace("return value", "value += 1\n    return value")})
    work.clear()
    outcome = service.afresh()
    assert work == ["shop/keys.py"]
    assert_as_uncached(outcome, service.uncached())


@pytest.mark.parametrize("run", ["analyse", "afresh"])
def test_an_edit_that_leaves_the_facts_alone_runs_no_rule(service, monkeypatch, run):
    service.analyse()
    service.write({"shop/keys.py": f"{KEYS}\n\ndef added():\n    return 1\n"})
    expected = service.uncached()
    monkeypatch.delattr(checks, "run")
    assert_as_uncached(getattr(service, run)(), expected)


def _insert_a_line(lines, at):
    lines.insert(at, "")


def _empty_a_line(lines, at):
    lines[at] = re.sub(r"\S.*", "pass", lines[at])


@pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_random_edits_to_every_fixture(folder, service):
    project = discover(folder, load_config(folder))
    chance = random.Random(folder.name)
    files = {path: project.read(path).decode().split("\n") for path in project.python_files}
    pipeline.analyse(project)
    for edit in _insert_a_line, _empty_a_line, _insert_a_line:
        for lines in files.values():
            places = [n for n, line in enumerate(lines) if re.fullmatch(r" *(?:\w+ =|return) .*\)", line)]
            edit(lines, chance.choice(places or [-1]))
        edited = dataclasses.replace(project, overlays={p: "\n".join(ls).encode() for p, ls in files.items()})
        outcome = pipeline.analyse(edited)
    assert_as_uncached(outcome, pipeline.analyse(edited, use_cache=False))


def test_unsaved_text_never_reaches_the_disk(service):
    first = service.analyse()
    before = service.cached_files()
    assert not leaks(service.analyse({"shop/keys.py": SCOPED_KEYS, "shop/draft.py": "def draft(): pass"}))
    assert service.cached_files() == before
    assert_as_uncached(service.analyse(), first)
    assert_as_uncached(service.afresh(), first)
    assert not any(b"draft" in data for data in service.cached_files().values())


def test_a_buffer_that_equals_its_file_fills_the_cache(service, work):
    service.analyse({"shop/keys.py": KEYS})
    work.clear()
    service.afresh()
    assert work == []


def test_a_long_series_of_edits_keeps_no_more_objects(service):
    def edit(numbers):
        for number in numbers:
            chat = "\n" * number + FILES["shop/chat.py"].replace("answer", f"answer_{number}")
            assert leaks(service.analyse({"shop/chat.py": chat}))
        gc.collect()
        return len(gc.get_objects())

    before = edit(range(5))
    assert edit(range(5, 65)) - before < 60


def test_only_a_few_projects_stay_in_memory(service):
    for number in range(pipeline.MOST_REMEMBERED + 2):
        service.write({"cachelint.toml": f'exclude = ["{number}"]'})
        service.analyse()
    assert len(pipeline._remembered) == pipeline.MOST_REMEMBERED


def test_an_interrupted_call_spoils_nothing(service):
    def interrupt(done, total):
        raise KeyboardInterrupt

    service.analyse()
    service.write({"shop/keys.py": "\n" + SCOPED_KEYS})
    with pytest.raises(KeyboardInterrupt):
        service.analyse(progress=interrupt)
    assert gc.isenabled()
    assert_as_uncached(service.analyse(), service.uncached())


def test_small_changes_to_a_large_project_are_saved_together(service, monkeypatch):
    service.write({f"shop/plain_{n}.py": f"NUMBER = {n}\n" for n in range(20)})
    service.afresh()
    monkeypatch.setattr(incremental, "SAVED_PER_REDONE", 2)

    def saved():
        return [data for name, data in sorted(service.cached_files().items()) if name.startswith("index")]

    before = saved()
    service.write({"shop/keys.py": f"\n\n{KEYS}"})
    assert_as_uncached(service.afresh(), service.uncached())
    assert saved() == before
    service.write({f"shop/plain_{n}.py": "NUMBER = None\n" for n in range(20)})
    assert_as_uncached(service.afresh(), service.uncached())
    assert saved() != before
