"""CL104: the part that separates principals may be absent."""

import dataclasses

from cachelint.checks.keys.common import Case, Fault
from cachelint.families.stores import coverage
from cachelint.families.stores.facts import Part
from cachelint.principals.words import PRINCIPALS, Kind


def check(case: Case) -> Fault | None:
    def is_optional(part: Part) -> bool:
        is_moot = part.kind == Kind.TENANT and case.facts.config.tenancy == "single"
        return bool(part.optional) and part.kind in PRINCIPALS and not is_moot

    site = case.site
    part = coverage.depends_on(site, lambda p: is_optional(p) and p.switched)
    own = tuple(part for part in site.inputs if _outlasts_the_user(part))
    if part := part or coverage.depends_on(
        dataclasses.replace(site, inputs=own), is_optional, still_covers=True
    ):
        return fault(part)
    # The value is made from the same absent identity, so nothing shows a leak. That is how anonymous users
    # are usually served, but a request with no tenant is seldom meant to be.
    has_fallback = any("falls" in p.optional for p in site.key)
    part = coverage.depends_on(site, lambda p: is_optional(p) and p.kind == Kind.TENANT, has_fallback)
    return fault(part)._replace(severity="warning", confidence="medium") if part and site.writes else None


def _outlasts_the_user(part: Part) -> bool:
    """A request with no user has no rights or credential of its own either."""
    if part.kind == Kind.USER:
        return part.exact
    is_the_requests = bool(part.client) or part.label.startswith("request.")
    return part.kind != Kind.RIGHTS and not (part.kind == Kind.CREDENTIAL and is_the_requests)


def fault(part: Part) -> Fault:
    return Fault(
        "CL104",
        f"`{part.label}` {part.optional}, so callers without one share their entries.",
        f"Make `{part.label}` mandatory: refuse the request, or skip the cache, when it is missing.",
        (part,),
    )
