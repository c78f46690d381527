"""The request for each route and shape."""

from collections.abc import Collection
from typing import Any

from cachelint.probe.endpoint import Prompt, Request
from cachelint.probe.principals import Principal
from cachelint.probe.routes import EMBEDDINGS, ROUTES

# Parts of a request that some servers reject by name, and that the probe can do without.
NEGOTIABLE = (
    "stream_options",
    "temperature",
    "max_completion_tokens",
    "max_output_tokens",
    "store",
    "stream",
    "cache_control",
)

_SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string"}},
    "required": ["word"],
    "additionalProperties": False,
}

Body = dict[str, Any]


def page_request(path: str, who: Principal) -> Request:
    return Request("GET", path, path, _credentials(who))


def route_request(
    route: str, model: str, who: Principal, prompt: Prompt, objections: Collection[str]
) -> Request:
    """`objections` are the NEGOTIABLE names that the server has complained of."""
    headers = _credentials(who)
    body: Body = {"model": model} if model else {}
    if route == EMBEDDINGS:
        body["input"] = prompt.text
    else:
        body |= _content(route, prompt, objections) | _sampling(route, prompt, objections)
    if route == "messages":
        headers |= {"anthropic-version": "2023-06-01"} | ({"x-api-key": who.key} if who.key else {})
    if who.salt:
        body["cache_salt"] = who.salt
    path = ROUTES[route].path
    return Request("POST", path, path, headers, body | dict(prompt.fields))


def _credentials(who: Principal) -> dict[str, str]:
    return {"Authorization": f"Bearer {who.key}"} if who.key else {}


def _content(route: str, prompt: Prompt, objections: Collection[str]) -> Body:
    if route == "completions":
        return {"prompt": (prompt.preamble or "") + prompt.text}

    def cacheable(text: str, ending: str = "") -> object:
        """Anthropic's API caches only up to a block that asks for it."""
        if route != "messages" or "cache_control" in objections:
            return text + ending
        marked = {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
        return [marked, {"type": "text", "text": ending}] if ending else [marked]

    prefix, question = prompt.prefix, prompt.ending.strip()
    system = prefix if prompt.shape == "system" else prompt.preamble
    turns: list[tuple[str, object]]
    if prompt.shape == "history":
        middle = len(prefix) // 2
        turns = [("user", prefix[:middle]), ("assistant", cacheable(prefix[middle:])), ("user", question)]
    elif prompt.shape in ("system", "tool-definition"):
        turns = [("user", question)]
    else:
        turns = [("user", cacheable(prefix, prompt.ending) if prompt.ending else prompt.text)]
    messages = [{"role": role, "content": content} for role, content in turns]

    body: Body
    if route == "chat":
        body = {"messages": [{"role": "system", "content": system}, *messages] if system else messages}
    elif route == "responses":
        # llama.cpp refuses an assistant's turn that does not give its type.
        items = [{"type": "message", **message} for message in messages]
        body = {"input": items if len(items) > 1 else turns[0][1]}
        body |= {"instructions": system} if system else {}
    else:
        body = {"messages": messages} | ({"system": cacheable(system)} if system else {})

    if prompt.shape in ("tools", "tool-definition"):
        description = prefix if prompt.shape == "tool-definition" else "Look up a word."
        body["tools"] = [_tool(route, description, objections)]
    elif prompt.shape == "structured":
        body |= _structured_output(route)
    return body


def _tool(route: str, description: str, objections: Collection[str]) -> Body:
    tool = {"name": "look_up", "description": description}
    if route == "messages":
        marked = {} if "cache_control" in objections else {"cache_control": {"type": "ephemeral"}}
        return {**tool, "input_schema": _SCHEMA, **marked}
    function = {**tool, "parameters": _SCHEMA}
    return {"type": "function"} | ({"function": function} if route == "chat" else function)


def _structured_output(route: str) -> Body:
    if route == "messages":
        return {"output_config": {"format": {"type": "json_schema", "schema": _SCHEMA}}}
    named = {"name": "answer", "schema": _SCHEMA}
    if route == "responses":
        return {"text": {"format": {"type": "json_schema", **named}}}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _sampling(route: str, prompt: Prompt, objections: Collection[str]) -> Body:
    body: Body = {}
    if route == "responses":
        body["max_output_tokens"] = max(prompt.max_tokens, 16 if "max_output_tokens" in objections else 1)
        if "store" not in objections:
            body["store"] = False
    else:
        limit = "max_completion_tokens" if "max_completion_tokens" in objections else "max_tokens"
        body[limit] = prompt.max_tokens
    if "temperature" not in objections:
        body["temperature"] = prompt.temperature
    if prompt.stream and "stream" not in objections:
        body["stream"] = True
        if route in ("chat", "completions") and "stream_options" not in objections:
            body["stream_options"] = {"include_usage": True}
    return body
