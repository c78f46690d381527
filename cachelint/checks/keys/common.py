"""What the key rules share."""

from collections.abc import Sequence
from typing import NamedTuple

from cachelint.families.facts import Facts
from cachelint.families.stores import coverage
from cachelint.families.stores.facts import Part, Site
from cachelint.findings import Confidence, Severity
from cachelint.principals.words import Kind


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

    def lacking(self, *kinds: Kind) -> list[Part]:
        return [part for part in self.missing if part.kind in kinds]

    def in_reach(self, kind: Kind) -> Part | None:
        return next((part for part in self.site.reach if part.kind == kind and part.exact), None)

    @property
    def scopes(self) -> set[str]:
        return coverage.scopes(self.site.key)

    @property
    def subject(self) -> str:
        if any(part.kind == Kind.MODEL for part in self.site.inputs):
            return "The cached model output"
        return f"The value kept in `{self.site.store}`" if self.site.keyless else "The cached value"

    @property
    def lacks(self) -> str:
        return "but one copy serves every caller" if self.site.keyless else "which the key lacks"


def listed(parts: Sequence[Part]) -> str:
    labels = list(dict.fromkeys(f"`{part.label}`" for part in parts))[:3]
    return labels[0] if len(labels) == 1 else f"{', '.join(labels[:-1])} and {labels[-1]}"


def how_to_add(site: Site, what: str) -> str:
    if site.keyless and not site.memoizer:
        return f"Keep one value per {what}, in a mapping keyed by it, or build the value for each request."
    if site.memoizer:
        return f"Make the {what} an argument that the decorator keys on, or add it in a key function."
    return f"Add the {what} to the key, in every read, write and delete."
