"""CL404: a hash chain over tokens, or a token-keyed KV store, that no principal's salt enters."""

from collections.abc import Iterator

from cachelint.checks.engines import audience
from cachelint.families.engines.facts import KvCache, OwnKvCache
from cachelint.families.facts import Facts, settled
from cachelint.findings import Finding, InventoryEntry, Related, inputs_named_in


def check(facts: Facts) -> Iterator[Finding]:
    yield from (finding for _, finding, _ in _verdicts(facts) if finding)


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    for cache, finding, reason in _verdicts(facts):
        yield InventoryEntry(
            "kv-cache",
            cache.name or "block hash chain",
            cache.span,
            cache.symbol,
            cache.sketch,
            cache.scopes,
            "fail" if finding else "unresolved" if cache.unseen and not cache.scopes else "pass",
            finding.message if finding else reason,
            ("CL404",) if finding else (),
            "scoped" if cache.scopes and not finding else None if finding or cache.unseen else "private",
            inputs_named_in(cache.sketch),
        )


def _verdicts(facts: Facts) -> Iterator[tuple[KvCache, Finding | None, str]]:
    """One for each chain or store: its worst view."""
    own_methods = {each.method for each in facts.of(OwnKvCache)}
    homes: dict[str, list[KvCache]] = {}
    for cache in settled(facts.of(KvCache)):
        homes.setdefault(cache.home, []).append(cache)
    for views in homes.values():
        entered = {view.chain.entry.rpartition(".")[2] for view in views if "." in view.symbol}
        reasons = {view: _why_it_passes(view, facts, bool(entered & own_methods)) for view in views}
        cache = min(views, key=lambda view: (bool(reasons[view]), not view.reach, view.span))
        yield cache, None if reasons[cache] else _finding(cache, views, facts), reasons[cache]


def _why_it_passes(cache: KvCache, facts: Facts, is_picked: bool) -> str:
    if cache.scopes:
        return "a principal's salt enters it"
    if is_picked:
        return "each principal has one of its own"
    if audience.serves_one(facts, cache.reach):
        return "there is one tenant, and no sign of users"
    return "part of the key is made out of sight" if cache.unseen and not cache.dropped else ""


def _finding(cache: KvCache, views: list[KvCache], facts: Facts) -> Finding:
    who = audience.principal_word(facts, cache.reach)
    if cache.shape == "chain":
        message = (
            f"No salt enters this hash chain, so equal prefixes reach the same KV blocks for every {who}."
        )
        advice = f"Start the chain from an HMAC of the {who}, or mix it in where the shared preamble ends."
    else:
        message = f"`{cache.name}` is keyed by tokens with no salt, so one {who} reuses another's KV state."
        advice = f"Add the {who}'s salt to the key, in every lookup and insert."
    related = list(audience.entries(cache.reach))
    if cache.dropped:
        message += f" `{cache.dropped.label}` is in the key, but a caller leaves it to its default."
        advice = f"Pass `{cache.dropped.label}` on, and remove its default."
        related.append(Related(cache.dropped.span, f"`{cache.dropped.label}` has a default here"))
    is_sure = audience.serves_many(facts, cache.reach)
    uses = dict.fromkeys(span for view in (cache, *views) for span in view.uses if span != cache.span)
    related += [Related(span, "an entry is looked up or stored here") for span in list(uses)[:4]]
    callers = sorted({view.caller for view in views if view.caller and not view.scopes})
    related += [Related(span, "it is called here with no salt") for span in callers[:4]]
    return Finding(
        "CL404",
        message + ("" if is_sure else audience.NO_SIGN),
        cache.span,
        advice,
        tuple(related),
        cache.symbol,
        confidence="high" if is_sure else "medium",
    )
