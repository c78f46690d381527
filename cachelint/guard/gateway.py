"""ASGI middleware that keeps each principal's prompt cache apart. What it cannot vouch for, it refuses."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from typing import get_args

from cachelint.guard import asgi
from cachelint.guard.asgi import App, Json, Receive, Refusal, Scope, Send
from cachelint.guard.isolation import Isolation, Mode, cannot_isolate
from cachelint.guard.keys import ScopeError, cache_salt
from cachelint.guard.masking import Jitter, LatencyFloor, masked
from cachelint.guard.prompts import turns
from cachelint.guard.reply import Reply
from cachelint.guard.routes import ROUTES, allowed_fields
from cachelint.guard.throttle import Throttle

_REQUEST_HEADERS = frozenset(
    b"host accept origin user-agent authorization x-api-key anthropic-version traceparent".split()
)
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class CacheGuard:
    """Wrap `app`, which serves or proxies an OpenAI-compatible API. See docs/gateway.md.

    `principal` takes the ASGI scope and returns the authenticated tenant, a mapping of the
    identities that `cache_salt` takes, or None. It may be a coroutine function.
    """

    def __init__(
        self,
        app: App,
        *,
        principal: Callable[[Scope], object],
        mode: Mode,
        preambles: Iterable[str] = (),
        mask: Jitter | LatencyFloor | None = None,
        throttle: Throttle | None = None,
        open_paths: Iterable[str] = (),
        extra_fields: Iterable[str] = (),
        extra_headers: Iterable[str] = (),
        max_body_bytes: int = 8 << 20,
    ) -> None:
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
        self._app = app
        self._principal = principal
        self._mode = mode
        self._preambles = _strings("preambles", preambles)
        self._mask = mask
        self._throttle = throttle
        self._open_paths = _strings("open_paths", open_paths)
        self._extra_fields = _strings("extra_fields", extra_fields)
        self._extra_headers = {name.lower().encode() for name in _strings("extra_headers", extra_headers)}
        self._max_body_bytes = max_body_bytes
        if inference := ROUTES.keys() & self._open_paths:
            raise ValueError(f"open_paths would leave {min(inference)} unguarded")
        self._isolation = Isolation(mode, self._preambles, self._extra_fields)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or asgi.route_path(scope) in self._open_paths:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            try:
                await self._serve(scope, receive, send)
            except Refusal as refusal:
                await refusal.send_to(send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        identities = await self._identify(scope)
        path = asgi.route_path(scope)
        if (scope["method"], path) == ("GET", "/v1/models"):
            reply = Reply(send, self._extra_headers, lambda status: None, {})
            await self._forward(scope, b"", receive, reply)
            return
        route = ROUTES.get(path)
        if route is None or scope["method"] != "POST":
            raise Refusal(404, "unknown_route", f"This gateway serves POST on {', '.join(ROUTES)}.")
        if asgi.header(scope, b"content-encoding") not in (b"", b"identity"):
            raise Refusal(415, "invalid_request", "Send the body uncompressed.")
        if route.embeds and self._mode == "marker":
            raise cannot_isolate("embeddings")

        received = await asgi.read_body(receive, self._max_body_bytes)
        try:
            body = allowed_fields(_parse(received), route, self._extra_fields)
            isolated = self._isolation.apply(body, route, identities)
            outgoing = json.dumps(isolated.body, allow_nan=False).encode()
            texts = turns(body, route)
        except (ValueError, RecursionError):
            raise Refusal(
                400, "invalid_request", "The body is not valid JSON, or nests too deeply."
            ) from None
        if self._throttle is not None:
            # A batch of raw prompts yields one timing, so it counts once.
            await self._throttle._admit(identities, texts if route.is_chat else texts[:1], self._preambles)

        # A whole reply's time stands for its first token's only if little else is generated.
        is_brief = route.embeds or any(body.get(name) == 1 for name in _OUTPUT_LIMITS)
        async with masked(
            self._mask,
            send,
            model=str(body.get("model"))[:200],
            text="".join(texts),
            shows_first_token=is_brief or body.get("stream") is True,
        ) as (masked_send, on_output):
            reply = Reply(masked_send, self._extra_headers, on_output, isolated.tool_names)
            await self._forward(scope, outgoing, receive, reply)

    async def _identify(self, scope: Scope) -> Mapping[str, object]:
        found = self._principal(scope)
        if inspect.isawaitable(found):
            found = await found
        identities = found if isinstance(found, Mapping) else {"tenant": found}
        try:
            cache_salt(**identities)
        except ScopeError:
            raise Refusal(401, "no_principal", "The request is not authenticated.") from None
        return identities

    async def _forward(self, scope: Scope, body: bytes, receive: Receive, reply: Reply) -> None:
        allowed = _REQUEST_HEADERS | self._extra_headers
        headers = [(name, value) for name, value in scope["headers"] if name.lower() in allowed]
        headers += [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(body)),
            (b"accept-encoding", b"identity"),
        ]
        # Extensions, such as trailers and sending a file by path, would go round the scrubbing.
        inner = {**scope, "headers": headers, "query_string": b"", "extensions": {}}
        await self._app(inner, asgi.replay(body, receive), reply)


def _parse(data: bytes) -> Json:
    body = json.loads(data)
    if not isinstance(body, dict):
        raise Refusal(400, "invalid_request", "The body must be a JSON object.")
    return body


def _strings(option: str, values: Iterable[str]) -> tuple[str, ...]:
    items = tuple(values)
    if isinstance(values, str) or not all(isinstance(item, str) and item for item in items):
        raise ValueError(f"{option} must be a list of non-empty strings")
    return items
