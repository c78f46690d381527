"""CL402: a salt that is the same for everyone, or that another principal can work out."""

from collections.abc import Iterator

from cachelint.checks.engines import audience
from cachelint.families.engines.facts import EngineCall
from cachelint.families.facts import Facts
from cachelint.findings import Finding, Related

_DERIVE = "Derive it with an HMAC of the {who}, under a secret from the environment."
_FAULTS = {
    "constant": ("The salt does not depend on the {who}, so it keeps nobody apart.", "", _DERIVE),
    "written": ("The salts are written in the source, so whoever reads it knows every {who}'s.", "", _DERIVE),
    "bare": ("The salt is a bare id, which another {who} can guess.", "the id is here", _DERIVE),
    "unkeyed": (
        "The salt is a hash with no secret, which another {who} can compute.",
        "this is all that is hashed",
        _DERIVE,
    ),
    "secret-in-source": (
        "The salt's secret is written in the source, so whoever reads it can compute every {who}'s salt.",
        "the secret is here",
        "Read the secret from the environment, with no default, and replace the one that was committed.",
    ),
    "secret-fallback": (
        "The salt's secret falls back to a value in the source, which gives away every {who}'s salt.",
        "the fallback is here",
        "Remove the fallback, so that the service does not start without the secret.",
    ),
    "short": (
        "The salt is cut so short that another {who} can try every value.",
        "it is cut here",
        "Keep at least 32 hexadecimal digits.",
    ),
}


def check(call: EngineCall, facts: Facts) -> Iterator[Finding]:
    who = audience.principal_word(facts, call.reach)
    for salt in call.salts:
        if salt.weakness and not audience.serves_one(facts, call.reach):
            message, label, advice = (text.format(who=who) for text in _FAULTS[salt.weakness])
            related = (
                [Related(salt.weak_span, label)] if salt.weak_span and salt.weak_span != salt.span else []
            )
            related += [Related(call.call, "the salt is sent here")] if call.call != salt.span else []
            yield Finding("CL402", message, salt.span, advice, tuple(related), salt.symbol)
