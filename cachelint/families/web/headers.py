"""The response headers that code sets and removes, in any framework's spelling."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.web import naming
from cachelint.families.web.models import HeaderSetterModel, is_from, is_modelled
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Const,
    Element,
    Exit,
    Instance,
    Item,
    Op,
    Param,
    Seq,
    Spread,
    Value,
    plain,
    walk,
    written_name,
)
from cachelint.summaries import containers, texts

_RESPONSE_MAKER = re.compile(
    r"\w*Response\w*|\w*HTTP[A-Z]\w+|Redirect|Stream|File|Template|\w+_response|json|text|html|raw|file|empty"
    r"|respond|jsonify"
)
_RESPONSE = re.compile(r"(\w+_)?(response|resp|res|rv|reply)")
_OUTGOING = re.compile(r"\b(request|req|session|client|upstream|environ|scope)\b")
_HEADER_METHODS = frozenset({"set_header", "add_header", "append_header"})
_MAPPING_WRITES = frozenset({"append", "add", "set", "setdefault", "insert", "__setitem__"})
_REMOVERS = frozenset({"pop", "popall", "popone", "remove", "clear_header", "delete_header", "__delitem__"})


class Header(NamedTuple):
    name: str
    value: Value
    at: Value
    """The subscript, call or mapping key that sets it."""
    event: Value
    tests: tuple[Value, ...] = ()
    """If any, it may be absent."""

    def is_named(self, name: str) -> bool:
        return self.name.lower() == name


def makes_response(call: Call) -> bool:
    return bool(_RESPONSE_MAKER.fullmatch(call.name)) and "Request" not in call.name


def headers_in(context: Context, events: Iterable[Value]) -> Iterator[Header]:
    for event in events:
        if isinstance(event, Call):
            yield from _of_call(context, event)
        elif isinstance(event, Assign) and event.value is not None:
            yield from _of_assignment(context, event, event.value)
        elif isinstance(event, Exit) and event.how == "return" and context.route and event.frame.call is None:
            returned = plain(event.value)
            if isinstance(returned, Seq) and len(returned.items) in (2, 3):
                yield from listed(context, returned.items[-1], event)


def set_by_library(context: Context, value: Value) -> Header | None:
    """By a call or decorator such as `cache_control(public=True)`."""
    for model in context.models.of(HeaderSetterModel) if is_modelled(context, value) else ():
        if is_from(context, value, model.calls, model.imports):
            text = model.value or (_directives(context, value) if isinstance(value, Call) else "")
            return Header(model.header, Const(text).like(value), value, value)
    return None


def removed_in(context: Context, events: Iterable[Value]) -> Iterator[str]:
    """Lower-cased names that are deleted, or that a filter leaves out."""
    for event in events:
        names: Iterable[Value] = ()
        if isinstance(event, Assign) and event.how == "item" and event.value is None:
            names = [event.key]
        elif isinstance(event, Call) and event.name in _REMOVERS:
            names = event.args[:1]
        elif isinstance(event, Op) and _filters_headers(event):
            names = containers.items(context.evaluator, event.operands[1]) or event.operands[1:]
        for name in names:
            while isinstance(made := context.evaluator.reduce(name), Call) and made.receiver:
                name = made.receiver  # through `.lower()` and `.encode()`
            if text := texts.literal(context.evaluator, name):
                yield text.lower()


def is_on_headers(event: Value) -> bool:
    """Whether a removal is from headers, and not from some other mapping."""
    holder = event.base if isinstance(event, Assign) else getattr(event, "func", None)
    return holder is None or bool(re.search(r"header|resp", naming.said(holder, 4)))


def _filters_headers(test: Op) -> bool:
    """As in `[pair for pair in headers if pair[0] != b"age"]`."""
    if test.operator not in ("NotEq", "NotIn", "Eq", "In"):
        return False
    parts = walk(test.operands[0], 12)
    return any(isinstance(part, Element) and "headers" in naming.said(part) for part in parts)


def values_of(context: Context, header: Header) -> list[str]:
    """Each text that the header may hold, lower-cased."""
    options = context.evaluator.options(header.value)
    return [texts.template(context.evaluator, option).lower() for option in options]


def has_unnamed(context: Context, events: Iterable[Value]) -> bool:
    """Whether a header's name is left to the caller."""
    writes = (event for event in events if isinstance(event, Assign) and event.how == "item" and event.value)
    return any(isinstance(event.key, Param) and _holds_headers(context, event.base) for event in writes)


def _name(context: Context, key: Value) -> str | None:
    is_enumerated = isinstance(context.evaluator.reduce(key), Instance)
    return texts.literal(context.evaluator, Attr(key, "value").like(key) if is_enumerated else key)


def _directives(context: Context, call: Call) -> str:
    evaluator = context.evaluator
    found = [
        word.replace("_", "-")
        for word, value in call.keywords.items()
        if evaluator.constant(value, True) not in (False, None)
    ]
    for argument in call.args[call.name.startswith("patch_") :]:  # after the response
        found += (texts.template(evaluator, each) for each in _items(context, argument) or [argument])
    return ", ".join(found)


