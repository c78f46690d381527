"""CL204 and CL107: a framework's cache of model replies that every principal shares, or can reach."""

from collections.abc import Iterator, Sequence

from cachelint.checks.engines import audience
from cachelint.checks.engines import verdicts as engine_verdicts
from cachelint.checks.llm_caches.verdict import Place, Verdict
from cachelint.families.engines.facts import EngineCall
from cachelint.families.facts import Facts, settled
from cachelint.families.llm_caches.facts import CacheSwitch, CacheUse, ServedCall
from cachelint.families.parts import Part
from cachelint.findings import Finding, Related
from cachelint.words import Kind

_PROXY_ADVICE = (
    'Use a virtual key for each tenant, or put the tenant in `extra_body={"cache": {"namespace": ...}}`.'
)
_ONE_TENANT = "there is one tenant, and no sign of users"


def verdicts(facts: Facts) -> Iterator[Verdict]:
    served = settled(facts.of(ServedCall))
    libraries = {switch.library for switch in facts.of(CacheSwitch)} | {call.library for call in served}
    for library in sorted(libraries):
        switches = [switch for switch in facts.of(CacheSwitch) if switch.library == library]
        yield from _process_wide(facts, switches, [call for call in served if call.library == library])
    for use in settled(facts.of(CacheUse)):
        yield _object(facts, use)
    if any(proxy.cache for proxy in facts.deployment.proxies):
        yield from _through_proxies(facts)


def _through_proxies(facts: Facts) -> Iterator[Verdict]:
    for call, target, *_ in engine_verdicts.verdicts(facts):
        proxy = target.proxy
        if proxy is None or proxy.cache is None or call.embeds:
            continue
        if not {"no-cache", "no-store"}.isdisjoint(call.switches) or (
            proxy.is_opt_in and "use-cache" not in call.switches
        ):
            continue
        # The proxy passes the salt on to the engine, and leaves it out of its own key.
        scopes = [sender.part for sender in call.senders if sender.field != "cache_salt"]
        served = ServedCall(
            call.chain,
            "LiteLLM",
            call.symbol,
            _PROXY_ADVICE,
            tuple(scopes),
            call.reach,
            unseen=call.gap == "unseen",
        )
        yield _call(
            facts,
            served,
            CacheSwitch("LiteLLM", proxy.cache, "", "", "on", proxy.is_semantic),
            scopes,
            "The LiteLLM proxy's",
        )


def _is_scoped_where_used(facts: Facts, model: ServedCall) -> bool:
    """LangChain puts a call's keywords in the key."""
    uses = [c for c in settled(facts.of(EngineCall)) if c.model == model.chain.at and c.chain.at != c.model]
    return bool(uses) and all(
        any(each.field != "api_key" and not each.part.optional for each in use.senders) for use in uses
    )


def _process_wide(
    facts: Facts, switches: Sequence[CacheSwitch], calls: Sequence[ServedCall]
) -> Iterator[Verdict]:
    on = [switch for switch in switches if switch.state != "off"]
    starts_on = not switches and any(call.on_by_default for call in calls)
    if not on and not starts_on:
        return
    is_opt_in = bool(on) and all(switch.state == "on request" for switch in on)
    cached = [call for call in calls if not (call.bypasses or call.amends) and (call.asks or not is_opt_in)]
    if any(call.mended_here for call in calls):
        amended = [part for call in calls if call.amends for part in call.scopes]
        for call in cached:
            yield _call(facts, call, next(iter(on), None), call.scopes or amended)
        return
    for switch in on:
        place = Place(
            "llm-cache", f"{switch.library} global cache", switch.span, switch.symbol, "{prompt}, {model}"
        )
        if is_opt_in or (calls and not cached):
            yield place.passes("no-data", "no model was found that uses it")
            continue
        unscoped = [call for call in cached if all(part.optional for part in call.scopes)]
        shared = [call for call in unscoped if not _is_scoped_where_used(facts, call)]
        if cached and not shared and not switch.racy:
            yield place.is_unresolved("each use that was found names the principal, but any model is served")
            continue
        reach = next((call.reach for call in shared if call.reach), ())
        related = [Related(call.chain.at, "this model uses it") for call in shared[:3]]
        who = audience.principal_word(facts, reach)
        message = (
            f"{switch.library}'s global cache serves the whole process, so {_effect(who, switch.semantic)}."
        )
        if switch.racy:
            message = f"{switch.library} has one global cache, so one {who}'s serves every request in flight."
        yield _judged(facts, place, message, switch.advice, reach, related)


