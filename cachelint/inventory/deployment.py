"""The inventory's entries for caches that are configured and not coded: nginx's, and each engine's."""

from collections.abc import Iterator, Sequence

from cachelint.checks.deployment.nginx_cache import identity_kinds
from cachelint.checks.engines.setups import setups
from cachelint.families.facts import Facts
from cachelint.findings import Finding, Input, InventoryEntry, Span

_SHARED_HTTP_CACHE, _UNSAFE_ENGINE = "CL108", "CL405"


def deployment_entries(facts: Facts, findings: Sequence[Finding]) -> Iterator[InventoryEntry]:
    def faults(code: str, span: Span) -> list[Finding]:
        return [
            each
            for each in findings
            if each.code == code and span in (each.span, *(related.span for related in each.related))
        ]

    for location in facts.deployment.locations:
        if cache := location.cache:
            found = faults(_SHARED_HTTP_CACHE, cache.span)
            yield InventoryEntry(
                "http-cache",
                f"{cache.module}_cache (nginx)",
                cache.span,
                f"location {location.path}",
                "".join(f"{{{name}}}" for name in sorted(cache.key_inputs)) or "{URL}",
                ("credential",) if identity_kinds(cache.key_inputs) else (),
                "fail" if found else "pass",
                found[0].message if found else "nothing shows that callers would share a personal response",
                (_SHARED_HTTP_CACHE,) if found else (),
                None if found else "scoped" if identity_kinds(cache.key_inputs) else "public",
                tuple(Input(name, "ambient") for name in sorted(cache.key_inputs)),
            )
    in_python = setups(facts)
    for launch in (*facts.deployment.launches, *in_python.launches, *in_python.objects):
        found = faults(_UNSAFE_ENGINE, launch.span)
        sound = "its launch has no fault; whether requests are salted shows at its calls, and in a probe"
        reason = "its prefix cache is turned off" if launch.prefix_caching is False else sound
        yield InventoryEntry(
            "kv-cache",
            f"prefix cache ({launch.engine})",
            launch.span,
            launch.hosts[0] if launch.hosts else launch.engine,
            "{prompt prefix}",
            (),
            "fail" if found else "pass",
            found[0].message if found else reason,
            (_UNSAFE_ENGINE,) if found else (),
            None if found else "no-data" if launch.prefix_caching is False else "configured",
        )
