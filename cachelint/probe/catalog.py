"""Every check's stable id, and what to do when it fails."""

from typing import Any, NamedTuple

from cachelint.probe.result import Check, Status


class Rule(NamedTuple):
    title: str
    remedy: str
    decisive: bool = False
    """Whether it can find a leak, so that the verdict waits on it."""


RULES = {
    "controls": Rule(
        "A fresh prompt misses, and its owner's repeat hits",
        "Deal with any error reported. Against noise, probe when the service is quiet, or raise "
        "--prompt-tokens or the budget. Behind a load balancer, raise --primes.",
    ),
    "prefix-isolation": Rule(
        "One principal's prefix is a miss for the other",
        "Have a gateway set cache_salt to an HMAC of the authenticated principal on every route. If the "
        "engine or its KV connector ignores the salt, as llama.cpp does, put a per-principal marker at the "
        "start of the prompt, run one engine per tenant, or turn prefix caching off.",
        decisive=True,
    ),
    "request-shapes": Rule(
        "It is a miss whatever the shape of the request",
        "Send every request through the one code path that salts it. A marker must come before everything "
        "private that the chat template renders, system prompts and tools included; where it cannot, refuse "
        "the request or turn cache reads off for it.",
        decisive=True,
    ),
    "client-override": Rule(
        "A client's own cache fields do not defeat the isolation",
        "Overwrite cache_salt in the gateway, and forward only allow-listed request fields, so that "
        "cache_prompt and nested extra_body never reach the engine.",
        decisive=True,
    ),
    "unsalted-sharing": Rule(
        "Requests with no salt do not share a cache",
        "Let clients reach the engine only through a gateway that salts every request.",
    ),
    "response-cache": Rule(
        "One principal is never given the other's answer",
        "Put the authenticated principal in the response cache's key, and partition a semantic cache by it.",
        decisive=True,
    ),
    "cache-headers": Rule(
        "No response header tells a hit from a miss", "Remove these headers at the gateway."
    ),
    "cached-token-counts": Rule(
        "Responses do not count cached tokens",
        "Remove cached-token counts and engine timings from responses, streamed ones too, unless tenants "
        "are billed by them.",
    ),
    "hit-metrics": Rule(
        "Tenants cannot read hit metrics",
        "Serve metrics on a port that tenants cannot reach, or block the path at the gateway.",
    ),
    "preamble-shared": Rule(
        "The preamble is cached once for all principals",
        "To keep the preamble's benefit, separate principals with a marker right after it, not with a salt "
        "at the root, and check that the file is exactly the preamble that the gateway knows.",
    ),
    "preamble-tail": Rule(
        "The text after the preamble is private",
        "Put a per-principal marker right after the preamble, before anything private or caller-chosen.",
        decisive=True,
    ),
    "eviction": Rule(
        "One principal's flood does not evict the other's prefix",
        "Limit each principal's token rate, or give tenants cache quotas or engines of their own.",
    ),
    "throttle": Rule(
        "A burst of one prefix with varying endings is throttled",
        "Rate-limit such bursts per principal at the gateway.",
    ),
}

_TO_DECIDE = RULES["controls"].remedy


def outcome(
    id: str,
    route: str | None,
    status: Status,
    summary: str,
    evidence: dict[str, Any] | None = None,
    latency_ms: dict[str, list[float]] | None = None,
) -> Check:
    remedy = {"leak": RULES[id].remedy, "warning": RULES[id].remedy, "inconclusive": _TO_DECIDE}.get(status)
    samples = {arm: [round(ms, 3) for ms in times] for arm, times in (latency_ms or {}).items() if times}
    return Check(id, route, status, summary, remedy, evidence or {}, samples)
