"""CL104: the part that separates principals may be absent."""

import re

from cachelint.checks.keys.common import Case, Fault
from cachelint.families.parts import Part
from cachelint.words import PRINCIPALS, Kind


def check(case: Case) -> Fault | None:
    """Two principals must be able to reach the fallback with different values."""

    def is_optional(part: Part) -> bool:
        is_moot = part.kind == Kind.TENANT and case.facts.config.tenancy == "single"
        return bool(part.optional) and part.kind in PRINCIPALS and not (is_moot or part.waived)

    lacking = {part.kind for part in case.missing}
    if left_out := next(
        (p for p in case.site.key if p.omitted and p.kind in lacking and is_optional(p)), None
    ):
        return fault(left_out)
    if lacking & {Kind.TENANT, Kind.USER}:
        return None  # The key is wrong even where the part is there.
    if found := case.depends_on(lambda part: is_optional(part) and part.switched):
        return fault(found[0])
    if (found := case.depends_on(is_optional)) and any(
        _outlasts(found[0], each) and (each.kind == found[0].kind or each.kind not in case.scopes)
        for each in found[1]
    ):
        return fault(found[0])
    return None


def _outlasts(absent: Part, other: Part) -> bool:
    """Whether a caller without the one can still have the other."""
    if (
        other.kind == absent.kind
    ):  # It is read from another place than the key's, with no fallback of its own.
        holder, neighbour = (re.split(r"[.\[]", part.label)[0] for part in (absent, other))
        is_sibling = (
            holder == neighbour and not other.label.startswith(absent.label) and holder != other.label
        )
        return absent.kind == Kind.TENANT and is_sibling and not other.optional and "falls" in absent.optional
    if absent.kind in (other.via, Kind.SESSION):
        return False
    if absent.kind == Kind.USER:  # A request with no user has no rights or credential of its own either.
        is_the_requests = bool(other.client) or other.label.startswith("request.")
        return other.kind != Kind.RIGHTS and not is_the_requests
    return True


def fault(part: Part) -> Fault:
    return Fault(
        "CL104",
        f"`{part.label}` {part.optional}, so callers without one share their entries.",
        f"Make `{part.label}` mandatory: refuse the request, or skip the cache, when it is missing.",
        (part,),
    )
