import subprocess
import sys
from pathlib import Path

import pytest

from ..workspace import LEAK

FIELD = Path(__file__).parents[2] / "benchmarks" / "field"
SCOPE = 'f"{tenant_id}:" + '
SCOPED = LEAK.replace("(prompt)", "(prompt, tenant_id: int)").replace("key = ", f"key = {SCOPE}")


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


def commit(folder, source):
    (folder / "app.py").write_text(source)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def labels(tmp_path):
    project = tmp_path / "host" / "acme" / "shop"
    project.mkdir(parents=True)
    git(project, "init", "-q")
    leaky, fixed = commit(project, SCOPED.replace(SCOPE, "")), commit(project, SCOPED)
    tables = {
        "projects": ["repo commit accepted", f"acme/shop {fixed} 0"],
        "seeds": [
            "id repo path line column length insert site codes",
            f'unscoped acme/shop app.py 11 11 {len(SCOPE)} "" app.py:12 CL101',
            'harmless acme/shop app.py 11 13 0 "v2:" app.py:12 CL101',
        ],
        "fixes": [
            "repo fix_commit parent_commit path line_in_parent codes",
            f"acme/shop {fixed} {leaky} app.py 11 CL101",
        ],
        "safe_sites": ["repo commit path line", f"acme/shop {leaky} app.py 11"],
    }
    (tmp_path / "labels").mkdir()
    for name, rows in tables.items():
        (tmp_path / "labels" / f"{name}.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    return tmp_path / "labels"


def field(*arguments):
    run = subprocess.run([sys.executable, FIELD, *arguments], capture_output=True, text=True)
    return " ".join((run.stdout + run.stderr).split())


def test_it_fetches_seeds_and_scores(labels, tmp_path):
    output = field(labels, "--host", (tmp_path / "host").as_uri(), "--work", tmp_path / "work", "--details")
    assert "seed harmless: called a pass" in output
    assert "Seeds reported 1 of 2 (50%) called a pass 1 of 2 (50%)" in output
    assert "Published fixes seen 1 of 1" in output
    assert "Safe sites with a false alarm 1 of 1" in output


def test_a_missing_clone_is_named(labels, tmp_path):
    assert "there is no clone of acme/shop" in field(labels, "--clones", tmp_path)


def test_every_label_set_can_be_read():
    assert "no labelled project was chosen" in field("--only", "no such project")
