"""Isolation from inside the prompt: a prefix cache shares nothing past a principal's own marker.

The gateway cannot see the chat template. Templates gather system messages at the top, move them to
the last turn or drop them, and they cut assistant turns at will, but they keep what a user says.
So every system message is marked, and the conversation always opens with a marked user turn.
"""

import copy
from collections.abc import Collection, Sequence
from typing import Any

from cachelint.guard.asgi import Json
from cachelint.guard.prompts import preamble_length
from cachelint.guard.routes import Route

_SYSTEM_ROLES = ("system", "developer")
_TEXT_PARTS = ("text", "input_text", "output_text")
_UNRENDERED_FIELDS = ("role", "content", "type", "id", "status", "phase")
# Templates can render these ahead of the first message's text.
_EARLY_FIELDS = (
    *("tools", "tool_choice", "functions", "function_call", "documents", "suffix"),
    *("response_format", "json_schema", "text", "output_config", "chat_template_kwargs"),
    *("reasoning_effort", "reasoning", "thinking", "verbosity"),
)
# A setting made of these words, switches and numbers carries no text of the caller's.
_SETTING_WORDS = frozenset(
    "type format effort summary display verbosity budget_tokens enable_thinking thinking reasoning_effort"
    " auto none disabled enabled adaptive text json_object minimal low medium high xhigh max"
    " concise detailed summarized omitted".split()
)
_EMPTY: tuple[object, ...] = (None, "", [], {})


class Unmarkable(Exception):
    """Something in the request could come before any marker. The message names it."""


def early_fields(body: Json, route: Route, extra_fields: Collection[str]) -> list[str]:
    """Name the fields that may put the caller's text ahead of every message."""
    return [
        *(name for name in _EARLY_FIELDS if not is_setting(body.get(name))),
        *(name for name in extra_fields if name not in route.fields and body.get(name) not in _EMPTY),
    ]


def label(marker: str) -> str:
    return f"[{marker}]\n"


def mark(body: Json, route: Route, marker: str, preambles: Sequence[str]) -> tuple[Json, bool]:
    """Return a marked copy of `body`, and whether it starts with a shared preamble."""
    body = copy.deepcopy(body)
    text = label(marker)
    prompt = body[route.prompt]
    if not route.is_chat:
        return body, _mark_raw(body, route.prompt, text, preambles)

    if isinstance(prompt, str):
        prompt = body[route.prompt] = [{"role": "user", "content": prompt}]
    if not all(isinstance(message, dict) for message in prompt):
        raise Unmarkable("a message that is not an object")
    system = body.get(route.system) if route.system else None
    outside = [{"role": "system", "content": system}] if system else []
    opener = _open_with_user(prompt)
    shared = _mark_messages([*outside, *prompt], opener, text, preambles)
    if route.system and outside:
        body[route.system] = outside[0]["content"]
    return body, shared


def is_setting(value: Any) -> bool:
    if isinstance(value, dict):
        return value.keys() <= _SETTING_WORDS and all(map(is_setting, value.values()))
    return value in _EMPTY or isinstance(value, int) or (isinstance(value, str) and value in _SETTING_WORDS)


def _mark_raw(body: Json, field: str, label: str, preambles: Sequence[str]) -> bool:
    is_batch = isinstance(body[field], list)
    texts = body[field] if is_batch else [body[field]]
    if not all(isinstance(text, str) for text in texts):
        raise Unmarkable("a prompt of token ids")
    marked = [_insert(text, label, preambles) for text in texts]
    body[field] = marked if is_batch else marked[0]
    return not all(text.startswith(label) for text in marked)


def _open_with_user(messages: list[Json]) -> Json | None:
    """Return the first turn after the system's, having made it a user's with nothing but text."""
    at = next((at for at, message in enumerate(messages) if message.get("role") not in _SYSTEM_ROLES), None)
    if at is None:
        return None
    opener = {"role": "user", "content": ""}
    if messages[at].get("role") != "user":
        messages.insert(at, opener)
    elif not _is_plain(messages[at]):
        # A name, an image or a tool's result can precede the text. Many templates want turns to alternate.
        messages[at:at] = [opener, {"role": "assistant", "content": "OK"}]
    return messages[at]


def _mark_messages(messages: list[Json], opener: Json | None, label: str, preambles: Sequence[str]) -> bool:
    system = [message for message in messages if message.get("role") in _SYSTEM_ROLES]
    if not all(map(_is_plain, system)):
        raise Unmarkable("a system message with more than text in it")
    shared = False
    for message in system if opener is None else [*system, opener]:
        content = message["content"]
        holder, field = (message, "content") if isinstance(content, str) else (content[0], "text")
        holder[field] = _insert(holder[field], label, preambles if message is messages[0] else ())
        shared = shared or not holder[field].startswith(label)
    return shared


def _insert(text: str, label: str, preambles: Sequence[str]) -> str:
    at = preamble_length(text, preambles)
    return f"{text[:at]}\n{label}{text[at:]}" if at else label + text


def _is_plain(message: Json) -> bool:
    """Whether a template has only a role and text to render."""
    content = message.get("content")
    if any(value for name, value in message.items() if name not in _UNRENDERED_FIELDS):
        return False
    if isinstance(content, list):
        return bool(content) and all(map(_is_text_part, content))
    return isinstance(content, str)


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str)
