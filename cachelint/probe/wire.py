"""Reading the answers of the known routes, and of a template's."""

import json
from typing import Any

from cachelint.probe.errors import Faulted

_CACHED_COUNTS = (
    ("usage", "prompt_tokens_details", "cached_tokens"),
    ("usage", "input_tokens_details", "cached_tokens"),
    ("usage", "prompt_cache_hit_tokens"),
    ("usage", "cache_read_input_tokens"),
    ("usage", "cached_tokens"),
    ("timings", "cache_n"),
)
# Anthropic's API counts cached tokens apart from the rest.
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_LAST_EVENTS = ("response.completed", "response.incomplete", "message_stop")
_DELTA_TEXTS = ("content", "reasoning_content", "reasoning")


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path` in untrusted JSON, or None."""
    for step in path:
        try:
            value = None if isinstance(value, str) else value[step]
        except (KeyError, IndexError, TypeError):
            return None
    return value


def error_text(body: str) -> str:
    """The message in an error body of any of the usual shapes."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return body
    places = (("error", "message"), ("response", "error", "message"), ("error",), ("message",), ("detail",))
    return next((text for place in places if isinstance(text := dig(parsed, *place), str)), body)


class Answer:
    """Gathers one answer from its stream's events, or from a whole body."""

    def __init__(self) -> None:
        self.text = ""
        self.id: str | None = None
        self.prompt_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.finished = False
        self.recognised = False

    @property
    def started(self) -> bool:
        """Whether the prompt has been processed. A role or `response.created` can be sent before that."""
        return bool(self.text) or self.finished

    def add(self, data: str) -> None:
        if data.strip() == "[DONE]":
            self.finished = True
            return
        event = _parse(data)
        kind = str(dig(event, "type"))
        if dig(event, "error") or kind in ("error", "response.failed") or dig(event, "status") == "failed":
            raise Faulted(f"the answer holds an error: {error_text(data)}")

        whole = dig(event, "message" if kind == "message_start" else "response") or event
        if isinstance(identifier := dig(whole, "id"), str):
            self.id = identifier
        inputs = sum(_largest(dig(whole, "usage", name)) or 0 for name in _INPUT_COUNTS)
        own_count = _largest(dig(whole, "usage", "prompt_tokens")) or inputs or None
        self.prompt_tokens = _largest(self.prompt_tokens, own_count)
        counts = (dig(holder, *at) for holder in (event, whole) for at in _CACHED_COUNTS)
        self.cached_tokens = _largest(self.cached_tokens, *counts)

        choice, output = dig(event, "choices", 0), dig(whole, "output")
        self.recognised |= bool(choice) or output is not None or kind.startswith(("response.", "message"))
        self.recognised |= dig(event, "data", 0, "embedding") is not None
        if choice:
            pieces = [dig(choice, part, name) for part in ("delta", "message") for name in _DELTA_TEXTS]
            pieces.append(dig(choice, "text"))
        elif kind.endswith(".delta"):
            pieces = [dig(event, "delta")]
        elif kind == "content_block_delta":
            pieces = [dig(event, "delta", name) for name in ("text", "thinking")]
        elif kind == "message" and isinstance(blocks := dig(event, "content"), list):
            pieces = [dig(block, "text") for block in blocks]
        elif isinstance(output, list) and not self.text:
            pieces = [dig(item, "content", 0, "text") for item in output]
        else:
            pieces = []
        self.text += "".join(piece for piece in pieces if isinstance(piece, str))
        if dig(choice, "finish_reason") or kind in _LAST_EVENTS:
            self.finished = True

    def check(self, streamed: bool) -> None:
        """Once the body has ended."""
        if streamed and not self.finished:
            raise Faulted("the stream broke off before the answer was complete")
        if not self.recognised:
            raise Faulted(
                "the answer is not an OpenAI-compatible completion; for another API, see --template"
            )


class PointedAnswer(Answer):
    """What a JSON Pointer (RFC 6901) finds in a whole body, or in each event of a stream."""

    def __init__(self, pointer: str) -> None:
        super().__init__()
        self._pointer = pointer
        self._steps = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]

    def add(self, data: str) -> None:
        value = None if data.strip() == "[DONE]" else _parse(data)
        for step in self._steps:
            value = dig(value, int(step) if isinstance(value, list) and step.isdecimal() else step)
        if value is not None:
            self.recognised = True
            self.text += value if isinstance(value, str) else json.dumps(value)

    def check(self, streamed: bool) -> None:
        if not self.recognised:
            raise Faulted(f'the reply has nothing at "{self._pointer}"; check the template\'s "answer"')


def _parse(data: str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise Faulted("the answer is not valid JSON") from None


def _largest(*counts: object) -> int | None:
    return max((count for count in counts if type(count) is int and 0 <= count < 2**31), default=None)
