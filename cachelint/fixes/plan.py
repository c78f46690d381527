"""A fix in outline. Plans are made with `ast`, which costs far less than the rewrite itself."""

from dataclasses import dataclass
from typing import NamedTuple

from cachelint.findings import Span

ORIGINAL = "__original__"
"""Stands for the old expression in the code of a `Substitute`."""

COLD_CACHES = "Caches start cold, and old entries stay until they expire."
NEEDS_SECRET = (
    "Set CACHE_SCOPE_SECRET to the same 32 or more bytes in every process (`openssl rand -hex 32`); "
    "the fixed code raises an error without it."
)


class Unsure(Exception):
    """The fix is not certain. The text is the reason, as a clause."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason)
        self.advice = advice


class Abandoned(Exception):
    """The code that a fix needs cannot be read. Unlike after `Unsure`, no planner may try another way."""


class TooMuchCode(Abandoned):
    pass


class Substitute(NamedTuple):
    span: Span
    code: str


class SetMembers(NamedTuple):
    """Makes these the last keywords of a call, or the last entries of a dict, in place of any namesakes.

    A list's new element has no name.
    """

    span: Span
    members: tuple[tuple[str, str], ...]
    dropped: tuple[str, ...] = ()


class RemoveMember(NamedTuple):
    """Of a call's arguments in the order written, or of a dict, list, set or tuple."""

    span: Span
    position: int


class Retype(NamedTuple):
    """For what is no expression: a name in a signature, or whole lines."""

    span: Span
    text: str


Change = Substitute | SetMembers | RemoveMember | Retype


class Import(NamedTuple):
    path: str
    statement: str


@dataclass(frozen=True, eq=False)
class Plan:
    title: str
    changes: tuple[Change, ...]
    imports: tuple[Import, ...] = ()
    helpers: tuple[str, ...] = ()
    """The paths at which to create the key builder's module."""
    unsafe: str = ""
    notes: tuple[str, ...] = ()
    claims: tuple[Span, ...] = ()
    """Code that it does not change, but that no other fix may change or claim at the same time."""

    @property
    def spans(self) -> list[Span]:
        return [*(change.span for change in self.changes), *self.claims]
