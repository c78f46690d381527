"""CL303: hit counters on a route that tenants can reach."""

from collections.abc import Iterator

from cachelint.checks.web import routing, status_body
from cachelint.families.facts import Facts
from cachelint.families.web.facts import CacheMetric, MetricsGuard, MetricsRoute, MetricUpdate
from cachelint.findings import Finding, Related

_ADVICE = "Serve the counters on an internal port, or require an operator's credential."


def check(facts: Facts) -> Iterator[Finding]:
    updates = facts.of(MetricUpdate)
    dead = {each.metric for each in updates} - {each.metric for each in updates if each.runs}
    metrics = sorted(
        (each for each in facts.of(CacheMetric) if each.span not in dead), key=lambda each: each.span
    )
    for route in facts.of(MetricsRoute) if metrics and not facts.of(MetricsGuard) else ():
        if routing.tenants_reach(facts, route.router):
            message = f"This route serves `{metrics[0].name}` to any caller of the application."
            related = tuple(
                Related(metric.span, f"`{metric.name}` is registered here") for metric in metrics[:3]
            )
            yield Finding("CL303", message, route.span, _ADVICE, related, route.symbol, "warning", "medium")
    for field, related in status_body.grouped(facts, ("counter",)):
        message = f"`{field.name}` gives the cache's hit counters to callers who are not operators."
        yield Finding("CL303", message, field.span, _ADVICE, related, field.symbol, "warning", "medium")
