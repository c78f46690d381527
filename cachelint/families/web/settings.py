"""Django settings and middleware that apply to every view."""

import re
from collections.abc import Iterator, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.parts import Part
from cachelint.families.web import authenticators, identities, naming, routers, view_caches
from cachelint.families.web.facts import (
    CacheMetric,
    CacheMiddleware,
    DefaultResponseKey,
    RequestField,
    RestSettings,
    SiteLimit,
    SiteLogin,
)
from cachelint.families.web.response_keys import key_of
from cachelint.flow.values import Assign, Class, Const, Function, Value, written_name
from cachelint.summaries import containers, texts
from cachelint.words import PRINCIPALS, Kind

_DEFAULT_KEYS = {
    "DEFAULT_CACHE_KEY_FUNC": view_caches.EXTENSIONS,
    "DEFAULT_LIST_CACHE_KEY_FUNC": "list_cache_key_func",
    "DEFAULT_OBJECT_CACHE_KEY_FUNC": "object_cache_key_func",
}
_SHARES = re.compile(r"public|s.maxage")


def settings_facts(context: Context) -> Iterator[object]:
    variables = context.frame.variables
    yield from _middleware(context, _strings(context, variables.get("MIDDLEWARE")))
    if rest := _table(context, variables.get("REST_FRAMEWORK")):
        yield from _rest_framework(context, rest)
    for name, value in _table(context, variables.get("REST_FRAMEWORK_EXTENSIONS")).items():
        dotted = texts.literal(context.evaluator, value) if name in _DEFAULT_KEYS else None
        if dotted and (
            key := key_of(context, context.evaluator.names.imported(context.frame.path, dotted, value))
        ):
            yield DefaultResponseKey(_DEFAULT_KEYS[name], key)
    for options in _table(context, variables.get("CACHES")).values():
        backend = _table(context, options).get("BACKEND")
        if backend and (texts.literal(context.evaluator, backend) or "").startswith("django_prometheus."):
            yield CacheMetric("django_cache_get_hits_total", context.span(backend))


def request_fields(context: Context, event: Assign) -> Iterator[RequestField]:
    name = event.key.value if isinstance(event.key, Const) else None
    if event.value is None or not isinstance(name, str) or written_name(event.base) != "request":
        return
    is_principal = context.evaluator.vocabulary.kind(name) in PRINCIPALS
    sources = [
        each
        for each in context.inputs.read(event.value)
        if not identities.is_from_host(each.label) and each.client not in ("path", "query")
        if Kind.USER in (each.kind, each.via) or each.client == "header"
        # Under any other name, it is the caller's if it is found by who they are or by a secret of theirs.
        if is_principal
        or each.is_principal
        or each.kind == Kind.CREDENTIAL
        or words.ends_with(each.label, "secret")
    ]
    for source in identities.parts(context, sources)[:1]:
        yield RequestField(name, source)


def _rest_framework(context: Context, table: dict[str, Value]) -> Iterator[object]:
    guard = None
    for dotted, at in _strings(context, table.get("DEFAULT_PERMISSION_CLASSES")):
        name = dotted.rpartition(".")[2]
        if naming.authenticates(naming.spaced(name)):
            guard = Part(name, context.span(at), "context", Kind.USER, exact=False)
    listed = _strings(context, table.get("DEFAULT_AUTHENTICATION_CLASSES"))
    classes = [context.evaluator.names.imported(context.frame.path, dotted, at) for dotted, at in listed]
    yield RestSettings(authenticators.of_classes(context, classes), guard)
    if _strings(context, table.get("DEFAULT_THROTTLE_CLASSES")):
        yield SiteLimit("DEFAULT_THROTTLE_CLASSES")


def _middleware(context: Context, listed: Sequence[tuple[str, Value]]) -> Iterator[object]:
    names = [dotted.rpartition(".")[2] for dotted, _ in listed]
    yield from (SiteLimit(name) for name in names if naming.limits_rate(naming.spaced(name)))
    for name, (_, at) in zip(names, listed, strict=True):
        if name == "LoginRequiredMiddleware":
            yield SiteLogin(Part(name, context.span(at), "context", Kind.USER, exact=False))
    position = next(
        (n for n, name in enumerate(names) if name in ("UpdateCacheMiddleware", "CacheMiddleware")), None
    )
    is_cached = position is not None and listed[position][0].startswith("django.")
    if position is not None and is_cached:
        lacks = None
        # Responses pass the list from its end, so a session above the cache adds its `Vary` too late.
        if "SessionMiddleware" in names[:position]:
            at = listed[names.index("SessionMiddleware")][1]
            lacks = Part("request.session", context.span(at), "context", Kind.USER)
        yield CacheMiddleware(
            "Django", context.span(listed[position][1]), "<module>", True, True, "Age", lacks
        )
    if is_cached or any(_may_share(context, dotted, at) for dotted, at in listed):
        root = texts.literal(context.evaluator, context.frame.variables.get("ROOT_URLCONF"))
        for module in [root] if root else [".urls", ".views"]:
            yield from routers.django_endpoints(context, module, listed[0][1])


def _may_share(context: Context, dotted: str, at: Value) -> bool:
    made = context.evaluator.reduce(context.evaluator.names.imported(context.frame.path, dotted, at))
    if not isinstance(made, (Class, Function)):
        return False
    return bool(context.evaluator.codebase.definitions_matching(made.path, _SHARES, made.name))


def _table(context: Context, value: Value | None) -> dict[str, Value]:
    entries = containers.entries(context.evaluator, value) if value else None
    return {texts.literal(context.evaluator, key) or "": held for key, held, _ in entries or ()}


def _strings(context: Context, value: Value | None) -> list[tuple[str, Value]]:
    items = containers.items(context.evaluator, value) if value else None
    found = (getattr(item, "value", item) if hasattr(item, "tests") else item for item in items or ())
    return [(text, item) for item in found if (text := texts.literal(context.evaluator, item))]
