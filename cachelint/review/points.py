"""The six points, and which rules, inventory entries and probe checks bear on each."""

from typing import NamedTuple


class Point(NamedTuple):
    number: int
    title: str
    rules: tuple[str, ...] = ()
    """Codes, or prefixes of them."""
    categories: tuple[str, ...] = ()
    """The inventory's entries that it is about. Without any, it does not apply."""
    subject: str = ""
    """What to call those entries."""
    must_pass: tuple[str, ...] = ()
    """Probe checks that it cannot pass without."""
    must_not_fail: tuple[str, ...] = ()
    """Probe checks that count against it where they ran."""
    by_timing_only: tuple[str, ...] = ()
    """Probe checks that it needs, but whose leak counts against it only where timing showed it."""
    passed: str = ""
    template_must_pass: tuple[str, ...] = ()
    """Replaces `must_pass` for a `--template` probe. If empty, such a probe cannot pass the point."""


POINTS = (
    Point(
        1,
        "Tenant and user are mandatory in cache keys",
        rules=("CL1",),
        categories=("cache", "http-cache"),
        subject="key-value or HTTP cache",
        passed="Every key holds the identities that its value depends on.",
    ),
    Point(
        2,
        "Semantic caches are partitioned",
        rules=("CL2",),
        categories=("llm-cache", "vector-index"),
        subject="LLM cache or vector index",
        must_not_fail=("response-cache",),
        passed="No LLM cache or vector index mixes principals' data.",
    ),
    Point(
        3,
        "A cross-tenant collision test passed",
        must_pass=("controls", "prefix-isolation"),
        template_must_pass=("controls", "response-cache"),
        must_not_fail=("request-shapes", "response-cache", "client-override", "preamble-tail"),
        passed="The cache worked for its owner, and gave the other principal nothing.",
    ),
    Point(
        4,
        "Hit timing is masked and no status header is sent",
        rules=("CL301", "CL302", "CL304"),
        must_pass=("cache-headers",),
        template_must_pass=("cache-headers",),
        by_timing_only=(
            "prefix-isolation",
            "request-shapes",
            "response-cache",
            "client-override",
            "preamble-tail",
        ),
        passed="No response is marked as a hit, and timing showed one principal nothing of the other.",
    ),
    Point(
        5,
        "KV caches are isolated",
        rules=("CL4",),
        categories=("engine-call", "kv-cache"),
        subject="model call, engine or KV cache",
        must_pass=("prefix-isolation",),
        must_not_fail=("request-shapes", "client-override", "preamble-tail"),
        passed="No fault was found in the salts, and one principal's prefix was a miss for the other.",
    ),
    Point(
        6,
        "Hit metrics are hidden from tenants",
        rules=("CL303",),
        must_pass=("hit-metrics", "cached-token-counts"),
        passed="No route that tenants can reach was found to count hits.",
    ),
)
