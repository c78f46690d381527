"""Where to point for a key that passes through wrappers, and what the wrappers' caller really stores."""

import re
from collections.abc import Callable
from typing import NamedTuple

from cachelint import words
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Element,
    Function,
    Item,
    Named,
    Param,
    Present,
    Seq,
    Text,
    Value,
    plain,
    walk,
)
from cachelint.summaries.evaluator import Evaluator

_PACKERS = frozenset(
    "dumps dump str encode list dict tuple model_dump model_dump_json deepcopy copy compress "
    "serialize _serialize "
    "time monotonic now isinstance int isoformat utcnow".split()
)
_ENVELOPE = re.compile(r"Entry|Item|Record|Cache|Value|Envelope|Payload")


class Origin(NamedTuple):
    """The outermost function that has a part in an operation."""

    frame: Frame
    event: Value
    """Its call of the store, or of a wrapper."""
    stored: Value | None


def key_expression(key: Value, is_identity: Callable[[str], object]) -> Value:
    """Where the key is built: outside any wrapper that is handed a whole key."""
    while True:
        key = _definition(key)
        frame = key.frame
        passed = [key] if isinstance(key, Named) and key.scope == "parameter" else _parameters(key, frame)
        is_one_of_many = any(isinstance(part, Element) for part in walk(key, 6))
        whole = [
            p
            for p in passed
            if p is key
            or words.ends_with(p.name, "key-prefix")
            or (_is_written_out(p, passed) and not is_one_of_many)
            or _is_store_method(frame, p)
        ]
        adds_identity = any(is_identity(parameter.name) for parameter in passed if parameter not in whole)
        if not whole or adds_identity:
            return key
        key = whole[0].value


def origin_of(event: Value, key: Value | None, stored: Value | None) -> Origin:
    """Goes out through each function that is handed its value, or for a read, its key."""
    while (call := event.frame.call) is not None:
        frame = event.frame
        if stored is None:
            passed = _parameters(key, frame) if key else []
            if not passed:
                break
            key = passed[0].value
        elif given := [p for p in _parameters(stored, frame) if is_only_packed(stored, p)]:
            stored = max(given, key=lambda parameter: parameter.name in ("value", "data", "obj")).value
        elif not any(_is_called(stored, parameter) for parameter in _parameters(stored, frame)):
            break
        event = call
    return Origin(event.frame, event, stored)


def is_only_packed(stored: Value, source: Value) -> bool:
    """Whether `stored` is `source`, at most serialised or put in an envelope."""
    pending, seen = [stored], {stored}
    found = False
    for value in pending:
        if value is source:
            found = True
        elif (
            isinstance(value, Call) and value.name not in _PACKERS and not _ENVELOPE.search(value.name)
        ) or (isinstance(value, (Attr, Item)) and isinstance(plain(value.base), Call)):
            return False
        elif not (isinstance(value, Named) and value.scope == "parameter") or value.value is source:
            children = value.options if isinstance(value, Choice) else value.children()
            pending += [child for child in dict.fromkeys(children) if child not in seen]
            seen.update(children)
    return found


def builder_of(evaluator: Evaluator, expression: Value) -> Function | None:
    for value in walk(expression, 6):
        if isinstance(value, Call) and value.name == "scoped_key" and value.args:
            return builder_of(evaluator, _definition(value.args[0]))
        if isinstance(value, Call) and (function := evaluator.callee(value)) and function.closure is None:
            return function
    return None


def _is_called(stored: Value, parameter: Named) -> bool:
    return any(isinstance(value, Call) and value.func is parameter for value in walk(stored, 20))


def _parameters(value: Value, frame: Frame) -> list[Named]:
    """The frame's parameters that the value is made from, other than `self`."""
    own = [p for name, p in frame.parameters.items() if isinstance(p, Named) and name not in ("self", "cls")]
    found, pending, seen = [], [value], {value}
    for current in pending if own else ():
        if current in own:
            found.append(current)
        elif len(pending) < 80 and not isinstance(current, Param):
            fresh = [child for child in current.children() if child not in seen]
            seen.update(fresh)
            pending += fresh
    return [parameter for parameter in found if isinstance(parameter, Named)]


def _is_store_method(frame: Frame, parameter: Named) -> bool:
    return parameter.name == "name" and frame.name.rpartition(".")[2] in (
        "get",
        "set",
        "setex",
        "hget",
        "hset",
    )


def _is_written_out(parameter: Named, passed: list[Named]) -> bool:
    """Whether the caller spells out the key's only variable part, as in `cached(f"report:{name}", load)`."""
    made = plain(parameter)
    is_text = isinstance(made, (Text, Seq)) or (isinstance(made, Const) and isinstance(made.value, str))
    return is_text and len(passed) == 1 and "prompt" not in words.words(parameter.name)


def _definition(key: Value) -> Value:
    while True:
        if isinstance(key, Present) or (isinstance(key, Named) and key.scope in ("local", "closure")):
            key = key.value
        elif isinstance(key, Choice) and key.node is key.options[-1].node:
            key = key.options[-1]
        elif isinstance(key, Changed):
            key = key.base
        else:
            return key
