"""What the vector rules share."""

from collections.abc import Iterable
from dataclasses import dataclass

from cachelint.checks.vectors.indexes import Index
from cachelint.families.vectors.facts import Role, VectorPlace, VectorScope, VectorUse
from cachelint.findings import Confidence, Finding, Related, Severity


@dataclass(frozen=True)
class Search:
    use: VectorUse
    index: Index

    def scopes(self, *roles: Role) -> list[VectorScope]:
        return self.index.scopes(self.use, *roles)

    def firm(self, *roles: Role) -> list[VectorScope]:
        """Every scope that always holds, whether or not the rules ask for it."""
        return [scope for scope in self.use.scopes if scope.role in roles and not scope.note]

    def uncovered(self, scopes: Iterable[VectorScope], *roles: Role) -> list[VectorScope]:
        """Those that no firm scope in one of `roles` makes redundant."""
        kinds = {scope.kind for scope in self.firm(*roles)}
        if kinds - {"tenant"}:
            return []
        return [scope for scope in scopes if not kinds or scope.kind == "user"]

    @property
    def title(self) -> str:
        product = self.use.product.name
        name = self.use.index or self.use.holder.rpartition(":")[2].rpartition(".")[2]
        made = {"unknown": "vector index", "home-made": "set of vectors", "pgvector": "pgvector table"}
        return f"the {made.get(product, f'{product} index')}{f' `{name}`' if name else ''}"

    @property
    def at_fault(self) -> VectorPlace:
        """The search, unless other callers scope it: then the call where this one parts from them."""
        use = self.use
        sound = {
            place.span
            for other in self.index.facts.of(VectorUse)
            if other.place == use.place and other.callers
            if Search(other, self.index).firm("partition", "filter")
            for place in (other.place, *other.callers)
        }
        return next((place for place in (use.place, *use.callers) if place.span not in sound), use.place)

    def mechanism(self, kind: str) -> str:
        return self.use.product.mechanism.replace("{}", kind or "tenant")

    def finding(
        self,
        code: str,
        message: str,
        advice: str,
        related: Iterable[Related],
        place: VectorPlace | None = None,
        severity: Severity = "error",
    ) -> Finding:
        place = place or self.use.place
        steps = [*related, Related(self.use.place.span, "the search")]
        others = {step.span: step for step in steps if step.span != place.span}
        is_guess = self.use.product.name in ("unknown", "home-made")
        confidence: Confidence = "medium" if is_guess or severity == "warning" else "high"
        return Finding(
            code, message, place.span, advice, tuple(others.values()), place.symbol, severity, confidence
        )
