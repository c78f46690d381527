"""Find the logical lines whose grammar is too new, and have LibCST lower those alone."""

import re
from collections.abc import Iterator

from cachelint.program.parsing.host import OutOfResources, host_accepts, line_at
from cachelint.program.parsing.literals import Comment, blank, scan
from cachelint.program.parsing.sandbox import SandboxFailure, edits_for

_GAP = r"[ \t\f\\\n]"
_MAY_BE_NEWER = re.compile(
    rf"\b(?:(?:def|class){_GAP}++\w++{_GAP}*+\["
    rf"|type{_GAP}++\w++{_GAP}*+[\[=]"
    rf"|lazy{_GAP}++(?:import|from)\b"
    r"|except\b[^:]{0,2000}?,)"
    r"|[\[({]\s*+\*(?s:.{0,2000}?)\bfor\b"
)
_STRUCTURE = re.compile(r"[][(){}]|\\?\n")
_FIRST_WORD = re.compile(r"\w*")
_BEFORE = {"except": "try:0\n", "finally": "try:0\n", "elif": "if 0:0\n", "else": "if 0:0\n"}


def lower_statements(text: str) -> str:
    code = _without_strings(text)
    if not _MAY_BE_NEWER.search(code):
        return text
    fragments = []
    for start, line in _logical_lines(code):
        if _MAY_BE_NEWER.search(line):
            before, after = _completion(line)
            if not host_accepts(before + line + after):
                fragments.append((start - len(before), start, before + line + after))
    pieces = []
    position = 0
    answers = edits_for([source for *_, source in fragments])
    for origin, first, _ in fragments:
        try:
            edits = next(answers)
        except SandboxFailure as failure:
            raise OutOfResources(f"the statement on line {line_at(text, first)} {failure}") from None
        for start, end, replacement in edits:
            pieces += [text[position : origin + start], replacement]
            position = origin + end
    return "".join([*pieces, text[position:]])


def _without_strings(text: str) -> str:
    """The same offsets, with comments blanked and an empty tuple for each string."""
    pieces = []
    position = 0
    for found in scan(text):
        spaces = blank(text[found.start : found.end])
        pieces += [text[position : found.start]]
        pieces += [spaces if isinstance(found, Comment) else f"({spaces[1:-1]})"]
        position = found.end
    return "".join([*pieces, text[position:]])


def _logical_lines(code: str) -> Iterator[tuple[int, str]]:
    start = depth = 0
    for mark in _STRUCTURE.finditer(code + "\n"):
        if mark[0] in "([{":
            depth += 1
        elif mark[0] in ")]}":
            depth -= 1
        elif mark[0] == "\n" and depth <= 0:
            line = code[start : mark.start()].lstrip(" \t\f\\\n")
            yield mark.start() - len(line), line.rstrip()
            start, depth = mark.end(), 0


def _completion(line: str) -> tuple[str, str]:
    """What must stand before and after a logical line to make a module of it."""
    word = line[: _FIRST_WORD.match(line).end()]  # type: ignore[union-attr]
    after = "0\n" if line.endswith(":") else "\n"
    if word == "try":
        after += "finally:0\n"
    elif word == "match" and line.endswith(":"):
        after = "\n case 0:0\n"
    elif line.startswith("@"):
        after += "def f():0\n"
    return _BEFORE.get(word, ""), after
