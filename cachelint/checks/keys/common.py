"""What the key rules share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cachelint.checks.keys import evidence
from cachelint.families import coverage
from cachelint.families.facts import Facts
from cachelint.families.parts import Part
from cachelint.families.stores.facts import Site
from cachelint.findings import Confidence, Severity
from cachelint.words import Kind


class Fault(NamedTuple):
    """A rule's judgement of one site."""

    code: str
    message: str
    advice: str
    parts: tuple[Part, ...]
    """The inputs or key parts that it is about."""
    severity: Severity = "error"
    confidence: Confidence = "high"


class Case(NamedTuple):
    site: Site
    facts: Facts
    missing: Sequence[Part]
    """The private inputs that the key does not account for, where there is evidence enough to report them."""

    def lacking(self, *kinds: Kind | None) -> list[Part]:
        return [part for part in self.missing if part.kind in kinds]

    def in_reach(self, kind: Kind) -> Part | None:
        return next((part for part in self.site.reach if part.kind == kind and part.exact), None)

    def depends_on(
        self, is_weak: Callable[[Part], object], assume_private: bool = False
    ) -> tuple[Part, tuple[Part, ...]] | None:
        return evidence.depends_on(self.site, self.facts, is_weak, assume_private)

    def weak_part(self, is_weak: Callable[[Part], object], assume_private: bool = True) -> Part | None:
        found = self.depends_on(is_weak, assume_private)
        return found[0] if found else None

    def message(self, parts: Sequence[Part]) -> str:
        if self.site.dropped:
            return (
                f"The code for this key is given {listed(parts)} and leaves it out, so one entry serves all."
            )
        lacks = "but one copy serves every caller" if self.site.keyless else "which the key lacks"
        return f"{self.subject} depends on {listed(parts)}, {lacks}."

    @property
    def scopes(self) -> set[str]:
        return coverage.scopes(self.site.key)

    @property
    def subject(self) -> str:
        if any(part.kind == Kind.MODEL for part in self.site.inputs):
            return "The cached model output"
        return f"The value kept in `{self.site.store}`" if self.site.keyless else "The cached value"


def listed(parts: Sequence[Part]) -> str:
    labels = list(dict.fromkeys(f"`{part.label}`" for part in parts))[:3]
    return labels[0] if len(labels) == 1 else f"{', '.join(labels[:-1])} and {labels[-1]}"


def how_to_add(site: Site, what: str) -> str:
    if site.keyless and not site.memoizer:
        return f"Keep one value per {what}, in a mapping keyed by it, or build the value for each request."
    if site.memoizer:
        return f"Make the {what} an argument that the decorator keys on, or add it in a key function."
    return f"Add the {what} to the key, in every read, write and delete."
