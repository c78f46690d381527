"""One module per rule: facts in, findings out."""

from typing import TYPE_CHECKING

from cachelint.findings import Finding, InventoryEntry

if TYPE_CHECKING:
    from cachelint.families.facts import Facts

# Where both point at one place, the specific rule's finding replaces the general one's.
_GENERAL = frozenset({"CL101", "CL102"})
_SPECIFIC = frozenset({"CL108", "CL204", "CL404"})


def run(facts: "Facts") -> list[Finding]:
    from cachelint.checks import deployment, registry, web

    found = [finding for family in registry.FAMILIES for finding in family.check(facts)]
    found += deployment.check(facts.deployment, strict=facts.config.strict, routes=web.proxied_routes(facts))
    taken = {line for finding in found if finding.code in _SPECIFIC for line in _lines(finding)}
    return [f for f in dict.fromkeys(found) if f.code not in _GENERAL or f.span[:2] not in taken]


def inventory(facts: "Facts") -> list[InventoryEntry]:
    from cachelint.checks import registry

    entries = (entry for family in registry.FAMILIES for entry in family.inventory(facts))
    return sorted(dict.fromkeys(entries), key=lambda entry: entry.span)


def _lines(finding: Finding) -> list[tuple[str, int]]:
    return [span[:2] for span in (finding.span, *(related.span for related in finding.related))]
