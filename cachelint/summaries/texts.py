"""Strings that are put together: `+`, `%`, `format`, `join` and `replace`, all as `Text`."""

import re
import string
from typing import TYPE_CHECKING

from cachelint.flow.values import (
    Attr,
    Call,
    Choice,
    Const,
    Element,
    Function,
    Instance,
    Item,
    Op,
    Seq,
    Spread,
    Text,
    Value,
)
from cachelint.summaries import containers

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator

_PERCENT_FIELD = re.compile(r"%(?:\((\w+)\))?[-#0 +]*\d*(?:\.\d+)?([a-zA-Z%])")
_MOST_PIECES = 200


def pieces(evaluator: "Evaluator", value: Value) -> list[Value]:
    """The value as a flat run of constants and other values. Those keep the names they were given."""
    found: list[Value] = []
    pending = [value]
    while pending and len(found) + len(pending) < _MOST_PIECES:
        piece = pending.pop()
        made = evaluator.reduce(piece)
        if isinstance(made, Text):
            pending += (shown(evaluator, each) or each for each in reversed(made.pieces))
        elif isinstance(made, Op) and made.operator == "Add" and containers.items(evaluator, made) is None:
            pending += reversed(made.operands)
        else:
            found.append(piece)
    return found + pending[::-1]


def shown(evaluator: "Evaluator", value: Value) -> Value | None:
    """The text of an object that is made in sight, where its class says how it is written."""
    made = evaluator.reduce(value)
    if isinstance(made, Instance) and made.call is not None:
        for name in ("__str__", "__repr__"):
            if isinstance(method := evaluator.objects.class_member(made.cls, name, made), Function):
                text: Call = Call(method).like(value)
                return text
    return None


def literal(evaluator: "Evaluator", value: Value | None) -> str | None:
    """The string, if it is constant."""
    if value is None:
        return None
    texts = [_constant_text(evaluator, piece) for piece in pieces(evaluator, value)]
    return None if None in texts else "".join(text or "" for text in texts)


def template(evaluator: "Evaluator", value: Value) -> str:
    """The string with `{}` for each piece that is not constant."""
    texts = [_constant_text(evaluator, piece) for piece in pieces(evaluator, value)]
    return "".join("{}" if text is None else text for text in texts)


def from_percent(evaluator: "Evaluator", operation: Op) -> Value | None:
    pattern, given = literal(evaluator, operation.operands[0]), operation.operands[1]
    if pattern is None:
        return None
    supplied = evaluator.reduce(given)
    positional = iter(supplied.items if isinstance(supplied, Seq) else [given])
    found: list[Value] = []
    position = 0
    for field in _PERCENT_FIELD.finditer(pattern):
        found.append(Const(pattern[position : field.start()]).like(operation))
        position = field.end()
        if field[2] != "%":
            value = (
                Item(given, Const(field[1]).like(given)).like(given) if field[1] else next(positional, given)
            )
            found.append(_converted(value, field[2]))
    made: Text = Text([*found, Const(pattern[position:]).like(operation)]).like(operation)
    return made


def from_format(pattern: str, call: Call) -> Value | None:
    """`pattern.format(...)` with the arguments of `call`."""
    found: list[Value] = []
    automatic = 0
    try:
        fields = list(string.Formatter().parse(pattern))
    except ValueError:
        return None
    for text, field, specification, conversion in fields:
        found.append(Const(text).like(call))
        if field is None:
            continue
        first, *path = re.split(r"[.\[]", field.replace("]", ""))
        if first == "":
            first, automatic = str(automatic), automatic + 1
        value = _format_argument(call, first)
        if value is None:
            return None
        for name in path:
            value = Attr(value, name).like(value)
        found.append(_converted(value, conversion or (specification or "s")[-1]))
    made: Text = Text(found).like(call)
    return made


def from_substitute(evaluator: "Evaluator", template: Value, call: Call) -> Value | None:
    """`string.Template("a:$id").substitute(id=x)`, which ignores the arguments that it has no field for."""
    made = evaluator.reduce(template)
    is_template = isinstance(made, Call) and evaluator.origin(made.func) == "string.Template"
    text = literal(evaluator, made.args[0]) if isinstance(made, Call) and is_template and made.args else None
    if text is None:
        return None
    fields = {name: f"{{{name}}}" for name in string.Template(text).get_identifiers()}
    escaped = re.sub(r"(\$\{\w+\})|[{}]", lambda found: found[1] or found[0] * 2, text)
    given: Call = Call(call.func, (), call.keywords, [*call.args, *call.spreads]).like(call)
    return from_format(string.Template(escaped).safe_substitute(fields), given)


def from_join(evaluator: "Evaluator", separator: Value, call: Call) -> Value:
    members = containers.items(evaluator, call.args[0])
    if members is None:
        members = [Spread(Element(call.args[0]).like(call)).like(call)]
    found: list[Value] = []
    for member in members:
        found += [separator, member] if found else [member]
    made: Text = Text(found).like(call)
    return made


def from_replace(evaluator: "Evaluator", template: Value, call: Call) -> Value | None:
    """`"a:{id}".replace("{id}", x)`, where the text and the placeholder are constants."""
    placeholder = literal(evaluator, call.args[0])
    text = literal(evaluator, template) if placeholder else None
    if not placeholder or text is None:
        return None
    between = [Const(part).like(template) for part in text.split(placeholder)]
    made: Text = Text([piece for part in between for piece in (call.args[1], part)][1:]).like(call)
    return made


def _format_argument(call: Call, name: str) -> Value | None:
    if name.isdecimal():
        return call.args[int(name)] if int(name) < len(call.args) else None
    if name in call.keywords or not call.spreads:
        return call.keywords.get(name)
    item: Item = Item(call.spreads[0], Const(name).like(call)).like(call)
    return item


def _converted(value: Value, conversion: str) -> Value:
    if conversion in "ra":
        value = Op("Repr", [value]).like(value)
    elif conversion in "dix":
        value = Op("Format", [value, Const("d").like(value)]).like(value)
    return value


def _constant_text(evaluator: "Evaluator", value: Value) -> str | None:
    made = evaluator.reduce(value)
    if isinstance(made, Call) and made.name in ("encode", "decode") and made.receiver:
        return literal(evaluator, made.receiver)
    if isinstance(made, Call) and made.name == "str" and len(made.args) == 1:
        return literal(evaluator, made.args[0])
    if isinstance(made, Choice) and len({option.signature() for option in made.options}) == 1:
        return literal(evaluator, made.options[0])
    if not isinstance(made, Const) or not isinstance(made.value, (str, bytes)):
        return None
    return made.value if isinstance(made.value, str) else made.value.decode("latin-1")
