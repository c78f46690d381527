"""Rewrite a request so that it can read no other principal's prompt cache, as each mode does it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, cast

from cachelint.guard.asgi import Json, Refusal
from cachelint.guard.keys import _OMITTED, _mac, _scope, cache_salt
from cachelint.guard.marker import Unmarkable, early_fields, is_setting, label, mark
from cachelint.guard.routes import Route

Mode = Literal["salt", "marker", "marker+salt"]


@dataclass(frozen=True)
class Isolated:
    body: Json
    tool_names: dict[str, str] = field(default_factory=dict)  # The caller's, by the name the engine got.


class Isolation:
    def __init__(self, mode: Mode, preambles: Sequence[str], extra_fields: Collection[str]) -> None:
        self._mode = mode
        self._preambles = preambles
        self._extra_fields = extra_fields
        self._deployment_salt = _mac(b"deployment", b"")  # With no secret, this stops the start-up.

    def apply(self, body: Json, route: Route, identities: Mapping[str, object]) -> Isolated:
        salt = {"cache_salt": cache_salt(**identities)}
        early = early_fields(body, route, self._extra_fields)
        # A marker would change an embedding's vector.
        if self._mode == "salt" or route.embeds or (early and self._mode == "marker+salt"):
            return Isolated(body | salt)
        marker = _marker(identities)
        try:
            marked, shared = mark(body, route, marker, () if early else self._preambles)
            tool_names = _cover_early_fields(marked, route, marker, early)
        except Unmarkable as cause:
            if self._mode == "marker+salt":
                return Isolated(body | salt)
            raise cannot_isolate(str(cause)) from None
        if shared:
            salt = {"cache_salt": self._deployment_salt}
        # llama.cpp's --cache-reuse looks for matching chunks past the point where prompts differ.
        return Isolated(marked | salt | {"n_cache_reuse": 0}, tool_names)


def cannot_isolate(cause: str) -> Refusal:
    reason = f"This gateway cannot keep a request with {cause} out of the shared prompt cache."
    return Refusal(400, "cannot_isolate", reason)


def _marker(identities: Mapping[str, object]) -> str:
    """A model can repeat the marker, so it comes from another HMAC domain than the salt."""
    scope = _scope(*(identities.get(kind, _OMITTED) for kind in ("tenant", "user", "session", "credential")))
    return _mac(b"marker", b"".join(scope))[:32]


def _cover_early_fields(body: Json, route: Route, marker: str, early: list[str]) -> dict[str, str]:
    """Keep what precedes the messages from being looked up. Return the tools that had to be renamed."""
    if not early:
        return {}
    tool = _first_tool(body) if "tools" in early else None
    if tool is not None:
        # Even with reads off, llama.cpp picks a slot by the shared prefix, which evictions can reveal.
        tool["description"] = f"{label(marker)}{tool.get('description') or ''}"
    if not route.is_anthropic:
        body["cache_prompt"] = False
        return {}

    # llama.cpp drops `cache_prompt` on this route, so each field needs a marker of its own.
    for name in early:
        if name == "output_config":
            _mark_output_schema(body, marker)
        elif name not in ("tools", "tool_choice") or tool is None:
            raise Unmarkable(f"`{name}`")
    if tool is None:
        return {}
    name = tool["name"]
    alias = f"t{marker[:16]}_{name}"
    calls = [block for block in _content_blocks(body["messages"]) if block.get("type") == "tool_use"]
    for named in (tool, body.get("tool_choice"), *calls):
        if isinstance(named, dict) and named.get("name") == name:
            named["name"] = alias
    return {alias: name}


def _first_tool(body: Json) -> Json:
    match body["tools"]:
        case [{"function": {"name": str()} as tool}, *_] | [{"name": str()} as tool, *_]:
            return cast(Json, tool)
    raise Unmarkable("a tool that has no name")


def _mark_output_schema(body: Json, marker: str) -> None:
    config = body["output_config"]
    match config:
        case {"format": {"schema": dict(schema)}} if is_setting(config.get("effort")):
            comment = {"$comment": marker}
            config["format"]["schema"] = comment | schema | comment
        case _:
            raise Unmarkable("`output_config`")


def _content_blocks(messages: list[Json]) -> Iterator[Json]:
    for message in messages:
        if isinstance(message.get("content"), list):
            yield from (block for block in message["content"] if isinstance(block, dict))
