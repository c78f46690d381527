"""Runs the key rules on every site, and makes one finding of each key builder."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint import findings
from cachelint.checks.keys import (
    ambiguous_key,
    client_scope,
    error_oracle,
    missing_credential,
    missing_session,
    missing_tenant,
    missing_user,
    optional_scope,
    policy,
    weak_hash,
)
from cachelint.checks.keys.common import Case, Fault
from cachelint.checks.keys.evidence import Standing, standing_of, with_settings
from cachelint.families.facts import Facts, settled
from cachelint.families.identity.describe import skeleton
from cachelint.families.stores import coverage
from cachelint.families.stores.facts import Site, Use, key_inputs
from cachelint.families.stores.models import WRITING
from cachelint.findings import Finding, InventoryEntry, Missing, Related
from cachelint.principals.words import PRINCIPALS, Kind

# Within each group the first rule that fires stands for the others, so the specific ones come first.
_ABOUT_SCOPE = (
    client_scope,
    error_oracle,
    optional_scope,
    missing_credential,
    missing_session,
    missing_tenant,
    missing_user,
)
_ORDER = ("CL107", "CL109", "CL104", "CL103", "CL101", "CL102", "CL110", "CL106", "CL105")
_MOST_LEGIBLE_PARTS = 6
_ABOUT_COLLISIONS = (weak_hash, ambiguous_key)
_ACTIONS = {"read": "read", "write": "written", "append": "added to", "fetch": "filled", "delete": "deleted"}


class Verdict(NamedTuple):
    site: Site
    standing: Standing
    faults: Sequence[Fault]
    uses: Sequence[Use]
    """Of the same key, anywhere in the project."""


def verdicts(facts: Facts) -> list[Verdict]:
    sites = [with_settings(site, facts) for site in settled(facts.of(Site))]
    uses: dict[object, dict[Use, None]] = {}
    for site in sites:
        uses.setdefault(_entries_of(site), {}).update(dict.fromkeys(site.uses))
    return [_verdict(site, facts, list(uses[_entries_of(site)])) for site in sites]


def check(facts: Facts) -> Iterator[Finding]:
    groups: dict[tuple[object, ...], list[tuple[Verdict, Fault]]] = {}
    for verdict in verdicts(facts):
        for fault in verdict.faults:
            # Callers may each show another missing input of one key; the policy asks for each scope in turn.
            is_policy = (
                facts.config.strict or facts.config.required_scopes or fault.code in ("CL105", "CL106")
            )
            site = verdict.site
            builder = (_entries_of(site), site.builder, site.hashed_text, is_policy and fault.code)
            groups.setdefault(builder, []).append((verdict, fault))
    reported = set()
    for (*_, own_code), group in groups.items():
        group.sort(
            key=lambda p: (p[1].severity, not p[0].site.computes, p[0].site.span, _ORDER.index(p[1].code))
        )
        if (place := (group[0][0].site.span, own_code or None)) not in reported:
            reported.add(place)
            yield _finding(group)


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    found = [v for v in verdicts(facts) if v.site.writes or v.faults or not _has_write(v.uses)]
    by_place = {(v.site.span, v.site.sketch): v for v in sorted(found, key=lambda v: bool(v.faults))}
    for site, standing, faults, _ in by_place.values():
        if site.library in ("variable", "dict") and not faults and not site.computes:
            continue
        scopes = tuple(
            kind.value for kind in (*PRINCIPALS, Kind.CREDENTIAL) if kind in coverage.scopes(site.key)
        )
        is_unresolved = standing.tier in ("unresolved", "review") or (not site.writes and not scopes)
        is_open = is_unresolved and standing.tier != "exempt"
        inputs = key_inputs(site.key)
        yield InventoryEntry(
            "cache",
            f"{site.store} ({site.library or 'unknown library'})",
            site.span,
            site.symbol,
            site.sketch or "(none)",
            scopes,
            "fail" if faults else "unresolved" if is_open else "pass",
            faults[0].message if faults else standing.reason or _why_it_passes(site, scopes),
            tuple(fault.code for fault in faults),
            None if faults or is_open else _basis(site, standing, scopes),
            inputs,
            (findings.Use("write" if site.writes else "read", site.span, site.symbol, site.sketch, inputs),),
        )


def _basis(site: Site, standing: Standing, scopes: Sequence[str]) -> findings.Basis:
    if standing.tier == "exempt":
        return "private" if site.lifetime == "call" else "no-data" if site.coordinates else "authorised"
    return "scoped" if scopes else "public"


def _has_write(uses: Sequence[Use]) -> bool:
    return any(use.action in WRITING for use in uses)


def _why_it_passes(site: Site, scopes: Sequence[str]) -> str:
    if not site.writes:
        return "no write of this key was found"
    return "the key holds what the value depends on" if scopes else "the value depends on no principal"


def _entries_of(site: Site) -> object:
    """Equal for sites that reach the same entries."""
    shape = skeleton(site.sketch)
    if site.memoizer or site.keyless:
        return site.store_id, site.span if site.memoizer else None
    has_text = any(character.isalpha() for character in shape)
    is_remote = site.store_id.endswith(":default") or not site.library
    return None if is_remote else site.store_id, shape if has_text else site.builder or site.sketch


def _verdict(site: Site, facts: Facts, uses: Sequence[Use]) -> Verdict:
    missing = coverage.uncovered(site)
    standing = standing_of(site, missing, any(use.action in ("read", "fetch") for use in uses))
    if standing.tier == "exempt":
        return Verdict(site, standing, (), uses)
    is_reported = standing.tier == "judged" or (standing.tier == "review" and facts.config.strict)
    case = Case(site, facts, missing if is_reported else ())
    if standing.tier == "unresolved" and len(site.key) > _MOST_LEGIBLE_PARTS:
        return Verdict(site, standing, (), uses)
    rules = (optional_scope,) if standing.tier == "unresolved" else _ABOUT_SCOPE
    faults = [
        fault
        for group in (rules, _ABOUT_COLLISIONS)
        if (fault := next(filter(None, (rule.check(case) for rule in group)), None))
    ]
    if standing.tier == "review" or not site.library:
        faults = [
            fault._replace(confidence="low" if standing.tier == "review" else "medium") for fault in faults
        ]
    if standing.tier != "unresolved":
        codes = {fault.code for fault in faults}
        faults += [fault for fault in policy.check(case) if fault.code not in codes]
    return Verdict(site, standing, faults, uses)


def _finding(group: Sequence[tuple[Verdict, Fault]]) -> Finding:
    (site, _, _, uses), fault = group[0]
    related = [Related(part.span, _entry_label(part.label, part.kind)) for part in fault.parts[:3]]
    if site.builder_span:
        related.append(Related(site.builder_span, "the key is built here"))
    related += [
        Related(v.site.span, "the same key is built here") for v, _ in group[1:] if v.site.span != site.span
    ]
    others = sorted((use for use in uses if use not in site.uses), key=lambda use: use.span)
    related += [
        Related(u.span, f"the entry is {_ACTIONS[u.action]} here")
        for u in (*site.uses, *others)
        if u.action in _ACTIONS
    ]
    distinct = {each.span: each for each in reversed(related) if each.span != site.span}
    ordered = [each for each in dict.fromkeys(related) if distinct.get(each.span) == each]
    return Finding(
        fault.code,
        fault.message,
        site.span,
        fault.advice,
        tuple(ordered),
        site.symbol,
        fault.severity,
        fault.confidence,
        missing=_missing(site, fault),
    )


def _missing(site: Site, fault: Fault) -> tuple[Missing, ...]:
    weak = [p for p in site.key if p.exact and not p.from_store and fault.code in ("CL105", "CL106")]
    parts = [*fault.parts, *weak, *(part for part in coverage.uncovered(site) if part.exact)]
    found = (
        Missing(part.kind, part.label, part.span, bool(part.client) and not part.authorised)
        for part in parts
        if part.kind and part.kind != Kind.MODEL
    )
    return tuple(dict.fromkeys(found))


def _entry_label(label: str, kind: str | None) -> str:
    if kind == Kind.MODEL:
        return "the model is called here"
    return f"{label} is here" if " " in label else f"`{label}` enters here"
