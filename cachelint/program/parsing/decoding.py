"""Bytes to text, as the import system reads them."""

from importlib.util import decode_source

from cachelint.program.parsing.host import ParseError


def decode(data: bytes) -> str:
    """Honours a BOM and a coding comment, and ends every line with a line feed."""
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise ParseError(f"cannot be decoded ({error}); save it as UTF-8") from None
