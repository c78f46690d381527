"""The addresses that environment variables are set to, in `.env` files and containers."""

import io
import re
from collections.abc import Iterator, Mapping

from dotenv.parser import parse_stream

from cachelint.families.deployment.facts import Endpoint
from cachelint.families.deployment.templates import interpolate
from cachelint.families.deployment.words import Word

_URL = re.compile(r"https?://(?:[^/@\s]*@)?(?P<host>[\w.-]+)(?::(?P<port>\d{1,5}))?(?![^/\s])")


def variables(source: Word) -> dict[str, Word]:
    """Of a `.env` file. Each value is placed at its name, so that no span covers a password."""
    found: dict[str, Word] = {}
    start = 0
    for binding in parse_stream(io.StringIO(source.text)):
        written = binding.original.string
        if binding.key and binding.value is not None:
            offset = start + written.find(binding.key)
            name = source.part(offset, offset + len(binding.key))
            found[binding.key] = Word(interpolate(Word(binding.value, name.span), found).text, name.span)
        start += len(written)
    return found


def endpoints(environment: Mapping[str, Word]) -> Iterator[Endpoint]:
    for name, value in environment.items():
        if found := endpoint(name, value):
            yield found


def endpoint(name: str, value: Word) -> Endpoint | None:
    url = _URL.match(value.text)
    return url and Endpoint(name, url["host"].lower(), int(url["port"]) if url["port"] else None, value.span)
