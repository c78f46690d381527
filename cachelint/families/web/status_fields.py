"""Fields of a response's body that tell of a hit, or count hits."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.web import bodies, guards, headers, naming, views
from cachelint.families.web.facts import StatusField, StoredColumn
from cachelint.flow.values import Attr, Call, Class, Const, Item, Map, Named, Param, Seq, Value, plain, walk
from cachelint.summaries import containers, texts

_JSON_RESPONSE = re.compile(r"(?i)\w*json_?response|jsonify")
_LABELS = re.compile(r"cache|source|served (from|by)|origin|status|from|(\w+ )?cache (status|state|result)")
_HEALTH = re.compile(r"health|ready|readiness|livez|liveness")
_SCALARS = re.compile(r"(str|int|float|bool|None|datetime|UUID|Optional|[lL]ist|\W)+")
_ORMS = ("sqlalchemy.", "sqlmodel.", "flask_sqlalchemy.", "django.db.", "peewee.", "tortoise.")
_LONGEST_HELPER = 100


class Field(NamedTuple):
    name: str
    at: Value
    kind: str
    value: Value | None = None


def status_fields(context: Context) -> Iterator[StatusField]:
    """Those in the bodies that the function sends. A helper that returns one asks for its callers."""
    is_view = views.is_view(context)
    returned = [ending.value for ending in context.own_frame.exits]
    sent = [value for event in context.events if isinstance(event, Call) for value in _sent(context, event)]
    fields = list(_fields(context, [*sent, *returned] if is_view else sent))
    if not is_view and not fields and views.is_helper(context, _LONGEST_HELPER):
        # Cached-token counts pass through too many helpers to follow them all.
        held = [field for field in _fields(context, returned) if field.kind != "tokens"]
        if held:
            context.ask_callers()
    view = views.traced_view(context) if fields else None
    if view is None or guards.admits_only_operators(context, views.checks_of(context, view)):
        return
    route = view.route and view.route.decorator
    is_health_check = bool(view.route and _HEALTH.search(view.route.path))
    dropped = _dropped(context, route)
    for name, at, kind, value in fields:
        if kind == "counter" and value and _is_callers_own(context, value):
            continue
        if not (
            name in dropped or _is_filtered_out(context, route, name) or (is_health_check and kind == "hit")
        ):
            place, router = views.place_of(context, view), views.router_of(context, route)
            yield StatusField(
                name, context.span(at), at.frame.symbol, place, router, kind, _is_copied(name, value)
            )


def stored_columns(context: Context) -> Iterator[StoredColumn]:
    for name, value in context.frame.variables.items():
        if naming.field_kind(name) == "hit" and isinstance(made := plain(value), Call):
            if context.evaluator.origin(made.func).startswith(_ORMS):
                yield StoredColumn(name)


def _is_callers_own(context: Context, value: Value) -> bool:
    return any(atom.is_principal and not atom.client for atom in context.inputs.read(value))


def _is_copied(name: str, value: Value | None) -> bool:
    """From an attribute of the same name, which is no flag."""
    parts = walk(value, 6) if value else ()
    return any(
        isinstance(part, Attr) and part.name == name and not naming.is_hit_flag(part) for part in parts
    )


def _sent(context: Context, call: Call) -> Sequence[Value]:
    is_written = call.name in ("write", "finish") and isinstance(call.receiver, Param) and context.route
    if is_written or call.name == "send_json":
        return call.args
    return [call] if _JSON_RESPONSE.fullmatch(call.name) else ()


def _fields(context: Context, roots: Sequence[Value]) -> Iterator[Field]:
    for piece in bodies.pieces(context, roots):
        yield from filter(None, (_counters(context, stage) for stage in piece.stages))
        names = [texts.literal(context.evaluator, entry.key) or "" for entry in piece.entries]
        for name, (key, value, tests) in zip(names, piece.entries, strict=True):
            is_counter = name == "hits" and "misses" in names
            kind = (
                "counter" if is_counter else _kind(context, name, value, piece.is_conditional or bool(tests))
            )
            if kind and key:
                yield Field(name, key, kind, value)


def _counters(context: Context, value: Value) -> Field | None:
    """Those of `functools` and of Redis."""
    if isinstance(value, Call) and value.name == "cache_info":
        return Field("cache_info()", value, "counter")
    if isinstance(value, Call) and value.name == "info":
        section = texts.literal(context.evaluator, value.args[0]) if value.args else "all"
        is_redis = context.evaluator.origin(value).startswith(("redis", "valkey"))
        return Field("info()", value, "counter") if is_redis and section in ("stats", "all") else None
    key = value.index.value if isinstance(value, Item) and isinstance(value.index, Const) else None
    return Field(str(key), value, "counter") if key in ("keyspace_hits", "keyspace_misses") else None


def _kind(context: Context, name: str, value: Value, is_conditional: bool) -> str:
    if not name or "-" in name:
        return ""
    is_label = bool(_LABELS.fullmatch(naming.spaced(name)))
    kind = "" if is_label else naming.field_kind(name)
    if not kind and naming.is_hit_flag(value):
        return "hit"
    if not (kind or is_label):
        return ""
    options = context.evaluator.options(value)
    constants = [option.value for option in options if isinstance(option, Const)]
    varies = is_conditional or len(options) > 1
    if is_label:
        said = [text.lower() for text in constants if isinstance(text, str)]
        is_outcome = any(text == "cache" or naming.is_outcome(text) for text in said)
        return "hit" if is_outcome and varies else ""
    if len(constants) == len(options) and not (any(constants) and varies):
        return ""
    is_data = any(isinstance(each, (Map, Seq)) or getattr(each, "name", "") == "len" for each in options)
    return "" if is_data else kind


def _dropped(context: Context, route: Call | None) -> set[str]:
    """Fields that are deleted, or excluded when a model is dumped."""
    names = set(headers.removed_in(context, context.events))
    for call in (event for event in (route, *context.events) if isinstance(event, Call)):
        if given := call.keywords.get("exclude") or call.keywords.get("response_model_exclude"):
            items = containers.items(context.evaluator, given) or ()
            names.update(texts.literal(context.evaluator, item) or "" for item in items)
    return names


def _is_filtered_out(context: Context, route: Call | None, name: str) -> bool:
    """FastAPI sends only the fields of the response model."""
    evaluator = context.evaluator
    given = route.keywords.get("response_model") if route else None
    model = evaluator.reduce(given) if given else None
    if not isinstance(model, Class):
        return False
    fields: dict[str, Value] = {}
    for cls in reversed(evaluator.objects.ancestry(model)):
        fields |= evaluator.objects.body(cls).variables
    if name in fields:
        default = plain(fields[name])
        return isinstance(default, Call) and evaluator.constant(default.keywords.get("exclude")) is True
    annotations = [
        each.annotation[0] for each in fields.values() if isinstance(each, Named) and each.annotation
    ]
    return "model_config" not in fields and all(_SCALARS.fullmatch(ast.unparse(each)) for each in annotations)
