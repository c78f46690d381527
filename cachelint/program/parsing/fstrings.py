"""Rewrite t-strings and PEP 701 f-strings as f-strings that Python 3.11 reads.

Every field survives on its line. Columns move only after an outer quote that had to be tripled.
A string inside a field can hold no backslash and no enclosing quote, so those characters give way
to look-alikes; spaces outside the string make up the width.
"""

import codecs
import re
import warnings
from collections.abc import Iterator, Sequence

from cachelint.program.parsing.host import host_accepts
from cachelint.program.parsing.literals import Comment, Field, Literal, blank, scan

_T_TO_F = str.maketrans("tT", "fF")
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32)}
_QUOTE_LOOK_ALIKES = {ord("'"): 0x2019, ord('"'): 0x201D, ord("\\"): 0x29F5}
_BRACE_LOOK_ALIKES = {ord("{"): 0xFF5B, ord("}"): 0xFF5D}
_ESCAPE = re.compile(r"\\(?:N\{[\w -]*\}|x\w{2}|u\w{4}|U\w{8}|[0-7]{1,3}|[^{}\n])")


def lower_strings(text: str) -> str:
    pieces = []
    position = 0
    for found in scan(text):
        if isinstance(found, Literal) and found.interpolates:
            pieces += [text[position : found.start], _outermost(text, found)]
            position = found.end
    return "".join([*pieces, text[position:]])


def _outermost(text: str, literal: Literal) -> str:
    prefix = literal.prefix.translate(_T_TO_F)
    unchanged = prefix + text[literal.start + len(prefix) : literal.end]
    if host_accepts(unchanged):
        return unchanged
    quote = literal.quote
    if _height(literal) > 2 or any("\n" in text[field.start : field.end] for field in literal.fields):
        quote = quote[0] * 3
    other = "'" if quote[0] == '"' else '"'
    spare = [other, quote[0]] if len(quote) == 3 else [other]
    return prefix + quote + _body(text, *literal.body, literal.fields, spare, inside=None) + quote


def _all_fields(fields: Sequence[Field]) -> Iterator[Field]:
    for field in fields:
        yield field
        yield from _all_fields(field.spec_fields)


def _height(literal: Literal) -> int:
    nested = (item for field in _all_fields(literal.fields) for item in field.inner)
    return 1 + max((_height(item) for item in nested if isinstance(item, Literal)), default=0)


def _body(
    text: str, start: int, end: int, fields: Sequence[Field], spare: list[str], inside: Literal | None
) -> str:
    """Text and fields; `inside` is their literal if that is itself in a field. `spare` are unused quotes."""
    pieces = []
    for field in fields:
        before = _without_escapes(text[start : field.start], inside)
        padding = " " * (field.start - start - len(before))
        expression = _expression(text, field, spare)
        conversion = text[field.expression_end : field.conversion_end]
        spec = _body(text, field.conversion_end, field.end - 1, field.spec_fields, spare, inside)
        # Before 3.12 nothing may stand between a conversion and what follows it.
        pieces += [before, "{", padding, expression, blank(conversion[2:]), conversion[:2], spec, "}"]
        start = field.end
    return "".join([*pieces, _without_escapes(text[start:end], inside)])


def _expression(text: str, field: Field, spare: list[str]) -> str:
    pieces = []
    position = field.start + 1
    for item in field.inner:
        lowered = " " * (item.end - item.start) if isinstance(item, Comment) else _nested(text, item, spare)
        pieces += [text[position : item.start], lowered]
        position = item.end
    return "".join([*pieces, text[position : field.expression_end]]).replace("\\\n", " \n")


def _nested(text: str, literal: Literal, spare: list[str]) -> str:
    source = text[literal.start : literal.end]
    if not spare or ("\n" in source and len(spare) == 1):
        return _fields_as_tuple(text, literal)
    quote = spare[0] * (3 if "\n" in source else 1)
    body = _body(text, *literal.body, literal.fields, spare[1:], inside=literal)
    indent = " " * (len(literal.quote) - len(quote))
    return (indent + literal.prefix.translate(_T_TO_F) + quote + body + quote).ljust(len(source))


def _fields_as_tuple(text: str, literal: Literal) -> str:
    """With no kind of quote left, the text goes and what flows into it stays."""
    pieces = ["("]
    position = literal.start + 1
    for field in _all_fields(literal.fields):
        expression = re.sub(r"=(?=\s*$)", " ", _expression(text, field, []))
        pieces += [blank(text[position : field.start + 1]), expression, ","]
        position = field.expression_end + 1
    return "".join([*pieces, blank(text[position : literal.end - 1]), ")"])


def _without_escapes(piece: str, literal: Literal | None) -> str:
    if literal is None:
        return piece
    if "r" not in literal.prefix.lower():
        piece = _ESCAPE.sub(_unescaped, piece)
    piece = piece.translate(_QUOTE_LOOK_ALIKES)
    return piece.encode("ascii", "replace").decode() if "b" in literal.prefix.lower() else piece


def _unescaped(escape: re.Match[str]) -> str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = codecs.decode(escape[0].encode("ascii"), "unicode_escape")
    except UnicodeError:
        return escape[0]
    value = value.translate(_CONTROL_PICTURES | _BRACE_LOOK_ALIKES)
    return value if value.isprintable() else "\N{REPLACEMENT CHARACTER}"
