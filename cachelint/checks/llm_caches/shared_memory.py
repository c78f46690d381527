"""CL103: a framework's chat memory that several sessions share."""

from collections.abc import Iterator

from cachelint.checks import judge
from cachelint.checks.judge import Leak, Safe
from cachelint.checks.llm_caches.verdict import Place, Verdict
from cachelint.families.facts import Facts, settled
from cachelint.families.llm_caches.facts import Conversation
from cachelint.families.parts import Part
from cachelint.findings import Finding, Related
from cachelint.words import Kind

_NARROWEST_FIRST = (Kind.SESSION, Kind.USER, Kind.TENANT)


def verdicts(facts: Facts) -> Iterator[Verdict]:
    for memory in settled(facts.of(Conversation)):
        kinds = [part.kind for part in memory.key]
        place = Place(
            "cache",
            f"{memory.store} (chat memory)",
            memory.span,
            memory.symbol,
            memory.sketch or "(none)",
            kinds,
        )
        narrowest = _narrowest(memory, facts)
        judged = judge.judge([part for part in memory.key if not part.optional], narrowest, facts.principals)
        if not memory.shared:
            yield place.passes("private", "each conversation gets a new key")
        elif memory.unseen:
            yield place.is_unresolved("its key is put together out of sight")
        elif isinstance(judged, Leak):
            yield place.fails(_finding(memory, judged.inputs[0]))
        elif isinstance(judged, Safe) and judged.basis != "scoped":
            yield place.is_unresolved("no session or user is in reach where it is used")
        else:
            yield place.judged(judged)


def _narrowest(memory: Conversation, facts: Facts) -> list[Part]:
    """The identity in reach whose conversation it is."""
    kinds = _NARROWEST_FIRST[: 2 if facts.config.tenancy == "single" else 3]
    return [part for kind in kinds for part in memory.reach if part.kind == kind][:1]


def _finding(memory: Conversation, missing: Part) -> Finding:
    who, label = str(missing.kind), missing.label
    optional = next((part for part in memory.key if part.kind == missing.kind), None)
    if not memory.argument:
        message = f"One object made by `{memory.store}` holds the messages of every {who}."
        advice = "Make one for each conversation, and keep it under the user and the session."
    else:
        lack = f"`{memory.argument}` lacks `{label}`" if memory.sketch else f"no `{memory.argument}` is given"
        lack = f"`{optional.label}` {optional.optional}" if optional else lack
        message = f"Messages from every {who} go into one history: {lack}."
        advice = f"Build `{memory.argument}` from the user and the session."
    related = [Related(missing.span, f"`{label}` enters here")]
    if memory.chain.at != memory.span:
        related.append(Related(memory.chain.at, "the memory is used here"))
    return Finding("CL103", message, memory.span, advice, tuple(related), memory.symbol)
