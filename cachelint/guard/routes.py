"""The inference routes, and the request fields that may reach an engine on each.

Engines keep adding cache controls, at the top level and inside messages, so this is an allow-list
at every depth. Only data that is the caller's by definition, such as a JSON schema, passes unread.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from cachelint.guard.asgi import Json, Refusal

# A shape is _PLAIN (a scalar), _OPAQUE (anything), or a dict of the fields that an object may have.
# Any shape also admits a scalar, and a list of that shape: the engine checks types itself.
_PLAIN = "plain"
_OPAQUE = "opaque"


def _plain(names: str) -> Json:
    return dict.fromkeys(names.split(), _PLAIN)


@dataclass(frozen=True)
class _Kinds:
    """Objects told apart by `type`. An unknown kind is refused, since dropping it changes the prompt."""

    fields: dict[str | None, Json]


def _kinds(shapes: dict[str | None, Json]) -> _Kinds:
    return _Kinds({kind: fields | _plain("type") for kind, fields in shapes.items()})


@dataclass(frozen=True)
class Route:
    fields: Json
    prompt: str  # The field that holds the conversation or the raw text.
    system: str | None = None  # The field that holds a system prompt, outside the conversation.
    is_chat: bool = True
    embeds: bool = False
    is_anthropic: bool = False


_SAMPLING = _plain(
    "model stream temperature top_p top_k min_p seed stop presence_penalty frequency_penalty"
    " repetition_penalty"
)
_COMPLETION = {
    **_SAMPLING,
    **_plain("max_tokens min_tokens ignore_eos n logprobs"),
    "logit_bias": _OPAQUE,
    "stream_options": _plain("include_usage"),
}
_SCHEMA = _plain("type name description strict") | {"schema": _OPAQUE}
_FUNCTION = _plain("name description strict") | {"parameters": _OPAQUE}
_TEXT = _plain("text")

_CHAT_PART = _kinds(
    {
        "text": _TEXT,
        "refusal": _plain("refusal"),
        "image_url": {"image_url": _plain("url detail")},
        "input_audio": {"input_audio": _plain("data format")},
    }
)
_CHAT = {
    **_COMPLETION,
    **_plain("max_completion_tokens top_logprobs parallel_tool_calls reasoning_effort"),
    "messages": {
        **_plain("role name tool_call_id refusal reasoning reasoning_content"),
        "content": _CHAT_PART,
        "tool_calls": _plain("id type") | {"function": _plain("name arguments")},
    },
    "tools": _kinds({"function": {"function": _FUNCTION}}),
    "tool_choice": _kinds({"function": {"function": _plain("name")}}),
    "response_format": _plain("type") | {"json_schema": _SCHEMA},
}

_RESPONSES_PART = _kinds(
    {
        **dict.fromkeys(("input_text", "summary_text", "reasoning_text"), _TEXT),
        "output_text": _TEXT | _plain("annotations"),
        "refusal": _plain("refusal"),
        "input_image": _plain("image_url detail"),
    }
)
_RESPONSES_MESSAGE = _plain("id role status") | {"content": _RESPONSES_PART}
_RESPONSES = {
    **_SAMPLING,
    **_plain("instructions max_output_tokens top_logprobs parallel_tool_calls"),
    "input": _kinds(
        {
            None: _RESPONSES_MESSAGE,
            "message": _RESPONSES_MESSAGE,
            "function_call": _plain("id call_id name arguments status"),
            "function_call_output": _plain("id call_id status") | {"output": _RESPONSES_PART},
            "reasoning": _plain("id status") | {"summary": _RESPONSES_PART, "content": _RESPONSES_PART},
        }
    ),
    "tools": _kinds({"function": _FUNCTION}),
    "tool_choice": _kinds({"function": _plain("name")}),
    "text": {"format": _SCHEMA},
    "reasoning": _plain("effort summary"),
}

_MEDIA_BLOCKS: dict[str | None, Json] = {
    "text": _TEXT,
    "image": {"source": _plain("type media_type data url")},
}
_MESSAGES_BLOCK = _kinds(
    {
        **_MEDIA_BLOCKS,
        "thinking": _plain("thinking signature"),
        "tool_use": _plain("id name") | {"input": _OPAQUE},
        "tool_result": _plain("tool_use_id is_error") | {"content": _kinds(_MEDIA_BLOCKS)},
    }
)
_MESSAGES = {
    **_plain("model stream temperature top_p top_k max_tokens stop_sequences"),
    "system": _kinds({"text": _TEXT}),
    "messages": _plain("role") | {"content": _MESSAGES_BLOCK},
    "tools": _plain("name description strict") | {"input_schema": _OPAQUE},
    "tool_choice": _plain("type name disable_parallel_tool_use"),
    "thinking": _plain("type budget_tokens"),
    "output_config": _plain("effort") | {"format": _SCHEMA},
}

ROUTES = {
    "/v1/chat/completions": Route(_CHAT, "messages"),
    "/v1/completions": Route(_COMPLETION | _plain("prompt suffix echo"), "prompt", is_chat=False),
    "/v1/responses": Route(_RESPONSES, "input", system="instructions"),
    "/v1/messages": Route(_MESSAGES, "messages", system="system", is_anthropic=True),
    "/v1/embeddings": Route(
        _plain("model input encoding_format dimensions"), "input", is_chat=False, embeds=True
    ),
}

# These stand for prompt text that the gateway cannot see, and that may be another principal's.
_HIDDEN_PROMPTS = ("previous_response_id", "conversation", "prompt_embeds")


def allowed_fields(body: Json, route: Route, extra: Collection[str]) -> Json:
    """Return a copy of `body` with only what the route allows, and the top-level `extra` fields."""
    for name in _HIDDEN_PROMPTS:
        if body.get(name):
            raise _invalid(f"`{name}` is not supported: send the whole prompt.")
    if not body.get(route.prompt) or not isinstance(body[route.prompt], str | list):
        raise _invalid(f"`{route.prompt}` is missing, or is neither text nor a list.")
    shapes = dict.fromkeys(extra, _OPAQUE) | route.fields
    return {name: _filter(value, shapes[name], name) for name, value in body.items() if name in shapes}


def _filter(value: Any, shape: Any, where: str, lists: int = 0) -> Any:
    if shape is _OPAQUE or not isinstance(value, list | dict):
        return value
    if isinstance(value, list):
        if lists == 2:  # A batch of token ids is the deepest there is.
            raise _invalid(f"`{where}` nests too deeply.")
        return [_filter(item, shape, where, lists + 1) for item in value]
    if shape is _PLAIN:
        raise _invalid(f"`{where}` must not hold an object.")
    if isinstance(shape, _Kinds):
        kind = value.get("type")
        if not isinstance(kind, str | None) or kind not in shape.fields:
            raise _invalid(
                f"The type of each `{where}` must be one of: {', '.join(filter(None, shape.fields))}."
            )
        shape = shape.fields[kind]
    return {
        name: _filter(item, shape[name], f"{where}.{name}") for name, item in value.items() if name in shape
    }


def _invalid(reason: str) -> Refusal:
    return Refusal(400, "invalid_request", reason)
