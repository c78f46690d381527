"""ASGI middleware that keeps each principal's prompt cache apart. What it cannot vouch for, it refuses."""

import inspect
import json
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import get_args

from cachelint.guard import asgi
from cachelint.guard.asgi import App, Json, Receive, Refusal, Scope, Send
from cachelint.guard.bulk import LATER_TOKEN_IDS, SetAside
from cachelint.guard.embeddings import EmbeddingsGate
from cachelint.guard.guesses import Fingerprint, fingerprint
from cachelint.guard.isolation import Isolation, Mode
from cachelint.guard.keys import ScopeError, cache_salt
from cachelint.guard.masking import Jitter, LatencyFloor, masked
from cachelint.guard.prompts import turns
from cachelint.guard.reply import Reply
from cachelint.guard.routes import ROUTES, Route
from cachelint.guard.scrub import EventScrubber, scrub_embeddings, scrub_json
from cachelint.guard.throttle import Throttle
from cachelint.guard.workload import Workload

_REQUEST_HEADERS = frozenset(
    b"host accept origin user-agent authorization x-api-key anthropic-version traceparent".split()
)
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


@dataclass(frozen=True)
class _Request:
    """A request that has been checked and isolated."""

    outgoing: bytes
    tool_names: dict[str, str]
    model: str
    text: str
    fingerprint: Fingerprint | None
    shows_first_token: bool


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
        allow_embeddings: bool | None = None,
    ) -> None:
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
        self._app = app
        self._principal = principal
        self._mask = mask
        self._throttle = throttle
        self._open_paths = _strings("open_paths", open_paths)
        self._extra_fields = _strings("extra_fields", extra_fields)
        self._extra_headers = {name.lower().encode() for name in _strings("extra_headers", extra_headers)}
        self._max_body_bytes = max_body_bytes
        for path in self._open_paths:
            if path in ROUTES and not ROUTES[path].only_counts:
                raise ValueError(f"open_paths would leave {path} unguarded")
        self._preambles = _strings("preambles", preambles)
        self._isolation = Isolation(mode, self._preambles, self._extra_fields)
        self._embeddings = EmbeddingsGate(app, mode, allow_embeddings)
        self._workload = Workload()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or asgi.route_path(scope) in self._open_paths:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            scope.setdefault("request_id", f"req_{secrets.token_hex(12)}")
            is_anthropic = asgi.route_path(scope).startswith("/v1/messages")
            names = [b"x-request-id", b"request-id"] if is_anthropic else [b"x-request-id"]
            send = asgi.with_request_id(send, str(scope["request_id"]), names)
            try:
                await self._serve(scope, receive, send)
            except Refusal as refusal:
                await refusal.send_to(send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        identities = await self._identify(scope)
        run = partial(self._workload.run, cache_salt(**identities))
        path = asgi.route_path(scope)
        if (scope["method"], path) == ("GET", "/v1/models"):
            reply = Reply(
                send,
                scrub_body=partial(run, partial(scrub_json, tool_names={})),
                events=EventScrubber({}),
                extra_headers=self._extra_headers,
            )
            await self._app(self._inner_scope(scope, b""), asgi.replay(b"", receive), reply)
            return
        route = ROUTES.get(path)
        if route is None or scope["method"] != "POST":
            raise Refusal(404, "unknown_route", f"This gateway serves POST on {', '.join(ROUTES)}.")
        if asgi.header(scope, b"content-encoding") not in (b"", b"identity"):
            raise Refusal(415, "invalid_request", "Send the body uncompressed.")

        received = await asgi.read_body(receive, self._max_body_bytes)
        request = await run(partial(self._prepare, route, identities), received)
        if route.embeds:
            await self._embeddings.check(self._inner_scope(scope, b""), receive)
        if self._throttle is not None and request.fingerprint is not None:
            await self._throttle._admit(identities, request.fingerprint)
        scrub = scrub_embeddings if route.embeds else partial(scrub_json, tool_names=request.tool_names)
        async with (
            asgi.until_abandoned(receive, send) as (receive, send),
            masked(
                None if route.only_counts else self._mask,
                send,
                model=request.model,
                text=request.text,
                shows_first_token=request.shows_first_token,
            ) as (send, on_output),
        ):
            reply = Reply(
                send,
                scrub_body=partial(run, scrub),
                events=EventScrubber(request.tool_names),
                extra_headers=self._extra_headers,
                on_output=on_output,
                names_events=route.is_anthropic,
            )
            outgoing = request.outgoing
            await self._app(self._inner_scope(scope, outgoing), asgi.replay(outgoing, receive), reply)

    def _prepare(self, route: Route, identities: Mapping[str, object], received: bytes) -> _Request:
        batch = SetAside(LATER_TOKEN_IDS, received)
        try:
            body = route.admit(_parse(batch.rest), self._extra_fields)
            isolated = self._isolation.apply(body, route, identities)
            outgoing = batch.restore(json.dumps(isolated.body, allow_nan=False).encode())
            text = "".join(turns(body, route)) + batch.text() if self._mask else ""
            guess = self._fingerprint(body, route, identities)
        except (ValueError, RecursionError):
            raise Refusal(
                400, "invalid_request", "The body is not valid JSON, or nests too deeply."
            ) from None
        # A whole reply's time stands for its first token's only if little else is generated.
        is_brief = route.embeds or any(body.get(name) == 1 for name in _OUTPUT_LIMITS)
        return _Request(
            outgoing,
            isolated.tool_names,
            model=str(body.get("model"))[:200],
            text=text,
            fingerprint=guess,
            shows_first_token=is_brief or body.get("stream") is True,
        )

    def _fingerprint(self, body: Json, route: Route, identities: Mapping[str, object]) -> Fingerprint | None:
        if self._throttle is None or route.only_counts:
            return None
        texts = turns(body, route)
        # A batch of raw prompts yields one timing, so it counts once.
        timed = list(texts) if route.is_chat else [next(texts)]
        return fingerprint(timed, self._preambles, bytes.fromhex(cache_salt(**identities)))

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

    def _inner_scope(self, scope: Scope, body: bytes) -> Scope:
        allowed = _REQUEST_HEADERS | self._extra_headers
        headers = [(name, value) for name, value in scope["headers"] if name.lower() in allowed]
        headers += [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(body)),
            (b"accept-encoding", b"identity"),
        ]
        # Extensions, such as trailers and sending a file by path, would go round the scrubbing.
        return {**scope, "headers": headers, "query_string": b"", "extensions": {}}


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
