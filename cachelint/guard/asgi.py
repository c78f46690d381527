"""The little of ASGI that the gateway needs."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from typing import Any

Json = dict[str, Any]
Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]


class Refusal(Exception):
    """A request that must not reach the engine, or a reply that must not reach the client."""

    def __init__(
        self, status: int, code: str, reason: str, *, retry_after: int | None = None, param: str | None = None
    ) -> None:
        super().__init__(reason)
        self.status = status
        self.retry_after = retry_after
        error = {"message": reason, "type": "gateway_error", "code": code, "param": param}
        self.body = json.dumps({"type": "error", "error": error}).encode()  # As both APIs spell an error.

    async def send_to(self, send: Send) -> None:
        headers = [(b"content-type", b"application/json")]
        if self.retry_after is not None:
            headers.append((b"retry-after", b"%d" % self.retry_after))
        await send_whole(send, self.status, headers, self.body)


async def send_whole(send: Send, status: int, headers: Headers, body: bytes) -> None:
    headers = [*headers, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def header(message: Message, name: bytes) -> bytes:
    """Return a header of a scope or a response, in lower case; empty if there is none."""
    return b",".join(value.lower() for key, value in message.get("headers", ()) if key.lower() == name)


def route_path(scope: Scope) -> str:
    """Return the path below the point where the application is mounted."""
    path: str = scope["path"]
    root = scope.get("root_path", "")
    return path[len(root) :] if path.startswith(root + "/") else path


async def read_body(receive: Receive, limit: int) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise Refusal(400, "invalid_request", "The request ended before its body did.")
        body += message.get("body", b"")
        if len(body) > limit:
            raise Refusal(413, "body_too_large", f"The body is larger than {limit} bytes.")
        if not message.get("more_body"):
            return bytes(body)


def replay(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that gives `body`, then waits for the client to disconnect."""
    pending: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive_again() -> Message:
        return pending.pop() if pending else await receive()

    return receive_again


def with_request_id(send: Send, request_id: str, names: list[bytes]) -> Send:
    """Give the response an id under each of `names`: the application's if it sent one, or this."""

    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start":
            sent = dict(message["headers"])
            value = sent.get(b"x-request-id") or sent.get(b"request-id") or request_id.encode()
            message["headers"] += [(name, value) for name in names if name not in sent]
        await send(message)

    return send_with_id


@contextlib.asynccontextmanager
async def until_abandoned(receive: Receive, send: Send) -> AsyncIterator[tuple[Receive, Send]]:
    """Cancel the block if the client leaves before the reply is complete. The body must have been read."""
    is_pending = True

    async def watch() -> Message:
        message = await receive()
        if message["type"] == "http.disconnect" and is_pending:
            deadline.reschedule(0)
        return message

    async def send_and_note(message: Message) -> None:
        nonlocal is_pending
        # Servers report a disconnect after every reply, while the application may have more to do.
        is_pending = message["type"] != "http.response.body" or message.get("more_body", False)
        await send(message)

    deadline = asyncio.timeout(None)
    try:
        async with deadline:
            watcher = asyncio.create_task(watch())
            try:
                yield lambda: asyncio.shield(watcher), send_and_note
            finally:
                watcher.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise
