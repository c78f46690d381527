"""Caller text that is written into a filter expression as it came."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.vectors.expressions import HOLE, Piece, flatten
from cachelint.families.vectors.facts import PRINCIPALS, USER
from cachelint.families.vectors.identities import sources_of
from cachelint.families.vectors.values import FILTER_NAME, name_of, written
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Choice,
    Class,
    Element,
    Item,
    Named,
    Op,
    Param,
    Value,
    plain,
    walk,
)
from cachelint.summaries import texts
from cachelint.summaries.access import access_of

_HARMLESS_TYPES = re.compile(r"'(int|float|bool|UUID\d?|date|datetime|Decimal|Literal|\w+Int|pattern|regex)'")
_KEEPS_QUOTES = frozenset(
    "str strip lstrip rstrip lower upper casefold title decode split items values list sorted get "
    "getlist".split()
)
_VALIDATES = re.compile(
    r"match$|^is(alnum|alpha|digit|decimal|identifier)$|valid|^_?(check|ensure|assert)_|safe"
)
_NOT_A_VALUE = re.compile(
    r"embed|vec|(^|_)(k|limit|offset|count|size|threshold|table|column|field|schema)(_|$)"
)
_STARTS_CONDITION = re.compile(r"\bwhere\b", re.IGNORECASE)


class Splice(NamedTuple):
    within: Value
    label: str
    open_fields: bool
    """It is a value of a mapping of filters, which may hold the scope as well."""


def find(context: Context, event: Value, expression: Value) -> Splice | None:
    text, holes = flatten(context.evaluator, expression)
    if not HOLE.sub("", text).strip():
        return None
    where = _STARTS_CONDITION.search(text)
    frames = list(dict.fromkeys(f for v in (event, *(h.within for h in holes)) for f in v.frame.chain()))
    found: list[tuple[bool, Splice]] = []
    for marker in HOLE.finditer(text, where.end() if where else 0):
        hole = holes[int(marker[1])]
        is_quoted = text[: marker.start()].rstrip("%*")[-1:] in ("'", '"', "{")
        if splice := _judged(context, hole, is_quoted, frames):
            found.append((not is_quoted, splice))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _judged(context: Context, hole: Piece, is_quoted: bool, frames: Sequence[Frame]) -> Splice | None:
    trail = _trail(context, hole.value)
    if not trail or _NOT_A_VALUE.search(name_of(hole.value).lower()) or _has_harmless_type(context, trail):
        return None
    if _is_validated(context, trail, is_quoted, list(dict.fromkeys([*frames, *(s.frame for s in trail)]))):
        return None
    is_looped = any(isinstance(stage, Element) for stage in trail)
    inputs = sources_of(context, trail[-1] if is_looped else hole.value)
    if any(each.number for each in inputs):
        return None
    if any(each.client for each in inputs):
        return Splice(hole.within, written(hole.value), False)
    if is_quoted and any(each.kind == USER and each.text for each in inputs):
        return Splice(hole.within, written(hole.value), False)  # People choose their own names.
    root = trail[-1]
    if not isinstance(root, Param) or root.receiver_class or root.frame.lifetime != "call" or root.omitted:
        return None
    if any(each.kind in PRINCIPALS or not each.parameter for each in inputs):
        return None
    names = [name_of(stage) for stage in trail]
    if any(words.is_identifier(name.removesuffix("s")) for name in names):
        return None
    is_filter = bool(FILTER_NAME.search(root.name.lower()))
    if is_looped and is_filter:
        return Splice(hole.within, root.name, any(name == "items" for name in names))
    is_text = is_quoted or is_filter or any(each.text for each in inputs)
    return Splice(hole.within, written(hole.value), False) if is_text else None


def _trail(context: Context, value: Value) -> list[Value]:
    """From the hole back to an input; empty if something on the way may have made it harmless."""
    evaluator = context.evaluator
    trail: list[Value] = []
    for _ in range(30):
        trail += evaluator.steps(value)
        made = trail[-1]
        access = access_of(evaluator, made)
        if access:
            value = access.base
        elif isinstance(made, (Item, Element)):
            value = made.base
        elif isinstance(made, Choice):
            value = made.options[0]
        elif isinstance(made, Call) and _keeps_quotes(context, made):
            value = made.receiver or made.args[0]
        elif isinstance(made, Call) and made.name in ("json", "get_json"):
            return trail
        else:
            return [] if isinstance(made, (Call, Op)) else trail
    return []


def _keeps_quotes(context: Context, call: Call) -> bool:
    if call.name == "replace" and call.receiver and call.args:
        return not set(texts.literal(context.evaluator, call.args[0]) or "'") & set("'\"")
    return call.name in _KEEPS_QUOTES and bool(call.receiver or call.args)


def _has_harmless_type(context: Context, trail: Sequence[Value]) -> bool:
    for stage in trail:
        if isinstance(stage, Named) and stage.annotation:
            nodes: list[ast.expr | None] = [stage.annotation[0]]
        else:
            nodes = [stage.annotation, stage.default] if isinstance(stage, Param) else []
        declared = " ".join(ast.dump(node) for node in nodes if node and not isinstance(node, ast.Constant))
        if _HARMLESS_TYPES.search(declared) and not re.search(r"'(dict|Dict|Mapping)'", declared):
            return True
        classes = [c for c in context.evaluator.types.declared(stage) if isinstance(c, Class)]
        if any("Enum" in base for cls in classes for base in context.evaluator.objects.library_bases(cls)):
            return True
        if isinstance(stage, Attr) and stage.name in ("year", "month", "day"):
            return True
    return False


def _is_validated(context: Context, trail: Sequence[Value], is_quoted: bool, frames: Sequence[Frame]) -> bool:
    """Tested against a list, a pattern or a type on the way."""
    own = {stage.signature() for stage in trail[: _first_part(trail) + 1]}
    for event in (event for frame in frames for event in frame.events):
        subjects: Sequence[Value] = ()
        if isinstance(event, Op) and event.operator in ("In", "NotIn"):
            is_quote_test = context.evaluator.constant(event.operands[0]) in ("'", '"')
            subjects = event.operands[1:] if is_quote_test else event.operands[:1]
        elif isinstance(event, Call) and event.name == "isinstance" and len(event.args) == 2:
            types = {name_of(part) for part in walk(event.args[1], 8)}
            subjects = event.args[:1] if not is_quoted and "int" in types and "str" not in types else ()
        elif isinstance(event, Call) and _VALIDATES.search(event.name):
            subjects = [*event.args, *([event.receiver] if event.receiver else [])]
        if any(plain(subject).signature() in own for subject in subjects):
            return True
    return False


def _first_part(trail: Sequence[Value]) -> int:
    """Where the trail leaves the value itself for the object that it is a part of."""
    parts = (n for n, stage in enumerate(trail) if isinstance(stage, (Attr, Item, Element)))
    return next(parts, len(trail))
