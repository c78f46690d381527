"""Masking the source that keys and messages quote, by tracing each stretch to the place it came from."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cachelint.project.secrets import Stretch, find_secrets

SHORTEST = 4
"""A shorter secret cannot be told from other text once it is quoted."""

_LITERAL = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
_PIECE = re.compile(rf"\{{[^{{}}]*\}}|%\w|((?:[^{{}}%]){{{SHORTEST},}})")
_FIELD = re.compile(r"""\{[^{}"']*\}""")
_OUR_LABEL = re.compile(r"\([a-z ]+\)")
"""What stands for a key where there is none to show, such as "(unknown)"."""
_ATTRIBUTE = re.compile(r"[a-z_]+(?:\.[a-z_]+)+")
_NAME = re.compile(r"[^\W\d][\w.]*")
_WORDS = re.compile(r"[A-Za-z_. -]+|\w{,7}")
"""Text that could be ours, or the name of something."""


@dataclass
class Origins:
    secret: set[str] = field(default_factory=set)
    """What stands at the positions that hold a secret."""
    plain: set[str] = field(default_factory=set)
    """Literals and names that stand at other positions."""

    def add(self, source: str, masked: str, stretches: Iterable[Stretch]) -> None:
        self.secret.update(source[start:end] for start, end in stretches if end - start >= SHORTEST)
        self.plain.update(masked[start:end] for start, end in literal_pieces(masked))
        self.plain.update(_NAME.findall(_LITERAL.sub(" ", masked)))

    def __or__(self, other: "Origins") -> "Origins":
        return Origins(self.secret | other.secret, self.plain | other.plain)

    def sentence(self, text: str) -> str:
        """Code stands between backticks. The words around it are ours, and stay."""
        parts = text.split("`")
        return "`".join(self._quoted(part) if n % 2 else self._prose(part) for n, part in enumerate(parts))

    def code(self, text: str) -> str:
        """An expression, or a key with `{}` around each input."""
        if _OUR_LABEL.fullmatch(text):
            return text
        stretches = list(find_secrets(text, is_python=True))
        for secret in self.secret:
            stretches += (each for each in _occurrences(secret, text) if not self._is_plain(text, *each))
        return star(text, stretches)

    def _quoted(self, text: str) -> str:
        is_attribute = _ATTRIBUTE.fullmatch(text) and text not in self.secret
        return text if is_attribute else self.code(text)

    def _prose(self, text: str) -> str:
        def is_quoted(start: int, end: int) -> bool:
            return bool(_LITERAL.fullmatch(text[start - 1 : end + 1]))

        found = (each for secret in self.secret for each in _occurrences(secret, text))
        return star(text, [(a, b) for a, b in found if is_quoted(a, b) or not _WORDS.fullmatch(text[a:b])])

    def _is_plain(self, text: str, start: int, end: int) -> bool:
        """Whether a stretch that reads like a secret is an input's name, or part of a plain literal."""
        stretch = text[start:end]
        is_word = _WORDS.fullmatch(stretch)
        covers = [match.span() for match in _FIELD.finditer(text)] if is_word else []
        for plain in self.plain:
            if stretch in plain and (is_word or stretch != plain):
                covers += _occurrences(plain, text)
        return any(left <= start and end <= right for left, right in covers)


def literal_pieces(source: str) -> Iterator[Stretch]:
    """Each string literal on one line, and the constant parts of one that is a template."""
    for literal in _LITERAL.finditer(source):
        start, end = literal.start() + 1, literal.end() - 1
        if end - start >= SHORTEST:
            yield start, end
            if "{" in literal[0] or "%" in literal[0]:
                yield from (piece.span(1) for piece in _PIECE.finditer(source, start, end) if piece[1])


def star(text: str, stretches: Iterable[Stretch]) -> str:
    characters = list(text)
    for start, end in stretches:
        characters[start:end] = ["\n" if character == "\n" else "*" for character in text[start:end]]
    return "".join(characters)


def _occurrences(part: str, text: str) -> list[Stretch]:
    """A word is not found inside a longer word; anything else is found wherever it stands."""
    if part not in text:
        return []
    pattern = rf"(?<![^\W_]){re.escape(part)}(?![^\W_])" if part.isalpha() else re.escape(part)
    return [match.span() for match in re.finditer(pattern, text)]
