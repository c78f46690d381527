"""Delays that hide a hit, routes that run a model, and the limits on those."""

import ast
import re
from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.stores.accesses import accesses
from cachelint.families.web import naming, views
from cachelint.families.web.facts import HitDelay, InferenceRoute, SiteLimit
from cachelint.families.web.models import RateLimiterModel, is_from, is_modelled
from cachelint.families.web.triggers import LONGEST_HELPER, may_run_model
from cachelint.flow.values import Call, Const, Exit, Function, Op, Value
from cachelint.summaries import containers
from cachelint.summaries.model_calls import model_output

_INSTALLERS = frozenset({"add_middleware", "Middleware", "before_request"})
_PADDING = re.compile(r"random|uniform|jitter|floor|pad|secrets|monotonic|perf counter|latency|remaining")
_TOO_MANY = re.compile(r"\b429\b|_429_|TooManyRequests|Throttled|RateLimit")


def extract(context: Context) -> Iterator[HitDelay | InferenceRoute | SiteLimit]:
    for event in context.events:
        if isinstance(event, Call):
            yield from _site_limits(context, event)
    if views.is_middleware(context) and _limits_itself(context):
        yield SiteLimit(context.frame.symbol)
    yield from _delays(context)
    yield from _inference_routes(context)


def _delays(context: Context) -> Iterator[HitDelay]:
    sleeps = [event for event in context.events if isinstance(event, Call) and _is_delay(context, event)]
    if not sleeps or not isinstance(context.subject, Function):
        return
    if views.is_middleware(context):
        yield HitDelay("")
        return
    found = accesses(context).operations
    on_miss = {op.event.guards[-1] for op in found if op.action == "write" and op.event.guards}
    if any(on_miss.isdisjoint(sleep.guards) for sleep in sleeps):
        names = {context.frame.qualified, *(operation.event.frame.qualified for operation in found)}
        names.update(_callees(context) if context.route else ())
        yield from map(HitDelay, sorted(names))
    if not found and _is_short(context) and _pads(sleeps[0]):
        context.ask_callers()


def _inference_routes(context: Context) -> Iterator[InferenceRoute]:
    calls = (
        event
        for event in context.events
        if isinstance(event, Call) and may_run_model(context.models, event.name)
    )
    call = next((call for call in calls if model_output(context.evaluator, context.models, call)), None)
    if call is None or not isinstance(context.subject, Function) or _limits_itself(context):
        return
    view = views.traced_view(context) if views.is_view(context) else None
    if view is None:
        # Embeddings are made all over a code base, and mostly not for a route.
        is_embedding = model_output(context.evaluator, context.models, call) == "embedding"
        if _is_short(context) and not (is_embedding and call.frame.depth):
            context.ask_callers()
        return
    phrases = [check.phrase for check in views.checks_of(context, view)]
    limits = [phrase for phrase in phrases if naming.limits_rate(phrase) or phrase.endswith(" limit")]
    is_exempt = any("exempt" in phrase for phrase in limits) or _has_no_throttles(context, view)
    if is_exempt or not limits:
        route = view.route and view.route.decorator
        place = views.place_of(context, view)
        yield InferenceRoute(
            context.chain(call), place, context.frame.symbol, views.router_of(context, route), is_exempt
        )


def _site_limits(context: Context, call: Call) -> Iterator[SiteLimit]:
    for model in context.models.of(RateLimiterModel) if is_modelled(context, call) else ():
        if is_from(context, call, model.calls, model.imports):
            given = [call.keywords[word] for word in model.limits if word in call.keywords]
            if not model.limits or any(containers.items(context.evaluator, each) != [] for each in given):
                yield SiteLimit(call.name, model.needs)
    if call.name in _INSTALLERS and call.args:
        if naming.limits_rate(phrase := naming.said(call.args[0], 1)):
            yield SiteLimit(phrase, ("Limiter",) if phrase.startswith("slow api") else ())
    elif isinstance(call.func, Call) and call.func.name in ("limit", "shared_limit") and call.args:
        yield SiteLimit("limit", router=views.made_at(context, call.args[0]))


def _limits_itself(context: Context) -> bool:
    for event in context.events:
        if isinstance(event, Exit) and event.guards and _TOO_MANY.search(ast.unparse(event.node)):
            if not any(isinstance(g.test, Op) and g.test.operator == "Except" for g in event.guards):
                return True
        elif isinstance(event, Call) and naming.limits_rate(naming.said(event.func, 2)):
            return True
    return False


def _has_no_throttles(context: Context, view: views.View) -> bool:
    listed: Value | None = view.cls and context.evaluator.objects.class_member(
        view.cls, "throttle_classes", view.cls
    )
    for layer in view.layers:
        if isinstance(layer, Call) and layer.name == "throttle_classes" and layer.args:
            listed = layer.args[0]
    return listed is not None and containers.items(context.evaluator, listed) == []


def _is_delay(context: Context, call: Call) -> bool:
    if call.name != "sleep" or not call.args:
        return False
    if any(isinstance(guard.test, Op) and guard.test.operator == "Except" for guard in call.guards):
        return False  # a retry's back-off
    return not (isinstance(call.args[0], Const) and not call.args[0].value)


def _is_short(context: Context) -> bool:
    return views.is_helper(context, LONGEST_HELPER)


def _pads(sleep: Call) -> bool:
    return bool(_PADDING.search(f"{naming.said(sleep)} {naming.spaced(sleep.frame.name)}"))


def _callees(context: Context) -> Iterator[str]:
    """A route that pads its own answers hides the hits of the functions it calls."""
    for event in context.own_frame.events:
        if isinstance(event, Call) and (callee := context.evaluator.callee(event)):
            yield callee.qualified
