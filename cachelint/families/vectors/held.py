"""What a filter or a name holds a search to, and how those of its parts and branches combine."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachelint.families.vectors.facts import PRINCIPALS, RESOURCE
from cachelint.families.vectors.identities import Source
from cachelint.flow.values import Value

OPTIONAL = "is left out when there is none"
UNRESTRICTED = "is None for a caller who may see everything"
ALTERNATIVE = "is only one side of an `or`"
ONE_PART = "is missing from one part of a hybrid search"
ONLY_SCORES = "is in a `should` beside a `must` or `filter`, where it only adds to the score"
AFTER_AND = "follows Python's `and`, which keeps only the first of two SQL comparisons"
WILDCARD = "is followed by `*`, which also matches every longer id"
NOT_PASSED = "is not passed by the caller"
REPLACED = "can be replaced by an entry of"


class Mark(NamedTuple):
    """One input, and what it stands for where it is used."""

    source: Source
    kind: str
    field: str = ""
    gap: str = ""
    """Why it may not hold."""
    listed: bool = False

    @property
    def is_whole_filter(self) -> bool:
        """It stands where a condition belongs, so it may be any."""
        return not (self.field or self.kind or self.source.client)


class Held(NamedTuple):
    marks: tuple[Mark, ...] = ()
    public: bool = False
    """It asks for entries that are marked as open to all, or that have no owner, or for none."""
    fixed_owner: bool = False
    """It asks for the entries of an owner that is named by a constant."""
    fixed_fields: frozenset[str] = frozenset()
    """Those that it compares with a constant."""

    @property
    def firm(self) -> list[Mark]:
        """The scopes that hold on every path."""
        return [mark for mark in self.marks if mark.kind and not mark.gap]

    @property
    def may_be_safe(self) -> bool:
        return self.public or self.fixed_owner or any(m.is_whole_filter and not m.gap for m in self.marks)

    def loosened(self, gap: str) -> "Held":
        return Held(tuple(mark._replace(gap=mark.gap or gap) for mark in self.marks))

    def placed(self, part: Value) -> "Held":
        """With `part` as the place of each gap that has none yet."""
        marks = (
            m._replace(source=m.source._replace(lost_at=part)) if m.gap and not m.source.lost_at else m
            for m in self.marks
        )
        return self._replace(marks=tuple(marks))

    def without(self, field: str | None) -> "Held":
        return self._replace(marks=tuple(mark for mark in self.marks if not field or mark.field != field))

    def insisted_on(self) -> "Held":
        """Once a test has turned away callers for whom it is empty, one of its optional parts is there."""
        kinds = {mark.kind for mark in self.marks if mark.gap == OPTIONAL}
        is_single = len({mark.source.label for mark in self.marks}) == 1
        weakest = {""} if "" in kinds and not is_single else {RESOURCE} if RESOURCE in kinds else kinds
        marks = (m._replace(gap="") if m.gap == OPTIONAL and m.kind in weakest else m for m in self.marks)
        return self._replace(
            marks=tuple(
                m._replace(source=m.source._replace(nullable=m.source.nullable and not is_single))
                for m in marks
            )
        )


def all_of(parts: Iterable[Held]) -> Held:
    found = list(parts)
    marks: dict[object, Mark] = {}
    for mark in (mark for part in found for mark in part.marks):
        marks.setdefault((mark.source.label, *mark[1:]), mark)
    return Held(
        tuple(marks.values()),
        any(part.public for part in found),
        any(part.fixed_owner for part in found),
        frozenset(field for part in found for field in part.fixed_fields),
    )


def one_of(options: Sequence[Held], gap: str) -> Held:
    """Entries that pass any one of the options are returned, so a scope counts only if each has one."""
    whole = all_of(options)
    deciding = [option for option in options if option.firm or not option.may_be_safe]
    if not deciding:
        return whole._replace(public=all(option.public for option in options))
    held = [{mark.source.label for mark in option.marks if not mark.gap} for option in deciding]
    kept = set.intersection(*held)
    if all(option.firm for option in deciding) and not any(mark.source.label in kept for mark in whole.firm):
        # Each has a scope of its own, and the weakest decides: a resource, or one that the client names.
        are_owners = all(any(mark.kind in PRINCIPALS for mark in option.firm) for option in deciding)
        sent = [option for option in deciding if are_owners and all(m.source.client for m in option.firm)]
        weakest = all_of(sent).firm or whole.firm
        kept |= {mark.source.label for mark in weakest if (mark.kind in PRINCIPALS) == are_owners}
    return Held(tuple(m if m.source.label in kept else m._replace(gap=m.gap or gap) for m in whole.marks))
