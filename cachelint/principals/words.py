"""What a name says about a value: whose identity it is, and whether it is free text."""

import functools
import re
from collections.abc import Iterable
from enum import StrEnum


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


PRINCIPALS = (Kind.TENANT, Kind.USER, Kind.SESSION)
PERSONAL = frozenset({Kind.USER, Kind.SESSION, Kind.CREDENTIAL})
"""What keeps one user's entries from another's."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*|\d+|[^\W\d_]+")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TENANTS = _set("tenant org organization organisation workspace team account acct realm")
_TENANTS_IF_EXACT = frozenset({("company", "id"), ("site",), ("site", "id")})
_USERS = _set("user uid username principal viewer requester requestor caller actor owner identity member")
_USERS_WITH_ID = _set("customer employee patient subscriber")
_SESSIONS = _set("session conversation chat thread conv convo dialog dialogue")
_RIGHTS = _set("role roles permissions perms scopes groups grants entitlements clearance acl privileges rls")
_CREDENTIALS = _set(
    "token apikey credential credentials creds bearer jwt authorization assertion cookie cookies pat"
)
_KEY_QUALIFIERS = _set("api access secret auth virtual license")
_OTHER_TOKENS = _set(
    "page next continuation cancel cancellation eos bos pad unk sep mask stop start end first "
    "last max per num "
    "input output prompt completion special sync delta lock csrf reset context ctx image video audio to by"
)
IDENTIFIERS = _set("id pk uuid guid oid uid sub")
FREE_NAMES = _set("name slug email mail login username handle path domain subdomain title label")
_SUFFIXES = (
    IDENTIFIERS
    | FREE_NAMES
    | _set(
        "key ref code no number digest hash schema salt scope prefix namespace ns context ctx info "
        "obj str identifier "
        "claims part tag hex"
    )
)
_FREE_TEXT = FREE_NAMES | _set(
    "prompt query q question text term message content sentence filename url search input topic keyword"
)
_NOT_THE_CALLER = _set(
    "is or has per by for all num n max min total include with use show skip allow default system "
    "admin super "
    "service storage azure aws gcp snowflake db database redis smtp proxy multi single target "
    "other new bot impersonate ssh"
)
_HOLDERS = _set("current active authenticated logged signed")
_REQUESTS = _set("request req websocket")
_SETTINGS = _set("settings config conf cfg configuration environ environb env options constants")
_HANDLES = _set("db conn connection pool engine cursor database logger log tx txn transaction")


@functools.lru_cache(maxsize=50_000)
def words(name: str) -> tuple[str, ...]:
    """`X-Tenant-Id`, `tenantId` and `_tenant_id` all give ("tenant", "id")."""
    return tuple(word.lower() for word in _WORD.findall(name))


def is_identifier(name: str) -> bool:
    return bool(parts := words(name)) and parts[-1] in IDENTIFIERS


def is_free_text(name: str) -> bool:
    return bool(parts := words(name)) and parts[-1] in _FREE_TEXT


def is_settings(name: str) -> bool:
    return bool(parts := words(name)) and parts[-1] in _SETTINGS


def is_handle(name: str) -> bool:
    """A database connection or the like, which every principal's request shares."""
    return bool(parts := words(name)) and (parts[-1] in _HANDLES or parts[-1] == "session")


def is_ambient(name: str) -> bool:
    """Whether a function or variable of this name gives whoever is making the present request."""
    return not _HOLDERS.isdisjoint(words(name))


class Vocabulary:
    """The built-in identity words, and the project's own from its configuration."""

    def __init__(
        self,
        tenant: Iterable[str] = (),
        user: Iterable[str] = (),
        session: Iterable[str] = (),
        credential: Iterable[str] = (),
    ) -> None:
        own = {Kind.TENANT: tenant, Kind.USER: user, Kind.SESSION: session, Kind.CREDENTIAL: credential}
        self._own = {_stem(words(name)): kind for kind, names in own.items() for name in names}
        self._kinds: dict[str, Kind | None] = {}

    def kind(self, name: str) -> Kind | None:
        if name not in self._kinds:
            self._kinds[name] = self._classify(words(name))
        return self._kinds[name]

    def _classify(self, parts: tuple[str, ...]) -> Kind | None:
        if not parts:
            return None
        stem = _stem(parts)
        for own, kind in self._own.items():
            if own and stem[-len(own) :] == own:
                return kind
        if parts[-2:] in (
            ("is", "admin"),
            ("is", "staff"),
            ("is", "superuser"),
            ("group", "ids"),
            ("role", "ids"),
        ):
            return Kind.RIGHTS
        if parts[-2:] in (("row", "rules"), ("row", "filters"), ("access", "level"), ("rls", "filters")):
            return Kind.RIGHTS
        if parts[-1] == "key" and len(parts) > 1 and parts[-2] in _KEY_QUALIFIERS:
            return Kind.CREDENTIAL
        if parts[-2:] in (("auth", "header"), ("auth", "headers"), ("client", "secret")):
            return Kind.CREDENTIAL
        if parts[-2:] == ("cache", "salt"):
            return Kind.TENANT
        noun, qualifier, suffixes = stem[-1], stem[-2] if len(stem) > 1 else "", parts[len(stem) :]
        if noun in _CREDENTIALS:
            is_other = noun == "token" and qualifier in _OTHER_TOKENS
            return None if is_other or "name" in suffixes or "id" in suffixes else Kind.CREDENTIAL
        if qualifier in _NOT_THE_CALLER or "count" in parts or "by" in parts:
            return None
        return _kind_of_noun(noun, suffixes, parts)


def _kind_of_noun(noun: str, suffixes: tuple[str, ...], parts: tuple[str, ...]) -> Kind | None:
    if noun in _TENANTS or noun in ("tenantid", "orgid") or parts in _TENANTS_IF_EXACT:
        return Kind.TENANT
    if noun in _USERS or noun == "userid" or (parts[0] in _USERS_WITH_ID and parts[1:] in ((), ("id",))):
        return Kind.USER
    if (
        noun in _SESSIONS and suffixes and suffixes[0] in ("id", "key", "uuid", "name")
    ) or noun == "sessionid":
        return Kind.SESSION
    if noun in _RIGHTS:
        return Kind.RIGHTS
    if noun in ("adapter", "lora") or parts[-2:] == ("lora", "request"):
        return Kind.ADAPTER
    return Kind.REQUEST if noun in _REQUESTS and not suffixes and len(parts) == 1 else None


def _stem(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Without trailing words such as `id` or `name`, which say how something is referred to."""
    while len(parts) > 1 and parts[-1] in _SUFFIXES and parts[-1] not in ("uid", "username"):
        parts = parts[:-1]
    return parts
