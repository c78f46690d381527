"""The central test: which principal-bound inputs of a value does its key not account for?"""

import dataclasses
from collections.abc import Callable, Sequence

from cachelint.families.stores.facts import Part, Site
from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind

_WHOLE_KEYS = frozenset(
    "key keys k prefix namespace ns scope partition slot bucket args kwargs kw parts kwds "
    "signature fingerprint".split()
)
_SECRETS = frozenset({"state", "nonce", "ticket", "otp", "sid", "secret", "password", "jti", "captcha"})
# Ids of things that many principals share.
_WIDE = frozenset(
    "model provider deployment language lang locale template version voice plan category type engine region "
    "currency country llm embedding schema".split()
)


def is_whole_key_name(name: str) -> bool:
    return bool(parts := words.words(name)) and parts[-1] in _WHOLE_KEYS


def is_widely_shared(label: str) -> bool:
    return not _WIDE.isdisjoint(words.words(label)[-2:])


def unseen_part(key: Sequence[Part]) -> Part | None:
    """A part that may hold any identity, since it is put together somewhere out of sight."""
    for part in key:
        if part.form == "opaque":
            return part
        if part.client or part.kind or part.from_store or not is_whole_key_name(part.label):
            continue
        # The prefix of a client that was handed in is taken for a constant of the deployment.
        is_prefix = words.words(part.label)[-1] in ("prefix", "namespace", "ns")
        if part.source != "deployment" and not (
            is_prefix and part.label.count(".") > part.label.startswith("self.")
        ):
            return part
    return None


def resource_id(key: Sequence[Part]) -> Part | None:
    """An id of one row, which belongs to one principal."""
    for part in key:
        is_id = part.form == "uuid" or (part.form in ("id", "number") and words.is_identifier(part.label))
        is_id |= words.words(part.label)[-1:] == ("ids",) and {"token", "input"}.isdisjoint(
            words.words(part.label)
        )
        is_principal = part.exact and part.kind is not None
        if is_id and not is_principal and part.source != "deployment" and not is_widely_shared(part.label):
            return part
    return None


def scopes(key: Sequence[Part]) -> set[str]:
    """The kinds of identity that the key holds. An unguessable part counts as a credential."""
    held = {part.kind for part in key if part.kind and part.exact and part.kind != Kind.REQUEST}
    if any(part.form == "random" or _SECRETS.intersection(words.words(part.label)[-1:]) for part in key):
        held.add(Kind.CREDENTIAL)
    if any(words.words(part.label)[-1:] == ("email",) and not part.kind for part in key):
        held.add(Kind.USER)
    if any(part.kind == Kind.REQUEST and part.exact and part.weak for part in key):
        held.add(Kind.USER)
    return held


def uncovered(site: Site) -> list[Part]:
    return [part for part in site.inputs if _is_private(site, part) and not _is_covered(site, part)]


def depends_on(
    site: Site, is_weak: Callable[[Part], object], assume_private: bool = False, still_covers: bool = False
) -> Part | None:
    """The first weak part of the key, if principals would share entries without the weak parts.

    With `assume_private`, an identity's being in the key is taken as the sign that the value depends on it.
    With `still_covers`, a weak part goes on covering the input that is the very same value.
    """
    weak = [part for part in site.key if part.kind and part.exact and is_weak(part)]
    if not weak:
        return None
    lost = {Kind.USER if part.kind == Kind.REQUEST else part.kind for part in weak if not still_covers}
    inputs = [
        dataclasses.replace(p, covered=False) if p.kind in lost or p.via in lost else p for p in site.inputs
    ]
    if assume_private:
        inputs += [
            dataclasses.replace(
                part, kind=Kind.USER if part.kind == Kind.REQUEST else part.kind, omitted=False
            )
            for part in weak
        ]
    without = dataclasses.replace(site, key=tuple(p for p in site.key if p not in weak), inputs=tuple(inputs))
    before = {part.label for part in uncovered(site)}
    exposed = [part for part in uncovered(without) if part.label not in before]
    return next((part for part in weak if part.kind == exposed[0].kind), weak[0]) if exposed else None


def _is_private(site: Site, part: Part) -> bool:
    if part.kind in (None, Kind.REQUEST) or part.covered or part.omitted or part.source == "deployment":
        return False
    if part.client == "path" and part.kind == Kind.USER and not words.is_identifier(part.label):
        return False
    if part.kind in (Kind.USER, Kind.RIGHTS) and not {"anonymous", "anon"}.isdisjoint(
        words.words(site.sketch)
    ):
        return any(other.kind == Kind.USER for other in site.key)  # the entry for callers who are nobody
    if part.kind == Kind.CREDENTIAL and part.form == "number":
        return False  # a fencing token or a count
    if site.conversation and part.label == "role":
        return False
    is_generated = any(other.kind == Kind.MODEL for other in site.inputs)
    if part.kind == Kind.ADAPTER:
        return is_generated or "lora" in part.label.lower()
    if part.kind == Kind.SESSION and not site.conversation:
        return not is_generated and part.client != "header"  # a login's cookie is no conversation
    return True


def _is_covered(site: Site, part: Part) -> bool:
    held = scopes(site.key)
    if Kind.SESSION in held and not _has_own_session(site):
        held.remove(Kind.SESSION)
        if part.kind == Kind.SESSION:
            return True
    if part.kind in held and part.kind != Kind.RIGHTS:
        return True
    if part.kind == Kind.ADAPTER:
        return False
    is_personal = bool(held & {Kind.SESSION, Kind.CREDENTIAL}) or (
        Kind.USER in held and _names_one_user(site)
    )
    if part.kind == Kind.SESSION:
        return Kind.CREDENTIAL in held
    if part.kind == Kind.MODEL:
        return bool(held & {*PRINCIPALS, Kind.CREDENTIAL})
    if part.kind == Kind.TENANT:
        if part.source == "context" and any(p.covered and p.kind == Kind.TENANT for p in site.inputs):
            return True
        return is_personal and not (site.grants and part.via is None and Kind.CREDENTIAL not in held)
    if part.kind == Kind.USER and Kind.RIGHTS in held:
        # The whole user went to code that is out of sight, and the author chose the rights that matter.
        return is_personal or part.form == "other"
    if part.kind == Kind.RIGHTS and any(
        words.words(p.label)[-1:] == words.words(part.label)[-1:] for p in site.key
    ):
        return True
    return is_personal or (part.via is not None and part.via in held and part.via != Kind.RIGHTS)


def _names_one_user(site: Site) -> bool:
    """A bare user name may be unique only within a tenant, or belong to some other system."""
    names = [part for part in site.key if part.kind == Kind.USER]
    is_bare_name = all(
        p.via is None and words.words(p.label)[-1] in ("name", "login", "handle") for p in names
    )
    return not (names and is_bare_name) or Kind.TENANT in scopes(site.key)


def _has_own_session(site: Site) -> bool:
    """False where the client names a conversation, and nothing checks that it is theirs."""
    return not all(
        part.client in ("path", "query", "body")
        and not part.authorised
        and "session" not in part.label.lower()
        for part in site.key
        if part.kind == Kind.SESSION and part.exact
    )
