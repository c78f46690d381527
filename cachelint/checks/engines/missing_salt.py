"""CL401: a self-hosted engine is called for several principals without a salt."""

from cachelint.checks.engines import audience
from cachelint.checks.engines.targets import Target
from cachelint.families.engines.facts import EngineCall
from cachelint.families.facts import Facts
from cachelint.findings import Confidence, Finding, Related

_NO_SALT_ADVICE = {
    "llama.cpp": ', or force `"cache_prompt": false` on every request, after the caller\'s fields',
    "TGI": ", or turn the cache off with `PREFIX_CACHING=0`",
}


def check(call: EngineCall, target: Target, facts: Facts) -> Finding | None:
    address, strict = target.address, facts.config.strict
    who = audience.principal_word(facts, call.reach)
    is_meant_for_many = target.salted_elsewhere is not None and not audience.serves_one(facts, call.reach)
    if not (is_meant_for_many or audience.serves_many(facts, call.reach)):
        return None
    if not (target.is_identified or (strict and address.kind != "other")):
        return None
    if address.is_given and not (call.reach or target.launch or target.salted_elsewhere or strict):
        return None
    if call.embeds and not (address.takes_salt and (strict or target.salted_elsewhere)):
        return None
    if call.embeds and not target.salts_embeddings:
        message = (
            f"{address.engine} reads no salt on embeddings, so every {who}'s texts share one prefix cache."
        )
        advice = f"Run the embedding server with `--disable-radix-cache`, or run one for each {who}."
        return _finding(call, target, message, advice, "medium") if strict else None
    if not address.takes_salt:
        # Nothing in the code can mend this, so it takes a principal at the call to report it.
        if not (call.reach or call.salts or strict):
            return None
        fault = "ignores `cache_salt`" if call.salts else "has no cache salt"
        message = f"{address.engine} {fault}, so every {who}'s prompts share one prefix cache."
        advice = f"Run one {address.engine} process for each {who}{_NO_SALT_ADVICE.get(address.engine, '')}."
        return _finding(call, target, message, advice, "medium")
    # A body that is handed in is salted elsewhere, unless this is the function that knows the principal.
    if not call.gap or (call.gap == "unseen" and not (call.reach and call.chain.provisional)):
        return None
    name = target.name[0].upper() + target.name[1:] if not address.engine else address.engine
    if call.gap == "conditional":
        message = (
            f"`cache_salt` is left out on one path, where every {who} shares {target.name}'s prefix cache."
        )
    elif target.is_identified:
        message = f"{name} is called without `cache_salt`, so every {who}'s prompts share one prefix cache."
    else:
        message = (
            f"If this is a self-hosted engine, every {who} shares its prefix cache: no `cache_salt` is sent."
        )
    if call.decoy:
        message += f" {call.decoy} is not read as a salt."
    is_unsure = call.gap == "unseen" or target.guessed
    confidence: Confidence = "low" if not target.is_identified else "medium" if is_unsure else "high"
    return _finding(call, target, message, _advice(call, who), confidence)


def _advice(call: EngineCall, who: str) -> str:
    salt = f"an HMAC of the {who}"
    if call.gap == "conditional":
        return f"Send {salt} on every path, and refuse a request that has no {who}."
    if call.carrier == "body":
        return f'Set `"cache_salt"` at the top level of the body to {salt}.'
    if call.carrier == "prompt":
        return f'Pass each prompt as `{{"prompt": text, "cache_salt": salt}}`, where the salt is {salt}.'
    if not call.carrier:
        return (
            "This method takes no salt. Render the prompt yourself, and call "
            f'`generate({{"prompt": text, "cache_salt": salt}})` with {salt}.'
        )
    argument, *keys = call.carrier.split(".")
    written = "".join(f'{{"{key}": ' for key in keys) + "salt" + "}" * len(keys)
    return f"Pass `{argument}={written}`, where the salt is {salt}."


def _finding(call: EngineCall, target: Target, message: str, advice: str, confidence: Confidence) -> Finding:
    related = list(audience.entries(call.reach))
    if target.address.span[:2] != call.span[:2]:
        related.append(Related(target.address.span, "the engine's address is given here"))
    if target.launch:
        related.append(Related(target.launch.span, f"{target.launch.engine} is launched here"))
    if call.gap_span:
        related.append(Related(call.gap_span, "the salt depends on this"))
    elif (sibling := target.salted_elsewhere) and sibling.span != call.span:
        related.append(Related(sibling.span, "this call does send a salt"))
    if call.call != call.span:
        related.append(Related(call.call, "the request is sent here"))
    return Finding("CL401", message, call.span, advice, tuple(related), call.symbol, "error", confidence)
