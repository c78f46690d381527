"""What the names in an expression say of the identity that it holds."""

from collections.abc import Sequence
from typing import NamedTuple

from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind, Vocabulary

_FORMS = {
    **dict.fromkeys(("id", "pk", "uid", "sub", "userid", "tenantid", "orgid", "sessionid"), "id"),
    **{word: word for word in ("uuid", "guid", "slug", "email", "username", "salt", "schema", "subdomain")},
}
_FLAT_FORMS = frozenset({"name", "key", "code"})
"""`user_name` names a user, but `user.name` is a display name."""
_SECRETS = frozenset({"token", "key", "apikey", "jwt", "assertion", "authorization", "pat", "secret"})
_SAME_NOUN = {
    **dict.fromkeys(("organization", "organisation", "orgid"), "org"),
    **dict.fromkeys(("principal", "caller", "actor", "viewer", "requester", "identity"), "user"),
    **dict.fromkeys(("uid", "username", "userid"), "user"),
    **{"tenantid": "tenant", "acct": "account", "sessionid": "session", "cache": "tenant"},
}
_NOT_NOUNS = {*_FORMS, *_FLAT_FORMS, "var", "ctx", "context", "contextvar", "get", "info"} - {*_SAME_NOUN}
_GENERAL_NOUNS = frozenset({"tenant", "user", "session"})


class Meaning(NamedTuple):
    kind: Kind
    noun: str
    """Such as "org" or "workspace", which are both tenants, but not the same one."""
    form: str
    """How it is referred to, such as "id" or "slug"; empty if the names do not say, as for an object."""

    def is_general(self) -> bool:
        return self.noun in _GENERAL_NOUNS


def meaning_of(vocabulary: Vocabulary, names: Sequence[str]) -> Meaning | None:
    if any(words.is_settings(name) or name.isupper() for name in names[:-1]) or names[-1].isupper():
        return None
    name = names[-1].removesuffix("_var")
    parts = words.words(name)
    kind = vocabulary.kind(name)
    if kind in PRINCIPALS:
        form = _FORMS.get(parts[-1], parts[-1] if parts[-1] in _FLAT_FORMS else "")
        return Meaning(kind, noun_of(name), "schema" if "schema" in parts else form)
    if kind == Kind.CREDENTIAL:
        return Meaning(kind, parts[-1], "secret" if parts[-1] in _SECRETS else "")
    if kind == Kind.ADAPTER:
        return Meaning(kind, noun_of(name), parts[-1] if parts[-1] in ("id", "name") else "")
    form = "schema" if parts == ("schema", "name") else _FORMS.get("".join(parts).removeprefix("get"), "")
    if form and len(names) > 1:
        holder = names[-2].removesuffix("_var")
        if holder == "connection" and form == "schema":
            return Meaning(Kind.TENANT, "tenant", form)
        if holder == "claims" and name == "sub":
            return Meaning(Kind.USER, "user", form)
        # A bare `session` is more often a database's than a conversation.
        if (kind := vocabulary.kind(holder if holder == "session" else f"{holder}_id")) in PRINCIPALS:
            assert kind is not None
            return Meaning(kind, noun_of(holder), form)
    return None


def noun_of(name: str) -> str:
    nouns = [word for word in words.words(name) if word not in _NOT_NOUNS]
    return _SAME_NOUN.get(nouns[-1], nouns[-1]) if nouns else ""
