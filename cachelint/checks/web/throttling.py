"""CL305: a route that runs a model has no rate limit."""

from collections.abc import Iterator

from cachelint.checks.web import routing
from cachelint.families.facts import Facts
from cachelint.families.web.facts import InferenceRoute, SiteLimit
from cachelint.findings import Finding, Related


def check(facts: Facts) -> Iterator[Finding]:
    names = {limit.name for limit in facts.of(SiteLimit)}
    limits = [limit for limit in facts.of(SiteLimit) if not limit.needs or names.intersection(limit.needs)]
    reported = set()
    for route in facts.of(InferenceRoute):
        routers = routing.routers_above(facts, route.router)
        covering = (None, *(router.span for router in routers))
        is_limited = any(each.is_limited for each in routers) or any(
            each.router in covering for each in limits
        )
        if (
            (route.is_exempt or not is_limited)
            and route.span not in reported
            and routing.is_mounted(facts, route.router)
        ):
            reported.add(route.span)
            yield Finding(
                "CL305",
                f"`{route.symbol}` runs a model with no rate limit, so callers can time guesses freely.",
                route.span,
                "Limit requests for each authenticated principal.",
                (Related(route.chain.at, "the model is called here"),) * (route.chain.at != route.span),
                route.symbol,
                "warning",
                "low",
            )
