"""Where string literals and comments lie, by the rules of PEP 701 and PEP 750.

LibCST 1.10 is of no use here: it refuses adjacent t-strings and named escapes in f-strings,
and loses the space in `{value!r }`, which would move every later column.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_OPENING = r"""(?:(?<!\w)(?P<prefix>(?i:[rbuft]|r[bft]|[bft]r)))?(?P<quote>'''|\"""|'|")"""
_IN_CODE = re.compile(rf"(?=[#'\"rbuftRBUFT])(?:#.*|{_OPENING})")
_IN_FIELD = re.compile(rf"#.*|{_OPENING}|!=|[][(){{}}!:]")
_IN_TEXT = re.compile(r"""\\N\{[\w -]*\}|\\[^{}]|[{}'"\n]""")
_PLAIN_REST = {
    quote: re.compile(rf"(?:[^\\{quote[0]}{stop}]++|\\.|(?!{quote}){quote[0]})*+{quote}", re.DOTALL)
    for quote, stop in [("'", r"\n"), ('"', r"\n"), ("'''", ""), ('"""', "")]
}
_CONVERSION = re.compile(r"!\w*(?:\s|#.*)*")


class Unterminated(Exception):
    pass


@dataclass(frozen=True)
class Comment:
    start: int
    end: int


@dataclass(frozen=True)
class Field:
    """A replacement field, braces included."""

    start: int
    expression_end: int
    conversion_end: int
    end: int
    inner: "tuple[Literal | Comment, ...]"
    """The strings and comments of the expression."""
    spec_fields: "tuple[Field, ...]"


@dataclass(frozen=True)
class Literal:
    start: int
    end: int
    prefix: str
    quote: str
    fields: tuple[Field, ...] = ()

    @property
    def body(self) -> tuple[int, int]:
        return self.start + len(self.prefix) + len(self.quote), self.end - len(self.quote)

    @property
    def interpolates(self) -> bool:
        return _interpolates(self.prefix)


def scan(text: str) -> Iterator[Literal | Comment]:
    """The outermost literals and comments, up to the first literal that does not end."""
    position = 0
    while opening := _IN_CODE.search(text, position):
        try:
            found = _literal(text, opening) if opening["quote"] else Comment(*opening.span())
        except Unterminated:
            return
        yield found
        position = found.end


def blank(text: str) -> str:
    """Spaces in place of all but the line breaks."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _interpolates(prefix: str) -> bool:
    return bool(prefix.strip("rbuRBU"))


def _literal(text: str, opening: re.Match[str]) -> Literal:
    prefix, quote = opening["prefix"] or "", opening["quote"]
    if _interpolates(prefix):
        fields, end = _text(text, opening.end(), prefix, quote, in_spec=False)
        return Literal(opening.start(), end, prefix, quote, fields)
    if rest := _PLAIN_REST[quote].match(text, opening.end()):
        return Literal(opening.start(), rest.end(), prefix, quote)
    raise Unterminated


def _text(text: str, position: int, prefix: str, quote: str, in_spec: bool) -> tuple[tuple[Field, ...], int]:
    """The fields up to the closing quote, or up to the brace that closes a format specification."""
    fields = []
    while mark := _IN_TEXT.search(text, position):
        position = mark.end()
        if mark[0].startswith("\\N") and "r" in prefix.lower():
            position = mark.start() + 2
        elif mark[0] == "{" and not in_spec and text.startswith("{", position):
            position += 1
        elif mark[0] == "{":
            fields.append(_field(text, mark.start(), prefix, quote))
            position = fields[-1].end
        elif mark[0] == "}" and in_spec:
            return tuple(fields), position
        elif text.startswith(quote, mark.start()) and not in_spec:
            return tuple(fields), mark.start() + len(quote)
        elif mark[0] == "\n" and len(quote) == 1 and not in_spec:
            break
    raise Unterminated


def _field(text: str, start: int, prefix: str, quote: str) -> Field:
    inner: list[Literal | Comment] = []
    depth = 0
    position = start + 1
    while mark := _IN_FIELD.search(text, position):
        position = mark.end()
        if mark["quote"]:
            inner.append(_literal(text, mark))
            position = inner[-1].end
        elif mark[0].startswith("#"):
            inner.append(Comment(*mark.span()))
        elif mark[0] in "([{":
            depth += 1
        elif depth:
            depth -= mark[0] in ")]}"
        elif mark[0] in ("!", ":", "}"):
            conversion = _CONVERSION.match(text, mark.start())
            conversion_end = conversion.end() if conversion else mark.start()
            spec_fields, end = _text(text, conversion_end, prefix, quote, in_spec=True)
            return Field(start, mark.start(), conversion_end, end, tuple(inner), spec_fields)
    raise Unterminated
