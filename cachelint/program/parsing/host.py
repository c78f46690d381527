"""The running interpreter's own parser."""

import ast
import warnings

TOO_DEEP = "the code is nested too deeply to parse"


class ParseError(Exception):
    """Source that cannot be read; the text is the cause, worded for the user."""


class OutOfResources(ParseError):
    """The cause may lie with the machine, so another run should try again."""


def host_parse(source: str | bytes) -> ast.Module:
    """Raises `SyntaxError` only where newer syntax could be the cause."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except RecursionError:
        raise ParseError(TOO_DEEP) from None
    except MemoryError:  # Also how the parser reports that its own stack is full.
        raise OutOfResources(f"{TOO_DEEP}, or too large") from None
    except ValueError as error:
        raise ParseError(f"not Python source: {error}") from None


def host_accepts(source: str | bytes) -> bool:
    try:
        host_parse(source)
    except SyntaxError:
        return False
    return True


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
