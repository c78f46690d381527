"""One finding for each key builder, however many callers it has."""

from collections.abc import Iterator, Sequence

from cachelint.checks.judge import Leak
from cachelint.checks.keys.common import Fault
from cachelint.checks.keys.verdicts import Judged, logical_caches
from cachelint.families.facts import Facts
from cachelint.families.stores.facts import Use
from cachelint.findings import Finding, Missing, Related
from cachelint.words import Kind

_ORDER = ("CL107", "CL109", "CL104", "CL103", "CL101", "CL102", "CL110", "CL106", "CL105")
_ACTIONS = {
    "read": "read",
    "write": "written",
    "claim": "written",
    "append": "added to",
    "fetch": "filled",
    "delete": "deleted",
}


def check(facts: Facts) -> Iterator[Finding]:
    has_policy = facts.config.strict or facts.config.required_scopes
    reported: set[object] = set()
    for cache in logical_caches(facts):
        groups: dict[tuple[object, ...], list[tuple[Judged, Fault]]] = {}
        for judged in cache:
            for fault in judged.faults:
                # Callers may each show another missing input; the policy asks for each scope in turn.
                own_code = fault.code if has_policy or fault.code in ("CL105", "CL106") else None
                site = judged.site
                groups.setdefault((site.builder, site.hashed_text, own_code), []).append((judged, fault))
        uses = list({use for judged in cache for use in judged.site.uses})
        uses.sort(key=lambda use: (use.span, use.action))
        for (*_, code), group in groups.items():
            group.sort(key=_precedence)
            first = group[0][0].site
            places: set[object] = {(first.span, code), (first.builder_span or first.span, first.sketch, code)}
            is_a_classes_own = first.store_id.startswith(f"{first.span.path}:")
            if first.library == "dict" and first.lifetime == "process" and is_a_classes_own:
                # One change mends all the keys that go through the same write to a class's own mapping.
                places.add((first.store_id, first.chain.at, code))
            if reported.isdisjoint(places):
                reported |= places
                yield _finding(group, uses)


def _precedence(pair: tuple[Judged, Fault]) -> tuple[object, ...]:
    site, fault = pair[0].site, pair[1]
    return fault.severity, not site.computes, not site.writes, site.span, _ORDER.index(fault.code)


def _finding(group: Sequence[tuple[Judged, Fault]], uses: Sequence[Use]) -> Finding:
    judged, fault = group[0]
    site = judged.site
    related = [Related(part.span, _entry_label(part.label, part.kind)) for part in fault.parts[:3]]
    if site.builder_span:
        related.append(Related(site.builder_span, "the key is built here"))
    related += [Related(other.site.span, "the same key is built here") for other, _ in group[1:]]
    related += [
        Related(use.span, f"the entry is {_ACTIONS[use.action]} here")
        for use in (*site.uses, *uses)
        if use.action in _ACTIONS
    ]
    distinct = {each.span: each for each in reversed(related) if each.span != site.span}
    return Finding(
        fault.code,
        fault.message,
        site.span,
        fault.advice,
        tuple(each for each in dict.fromkeys(related) if distinct.get(each.span) == each),
        site.symbol,
        fault.severity,
        fault.confidence,
        missing=_missing(judged, fault),
    )


def _missing(judged: Judged, fault: Fault) -> tuple[Missing, ...]:
    weak = [p for p in judged.site.key if p.exact and not p.from_store and fault.code in ("CL105", "CL106")]
    uncovered = judged.verdict.inputs if isinstance(judged.verdict, Leak) else ()
    # Plain text, so that a finding has the same digest when it is read back from the cache.
    found = (
        Missing(
            str(part.kind or Kind.TENANT), part.label, part.span, bool(part.client) and not part.authorised
        )
        for part in (*fault.parts, *weak, *(part for part in uncovered if part.exact))
        if part.kind != Kind.MODEL and (part.kind or part in uncovered)
    )
    return tuple(dict.fromkeys(found))


def _entry_label(label: str, kind: str | None) -> str:
    if kind == Kind.MODEL:
        return "the model is called here"
    return f"{label} is here" if " " in label else f"`{label}` enters here"
