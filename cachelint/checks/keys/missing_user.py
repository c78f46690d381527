"""CL102: the value depends on the user, and the key does not."""

from cachelint.checks.keys.common import Case, Fault, how_to_add, listed
from cachelint.words import PERSONAL, Kind


def check(case: Case) -> Fault | None:
    site, advice = case.site, how_to_add(case.site, "user")
    if site.gate and not case.scopes & {*PERSONAL, Kind.RIGHTS}:
        message = (
            f"Only a miss goes through `{site.gate.label}`, so a hit is served to callers it would refuse."
        )
        return Fault("CL102", message, f"Check before reading the cache. Or: {advice}", (site.gate,))
    if users := case.lacking(Kind.USER):
        if users[0].via == Kind.RIGHTS:
            message = (
                f"Only a miss goes through `{users[0].label}`, so a hit is served to callers it would refuse."
            )
            return Fault("CL102", message, f"Check before reading the cache. Or: {advice}", tuple(users))
        if all(part.label.endswith("()") and not part.exact for part in users):
            message = (
                f"What {listed(users)} returns for one caller is cached under a key that names no caller."
            )
            return Fault("CL102", message, advice, tuple(users), confidence="medium")
        return Fault("CL102", case.message(users), advice, tuple(users))
    user = case.in_reach(Kind.USER)
    is_generated = any(part.kind == Kind.MODEL for part in site.inputs)
    is_shared = Kind.TENANT in case.scopes or bool(case.lacking(Kind.MODEL))
    if is_generated and user and is_shared and not case.scopes & PERSONAL:
        message = f"The cached model output is shared between users: the key leaves out `{user.label}`."
        return Fault("CL102", message, advice, (user,), "warning", "medium")
    return None
