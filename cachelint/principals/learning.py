"""What a project calls its principals, and which contains which, from the signs in all of its files."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cachelint import words
from cachelint.project.config import Config
from cachelint.words import Kind, Vocabulary

_SHARE_OF_TABLES = 0.35
"""A tenant is what a good part of all tables point at."""
_OFTEN = 25


class Learned(NamedTuple):
    word: str
    kind: Kind
    evidence: tuple[str, ...]


@dataclass(frozen=True)
class Principals:
    learned: tuple[Learned, ...] = ()
    mentions: Mapping[str, int] = field(default_factory=dict)
    """In how many files each tenant or user word names an identity."""
    containers: frozenset[tuple[str, str]] = frozenset()
    """(inner, outer) for each principal's table that points at a tenant's."""
    authenticated: frozenset[str] = frozenset()
    """What authentication code binds to the request, whether or not it is a principal."""

    def contains(self, outer: str, inner: str) -> bool:
        reached = [inner]
        for axis in reached:
            reached += [after for before, after in self.containers if before == axis and after not in reached]
        return outer in reached

    def vocabulary(self, config: Config) -> Vocabulary:
        own = _configured(config)
        for each in self.learned:
            own[each.kind] = (each.word, *own[each.kind])
        return Vocabulary(own)


def learn(signs_by_file: Iterable[Mapping[str, int]], config: Config) -> Principals:
    signs: Counter[str] = Counter()
    for found in signs_by_file:
        signs.update(found)
    known = Vocabulary(_configured(config))
    split = [sign.split(" ") for sign in signs]
    candidates = sorted({sign[1] for sign in split if sign[0] in ("bound", "column") and sign[1]})
    learned = tuple(
        Learned(word, Kind.USER if signs[f"extends {word} user"] else Kind.TENANT, evidence)
        for word in candidates
        if not known.kind(f"{word}_id")
        and not known.kind(word)
        and not words.ends_with(word, "request-detail")
        if (evidence := _evidence(word, signs))
    )
    mentions = {sign[1]: signs[" ".join(sign)] for sign in split if sign[0] == "mention"}
    mentions |= {each.word: signs[f"column {each.word}"] + 1 for each in learned if each.kind == Kind.TENANT}
    vocabulary = Principals(learned).vocabulary(config)
    pairs = ([vocabulary.meaning(name) for name in sign[1:]] for sign in split if sign[0] == "within")
    containers = frozenset(
        (inner.axis, outer.axis)
        for inner, outer in pairs
        if inner and outer and inner.kind in (Kind.TENANT, Kind.USER) and outer.kind == Kind.TENANT
    )
    return Principals(
        learned, mentions, containers, frozenset(s[1] for s in split if s[0] == "authenticated")
    )


def _configured(config: Config) -> dict[Kind, tuple[str, ...]]:
    return {
        Kind.TENANT: config.tenant_words,
        Kind.USER: config.user_words,
        Kind.SESSION: config.session_words,
        Kind.CREDENTIAL: config.credential_words,
    }


def _evidence(word: str, signs: Counter[str]) -> tuple[str, ...]:
    """Two signs or none: any one of them is as often wrong as right."""
    bound, reads, columns, keys, routes = (
        signs[f"{sign} {word}"] for sign in ("bound", "read", "column", "key", "route")
    )
    is_central = columns >= max(2 if bound else 3, _SHARE_OF_TABLES * signs["table"])
    evidence = {
        "it is bound to the request or its context": bound > 0,
        f"{reads} places read it from there": bound and (columns or keys) and reads >= _OFTEN,
        "its table extends the user's": signs[f"extends {word} user"],
        f"{columns} of {signs['table']} tables point at it": is_central,
        f"{keys} cache keys hold it": keys >= 3,
        f"{routes} routes start with it": routes >= _OFTEN,
    }
    found = tuple(text for text, holds in evidence.items() if holds)
    return found if len(found) >= 2 and (bound or is_central) else ()
