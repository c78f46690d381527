"""CL101: the value depends on the tenant, or is a model's output, and the key names no tenant."""

from cachelint.checks.keys.common import Case, Fault, how_to_add, listed
from cachelint.words import Kind


def check(case: Case) -> Fault | None:
    if case.facts.config.tenancy == "single":
        return None
    advice = how_to_add(case.site, "tenant")
    if tenants := case.lacking(Kind.TENANT):
        parts = [*tenants, *(part for part in case.lacking(Kind.USER) if part.exact)]
        advice = how_to_add(case.site, "tenant and the user") if len(parts) > len(tenants) else advice
        return Fault("CL101", case.message(parts), advice, tuple(parts))
    if ids := case.lacking(None):
        advice = how_to_add(case.site, f"id ({listed(ids)})")
        return Fault("CL101", case.message(ids), advice, tuple(ids), confidence="medium")
    generated = case.lacking(Kind.MODEL)
    if not generated or (case.lacking(Kind.USER) and not case.facts.has_tenants):
        return None
    tenant = case.in_reach(Kind.TENANT)
    if tenant is None and case.in_reach(Kind.USER) and not case.facts.has_tenants:
        advice = how_to_add(case.site, "user")
    message = (
        f"The output of {listed(generated)} is cached under a key that names no tenant or user, "
        "so one caller's answer is served to another."
    )
    if not case.facts.has_tenants:
        message += ' The project shows no sign of tenants; if it has one only, set `tenancy = "single"`.'
    return Fault("CL101", message, advice, (*filter(None, [tenant]), *generated))