def _items(context: Context, value: Value) -> list[Value]:
    if not isinstance(context.evaluator.reduce(value), Seq):
        return []
    return list(containers.items(context.evaluator, value) or ())


def _of_assignment(context: Context, event: Assign, value: Value) -> Iterator[Header]:
    if event.how == "attribute" and written_name(event.base).endswith(".cache_control"):
        if context.evaluator.constant(value, True) not in (False, None):
            directive = str(context.evaluator.constant(event.key)).replace("_", "-")
            yield Header("Cache-Control", Const(directive).like(event), event, event)
    elif event.how == "item" and _holds_headers(context, event.base):
        # In a helper that sets any header, the caller's argument is what is at fault.
        at = event.key if getattr(event.key, "scope", "") == "parameter" else event
        if name := _name(context, event.key):
            yield Header(name, value, at, event)
    elif isinstance(event.key, Const) and event.key.value in ("headers", "raw_headers"):
        holder = written_name(event.base)
        if _RESPONSE.fullmatch(holder) or holder in ("message", "msg", "event"):
            yield from listed(context, value, event)


def _of_call(context: Context, call: Call) -> Iterator[Header]:
    evaluator, name, receiver = context.evaluator, call.name, call.receiver
    if header := set_by_library(context, call):
        yield header
    elif name == "ResponseHeader" or (name in _HEADER_METHODS and receiver and not _is_outgoing(receiver)):
        key, value = evaluator.argument(call, "name", 0), evaluator.argument(call, "value", 1)
        if value and (text := texts.literal(evaluator, key)):
            yield Header(text, value, call, call)
    elif receiver and (name in _MAPPING_WRITES or name in ("update", "extend")) and call.args:
        if not _holds_headers(context, receiver):
            return
        if len(call.args) > 1 and (text := texts.literal(evaluator, call.args[0])):
            yield Header(text, call.args[1], call, call)
        elif name == "append":
            yield from (h._replace(at=call) for h in listed(context, Seq(call.args).like(call), call))
        else:
            yield from listed(context, call.args[0], call)
    elif name == "start_response" and len(call.args) > 1:
        yield from listed(context, call.args[1], call)
    elif name == "send" and len(call.args) == 1:
        for key, value, _ in containers.entries(evaluator, call.args[0]) or ():
            if texts.literal(evaluator, key) == "headers":
                yield from listed(context, value, call)
    elif makes_response(call):
        given = evaluator.argument(call, "headers", 2 if name == "make_response" else None)
        yield from listed(context, given, call) if given else ()


def _is_outgoing(value: Value) -> bool:
    return bool(_OUTGOING.search(naming.spaced(written_name(value))))


def _holds_headers(context: Context, value: Value) -> bool:
    """Whether it is a response's own headers. A local mapping counts once it is given to a response."""
    holder, _, last = written_name(value).rpartition(".")
    if holder and last in ("headers", "raw_headers"):
        return not _is_outgoing(value) and holder != "self"
    made = plain(value)
    while hasattr(made, "change"):
        made = plain(made.children()[0])
    if isinstance(made, Item):
        return context.evaluator.constant(made.index) == "headers" and not _is_outgoing(made.base)
    if isinstance(made, Call) and made.name == "setdefault" and made.args:
        return context.evaluator.constant(made.args[0]) == "headers"
    if isinstance(made, Call) and (made.name == "MutableHeaders" or made.name.endswith("Response")):
        return True
    if last == "headers":
        return written_name(made).endswith(".headers") and not _is_outgoing(made)
    return bool(_RESPONSE.fullmatch(last)) and not isinstance(made, Seq) and not hasattr(made, "entries")


def listed(context: Context, headers: Value, event: Value) -> Iterator[Header]:
    """From a mapping, or a sequence of pairs."""
    evaluator = context.evaluator
    entries = containers.entries(evaluator, headers)
    for key, value, tests in entries or ():
        if key is not None and (name := _name(context, key)):
            yield Header(name, value, key, event, tests)
    for item in _pairs(context, headers) if entries is None else ():
        pair = evaluator.reduce(item.value if isinstance(item, Spread) else item)
        parts = pair.items if isinstance(pair, Seq) else ()
        if len(parts) == 2 and (name := texts.literal(evaluator, parts[0])):
            yield Header(name, parts[1], pair, event, tuple(getattr(item, "tests", ())))


def _pairs(context: Context, headers: Value) -> list[Value]:
    """Also those appended to a list whose earlier items cannot be seen."""
    found = containers.items(context.evaluator, headers)
    if found is not None:
        return list(found)
    change = getattr(made := context.evaluator.reduce(headers), "change", None)
    if isinstance(change, Call) and change.name == "append":
        return [*_pairs(context, made.children()[0]), *change.args]
    return []
