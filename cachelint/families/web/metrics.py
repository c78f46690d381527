"""Routes that serve Prometheus metrics, and the cache counters among those."""

import ast
import re
from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.web import guards, naming, views
from cachelint.families.web.facts import CacheMetric, MetricsGuard, MetricsRoute, MetricUpdate
from cachelint.families.web.models import MetricsExporterModel, is_from
from cachelint.flow.values import Call, Class, Const, Exit, Value
from cachelint.summaries import containers, texts

_METRICS = frozenset({"Counter", "Gauge", "Histogram", "Summary", "CounterMetricFamily", "create_counter"})
_MOUNTERS = frozenset({"mount", "Mount", "DispatcherMiddleware", "add_route", "Route", "Litestar", "path"})
_UPDATES = frozenset({"inc", "observe", "labels"})
CALLS = _METRICS | _MOUNTERS | _UPDATES | {"include"}
_STOPS = re.compile(r"40[134]|Forbidden|NotFound")


def metrics_facts(context: Context, call: Call) -> Iterator[CacheMetric | MetricUpdate | MetricsRoute]:
    if call.name in _METRICS and (given := context.evaluator.argument(call, "name", 0)):
        name = texts.template(context.evaluator, given)
        phrase = f"{naming.spaced(name)} , {naming.said(call)}"
        if re.fullmatch(r"[\w:.{}]+", name) and "cache" in phrase and naming.says(phrase, "counted"):
            yield CacheMetric(name, context.span(call))
    elif call.name in _UPDATES and call.receiver:
        yield from _updates(context, call, call.receiver)
    elif call.name == "include" and call.args and isinstance(call.args[0], Const):
        if call.args[0].value == "django_prometheus.urls":
            yield MetricsRoute(context.span(call), call.frame.symbol, None)
    elif call.name in _MOUNTERS and not _is_apart(call.receiver):
        for given in _mounted(context, call):
            if _exporter(context, given, "when-mounted") and not _has_guards(context, given):
                yield MetricsRoute(
                    context.span(call if call.name != "Litestar" else given), call.frame.symbol, None
                )
    elif model := _exporter(context, call, "at-once"):
        yield from _served_at_once(context, call, model)
    elif _exporter(context, call, "when-returned"):
        yield from _returned(context, call)


def guard_in_middleware(context: Context) -> Iterator[MetricsGuard]:
    for event in context.own_frame.events:
        is_refusal = isinstance(event, Exit) and _STOPS.search(ast.unparse(event.node))
        if is_refusal and any("metrics" in naming.said(guard.test) for guard in event.guards):
            yield MetricsGuard(context.frame.symbol)


def _updates(context: Context, call: Call, metric: Value) -> Iterator[MetricUpdate]:
    for made in context.evaluator.types.lineage(metric):
        if made.name in _METRICS:
            # A framework calls what is decorated, and an object's methods are reached in too many ways.
            function = call.frame.function if call.frame is context.own_frame else None
            decorators = set(context.evaluator.decorator_names(function)) if function else set()
            is_plain = (
                function is not None
                and not function.closure
                and (
                    decorators == {"staticmethod"}
                    or not (decorators or function.owner or views.is_view(context))
                )
            )
            if is_plain:
                context.ask_callers()
            yield MetricUpdate(context.span(made), not is_plain)


def _served_at_once(context: Context, call: Call, model: MetricsExporterModel) -> Iterator[MetricsRoute]:
    if "path" in call.keywords and context.evaluator.constant(call.keywords["path"], "") is None:
        return
    app = context.evaluator.argument(call, "app", 0)
    if any(word in call.keywords for word in model.guards) or _is_apart(app):
        return
    if not guards.admits_only_operators(context, guards.checks_of_call(context, call)):
        yield MetricsRoute(
            context.span(call), call.frame.symbol, views.made_at(context, app) if app else None
        )


def _returned(context: Context, call: Call) -> Iterator[MetricsRoute]:
    view = views.traced_view(context) if views.is_view(context) else None
    if view is None:
        context.ask_callers()
        return
    route = view.route and view.route.decorator
    is_apart = route is not None and _is_apart(route.receiver, is_router=True)
    if not is_apart and not guards.admits_only_operators(context, views.checks_of(context, view)):
        yield MetricsRoute(
            views.place_of(context, view), context.frame.symbol, views.router_of(context, route)
        )


def _mounted(context: Context, call: Call) -> Iterator[Value]:
    for argument in call.arguments:
        if call.name in ("DispatcherMiddleware", "Litestar"):
            entries = containers.entries(context.evaluator, argument)
            yield from (
                (e.value for e in entries) if entries else containers.items(context.evaluator, argument) or ()
            )
        else:
            yield argument


def _exporter(context: Context, value: Value, serves: str) -> MetricsExporterModel | None:
    made = context.evaluator.reduce(value) if serves == "when-mounted" else value
    for model in context.models.of(MetricsExporterModel):
        if model.serves == serves:
            if is_from(context, made, model.calls, model.imports):
                return model
            if isinstance(made, Class) and context.evaluator.origin(made).rpartition(".")[2] in model.calls:
                return model
    return None


def _has_guards(context: Context, value: Value) -> bool:
    made = context.evaluator.reduce(value)
    return isinstance(made, Class) and guards.admits_only_operators(
        context, guards.checks_of_class(context, made)
    )


def _is_apart(app: Value | None, is_router: bool = False) -> bool:
    """An application named for operators is taken to listen on a port of its own."""
    phrase = naming.said(app, 1) if app else ""
    is_apart = naming.says(phrase, "monitoring") or not {"management", "private"}.isdisjoint(phrase.split())
    return (not is_router or "app" in phrase) and (is_apart or naming.is_for_operators(phrase))
