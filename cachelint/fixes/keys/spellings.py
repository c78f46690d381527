"""Searches of the project's text for a key."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence

from cachelint.fixes.keys.routes import End, Routes
from cachelint.fixes.keys.shapes import HOLE, ByShape
from cachelint.fixes.source.syntax import parent, text_of
from cachelint.flow.values import Value

Spelling = tuple[ast.expr, End]
"""A string, and a place where its text ends up."""


class Spellings:
    def __init__(self, routes: Routes) -> None:
        self._code = routes.flow.code
        self._routes = routes
        self._known: dict[tuple[str, str, str], ByShape[Spelling]] = {}

    def of(self, values: Iterable[Value], shapes: Sequence[str], is_shared: bool) -> list[Spelling]:
        """The strings that give a key its rarest word. With `is_shared`, also their likes in other code."""
        speller = self._routes.speller()
        for value in values:
            speller.shapes(value)
        own = {n: text for n, text in speller.literals.items() if isinstance(n, ast.expr) and parent(n)}
        runs = {run.strip("_") for text in own.values() for run in re.findall(r"\w+", text)}
        found: list[Spelling] = []
        for shape in shapes:
            words = sorted(run for run in runs if run and run in shape)
            if word := min(
                words, key=lambda each: (len(self._code.files_with(each)), -len(each)), default=""
            ):
                found += ((n, end) for n, text in own.items() if word in text for end in self._routes.ends(n))
                found += self._with(word, shape).near([shape]) if is_shared else ()
        return list(dict.fromkeys(found))

    def _with(self, word: str, shape: str) -> ByShape[Spelling]:
        before, _, after = shape.partition(word)
        memo = before[-1:].strip(HOLE), word, after[:1].strip(HOLE)
        if memo not in self._known:
            # Where the tracer has lost the word on the way, the text could be any key's.
            self._known[memo] = ByShape(
                ((node, end), [each for each in shapes if word in each] or [HOLE])
                for node in self._strings(*memo)
                for end in self._routes.ends(node)
                for shapes in [self._routes.shapes_at(end.node, end.hops)]
            )
        return self._known[memo]

    def _strings(self, before: str, word: str, after: str) -> Iterator[ast.Constant]:
        """Those in which a word stands as it would in some spelling of the key, or in a pattern for it."""
        lead, tail = re.escape(before + "}:*sd\"'"), re.escape(after + "{%*\"'")
        pattern = re.compile(f"[{lead}]{re.escape(word)}[{tail}]")
        for module in self._code.modules_with(word, f"(?:[{lead}]{{}}[{tail}])(?<![\"']{{}}[\"'])"):
            for node in module.strings:
                if (text := text_of(node)) != word and pattern.search(f"'{text}'"):
                    yield node
