"""Plans to edits and to new file contents, which are checked for syntax and undefined names."""

import codecs
import re
import tokenize
import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachelint.fixes.editing.imports import import_edits
from cachelint.fixes.editing.rewrite import edits_for
from cachelint.fixes.helper import helper_source
from cachelint.fixes.plan import Plan, Unsure
from cachelint.fixes.results import Edit, NewFile
from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import Module
from cachelint.program.parsing import ParseError

_LINE_END = re.compile(r"\r\n?|\n")


class Rendered(NamedTuple):
    edits: tuple[Edit, ...]
    created: tuple[NewFile, ...]
    contents: dict[str, bytes]
    """Of every file that is changed or created."""


def render(code: Code, plans: Sequence[Plan]) -> Rendered:
    """The plans must not collide."""
    changes = list(dict.fromkeys(change for plan in plans for change in plan.changes))
    imports = {each for plan in plans for each in plan.imports}
    helpers = sorted({path for plan in plans for path in plan.helpers})
    created = tuple(NewFile(path, helper_source()) for path in helpers)
    contents = {path: text.encode() for path, text in created}
    edits: list[Edit] = []
    for path in sorted({change.span.path for change in changes}):
        module = code.module(path)
        own = [change for change in changes if change.span.path == path]
        statements = (each.statement for each in imports if each.path == path)
        found = [
            *import_edits(code, module, statements, min(change.span.line for change in own)),
            *(edit for change in own for edit in edits_for(module, change)),
        ]
        merged, contents[path] = _spliced(path, code.read(path), found)
        _check(module, contents[path])
        edits += merged
    return Rendered(tuple(edits), created, contents)


def _spliced(path: str, data: bytes, edits: Iterable[Edit]) -> tuple[list[Edit], bytes]:
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    encoding = "utf-8" if bom else _encoding(data)
    text = data[len(bom) :].decode(encoding, "surrogateescape")
    if bom + text.encode(encoding, "surrogateescape") != data:
        raise Unsure(f"{path} would not be the same after decoding and encoding it as {encoding}")
    ends = list(_LINE_END.finditer(text))
    starts = [0, *(match.end() for match in ends), len(text)]
    merged: list[Edit] = []
    pieces, done = [], 0
    for span, added in sorted(edits, key=lambda edit: edit.span):
        first, last = starts[span.line - 1] + span.column - 1, starts[span.end_line - 1] + span.end_column - 1
        if first < done:
            raise Unsure(f"two changes overlap at {path}:{span.line}")
        added = added.replace("\n", ends[min(span.line, len(ends)) - 1][0] if ends else "\n")
        pieces += [text[done:first], added]
        if merged and first == done:
            earlier = merged.pop()
            span, added = (
                span._replace(line=earlier.span.line, column=earlier.span.column),
                earlier.text + added,
            )
        merged.append(Edit(span, added))
        done = last
    try:
        return merged, bom + "".join([*pieces, text[done:]]).encode(encoding, "surrogateescape")
    except UnicodeError:
        raise Unsure(f"the new code cannot be written in {encoding}, the encoding of {path}") from None


def _encoding(data: bytes) -> str:
    opening = [line.decode("ascii", "ignore").encode() + b"\n" for line in data.splitlines()[:2]]
    return tokenize.detect_encoding(iter([*opening, b""]).__next__)[0]


def _check(before: Module, data: bytes) -> None:
    try:
        after = Module(before.path, data)
    except ParseError as error:
        raise Unsure(f"{before.path} would no longer parse ({error})") from None
    if not _compiles(after) and _compiles(before):
        raise Unsure(f"{before.path} would no longer compile")
    if unbound := scopes.undefined_names(after.tree) - scopes.undefined_names(before.tree):
        raise Unsure(f"`{min(unbound)}` would be undefined in {before.path}")


def _compiles(module: Module) -> bool:
    """The compiler refuses more than the parser does, such as a repeated keyword. Nothing is run."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(module.text, "<fixed>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
