"""`--strict` and `required-scopes`: mandatory key parts, whatever the evidence."""

from collections.abc import Iterator

from cachelint.checks.keys import ambiguous_key, optional_scope
from cachelint.checks.keys.common import Case, Fault, how_to_add
from cachelint.families import coverage
from cachelint.families.stores.facts import Site
from cachelint.words import PRINCIPALS, Kind

_CODES = {Kind.TENANT: "CL101", Kind.USER: "CL102", Kind.SESSION: "CL103"}


def check(case: Case) -> Iterator[Fault]:
    site, config = case.site, case.facts.config
    required = [kind for kind in PRINCIPALS if config.strict or kind in config.required_scopes]
    if not required or not _holds_request_data(site):
        return
    for kind in required:
        in_scope = case.in_reach(kind)
        if (kind == Kind.TENANT and config.tenancy == "single") or (kind == Kind.SESSION and not in_scope):
            continue
        parts = [part for part in site.key if part.kind == kind and part.exact]
        if not parts:
            message = f"The key has no {kind}, which is required on every cache that holds request data."
            yield Fault(
                _CODES[kind],
                message,
                how_to_add(site, kind),
                (in_scope,) if in_scope else (),
                confidence="medium",
            )
        elif all(part.optional for part in parts):
            yield optional_scope.fault(parts[0])
    loose = [part for part in site.key if part.unframed and part.kind in PRINCIPALS and part.exact]
    if config.strict and loose and any(part.unframed and part.form in ("text", "other") for part in site.key):
        message = (
            f"`{loose[0].label}` is only joined to the rest of the key, with nothing to frame the parts."
        )
        yield Fault("CL105", message, ambiguous_key.ADVICE, (loose[0],), "warning", "medium")


def _holds_request_data(site: Site) -> bool:
    if not site.writes or site.stores_identity or Kind.CREDENTIAL in coverage.scopes(site.key):
        return False
    private = (*PRINCIPALS, Kind.MODEL, Kind.RIGHTS, Kind.CREDENTIAL, Kind.REQUEST)
    if any(part.kind in private or part.client for part in (*site.inputs, *site.key)):
        return True
    return bool(site.reach) and any(part.source == "parameter" for part in site.key)
