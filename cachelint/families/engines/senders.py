"""The fields of a request by which a cache of replies on its way could tell principals apart."""

from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.engines.bodies import entries_of
from cachelint.families.engines.facts import Sender
from cachelint.families.engines.holders import given, identities, parts
from cachelint.families.engines.requests import Request, field
from cachelint.flow.values import Entry, Value
from cachelint.summaries import texts

_FIELDS = (
    *("user", "safety_identifier", "prompt_cache_key", "model", "cache_key", "cache_salt"),
    *("cache.namespace", "metadata.redis_namespace"),
)
_CREDENTIALS = ("api_key", "headers.Authorization", "extra_headers.Authorization")
_WRAPPERS = ("extra_body", "model_kwargs", "model_settings")


def of(context: Context, request: Request) -> Iterator[Sender]:
    entries = _flattened(context, request.entries)
    values = [(path, _at(context, entries, path)) for path in _FIELDS]
    values += [("api_key", given(context, call, path)) for call in request.makers for path in _CREDENTIALS]
    for path, value in values:
        for part in parts(context, identities(context.keys.read(value))) if value else ():
            yield Sender(path, part)


def switches(context: Context, request: Request) -> tuple[str, ...]:
    options = _at(context, _flattened(context, request.entries), "cache")
    return tuple(
        texts.literal(context.evaluator, entry.key) or ""
        for entry in (entries_of(context, options) if options else ())
        if not entry.tests and context.evaluator.constant(entry.value) is True
    )


def _flattened(context: Context, entries: Sequence[Entry]) -> list[Entry]:
    """The fields that are always sent, with those that the client lifts to the top of the body."""
    found = [entry for entry in entries if not entry.tests]
    for entry in found[:]:
        if texts.literal(context.evaluator, entry.key) in _WRAPPERS:
            found += _flattened(context, entries_of(context, entry.value))
    return found


def _at(context: Context, entries: Sequence[Entry], path: str) -> Value | None:
    first, _, inner = path.partition(".")
    value = field(context, entries, first)
    return field(context, entries_of(context, value), inner) if value and inner else value
