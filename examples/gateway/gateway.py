"""A multi-tenant gateway in front of one inference engine. docs/gateway.md lists its settings."""

import contextlib
import hmac
import json
import logging
import os
from collections.abc import AsyncIterator
from pathlib import Path

import httpx
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Scope

from cachelint.guard import CacheGuard, Throttle


def required(name: str) -> str:
    if not os.environ.get(name):
        raise SystemExit(f"Set {name}: see docs/gateway.md")
    return os.environ[name]


def choice(name: str, *choices: str) -> str:
    """The first choice is the default."""
    value = os.environ.get(name) or choices[0]
    if value not in choices:
        raise SystemExit(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


API_KEYS: dict[str, str] = json.loads(required("GATEWAY_KEYS"))  # Tenant to key.
engine = httpx.AsyncClient(
    base_url=required("ENGINE_URL"),
    headers={"authorization": f"Bearer {key}"} if (key := os.environ.get("ENGINE_KEY")) else {},
    timeout=httpx.Timeout(600, connect=5),
    # llama.cpp closes connections without notice, and a request sent on one at that moment is lost.
    limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
    trust_env=False,
)


def authenticate(scope: Scope) -> str | None:
    """Return the tenant whose key the request carries. Put your own authentication here."""
    return next((tenant for tenant, api_key in API_KEYS.items() if carries(scope, api_key)), None)


def carries(scope: Scope, api_key: str) -> bool:
    headers = Headers(scope=scope)
    offered = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
    return bool(offered) and hmac.compare_digest(offered.encode(), api_key.encode())


async def proxy(request: Request) -> Response:
    """Pass on what the guard let through. The tenant's key stops here."""
    outgoing = engine.build_request(
        request.method,
        f"/v1/{request.path_params['route']}",
        content=await request.body(),
        headers={"content-type": "application/json"},
    )
    try:
        reply = await engine.send(outgoing, stream=True)
    except httpx.TransportError as error:
        logging.error("The engine did not answer: %r", error)
        return JSONResponse({"error": {"message": "The engine did not answer."}}, 502)
    # The guard chooses among the headers. These describe the bytes as they were before httpx read them.
    framing = (b"content-length", b"content-encoding", b"transfer-encoding")
    response = StreamingResponse(relay(reply), reply.status_code)
    response.raw_headers = [(name, value) for name, value in reply.headers.raw if name.lower() not in framing]
    return response


async def relay(reply: httpx.Response) -> AsyncIterator[bytes]:
    async with contextlib.aclosing(reply):
        async for chunk in reply.aiter_bytes():
            yield chunk


def build_throttle() -> Throttle | None:
    action = choice("GATEWAY_THROTTLE", "refuse", "flag", "off")
    if action == "off":
        return None
    client = None
    if url := os.environ.get("REDIS_URL"):
        import redis.asyncio

        client = redis.asyncio.from_url(url)
    return Throttle(enforce=action == "refuse", redis=client)


async def export_flags(request: Request) -> Response:
    """The throttle's counts by tenant, for `cachelint audit-plan --flags`."""
    if not carries(request.scope, os.environ.get("GATEWAY_ADMIN_KEY", "")):
        return JSONResponse({"error": {"message": "Send the key in GATEWAY_ADMIN_KEY."}}, 401)
    return JSONResponse(await throttle.flags() if throttle else {})


def read_preambles() -> list[str]:
    path = os.environ.get("GATEWAY_PREAMBLE")
    return [Path(path).read_text(encoding="utf-8").rstrip()] if path else []


throttle = build_throttle()
proxy_app = Starlette(
    routes=[Route("/v1/{route:path}", proxy, methods=["GET", "POST"]), Route("/flags", export_flags)]
)
app = CacheGuard(
    proxy_app,
    principal=authenticate,
    mode=choice("GATEWAY_MODE", "marker", "salt", "marker+salt"),  # type: ignore[arg-type]
    preambles=read_preambles(),
    throttle=throttle,
    open_paths=["/flags"],
    allow_embeddings={"allow": True, "refuse": False}.get(
        choice("GATEWAY_EMBEDDINGS", "auto", "allow", "refuse")
    ),
)
