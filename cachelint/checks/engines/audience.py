"""Whether more than one principal is served."""

from collections.abc import Sequence

from cachelint.families.facts import Facts
from cachelint.families.parts import Part
from cachelint.findings import Related
from cachelint.words import Kind

NO_SIGN = ' The project shows no sign of tenants; if it has one only, set `tenancy = "single"`.'


def serves_one(facts: Facts, reach: Sequence[Part] = ()) -> bool:
    """The configuration says that there is one tenant, and the code shows no users."""
    has_users = "user" in facts.identity_words or any(part.kind == Kind.USER for part in reach)
    return facts.config.tenancy == "single" and not has_users


def serves_many(facts: Facts, reach: Sequence[Part] = ()) -> bool:
    has_principal = any(part.kind in (Kind.TENANT, Kind.USER) for part in reach)
    return not serves_one(facts, reach) and (facts.has_principals or has_principal)


def principal_word(facts: Facts, reach: Sequence[Part] = ()) -> str:
    kinds = {part.kind for part in reach}
    if facts.config.tenancy != "single" and (facts.has_tenants or Kind.TENANT in kinds):
        return "tenant"
    return "user" if "user" in facts.identity_words or Kind.USER in kinds else "caller"


def entries(reach: Sequence[Part]) -> tuple[Related, ...]:
    return tuple(Related(part.span, f"`{part.label}` enters here") for part in reach[:2])
