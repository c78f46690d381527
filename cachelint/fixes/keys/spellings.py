"""Searches of the project's text for a key."""

import ast
import re
from collections.abc import Iterator, Sequence

from cachelint.fixes.keys.shapes import HOLE
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.syntax import text_of


def strings_with(code: Code, word: str, shape: str) -> Iterator[ast.Constant]:
    """The strings in which a word stands as it would in some spelling of the key, or in a pattern for it."""
    before, _, after = shape.partition(word)
    lead = re.escape(before[-1:].strip(HOLE) + "}:*sd\"'")
    tail = re.escape(after[:1].strip(HOLE) + "{%*\"'")
    pattern = re.compile(f"[{lead}]{re.escape(word)}[{tail}]")
    for module in code.modules_with(word, f"(?:[{lead}]{{}}[{tail}])(?<![\"']{{}}[\"'])"):
        for node in module.strings:
            if (text := text_of(node)) != word and pattern.search(f"'{text}'"):
                yield node


def check_deployment(code: Code, shapes: Sequence[str]) -> None:
    """An ACL's `~summary:*`, or a script that clears the cache."""
    for lead in filter(None, (shape.partition(HOLE)[0] for shape in shapes)):
        rest = "" if lead[-1].isalnum() else r"[^\s\"']*"
        pattern = re.compile(rf"(?<![\w-]){re.escape(lead)}{rest}\*".encode())
        for path in code.project.deployment_files:
            if pattern.search(code.read(path)):
                raise Unsure(f"{path} has a pattern for `{lead}`, which would no longer match the key")
