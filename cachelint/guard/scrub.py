"""Remove what a reply says about the cache. Generated text and tool arguments are never touched."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cachelint.guard.asgi import Refusal
from cachelint.guard.bulk import VECTORS, SetAside

_REVEALING = re.compile(
    r"cache|timing|metric|latency|duration|transfer_params|progress|_time$|^time_|_ms$|_per_second$"
    r"|^(__verbose|id_slot|meta_info|sglext|stats|completed_at|tokens_evaluated)$"
)
_ENVELOPES = ("response", "message", "choices")
_USAGE_FIELDS = (
    *("prompt_tokens", "completion_tokens", "total_tokens", "completion_tokens_details"),
    *("input_tokens", "output_tokens", "output_tokens_details"),
)
# Engines may send these before they have read the prompt.
_OPENING_EVENTS = ("response.created", "response.in_progress", "message_start", "ping")


def unreadable_reply() -> Refusal:
    return Refusal(502, "unreadable_reply", "The engine's reply could not be checked for cache details.")


def scrub_json(data: bytes, tool_names: Mapping[str, str]) -> bytes:
    return _dump(_restore_tool_names(_scrub(_load(data)), tool_names))


def scrub_embeddings(data: bytes) -> bytes:
    vectors = SetAside(VECTORS, data)
    return vectors.restore(scrub_json(vectors.rest, {}))


class EventScrubber:
    """Scrubs server-sent events, holding back nothing but an event that is still incomplete."""

    def __init__(self, tool_names: Mapping[str, str]) -> None:
        self._tool_names = tool_names
        self.has_output = False  # Whether the engine has got as far as generating.
        self._partial_line = b""
        self._ended_in_cr = False
        self._fields: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> bytes:
        if not chunk:
            return b""
        text = chunk.removeprefix(b"\n") if self._ended_in_cr else chunk
        self._ended_in_cr = chunk.endswith(b"\r")
        *lines, self._partial_line = re.split(rb"\r\n|\n|\r", self._partial_line + text)
        return b"".join(map(self._read_line, lines))

    def finish(self) -> bytes:
        """Return the last event, if the engine did not end it with a blank line."""
        return self.feed(b"\r\n\n")

    def _read_line(self, line: bytes) -> bytes:
        if not line:
            return self._end_event()
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if name == b"data":
            self._data.append(value.removeprefix(b" "))
        elif name in (b"event", b"id", b"retry", b"error"):
            self._fields.append(line)
        else:
            self._fields.append(b":")  # Still a keep-alive, without whatever it said.
        return b""

    def _end_event(self) -> bytes:
        lines, data = self._fields, b"\n".join(self._data).strip()
        self._fields, self._data = [], []
        if data == b"[DONE]":
            lines.append(b"data: [DONE]")
        elif data:
            event = _restore_tool_names(_scrub(_load(data)), self._tool_names)
            self.has_output |= not (isinstance(event, dict) and event.get("type") in _OPENING_EVENTS)
            lines.append(b"data: " + _dump(event))
        return b"\n".join(lines) + b"\n\n" if lines else b""


def _scrub(envelope: Any) -> Any:
    if isinstance(envelope, list):
        return [_scrub(item) for item in envelope]
    if not isinstance(envelope, dict):
        return envelope
    kept = {name: value for name, value in envelope.items() if not _REVEALING.search(name)}
    for name in _ENVELOPES:
        if name in kept:
            kept[name] = _scrub(kept[name])
    if isinstance(usage := kept.get("usage"), dict):
        kept["usage"] = {name: value for name, value in usage.items() if name in _USAGE_FIELDS}
        if "input_tokens_details" in usage:  # The responses API requires it, and clients read it.
            kept["usage"]["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
        if isinstance(usage.get("input_tokens"), int):
            # The messages API leaves cached tokens out of this count, which would give the hit away.
            for name in ("cache_read_input_tokens", "cache_creation_input_tokens"):
                kept["usage"]["input_tokens"] += usage.get(name) or 0
    return kept


def _restore_tool_names(reply: Any, names: Mapping[str, str]) -> Any:
    match reply:
        case {"content": list(blocks)}:
            pass
        case {"content_block": block}:
            blocks = [block]
        case _:
            return reply
    for block in blocks:
        match block:
            case {"type": "tool_use", "name": str(name)}:
                block["name"] = names.get(name, name)
    return reply


def _load(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise unreadable_reply() from None


def _dump(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
