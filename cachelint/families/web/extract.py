"""The web facts of one traced definition."""

import re
from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.web import (
    headers,
    metrics,
    naming,
    policies,
    response_keys,
    settings,
    status_fields,
    status_headers,
    view_caches,
    views,
)
from cachelint.families.web.facts import CacheMiddleware, SitePolicy, UpstreamStatus
from cachelint.families.web.headers import Header
from cachelint.families.web.models import CacheMiddlewareModel, is_from, is_modelled
from cachelint.flow.values import Assign, Call, Class, Function, Value, plain

_URL_PATTERNS = ("path", "re_path", "url")
_CALLS = frozenset({"Litestar", "add_middleware", "Middleware", *_URL_PATTERNS, *metrics.CALLS})
_ABOUT_CACHING = re.compile(r"(?i)cache|vary")


def extract(context: Context) -> Iterator[object]:
    found = list(headers.headers_in(context, context.events))
    yield from status_headers.among(context, found)
    yield from status_headers.removed(context)
    for event in context.events:
        if isinstance(event, Call):
            if event.name in _CALLS or isinstance(event.func, Call) or is_modelled(context, event):
                yield from _of_call(context, event)
        elif isinstance(event, Assign) and event.how == "attribute":
            yield from settings.request_fields(context, event)
            yield from response_keys.assigned(context, event)
    if context.subject is None:
        yield from settings.settings_facts(context)
        return
    if isinstance(context.subject, Class):
        yield from view_caches.cached_by_mixin(context, context.subject)
        yield from status_fields.stored_columns(context)
        is_flagged = any(naming.field_kind(name) == "hit" for name in context.frame.variables)
        if is_flagged and context.evaluator.objects.is_record(context.subject):
            context.ask_callers()  # They may set the flag by position.
    else:
        yield from _of_function(context, context.subject, found)
    yield from _of_view(context, found)


def _of_call(context: Context, call: Call) -> Iterator[object]:
    yield from response_keys.configured(context, call)
    yield from metrics.metrics_facts(context, call)
    yield from _cache_middleware(context, call)
    if call.name == "Litestar":
        for header, caching in policies.cachings(context, list(views.headers_of_keywords(context, call))):
            yield SitePolicy(caching, context.span(header.at), call.frame.symbol, is_fallback=True)
    if call.name in _URL_PATTERNS and len(call.args) > 1:
        view = call.args[1]
        if isinstance(view, Call) and view.args and view.name not in ("include", "as_view"):
            yield from _wrapped_view(context, view)
    elif len(call.args) == 1 and view_caches.model_of(context, call.func) and not _is_argument(context, call):
        yield from _wrapped_view(context, call)


def _is_argument(context: Context, call: Call) -> bool:
    """Whether a URL pattern holds it, and is judged with all of its wrappers."""
    patterns = (e for e in context.events if isinstance(e, Call) and e.name in _URL_PATTERNS)
    for pattern in patterns:
        inner = pattern.args[1] if len(pattern.args) > 1 else None
        while isinstance(inner, Call) and inner.args and inner is not call:
            inner = inner.args[0]
        if inner is call:
            return True
    return False


def _wrapped_view(context: Context, wrapped: Call) -> Iterator[object]:
    layers, _ = views.unwrapped(context, wrapped)
    if not any(
        view_caches.model_of(context, each) or headers.set_by_library(context, each) for each in layers
    ):
        return
    if view := views.view_behind(context, wrapped):
        yield from view_caches.cached_views(context, view)
        yield from policies.view_policies(context, view, ())
    elif wrapped.frame.function:
        context.ask_callers()  # a decorator of the project's own


def _cache_middleware(context: Context, call: Call) -> Iterator[CacheMiddleware | UpstreamStatus]:
    named = call.args[0] if call.name in ("add_middleware", "Middleware") and call.args else call
    for model in context.models.of(CacheMiddlewareModel):
        if model.is_client and is_from(context, named, model.calls, model.imports):
            yield UpstreamStatus(model.name, model.status_header)
        elif is_from(context, named, model.calls, model.imports):
            obeys = context.evaluator.constant(call.keywords.get(model.standard_switch), True) is not False
            header = model.status_header if obeys else ""
            yield CacheMiddleware(
                model.name, context.span(call), call.frame.symbol, model.stores, obeys, header
            )


def _of_function(context: Context, function: Function, found: Sequence[Header]) -> Iterator[object]:
    yield from status_fields.status_fields(context)
    yield from status_headers.forwarded(context)
    if views.is_middleware(context):
        yield from policies.site_policies(context, found)
        yield from metrics.guard_in_middleware(context)
    elif not views.is_view(context):
        if "response" in context.own_frame.parameters:
            name = function.name.rpartition(".")[0] if function.closure else function.name
            yield from policies.site_policies(context, found, dependency=name)
        if (
            _sets_policy(context, found)
            or _makes_headers(context)
            or headers.has_unnamed(context, context.events)
        ):
            context.ask_callers()


def _sets_policy(context: Context, found: Sequence[Header]) -> bool:
    """Whether a helper makes a response public, or leaves the policy to its callers."""
    if any(caching == "public" for _, caching in policies.cachings(context, found)):
        return True
    return any(h.is_named("cache-control") and headers.values_of(context, h) == ["{}"] for h in found)


def _makes_headers(context: Context) -> bool:
    """Whether a helper returns a mapping with a status header, or `Cache-Control: public`, in it."""
    for ending in context.own_frame.exits:
        returned = plain(ending.value)
        for option in (returned, *getattr(returned, "items", ())):
            if not isinstance(option, Call) or option.name == "dict":
                made = list(headers.listed(context, option, ending))
                if any(status_headers.among(context, made)) or _sets_policy(context, made):
                    return True
    return False


def _of_view(context: Context, found: Sequence[Header]) -> Iterator[object]:
    is_decorated = any(_may_cache(context, decorator) for decorator in context.decorators)
    is_decorated |= isinstance(context.subject, Class) and "decorators" in context.frame.variables
    has_policy = any(header.is_named("cache-control") or header.is_named("vary") for header in found)
    if not is_decorated and not (has_policy and views.is_view(context)):
        return
    if (view := views.traced_view(context)) is None:
        return
    yield from view_caches.cached_views(context, view)
    yield from policies.view_policies(context, view, found)
    for layer in view.layers if context.route else ():
        yield from status_headers.among(context, views.headers_of_layer(context, layer))


def _may_cache(context: Context, decorator: Value) -> bool:
    keywords = " ".join(getattr(decorator, "keywords", ()))
    if _ABOUT_CACHING.search(f"{naming.said(decorator)} {keywords}") or "response_headers" in keywords:
        return True
    applied = Call(getattr(decorator, "func", decorator)).like(decorator)
    return context.is_followed(applied) or view_caches.model_of(context, decorator) is not None
