"""CL401 to CL404, and CL405 and CL501 for what Python code sets up."""

from collections.abc import Iterator

from cachelint.checks.engines import block_hash, setups, verdicts
from cachelint.families.facts import Facts
from cachelint.findings import Finding, InventoryEntry

__all__ = ["check", "inventory"]


def check(facts: Facts) -> Iterator[Finding]:
    yield from verdicts.check(facts)
    yield from block_hash.check(facts)
    yield from setups.check(facts)


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    yield from verdicts.inventory(facts)
    yield from block_hash.inventory(facts)
