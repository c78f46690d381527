"""Reading one named part of something: `x.name`, `x["name"]`, `x.get("name")`."""

from typing import NamedTuple

from cachelint.flow.values import Attr, Call, Item, Value
from cachelint.summaries import texts
from cachelint.summaries.evaluator import Evaluator

_GETTERS = frozenset({"get", "pop", "getlist", "getone", "get_header"})
_TORNADO_INPUTS = {"get_argument": "query", "get_query_argument": "query", "get_body_argument": "body"}


class Access(NamedTuple):
    base: Value
    name: str
    default: Value | None = None
    client: str = ""
    """Set where the call itself says that it reads the request."""


def access_of(evaluator: Evaluator, value: Value) -> Access | None:
    if isinstance(value, Attr):
        return Access(value.base, value.name)
    if isinstance(value, Item):
        name = texts.literal(evaluator, value.index)
        return None if name is None else Access(value.base, name)
    if isinstance(value, Call) and value.receiver and value.args:
        if value.name in _GETTERS or value.name in _TORNADO_INPUTS:
            name = texts.literal(evaluator, value.args[0])
            default = evaluator.argument(value, "default", 1)
            client = _TORNADO_INPUTS.get(value.name, "")
            is_field = name is not None and not any(character in name for character in ":/ {")
            return Access(value.receiver, name, default, client) if name and is_field else None
    return None
