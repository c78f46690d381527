"""CL301: a response header that tells of a hit."""

import dataclasses
from collections.abc import Iterator

from cachelint.checks import keys, llm_caches
from cachelint.checks.judge import Safe
from cachelint.checks.web import public_responses, routing, view_caches
from cachelint.checks.web.view_caches import Verdict
from cachelint.families.facts import Facts
from cachelint.families.web.facts import (
    CacheMiddleware,
    Endpoint,
    ForwardedHeaders,
    RemovedHeader,
    RenamedHeader,
    StatusHeader,
    UpstreamStatus,
)
from cachelint.findings import Finding, Related, Span
from cachelint.words import PERSONAL

_MOST_RELATED = 8


def check(facts: Facts) -> Iterator[Finding]:
    found = list(_headers(facts))
    if found and _holds_nothing_shared(facts):
        found = [dataclasses.replace(finding, severity="warning") for finding in found]
    yield from found


def _holds_nothing_shared(facts: Facts) -> bool:
    """Whether every cache in the project is shown to hold public entries, or each user's own."""
    entries = [entry for family in (keys, view_caches, llm_caches) for entry in family.inventory(facts)]
    return bool(entries) and all(
        entry.verdict == "pass" and (entry.basis != "scoped" or not PERSONAL.isdisjoint(entry.scopes))
        for entry in entries
    )


def _headers(facts: Facts) -> Iterator[Finding]:
    for header in facts.of(StatusHeader):
        stripping = (each for each in facts.of(RemovedHeader) if each.in_middleware)
        if any(each.name == header.name.lower() and each.symbol != header.symbol for each in stripping):
            continue
        if not routing.is_mounted(facts, header.router):
            continue
        yield Finding(
            "CL301",
            f"The `{header.name}` header tells the caller whether the cache was hit.",
            header.span,
            "Remove the header, and record hits in logs or internal metrics.",
            symbol=header.symbol,
        )
    removed = {header.name for header in facts.of(RemovedHeader)}
    renamed = {header.library: header.name for header in facts.of(RenamedHeader)}
    for (library, usual), places in _sent_by_libraries(facts).items():
        name = renamed.get(library) or usual
        is_unknown = renamed.get(library) == ""
        if name.lower() in removed or (is_unknown and removed):
            continue
        (span, symbol), *others = sorted(set(places))
        yield Finding(
            "CL301",
            f"{library} adds `{name}` to responses, which tells the caller whether the cache was hit.",
            span,
            f"Delete `{name}` from every response in middleware that runs outside the cache.",
            tuple(Related(other, "it is sent here too") for other, _ in others[:_MOST_RELATED]),
            symbol,
        )


def _sent_by_libraries(facts: Facts) -> dict[tuple[str, str], list[tuple[Span, str]]]:
    """Where no principal is involved, a library's default is left to `--strict`."""
    places: dict[tuple[str, str], list[tuple[Span, str]]] = {}
    for verdict in view_caches.verdicts(facts):
        view = verdict.view
        if view.status_header and (facts.config.strict or _tells_of_others(verdict, facts)):
            places.setdefault((view.library, view.status_header), []).append((view.span, view.symbol))
    for cache in facts.of(CacheMiddleware):
        personal = [route for route in routing.served(facts) if route.identity]
        is_shared = public_responses.stored_by(cache, personal) if cache.stores else personal
        if cache.status_header and (facts.config.strict or is_shared):
            places.setdefault((cache.library, cache.status_header), []).append((cache.span, cache.symbol))
    for upstream in facts.of(UpstreamStatus):
        if forwarding := [(each.span, each.symbol) for each in facts.of(ForwardedHeaders)]:
            places[upstream.library, upstream.name] = forwarding
    return places


def _tells_of_others(verdict: Verdict, facts: Facts) -> bool:
    view = verdict.view
    if view.status_is_asked_for:
        return True
    if view.obeys_headers:
        # `Age` is standard HTTP. Where the page itself leaks, mending that leaves nothing to tell.
        is_tenants_page = verdict.is_shared and verdict.guard is not None and bool(view.inputs)
        return is_tenants_page and isinstance(verdict.judged, Safe)
    routers = (endpoint.router for endpoint in facts.of(Endpoint) if endpoint.view == view.view)
    return bool(
        verdict.guard
        or view_caches.has_caller(view)
        or any(routing.guard_above(facts, router) for router in routers)
    )
