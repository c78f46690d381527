"""CL302: a response field that tells of a hit."""

from collections.abc import Iterator

from cachelint.checks.web import routing
from cachelint.families.facts import Facts
from cachelint.families.web.facts import StatusField, StoredColumn
from cachelint.findings import Finding, Related, Span


def check(facts: Facts) -> Iterator[Finding]:
    kinds = ("hit", "tokens") if facts.config.strict else ("hit",)
    for field, others in grouped(facts, kinds):
        what = "whether the cache was hit" if field.kind == "hit" else "how much of the prompt was cached"
        yield Finding(
            "CL302",
            f"The `{field.name}` field tells the caller {what}.",
            field.span,
            "Give hits and misses the same body, and keep the difference for your logs.",
            others,
            field.symbol,
            "warning",
            "medium" if field.kind == "hit" else "low",
        )


def grouped(facts: Facts, kinds: tuple[str, ...]) -> Iterator[tuple[StatusField, tuple[Related, ...]]]:
    """The first such field of each route that tenants can reach, with the route and its other fields."""
    by_view: dict[tuple[Span, str], list[StatusField]] = {}
    for field in sorted(facts.of(StatusField), key=lambda field: (field.span, field.view)):
        is_stored = field.is_copied and StoredColumn(field.name) in facts.of(StoredColumn)
        if field.kind in kinds and not is_stored and routing.tenants_reach(facts, field.router):
            by_view.setdefault((field.view, field.kind), []).append(field)
    reported: set[Span] = set()
    for first, *others in by_view.values():
        if first.span not in reported:
            reported.update(field.span for field in (first, *others))
            related = [Related(first.view, "it is sent from here")] if first.view != first.span else []
            related += [Related(field.span, f"`{field.name}` is set here") for field in others[:5]]
            yield first, tuple(related)
