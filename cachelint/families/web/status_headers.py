"""Response headers that tell a caller of a hit."""

import re
from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.web import headers, naming, views
from cachelint.families.web.facts import ForwardedHeaders, RemovedHeader, StatusHeader
from cachelint.families.web.headers import Header
from cachelint.families.web.models import StatusHeaderModel
from cachelint.flow.values import Attr, Call, plain
from cachelint.summaries import texts

_STATUS_NAME = re.compile(
    r"x( \w+)* cached?|(\w+ )*cache (status|hits?|miss|lookup|result|state|age|source|similarity)"
)
_ENTRY_NAME = re.compile(r"(\w+ )*cache(d at| (key|id|ttl|entry|scope|distance|score))")


def among(context: Context, found: Sequence[Header]) -> Iterator[StatusHeader]:
    for header in found:
        if _reveals_hit(context, header):
            router = views.router_of(context, context.route and context.route.decorator)
            yield StatusHeader(header.name, context.span(header.at), header.at.frame.symbol, router)


def removed(context: Context) -> Iterator[RemovedHeader]:
    for name in headers.removed_in(context, filter(headers.is_on_headers, context.events)):
        if name.startswith("x-") or _is_status_name(context, name):
            yield RemovedHeader(name, context.frame.symbol, views.is_middleware(context))


def forwarded(context: Context) -> Iterator[ForwardedHeaders]:
    for call in context.events:
        if not (isinstance(call, Call) and "headers" in call.keywords and headers.makes_response(call)):
            continue
        given = plain(call.keywords["headers"])
        while isinstance(given, Call) and given.name in ("dict", "list", "items", "copy"):
            given = plain(given.receiver or next(iter(given.args), call))
        is_whole = isinstance(given, Attr) and given.name == "headers"
        if is_whole and context.evaluator.origin(given).startswith("requests."):
            yield ForwardedHeaders(context.span(call), call.frame.symbol)


def _is_status_name(context: Context, name: str) -> bool:
    known = context.models.derived(
        StatusHeaderModel,
        lambda: {name.lower() for model in context.models.of(StatusHeaderModel) for name in model.names},
    )
    return name.lower() in known or ("-" in name and bool(_STATUS_NAME.fullmatch(naming.spaced(name))))


def _reveals_hit(context: Context, header: Header) -> bool:
    evaluator = context.evaluator
    if header.name.lower() in ("cache-control", "vary", "etag", "expires"):
        return False
    values = [texts.literal(evaluator, option) for option in evaluator.options(header.value)]
    is_outcome = any(naming.is_outcome(text) for text in values if text)
    is_conditional = bool(header.event.guards or header.tests)
    varies = is_conditional or len(values) > 1
    if _is_status_name(context, header.name):
        return is_outcome or varies or None in values
    if "-" not in header.name:
        return False
    if _ENTRY_NAME.fullmatch(naming.spaced(header.name)):
        return is_conditional
    return is_outcome or ("cache" in values and varies) or naming.is_hit_flag(header.value)
