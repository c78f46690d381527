"""One view of the prompt, whichever route carries it."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from cachelint.guard.asgi import Json
from cachelint.guard.routes import Route


def turns(body: Json, route: Route) -> Iterator[str]:
    """Yield the text of each message, or of each raw prompt in a batch."""
    prompt = body[route.prompt]
    is_one = isinstance(prompt, str) or isinstance(prompt[0], int)
    items = [prompt] if is_one else prompt
    if route.system and body.get(route.system):
        items = [body[route.system], *items]
    return map(_text, items)


def preamble_length(text: str, preambles: Iterable[str]) -> int:
    """Return the length of the longest preamble that `text` starts with, or 0."""
    return max((len(preamble) for preamble in preambles if text.startswith(preamble)), default=0)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and not isinstance(value[0], int):
        return "".join(map(_text, value))
    if isinstance(value, dict) and (inner := value.get("content") or value.get("text")):
        return _text(inner)
    return json.dumps(value)
