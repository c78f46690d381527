"""Parse with the interpreter, and lower newer syntax only when it refuses."""

import ast
from typing import NamedTuple

from cachelint.program.parsing.host import TOO_DEEP, ParseError, host_parse, line_at


class Parsed(NamedTuple):
    tree: ast.Module
    text: str
    """What `tree` was parsed from: the input, or its lowered form with the same line numbers."""


def parse(text: str) -> Parsed:
    if "\0" in text:
        line = line_at(text, text.index("\0"))
        raise ParseError(f"line {line} holds a NUL character: the file is binary or UTF-16")
    try:
        return Parsed(host_parse(text), text)
    except SyntaxError as error:
        refusal = error

    from cachelint.program.parsing.fstrings import lower_strings
    from cachelint.program.parsing.statements import lower_statements

    try:
        lowered = lower_statements(lower_strings(text))
        if lowered != text:
            return Parsed(host_parse(lowered), lowered)
    except SyntaxError as error:
        refusal = error
    except RecursionError:
        raise ParseError(TOO_DEEP) from None
    raise ParseError(f"syntax error on line {refusal.lineno or 1}: {refusal.msg}")
