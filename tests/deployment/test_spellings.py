"""Every deployment fixture gives its expected findings, however the files were saved."""

import re
from pathlib import Path

import pytest

from cachelint.checks.deployment import check
from cachelint.project.deployment_names import is_deployment_file

KINDS = sorted((Path(__file__).parents[2] / "fixtures" / "deployment").iterdir())
SPELLINGS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "no final newline": lambda text: text.rstrip().encode(),
    "latin-1 comment": lambda text: text.encode() + b"# caf\xe9\n",
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("folder", KINDS, ids=lambda folder: folder.name)
def test_fixture(folder, spell, facts_of):
    texts = {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file()}
    expected = [
        (path, number + bool(mark[1]), mark[2])
        for path, text in texts.items()
        for number, line in enumerate(text.split("\n"), 1)
        if (mark := re.search(r"# expect(-next)?: (\w+)", line))
    ]
    facts = facts_of({path: spell(text) for path, text in texts.items()})
    assert all(map(is_deployment_file, texts))
    assert facts.errors == ()
    assert [(f.span.path, f.span.line, f.code) for f in check(facts, strict=False)] == sorted(expected)
