"""CL403: the caller's request can set or override the salt."""

from collections.abc import Iterator

from cachelint.checks.engines import audience
from cachelint.checks.engines.targets import Target
from cachelint.families.engines.facts import EngineCall
from cachelint.families.facts import Facts
from cachelint.findings import Confidence, Finding, Related


def check(call: EngineCall, target: Target, facts: Facts) -> Iterator[Finding]:
    if not target.is_identified or audience.serves_one(facts, call.reach):
        return
    who = audience.principal_word(facts, call.reach)
    for override in call.overrides[:1]:
        advice = f"Derive the salt from the authenticated {who} alone."
        if override.how != "merged":
            verb = "comes from" if override.how == "value" else "is derived from"
            message = f"The salt {verb} `{override.label}`, which the client chooses."
        elif call.salts:
            message = (
                f"A `cache_salt` in `{override.label}` replaces the server's, so the client can choose it."
            )
            advice = "Set `cache_salt` last and unconditionally, after the client's fields."
        elif override.certain and audience.serves_many(facts, call.reach):
            message = f"`{override.label}` is passed on whole, so the client can choose its own `cache_salt`."
            advice = f"Overwrite `cache_salt` with an HMAC of the authenticated {who}."
        else:
            continue
        related = [Related(override.span, f"`{override.label}` is here")]
        related += [
            Related(salt.span, "the server's salt is here") for salt in call.salts if override.how == "merged"
        ]
        confidence: Confidence = "high" if override.certain else "medium"
        yield Finding("CL403", message, call.span, advice, tuple(related), call.symbol, "error", confidence)
