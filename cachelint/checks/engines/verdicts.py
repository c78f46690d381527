"""Runs the salt rules on every engine call."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.checks import judge
from cachelint.checks.engines import audience, client_salt, guessable_salt, missing_salt
from cachelint.checks.engines.targets import Target, Targets
from cachelint.checks.judge import Safe, Unknown
from cachelint.checks.web import routing
from cachelint.families.engines.facts import EngineCall, GuardInstalled
from cachelint.families.facts import Facts, settled
from cachelint.findings import Finding, InventoryEntry, inputs_named_in

_SALT_IT = f"send an HMAC of the principal here, or {judge.REVIEW}"
_NAME_IT = f"put its address in `.env.example`, or {judge.REVIEW}"


class Verdict(NamedTuple):
    call: EngineCall
    target: Target
    findings: Sequence[Finding]
    otherwise: Safe | Unknown
    """What it is where there are no findings."""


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
    worst_last = sorted(verdicts(facts), key=lambda v: (bool(v.findings), isinstance(v.otherwise, Unknown)))
    for call, target, findings, otherwise in {each.call.span: each for each in worst_last}.values():
        if target.address.kind == "other" and not target.is_identified:
            continue
        is_salted = not call.gap and target.address.takes_salt
        scopes = [scope for salt in call.salts for scope in salt.scopes] if is_salted and not findings else []
        outcome, reason, basis = (
            judge.outcome(otherwise) if not findings else ("fail", findings[0].message, None)
        )
        key = " | ".join(salt.sketch for salt in call.salts)
        yield InventoryEntry(
            "engine-call",
            target.address.engine or ("hosted API" if target.is_hosted else "unidentified engine"),
            call.span,
            call.symbol,
            key or "(none)",
            tuple(dict.fromkeys([*scopes, *target.address.scopes])),
            outcome,
            reason,
            tuple(dict.fromkeys(finding.code for finding in findings)),
            basis,
            tuple(each._replace(held="sometimes") if call.gap else each for each in inputs_named_in(key)),
        )


def _verdict(call: EngineCall, target: Target, facts: Facts) -> Verdict:
    if exemption := _exemption(call, target, facts):
        return Verdict(call, target, (), exemption)
    if target.engine and call.salt_field not in ("cache_salt", target.engine.other_salt):
        call = dataclasses.replace(call, salts=(), gap="missing", decoy=f"`{call.salt_field}`")
    findings = list(filter(None, [missing_salt.check(call, target, facts)]))
    if target.address.takes_salt:
        chosen = list(client_salt.check(call, target, facts))
        if chosen and call.gap == "conditional":
            findings = []
        findings += [*chosen, *guessable_salt.check(call, facts)]
    if findings and not facts.config.strict and (unserved := _unserved(call, facts)):
        return Verdict(call, target, (), Unknown(unserved, _SALT_IT))
    return Verdict(call, target, findings, _doubt(call, target) or Safe("scoped", "every request is salted"))


def _exemption(call: EngineCall, target: Target, facts: Facts) -> Safe | Unknown | None:
    if target.is_hosted and target.is_vendors:
        return Safe("configured", "a hosted API has no `cache_salt`")
    if not target.address.caches:
        return Safe("no-data", "prefix caching is off")
    if target.address.scopes:
        return Safe("private", f"each {target.address.scopes[0]} has an engine of its own")
    if call.relays and facts.of(GuardInstalled):
        return Safe("scoped", "`CacheGuard` has salted the body")
    if audience.serves_one(facts, call.reach):
        return Safe("configured", "there is one tenant, and no sign of users")
    if target.is_hosted:
        return Unknown(
            "it seems to go to a hosted API, but neither its address nor its model shows that", _NAME_IT
        )
    return Safe("configured", call.harmless) if call.harmless else None


def _unserved(call: EngineCall, facts: Facts) -> str:
    if call.is_offline:
        return "only a script was seen to make this call"
    return "" if routing.is_mounted(facts, call.router) else "no application was seen to include its route"


def _doubt(call: EngineCall, target: Target) -> Unknown | None:
    if call.gap == "unseen":
        return Unknown("the request is put together out of sight", _SALT_IT)
    if not target.is_identified:
        return Unknown("the engine could not be identified", _NAME_IT)
    if call.embeds and (call.gap or not target.salts_embeddings):
        return Unknown("only some embedding models cache prefixes", judge.REVIEW)
    if call.gap or not target.address.takes_salt:
        return Unknown(
            "it has no salt, and nothing shows that several principals reach this engine", judge.REVIEW
        )
    if any(salt.unseen for salt in call.salts):
        return Unknown("the salt is made out of sight", _SALT_IT)
    if call.overrides or any(salt.weakness or not (salt.scopes or salt.is_random) for salt in call.salts):
        return Unknown("nothing shows that each principal has a salt of their own", _SALT_IT)
    return None
