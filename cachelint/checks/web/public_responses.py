"""CL108: authenticated responses that are marked `public`, or that middleware stores by URL."""

from collections.abc import Iterator, Sequence

from cachelint.checks.web import routing
from cachelint.checks.web.routing import Served
from cachelint.families.facts import Facts
from cachelint.families.web.facts import CacheMiddleware, SitePolicy, ViewPolicy
from cachelint.findings import Finding, Related

_ADVICE = "Send `Cache-Control: private` on responses for a signed-in caller."
_MOST_ROUTES = 5


def check(facts: Facts) -> Iterator[Finding]:
    yield from _in_views(facts)
    public = [policy for policy in facts.of(SitePolicy) if policy.caching == "public"]
    caches = [cache for cache in facts.of(CacheMiddleware) if cache.stores]
    personal = [route for route in routing.served(facts) if route.identity] if public or caches else []
    for policy in public:
        routes = [route for route in personal if route.middleware == policy]
        if routes or policy.identity:
            what = (
                f"`{routes[0].path}`, which is authenticated," if routes else "signed-in callers' responses"
            )
            message = f"This marks {what} as public, so a shared cache may serve it to others."
            yield Finding("CL108", message, policy.span, _ADVICE, _related(routes), policy.symbol)
    for cache in caches:
        yield from _in_middleware(cache, personal)


def stored_by(cache: CacheMiddleware, personal: Sequence[Served]) -> list[Served]:
    if not cache.obeys_headers:
        return list(personal)
    if cache.library == "Django":
        # Django varies on the session's cookie and on `Authorization` by itself.
        routes = [route for route in personal if route.identity and route.identity.client == "header"]
        return [
            r for r in routes if r.caching != "private" and not _is_standard(r, "cookie", "authorization")
        ]
    stored = [route for route in personal if route.caching in ("public", "shared")]
    return [
        r for r in stored if r.caching == "public" or not _is_standard(r, "authorization", "bearer", "oauth")
    ]


def _is_standard(route: Served, *names: str) -> bool:
    return route.identity is not None and any(name in route.identity.label.lower() for name in names)


def _in_views(facts: Facts) -> Iterator[Finding]:
    reported: set[object] = set()
    public = sorted(
        (p for p in facts.of(ViewPolicy) if p.caching == "public"), key=lambda p: (p.span, p.view)
    )
    for policy in public:
        if policy.span in reported:
            continue
        identity = routing.outside_url(facts, policy.identity) or routing.guard_above(facts, policy.router)
        if identity is None and policy.router is None and not policy.is_open:
            identity = routing.site_login(facts)
        if identity is None or routing.separates([*policy.varies, *routing.site_varies(facts)], identity):
            continue
        others = [other.span for other in public if other.view == policy.view and other.span != policy.span]
        reported.update([policy.span, *others])
        name = policy.view.rpartition(":")[2]
        why = f"depends on `{identity.label}`" if identity.exact else "is for signed-in callers"
        yield Finding(
            "CL108",
            f"`{name}` {why}, yet it lets shared caches store its response for everyone.",
            policy.span,
            _ADVICE,
            (
                Related(identity.span, f"`{identity.label}` enters here"),
                *(Related(span, "it is marked here too") for span in others),
            ),
            policy.symbol,
        )


def _in_middleware(cache: CacheMiddleware, personal: Sequence[Served]) -> Iterator[Finding]:
    if cache.lacks:
        yield Finding(
            "CL108",
            "The site-wide cache stores each page before `SessionMiddleware` adds `Vary: Cookie`, "
            "so one user's page is served to the next.",
            cache.span,
            "Move `UpdateCacheMiddleware` to the top of `MIDDLEWARE`.",
            (Related(cache.lacks.span, "this adds `Vary: Cookie` too late"),),
        )
    elif routes := stored_by(cache, personal):
        advice = f"{_ADVICE} Or name the header that identifies the caller in `Vary`."
        yield Finding(
            "CL108",
            f"{cache.library}'s middleware stores `{routes[0].path}`, which is authenticated, under its URL.",
            cache.span,
            advice if cache.obeys_headers else f"Turn its standard mode on. {_ADVICE}",
            _related(routes),
            cache.symbol,
        )


def _related(routes: Sequence[Served]) -> tuple[Related, ...]:
    spans = sorted({route.endpoint.span for route in routes})[:_MOST_ROUTES]
    return tuple(Related(span, "this route answers each caller differently") for span in spans)
