"""What a name suggests about a value: whose identity it is, and whether it is free text."""

import functools
import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from cachelint.models import word_lists


class Kind(StrEnum):
    """What a value is bound to."""

    TENANT = "tenant"
    USER = "user"
    SESSION = "session"
    CREDENTIAL = "credential"
    RIGHTS = "rights"
    ADAPTER = "adapter"
    REQUEST = "request"
    """A whole request, which holds a principal somewhere."""
    MODEL = "model"
    """A model's output, which is always private."""


class Meaning(NamedTuple):
    kind: Kind
    axis: str
    """What it divides callers by. An organisation and a workspace are tenants on different axes."""


PRINCIPALS = (Kind.TENANT, Kind.USER, Kind.SESSION)
PERSONAL = frozenset({Kind.USER, Kind.SESSION, Kind.CREDENTIAL})
"""What keeps one user's entries from another's."""

LISTS = word_lists()
IDENTIFIERS = LISTS["identifier"]
FREE_NAMES = LISTS["free-name"]
_SUFFIXES = IDENTIFIERS | FREE_NAMES | LISTS["reference"]
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*|\d+|[^\W\d_]+")
_SPELLINGS = {"organization": "org", "organisation": "org", "orgid": "org", "tenantid": "tenant"}


@functools.lru_cache(maxsize=50_000)
def words(name: str) -> tuple[str, ...]:
    """`X-Tenant-Id`, `tenantId` and `_tenant_id` all give ("tenant", "id")."""
    return tuple(word.lower() for word in _WORD.findall(name))


def mentions(name: str, word_list: str) -> bool:
    return not LISTS[word_list].isdisjoint(words(name))


def ends_with(name: str, word_list: str) -> bool:
    return bool(parts := words(name)) and parts[-1] in LISTS[word_list]


def is_identifier(name: str) -> bool:
    return ends_with(name, "identifier")


def is_free_text(name: str) -> bool:
    return ends_with(name, "free-text") or ends_with(name, "free-name")


def is_settings(name: str) -> bool:
    return ends_with(name, "settings")


def is_ambient(name: str) -> bool:
    """Whether a function or variable of this name gives whoever is making the present request."""
    return mentions(name, "ambient")


def stem(name: str) -> tuple[str, ...]:
    """Without trailing words such as `id` or `name`, which say how something is referred to."""
    parts = words(name)
    while len(parts) > 1 and parts[-1] in _SUFFIXES and parts[-1] not in ("uid", "username"):
        parts = parts[:-1]
    return parts


def axis_of(name: str) -> str:
    return "_".join(_SPELLINGS.get(word, word) for word in stem(name))


class Vocabulary:
    """The built-in identity words, with a project's own: those it configures and those learned from it."""

    def __init__(self, own: Mapping[Kind, Iterable[str]] | None = None) -> None:
        self._own = {
            stem(name): Meaning(kind, axis_of(name) if kind == Kind.TENANT else kind)
            for kind, names in (own or {}).items()
            for name in names
            if stem(name)
        }
        self._meanings: dict[str, Meaning | None] = {}

    def meaning(self, name: str) -> Meaning | None:
        if name not in self._meanings:
            self._meanings[name] = self._classify(name) if words(name) else None
        return self._meanings[name]

    def kind(self, name: str) -> Kind | None:
        meaning = self.meaning(name)
        return meaning and meaning.kind

    def _classify(self, name: str) -> Meaning | None:
        parts, subject = words(name), stem(name)
        phrase, noun, suffixes = " ".join(parts[-2:]), subject[-1], parts[len(subject) :]
        if phrase in LISTS["credential-phrase"]:
            return Meaning(Kind.CREDENTIAL, Kind.CREDENTIAL)
        for own, meaning in self._own.items():
            if subject[-len(own) :] == own:
                before = subject[-len(own) - 1 : -len(own)]
                return meaning if LISTS["not-the-caller"].isdisjoint(before) else None
        kind = _built_in_kind(parts, subject, phrase, suffixes)
        if kind == Kind.TENANT:
            return Meaning(kind, "tenant" if phrase == "cache salt" else _SPELLINGS.get(noun, noun))
        return Meaning(kind, noun if noun in LISTS["person"] else kind) if kind else None


def _built_in_kind(
    parts: tuple[str, ...], subject: tuple[str, ...], phrase: str, suffixes: tuple[str, ...]
) -> Kind | None:
    noun, qualifier = subject[-1], subject[-2] if len(subject) > 1 else ""
    if phrase in LISTS["rights-phrase"]:
        return Kind.RIGHTS
    if phrase == "cache salt":
        return Kind.TENANT
    if noun in LISTS["credential"]:
        is_other = noun == "token" and qualifier in LISTS["other-token"]
        return None if is_other or {"name", "id", "ids"}.intersection(suffixes) else Kind.CREDENTIAL
    if qualifier in LISTS["not-the-caller"] or "count" in parts or "by" in parts:
        return None
    has_id = not IDENTIFIERS.isdisjoint(suffixes)
    is_alone = len(subject) == 1 and (has_id or not suffixes)
    if noun in LISTS["tenant"] or (noun in LISTS["tenant-if-alone"] and is_alone):
        return Kind.TENANT
    if noun in LISTS["user"] or (noun in LISTS["person"] and (is_alone or has_id)):
        return Kind.USER
    if noun == "sessionid" or (noun in LISTS["session"] and suffixes[:1] in _SESSION_REFERENCES):
        return Kind.SESSION
    if noun in LISTS["rights"]:
        return Kind.RIGHTS
    if noun in LISTS["adapter"] or phrase == "lora request":
        return Kind.ADAPTER
    return Kind.REQUEST if noun in LISTS["request"] and len(parts) == 1 else None


_SESSION_REFERENCES = (("id",), ("key",), ("uuid",), ("name",))
