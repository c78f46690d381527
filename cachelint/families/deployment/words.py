"""Text that remembers where each character came from, through quoting, folding and embedding."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from cachelint.findings import Span


class Unreadable(Exception):
    """The text is the cause, worded for the user."""


class Document:
    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def span(self, start: int, end: int) -> Span:
        first, last = bisect_right(self._line_starts, start), bisect_right(self._line_starts, end)
        column, end_column = start - self._line_starts[first - 1], end - self._line_starts[last - 1]
        return Span(self._path, first, column + 1, last, end_column + 1)


@dataclass(frozen=True)
class Word:
    """An argument, a value or a whole file. Built from text and span alone, its parts share that span."""

    text: str
    span: Span
    document: Document | None = field(default=None, compare=False, repr=False)
    offsets: Sequence[int] = field(default=(), compare=False, repr=False)

    @classmethod
    def of_file(cls, path: str, text: str) -> "Word":
        document = Document(path, text)
        return cls(text, document.span(0, len(text)), document, range(len(text)))

    def part(self, start: int, end: int | None = None) -> "Word":
        return self._at(self.text[start:end], self.offsets[start:end])

    def derive(self, text: str, sources: Sequence[int]) -> "Word":
        """`text`, each character of which stands for the one at that index here."""
        return self._at(text, [self.offsets[index] for index in sources] if self.document else ())

    def masked(self, text: str) -> "Word":
        """Other text of the same length in the same place."""
        return Word(text, self.span, self.document, self.offsets)

    def find_all(self, pattern: str | re.Pattern[str]) -> list["Word"]:
        return [self.part(*match.span()) for match in re.finditer(pattern, self.text)]

    def locate(self, texts: Iterable[str], start: int = 0) -> Iterator["Word"]:
        """Places texts that a parser made from this one by dropping characters or changing white space."""
        for text in texts:
            sources = []
            for character in text:
                found = -1 if character.isspace() else self.text.find(character, start)
                sources.append(max(found, start - 1, 0))
                start = max(found + 1, start)
            yield self.derive(text, sources)

    def _at(self, text: str, offsets: Sequence[int]) -> "Word":
        if self.document is None or not offsets:
            return Word(text, self.span)
        return Word(text, self.document.span(offsets[0], offsets[-1] + 1), self.document, offsets)


def through(first: Span, last: Span) -> Span:
    """From one span to another, or the first alone where a variable put the second elsewhere."""
    if first.path != last.path or last < first:
        return first
    return first._replace(end_line=last.end_line, end_column=last.end_column)


def base_name(path: str) -> str:
    return path.rpartition("/")[2]
