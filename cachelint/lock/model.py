"""What a lock holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cachelint.findings import Input


class Site(NamedTuple):
    """One read or write, without its line."""

    path: str
    symbol: str
    key: str
    inputs: tuple[Input, ...]
    parameters: tuple[str, ...]
    """The function's, if an input starts at one. They tell a renamed parameter from a removed one."""
    action: str
    call: str
    """What the function calls or indexes, as `cache.get`. If that stays, the cache is not gone."""


class Note(NamedTuple):
    """A person's review of an unresolved entry, or their acceptance of lost inputs."""

    reason: str
    by: str
    date: str
    lost: tuple[str, ...] = ()
    lapsed: bool = False


@dataclass(frozen=True)
class Entry:
    category: str
    store: str
    verdict: str
    sites: tuple[Site, ...]
    """Sorted. Two equal searches in one function are two sites, since either can lose its filter."""
    review: Note | None = None
    accepted: tuple[Note, ...] = ()


Lock = Mapping[str, Entry]
"""By id."""
