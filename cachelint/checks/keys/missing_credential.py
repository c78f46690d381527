"""CL110: a caller's token, rights or adapter shapes the value, and is not in the key."""

from cachelint.checks.keys.common import Case, Fault, how_to_add
from cachelint.words import Kind

_NAMES: dict[str | None, str] = {
    Kind.CREDENTIAL: "credential (as a digest)",
    Kind.RIGHTS: "user, or every right that shapes the value,",
    Kind.ADAPTER: "adapter or endpoint",
}


def check(case: Case) -> Fault | None:
    parts = case.lacking(Kind.CREDENTIAL, Kind.RIGHTS, Kind.ADAPTER)
    # What merely belongs to a missing tenant or user is mended by adding them.
    owners = {part.kind for part in case.lacking(Kind.TENANT, Kind.USER) if part.exact}
    parts = [part for part in parts if part.via not in owners]
    if not parts:
        return None
    fault = Fault("CL110", case.message(parts), how_to_add(case.site, _NAMES[parts[0].kind]), tuple(parts))
    # An object's own credential is the operator's as often as a caller's.
    is_certain = any(part.source != "instance" for part in parts)
    return fault if is_certain else fault._replace(severity="warning", confidence="medium")
