"""The families of checks on Python code."""

from collections.abc import Iterable
from typing import Protocol

from cachelint.checks import engines, keys, llm_caches, vectors, web
from cachelint.families.facts import Facts
from cachelint.findings import Finding, InventoryEntry


class CheckFamily(Protocol):
    def check(self, facts: Facts) -> Iterable[Finding]: ...

    def inventory(self, facts: Facts) -> Iterable[InventoryEntry]: ...


FAMILIES: tuple[CheckFamily, ...] = (keys, web, engines, vectors, llm_caches)