def _call(
    facts: Facts, call: ServedCall, switch: CacheSwitch | None, scopes: Sequence[Part], owner: str = ""
) -> Verdict:
    key = ", ".join(["{request}", *(f"{{{part.label}}}" for part in scopes)])
    place = Place(
        "llm-cache", f"{call.library} cache", call.chain.at, call.symbol, key, [p.kind for p in scopes]
    )
    if any(not part.optional for part in scopes):
        return _named_by_client(facts, place, scopes, call.reach) or place.passes(
            "scoped", "the key holds the principal"
        )
    if call.unseen and not scopes:
        return place.is_unresolved("its namespace or its options are handed in")
    if switch is None and not audience.serves_many(facts, call.reach):
        return place.is_unresolved("it is on by default, and there is no sign of tenants or users")
    who = audience.principal_word(facts, call.reach)
    state = "is on" if switch else "is on by default"
    lack = f"`{scopes[0].label}` {scopes[0].optional}" if scopes else f"its key names no {who}"
    effect = _effect(who, switch is not None and switch.semantic)
    related = [Related(switch.span, "the cache is turned on here")] if switch else []
    owner = owner or f"{call.library}'s process-wide"
    message = f"{owner} cache {state} and {lack}, so {effect}."
    return _judged(facts, place, message, call.advice, call.reach, related)


def _object(facts: Facts, use: CacheUse) -> Verdict:
    kinds = [part.kind for part in use.scopes]
    place = Place(
        "llm-cache",
        f"{use.store} ({use.library})",
        use.chain.at,
        use.symbol,
        use.sketch or "{prompt}",
        kinds,
    )
    who = audience.principal_word(facts, use.reach)
    related = [Related(use.made, "the cache is made here")] if use.made != use.chain.at else []
    if use.short_lived:
        return place.passes("private", "it lives for one call or request")
    if use.open_prefix:
        message = (
            f"The cache's name `{use.sketch}` is also its key prefix and ends in an id, "
            f"so {who} 1's index also covers {who} 10's entries."
        )
        return _judged(facts, place, message, "Put text after the id in the name.", use.reach, related)
    if any(not part.optional for part in use.scopes):
        return _named_by_client(facts, place, use.scopes, use.reach) or place.passes(
            "scoped", "each principal has its own entries"
        )
    if use.unseen and not use.scopes:
        return place.is_unresolved("its name or filter is handed in")
    if not use.holds_replies and not audience.serves_many(facts, use.reach):
        return place.is_unresolved("there is no sign of tenants or users")
    effect = _effect(who, use.semantic) if use.holds_replies else f"equal text returns another {who}'s nodes"
    message = f"One `{use.store}` serves every {who}, so {effect}."
    if use.scopes:
        part = use.scopes[0]
        message = f"`{part.label}` {part.optional}, and then `{use.store}` is shared: {effect}."
    return _judged(facts, place, message, use.advice, use.reach, related)


def _named_by_client(
    facts: Facts, place: Place, scopes: Sequence[Part], reach: Sequence[Part]
) -> Verdict | None:
    """CL107: every scope is the client's to choose, although the request has an authenticated principal."""
    kinds = (Kind.USER,) if facts.config.tenancy == "single" else (Kind.TENANT, Kind.USER)
    sent = next((part for part in scopes if part.client and not part.authorised and part.kind in kinds), None)
    if sent is None or all(part.client for part in reach):
        return None
    if vouched := {part.kind for part in scopes if part.authorised or not part.client}:
        doubt = f"the client sends `{sent.label}`, which may take the place of the caller's own"
        return place.is_unresolved(doubt) if vouched == {sent.kind} else None
    return place.fails(
        Finding(
            "CL107",
            f"The cache's scope is `{sent.label}`, which the client sends, so a caller can name another's.",
            place.span,
            "Take the scope from the authenticated principal, or check the value against it first.",
            (Related(sent.span, f"`{sent.label}` enters here"),),
            place.symbol,
        )
    )


def _effect(who: str, semantic: bool) -> str:
    return f"{'a similar' if semantic else 'the same'} prompt returns another {who}'s reply"


def _judged(
    facts: Facts, place: Place, message: str, advice: str, reach: Sequence[Part], related: Sequence[Related]
) -> Verdict:
    if audience.serves_one(facts, reach):
        return place.passes("configured", _ONE_TENANT)
    is_sure = audience.serves_many(facts, reach)
    return place.fails(
        Finding(
            "CL204",
            message + ("" if is_sure else audience.NO_SIGN),
            place.span,
            advice,
            (*audience.entries(reach), *related),
            place.symbol,
            confidence="high" if is_sure else "medium",
        )
    )
