"""Runs the salt rules on every engine call."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.checks.engines import audience, client_salt, guessable_salt, missing_salt
from cachelint.checks.engines.targets import Target, Targets
from cachelint.checks.web import routing
from cachelint.families.engines.facts import EngineCall, GuardInstalled
from cachelint.families.facts import Facts, settled
from cachelint.findings import Basis, Finding, InventoryEntry, inputs_named_in


class Verdict(NamedTuple):
    call: EngineCall
    target: Target
    exemption: str
    findings: Sequence[Finding]


def verdicts(facts: Facts) -> list[Verdict]:
    """One for each view of a call. `target` has the engine, and `call` the place where a salt belongs."""
    calls = settled(facts.of(EngineCall))
    if not calls:
        return []
    # A model object is judged where it is used, if any use of it was found.
    used = {call.model for call in calls if call.model != call.chain.at}
    calls = [call for call in calls if call.model != call.chain.at or call.model not in used]
    targets = Targets(facts, calls)
    return [_verdict(call, targets.of(call), facts) for call in calls]


def check(facts: Facts) -> Iterator[Finding]:
    found = [finding for verdict in verdicts(facts) for finding in verdict.findings]
    found.sort(key=lambda finding: (finding.span, finding.confidence != "high"))
    yield from {(finding.span, finding.code): finding for finding in reversed(found)}.values()


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    by_place = {v.call.span: v for v in sorted(verdicts(facts), key=lambda v: bool(v.findings))}
    for call, target, exemption, findings in by_place.values():
        if target.address.kind == "other" and not target.is_identified:
            continue
        is_salted = not call.gap and target.address.takes_salt
        scopes = [scope for salt in call.salts for scope in salt.scopes] if is_salted and not findings else []
        doubt = "" if exemption or findings else _doubt(call, target, facts)
        key = " | ".join(salt.sketch for salt in call.salts)
        basis: Basis = "configured" if exemption else "scoped"
        yield InventoryEntry(
            "engine-call",
            target.address.engine or ("hosted API" if target.is_hosted else "unidentified engine"),
            call.span,
            call.symbol,
            key or "(none)",
            tuple(dict.fromkeys([*scopes, *target.address.scopes])),
            "fail" if findings else "unresolved" if doubt else "pass",
            findings[0].message if findings else exemption or doubt or "every request is salted",
            tuple(dict.fromkeys(finding.code for finding in findings)),
            None if findings or doubt else basis,
            tuple(each._replace(held="sometimes") if call.gap else each for each in inputs_named_in(key)),
        )


def _verdict(call: EngineCall, target: Target, facts: Facts) -> Verdict:
    if exemption := _exemption(call, target, facts):
        return Verdict(call, target, exemption, ())
    if _unserved(call, facts) and not facts.config.strict:
        return Verdict(call, target, "", ())
    if target.engine and call.salt_field not in ("cache_salt", target.engine.other_salt):
        call = dataclasses.replace(call, salts=(), gap="missing", decoy=f"`{call.salt_field}`")
    findings = list(filter(None, [missing_salt.check(call, target, facts)]))
    if target.address.takes_salt:
        chosen = list(client_salt.check(call, target, facts))
        if chosen and call.gap == "conditional":
            findings = []
        findings += [*chosen, *guessable_salt.check(call, facts)]
    return Verdict(call, target, "", findings)


def _exemption(call: EngineCall, target: Target, facts: Facts) -> str:
    if target.is_hosted:
        return "a hosted API has no `cache_salt`"
    if not target.address.caches:
        return "prefix caching is off"
    if target.address.scopes:
        return f"each {target.address.scopes[0]} has an engine of its own"
    if call.relays and facts.of(GuardInstalled):
        return "`CacheGuard` has salted the body"
    if audience.serves_one(facts, call.reach):
        return "there is one tenant, and no sign of users"
    return call.harmless


def _unserved(call: EngineCall, facts: Facts) -> str:
    if call.is_offline:
        return "only a script was seen to make this call"
    return "" if routing.is_mounted(facts, call.router) else "no application was seen to include its route"


def _doubt(call: EngineCall, target: Target, facts: Facts) -> str:
    if unserved := _unserved(call, facts):
        return unserved
    if call.gap == "unseen":
        return "the request is put together out of sight"
    if not target.is_identified:
        return "the engine could not be identified"
    if call.embeds and (call.gap or not target.salts_embeddings):
        return "only some embedding models cache prefixes"
    if call.gap or not target.address.takes_salt:
        return "no salt, and no sign that several principals reach this engine"
    return "the salt is made out of sight" if any(salt.unseen for salt in call.salts) else ""
