"""A project's inventory entries, as the lock and the reports take them."""

import hashlib
import re
import string
from collections.abc import Container
from dataclasses import replace

from cachelint.findings import InventoryEntry, Use

ID_ALPHABET = string.digits + string.ascii_lowercase
_ID_LENGTH = 8
_LONGEST_KEY = 160
_FIELD = re.compile(r"\{[^{}]*\}")


def with_a_use(entry: InventoryEntry) -> InventoryEntry:
    own = Use("read", entry.span, entry.symbol, entry.key, entry.inputs)
    return entry if entry.uses else replace(entry, uses=(own,))


def shape(key: str) -> str:
    """The constant text of a key, which is the same whatever its inputs are called."""
    return _FIELD.sub("{}", key)


def short_key(key: str) -> str:
    """For a person to read: a hash of a whole request can have a hundred inputs."""
    return key if len(key) <= _LONGEST_KEY else f"{key[: _LONGEST_KEY - 40]} ... {key[-35:]}"


def new_id(entry: InventoryEntry, taken: Container[str]) -> str:
    """Unchanged when lines move or variables are renamed."""
    seed = "\0".join((entry.category, entry.span.path, entry.symbol, shape(entry.key)))
    while True:
        digest = hashlib.sha256(seed.encode(errors="surrogatepass")).digest()
        seed = "".join(ID_ALPHABET[byte % len(ID_ALPHABET)] for byte in digest[:_ID_LENGTH])
        if seed not in taken:
            return seed
