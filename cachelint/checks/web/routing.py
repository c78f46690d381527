"""Joins routes with their routers and with the middleware around them."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from cachelint import words
from cachelint.families.deployment.facts import Route
from cachelint.families.facts import Facts
from cachelint.families.parts import Part
from cachelint.families.web.facts import (
    CachedView,
    Endpoint,
    RequestField,
    SiteLogin,
    SitePolicy,
    ViewPolicy,
    WebRouter,
)
from cachelint.families.web.identities import is_from_host
from cachelint.findings import Span
from cachelint.words import PERSONAL, Kind

_BUILT_IN = words.Vocabulary()


class Served(NamedTuple):
    """A route as a cache in front of the application sees it."""

    endpoint: Endpoint
    path: str
    identity: Part | None
    caching: str
    """"public", "shared", "private" or empty."""
    middleware: SitePolicy | None
    """Set where middleware has the last word."""


def routers_above(facts: Facts, router: Span | None) -> list[WebRouter]:
    """The router's own records and those of the routers that include it, innermost first."""
    found: list[WebRouter] = []
    seen = set()
    while router is not None and router not in seen:
        seen.add(router)
        own = [each for each in facts.of(WebRouter) if each.span == router]
        found += [each for each in own if not each.parent] + [each for each in own if each.parent][:1]
        router = next((each.parent for each in own if each.parent), None)
    return found


def guard_above(facts: Facts, router: Span | None) -> Part | None:
    return next((each.guard for each in routers_above(facts, router) if each.guard), None)


def site_login(facts: Facts) -> Part | None:
    return next((login.guard for login in facts.of(SiteLogin)), None)


def tenants_reach(facts: Facts, router: Span | None) -> bool:
    return not any(each.is_admin for each in routers_above(facts, router)) and is_mounted(facts, router)


def is_mounted(facts: Facts, router: Span | None) -> bool:
    """False only where the project has an application, and every router that it includes is known."""
    routers, above = facts.of(WebRouter), routers_above(facts, router)
    if not above or above[-1].is_application or above[-1].parent:
        return True
    made = {each.span for each in routers if not each.parent}
    included = [each.span for each in routers if each.parent]
    return not (any(each.is_application for each in routers) and included and made.issuperset(included))


def at_source(facts: Facts, part: Part) -> Part:
    """`request.tenant` as whatever the project's middleware takes it from."""
    for field in facts.of(RequestField):
        if f"request.{field.name}." in f"{part.label}.":
            return dataclasses.replace(field.source, kind=part.kind or field.source.kind or Kind.CREDENTIAL)
    return part


def outside_url(facts: Facts, identity: Part | None) -> Part | None:
    """The identity, unless the host gives it."""
    source = identity and at_source(facts, identity)
    return None if source is None or is_from_host(source.label) else source


def site_varies(facts: Facts) -> list[str]:
    return [name for policy in facts.of(SitePolicy) for name in policy.varies]


def separates(varies: Sequence[str], identity: Part) -> bool:
    """Whether `Vary` names the request header that the identity comes from."""
    if "*" in varies:
        return True
    if identity.client != "header":
        kinds = {
            _BUILT_IN.kind(name) or (Kind.CREDENTIAL if words.mentions(name, "secret") else None)
            for name in varies
        }
        return bool(kinds & PERSONAL) or identity.kind in kinds
    said = f" {' '.join(words.words(identity.label))} ".replace(" cookies ", " cookie ")
    return any(f" {' '.join(words.words(name)).removeprefix('x ')} " in said for name in varies)


def served(facts: Facts) -> Iterator[Served]:
    policies: dict[str, list[ViewPolicy]] = {}
    for policy in facts.of(ViewPolicy):
        policies.setdefault(policy.view, []).append(policy)
    with_max_age = {cached.view for cached in facts.of(CachedView) if cached.sends_max_age}
    above: dict[Span | None, list[WebRouter]] = {}
    for endpoint in facts.of(Endpoint):
        if endpoint.router not in above:
            above[endpoint.router] = routers_above(facts, endpoint.router)
        routers = above[endpoint.router]
        path = "".join(router.prefix.rstrip("/") for router in reversed(routers)) + endpoint.path
        identity = outside_url(facts, endpoint.identity) or next(
            (router.guard for router in routers if router.guard), None
        )
        own = policies.get(endpoint.view, [])
        cachings = {policy.caching for policy in own} | (
            {"shared"} if endpoint.view in with_max_age else set()
        )
        caching = next((each for each in ("public", "private", "shared") if each in cachings), "")
        applying = [
            policy
            for policy in facts.of(SitePolicy)
            if _applies(policy, path, routers, endpoint) and not (policy.is_fallback and caching)
        ]
        middleware = max(applying, key=lambda policy: policy.span, default=None)
        caching = middleware.caching if middleware else caching
        if identity and separates([*site_varies(facts), *(n for each in own for n in each.varies)], identity):
            caching, middleware = "private", None
        yield Served(endpoint, path, identity, caching, middleware)


def proxied_routes(facts: Facts) -> list[Route]:
    """The application's routes, for telling what an nginx location caches."""
    if not any(location.cache for location in facts.deployment.locations):
        return []
    names: dict[str, Literal["unspecified", "shared", "private"]]
    names = {"": "unspecified", "public": "shared", "shared": "shared", "private": "private"}
    return [Route(r.path, r.endpoint.span, r.identity is not None, names[r.caching]) for r in served(facts)]


def _applies(policy: SitePolicy, path: str, routers: Sequence[WebRouter], endpoint: Endpoint) -> bool:
    dependencies = (*endpoint.dependencies, *(name for router in routers for name in router.dependencies))
    if policy.dependency and policy.dependency not in dependencies:
        return False
    if not policy.caching or f"{path}\n".startswith(policy.excluded):
        return False
    if policy.router and policy.router not in [router.span for router in routers]:
        return False
    return not policy.prefixes or f"{path}\n".startswith(policy.prefixes)
