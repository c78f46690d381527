"""CL106: what separates principals or their private inputs is cut or weakly hashed."""

from cachelint.checks.keys.common import Case, Fault
from cachelint.families.parts import Part
from cachelint.words import PRINCIPALS, Kind

_ADVICE = "Hash the whole input with SHA-256 or an HMAC, and keep at least 128 bits of the digest."


def _is_weak_identity(part: Part) -> bool:
    if part.kind == Kind.CREDENTIAL:
        return bool(part.weak)
    return bool(part.weak or part.cut) and part.kind in (*PRINCIPALS, Kind.REQUEST)


def check(case: Case) -> Fault | None:
    site = case.site
    part = case.weak_part(_is_weak_identity)
    part = part or case.weak_part(lambda part: part.cut, assume_private=False)
    part = part or next((part for part in site.key if part.cut and not part.kind and site.computes), None)
    is_generated = any(other.kind == Kind.MODEL for other in site.inputs)
    if part is None and is_generated and not case.scopes & {*PRINCIPALS, Kind.CREDENTIAL}:
        part = next((part for part in site.key if part.weak and part.source != "deployment"), None)
    if part is None:
        return None
    if part.cut:
        message = (
            f"Only part of `{part.label}` enters the key, so values that share that part share an entry."
        )
    else:
        message = f"`{part.label}` enters the key only through {part.weak}, so different values can collide."
    return Fault("CL106", message, _ADVICE, (part,), "warning")
