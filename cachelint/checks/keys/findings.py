"""One finding for each key builder, however many callers it has."""

from collections.abc import Iterator, Sequence

from cachelint.checks.judge import Leak
from cachelint.checks.keys.common import Fault
from cachelint.checks.keys.verdicts import Judged, logical_caches
from cachelint.families.facts import Facts
from cachelint.families.stores.facts import Site, Use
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
        filled = [each.site.sketch for each in cache if each.faults and _builds_its_own_key(each.site)]
        for judged in cache:
            for fault in judged.faults:
                # Callers may each show another missing input; the policy asks for each scope in turn.
                own_code = fault.code if has_policy or fault.code in ("CL105", "CL106") else None
                site = judged.site
                # Keys of one shape are two if each is filled from other parts. A bare write joins the first.
                maker = site.builder or (site.sketch if site.sketch in filled else next(iter(filled), ""))
                groups.setdefault((maker, site.hashed_text, own_code), []).append((judged, fault))
        uses = list({use for judged in cache for use in judged.site.uses})
        uses.sort(key=lambda use: (use.span, use.action))
        for (*_, code), group in groups.items():
            group.sort(key=_precedence)
            places = {(place, code) for place in _places_to_mend(*group[0])}
            if reported.isdisjoint(places):
                reported |= places
                yield _finding(group, uses)


def _builds_its_own_key(site: Site) -> bool:
    return site.computes and not site.builder and not site.keyless


def _places_to_mend(judged: Judged, fault: Fault) -> Iterator[object]:
    """Two faults are one finding if a change in one place mends both."""
    site = judged.site
    yield site.span
    if site.builder_span:
        is_the_callers = site.builder_takes_any and fault.code not in ("CL105", "CL106")
        yield site.builder_span, site.sketch, site.hashed_text if is_the_callers else ""
    is_a_classes_own = site.library == "dict" and site.store_id.startswith(f"{site.span.path}:")
    if is_a_classes_own and site.lifetime == "process" and all(p.source == "instance" for p in fault.parts):
        yield site.store_id, site.chain.at  # The mapping belongs on the object.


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
