"""Which of today's reads and writes each locked one has become."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from cachelint.findings import Input
from cachelint.inventory import shape
from cachelint.lock.outline import Outline

_ALIKE = 0.5
"""The share of words that two keys must have in common, where nothing else ties them."""


class Access(NamedTuple):
    """What a locked site and a present use have in common."""

    path: str
    symbol: str
    action: str
    key: str
    inputs: tuple[Input, ...]
    category: str
    store: str
    entry: Hashable
    """Equal for the sites of an entry that has not changed at all."""
    call: Callable[[], str]
    """Asked only to tell like sites apart, as it takes a parse."""

    @property
    def place(self) -> tuple[str, str]:
        return self.path, self.symbol

    @property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"[^\W\d_]{2,}", shape(self.key).replace("(none)", "")))


def pair(before: Sequence[Access], after: Sequence[Access], outline: Outline) -> dict[int, int]:
    """Positions in `before` to positions in `after`. The surest signs are tried first."""
    pairs: dict[int, int] = {}
    free = dict(enumerate(after))

    def match(
        sign: Callable[[Access], Hashable], fits: Callable[[Access, Access], bool] = lambda *_: True
    ) -> None:
        groups: dict[Hashable, list[int]] = {}
        for index, access in free.items():
            if value := sign(access):
                groups.setdefault(value, []).append(index)
        candidates = [
            (-_likeness(old, after[new]) - (len(group) > 1 and old.call() == after[new].call()), index, new)
            for index, old in enumerate(before)
            if index not in pairs
            for group in [groups.get(sign(old), [])]
            for new in group
            if fits(old, after[new])
        ]
        for _, index, new in sorted(candidates):
            if index not in pairs and new in free:
                pairs[index] = new
                del free[new]

    def is_same_family(old: Access, new: Access) -> bool:
        return (old.category == "engine-call") == (new.category == "engine-call")

    def has_moved(old: Access, new: Access) -> bool:
        """Into a function that the lock does not know, from one that is gone or no longer caches."""
        if new.place in known or old.place in present or old.category != new.category:
            return False
        if _overlap(old.words, new.words) >= _ALIKE:
            return old.store == new.store or old.words == new.words
        is_gone = outline.definition(*old.place) is None
        return old.store == new.store and (
            (is_gone and old.symbol == new.symbol) or (old.path == new.path and not (old.words and new.words))
        )

    known, present = {each.place for each in before}, {each.place for each in after}
    match(lambda each: (each[:7], each.entry))
    match(lambda each: each[:5])
    match(lambda each: each.words and (each.place, each.action, shape(each.key)))
    match(lambda each: each.inputs and each[1:7])
    match(
        lambda each: each.words and (each.category, each.action, shape(each.key)),
        lambda _, new: new.place not in known,
    )
    match(lambda each: (each.place, each.action), is_same_family)
    match(lambda each: each.place, is_same_family)
    match(lambda each: each.words and (each.category, shape(each.key)))
    match(lambda each: each.inputs and (each.category, each.store, each.key))
    match(lambda each: each.action, has_moved)
    return pairs


def _likeness(old: Access, new: Access) -> float:
    names = [frozenset(each.name for each in access.inputs) for access in (old, new)]
    same = (
        (old.store == new.store)
        + (old.action == new.action)
        + (old.path == new.path)
        + (old.symbol == new.symbol)
    )
    return 2 * _overlap(old.words, new.words) + _overlap(*names) + same / 2


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / (len(first | second) or 1)
