"""Python source to `ast` trees, also where its syntax is newer than the running interpreter."""

from cachelint.program.parsing.decoding import decode
from cachelint.program.parsing.host import OutOfResources, ParseError
from cachelint.program.parsing.parser import Parsed, parse

__all__ = ["OutOfResources", "ParseError", "Parsed", "decode", "parse"]
