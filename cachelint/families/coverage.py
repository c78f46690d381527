"""The central test: does a key keep apart the principals that an input belongs to?"""

from collections.abc import Sequence
from enum import IntEnum

from cachelint import words
from cachelint.families.parts import Part
from cachelint.principals.learning import Principals
from cachelint.words import LISTS, PERSONAL, PRINCIPALS, Kind

_NO_TABLES = Principals()


class Coverage(IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


def scopes(key: Sequence[Part]) -> set[str]:
    """The kinds of identity that the key holds. An unguessable part counts as a credential."""
    held = {part.kind for part in key if part.kind and part.exact and not part.omitted} - {Kind.REQUEST}
    if any(part.form == "random" for part in key):
        held.add(Kind.CREDENTIAL)
    if any(part.kind == Kind.REQUEST and part.exact and part.weak for part in key):
        held.add(Kind.USER)
    return held


def is_identifier(part: Part) -> bool:
    """An id of one row or of several, where nothing says whose they are."""
    named = words.words(part.label)
    if not named:
        return False
    is_list = named[-1:] == ("ids",) and {"token", "input"}.isdisjoint(named)
    is_id = part.form in ("id", "uuid") or (part.form == "number" and words.is_identifier(part.label))
    is_id |= words.stem(part.label)[-1] in LISTS["partition"] or words.ends_with(part.label, "partition")
    is_shared = not LISTS["shared-thing"].isdisjoint(named[-2:]) or part.source == "deployment"
    return (is_id or is_list) and not (part.exact and part.kind) and not is_shared


def row_id(key: Sequence[Part]) -> Part | None:
    """One that the key holds on every branch."""
    always = (part for part in key if not part.omitted and part.optional[:8] in ("", "defaults"))
    return next(filter(is_identifier, always), None)


def is_private(part: Part) -> bool:
    """Whether an input differs from one principal to the next, and is not in the key itself."""
    if part.kind in (None, Kind.REQUEST) or part.covered or part.omitted or part.source == "deployment":
        return False
    if (part.tested and part.exact and part.kind != Kind.RIGHTS) or part.label.endswith(SIGNED_IN):
        return False  # All that it shows is whether the caller has one.
    is_subject = part.client == "path" and part.kind == Kind.USER and not words.is_identifier(part.label)
    return not is_subject  # whose page it is, and not who is asking


SIGNED_IN = (".is_authenticated", ".is_anonymous")


def coverage(part: Part, key: Sequence[Part], principals: Principals = _NO_TABLES) -> Coverage:
    """How far the key accounts for one private input."""
    if any(each.form == "random" for each in key):
        return Coverage.YES
    return max((_by_part(part, each, principals) for each in key if not each.omitted), default=Coverage.NO)


def _by_part(part: Part, held: Part, principals: Principals) -> Coverage:
    kind = Kind.USER if held.kind == Kind.REQUEST and held.weak else held.kind
    if not (kind and held.exact) or kind == Kind.REQUEST:
        was_looked_up = held.via is not None and not held.kind and held.form != "number"
        is_address = words.words(held.label)[-1:] == ("email",)
        is_whole_request = kind == Kind.REQUEST and held.exact
        return Coverage.MAYBE if was_looked_up or is_address or is_whole_request else Coverage.NO
    if kind == part.kind:
        return Coverage.MAYBE if held.waived or held.switched else _same_kind(part, held, principals)
    if held.waived and part.kind == Kind.RIGHTS:
        return Coverage.MAYBE  # The rights choose the key's branch.
    if Kind.ADAPTER in (kind, part.kind) or held.switched:
        return Coverage.NO
    if kind in PERSONAL and held.optional and not held.optional.startswith("defaults"):
        return Coverage.MAYBE  # It is on one branch of the key only.
    if part.kind == Kind.MODEL:
        return Coverage.YES if kind in (*PRINCIPALS, Kind.CREDENTIAL) and _is_issued(held) else Coverage.NO
    if kind == part.via == Kind.TENANT and part.kind == Kind.USER and part.exact:
        return Coverage.MAYBE  # The tenant's one owner, or any of its members.
    if kind == Kind.CREDENTIAL or (part.via == kind and kind != Kind.RIGHTS):
        return Coverage.YES
    if kind in PERSONAL and _is_issued(held) and part.kind != Kind.SESSION:
        if part.kind == Kind.RIGHTS and part.source == "parameter" and part.label.isidentifier():
            return Coverage.MAYBE  # They may be a viewer's, and the key's user the one who is looked at.
        return _tenant_by_person(part, held, principals) if part.kind == Kind.TENANT else Coverage.YES
    if part.kind == Kind.USER and kind == Kind.RIGHTS and words.ends_with(part.label, "user"):
        return (
            Coverage.MAYBE
        )  # The whole user went out of sight, and the author chose the rights that matter.
    return Coverage.NO


def _same_kind(part: Part, held: Part, principals: Principals) -> Coverage:
    if part.kind == Kind.RIGHTS:
        if words.words(held.label)[-1:] == words.words(part.label)[-1:]:
            return Coverage.YES
        return Coverage.MAYBE if words.is_identifier(held.label) else Coverage.NO  # A role has its rights.
    if not part.axes or not held.axes or any(principals.contains(a, b) for a in part.axes for b in held.axes):
        return Coverage.YES
    if part.kind == Kind.USER and held.via is None and LISTS["person"].issuperset(held.axes):
        # A customer that is given apart from the user may have many.
        is_apart = part.exact and part.source == "parameter" and part.label.isidentifier()
        return Coverage.NO if is_apart and part.axes == (Kind.USER,) else Coverage.MAYBE
    # An organisation has many workspaces. Two words for the whole customer may well mean the same.
    is_inner = all(axis in LISTS["inner-tenant"] or axis not in LISTS["tenant"] for axis in part.axes)
    is_plain = part.kind == Kind.TENANT and part.exact and part.source != "context"
    return Coverage.NO if is_inner and is_plain else Coverage.MAYBE


def _tenant_by_person(part: Part, held: Part, principals: Principals) -> Coverage:
    """A user's key serves for their tenant, unless one user can be in several."""
    is_the_callers = part.source == "context" or part.via == Kind.USER or part.label.startswith("request.")
    is_contained = any(principals.contains(outer, inner) for outer in part.axes for inner in held.axes)
    return Coverage.YES if is_the_callers or is_contained else Coverage.MAYBE


def _is_issued(held: Part) -> bool:
    """False for a name that its owner picks, which someone else, or another tenant's user, can pick too."""
    if held.via is None and words.words(held.label)[-1] in ("name", "login", "handle"):
        return False
    is_chosen = held.kind == Kind.SESSION and held.client in ("path", "query", "body")
    return not is_chosen or held.authorised or "session" in held.label.lower()
