import asyncio
import json
import socket

import pytest

from cachelint.guard import CacheGuard

from .conftest import CHAT
from .example import KEYS, example_gateway


@pytest.mark.parametrize("stream", [False, True])
def test_the_engines_connection_closes_when_the_client_leaves(chat, stream):
    body = json.dumps(chat("hi", stream=stream))
    head = f"POST {CHAT} HTTP/1.1\r\nhost: x\r\nx-api-key: {KEYS['acme']}\r\ncontent-length: {len(body)}"
    with (
        socket.create_server(("127.0.0.1", 0)) as engine,
        example_gateway(f"http://127.0.0.1:{engine.getsockname()[1]}") as url,
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 60) as client,
    ):
        client.sendall(f"{head}\r\n\r\n{body}".encode())
        engine.settimeout(60)
        with engine.accept()[0] as upstream, upstream.makefile("rb") as incoming:
            upstream.settimeout(60)
            assert incoming.readline().startswith(b"POST")
            if stream:
                upstream.sendall(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {}\n\n")
                assert client.recv(12) == b"HTTP/1.1 200"
            client.close()
            assert incoming.read()  # Returns only once the gateway has hung up.


def serve(app, chat):
    """Call the guard as a server does, which reports a disconnect once the reply is complete."""

    async def call():
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": json.dumps(chat("hi")).encode()})

        async def send(message):
            if message["type"] == "http.response.body":
                incoming.put_nowait({"type": "http.disconnect"})

        scope = {"type": "http", "method": "POST", "path": CHAT, "headers": []}
        await CacheGuard(app, principal=lambda scope: "acme", mode="salt")(scope, incoming.get, send)

    asyncio.run(call())


def test_work_after_a_complete_reply_is_not_cancelled(chat):
    seen = []

    async def app(scope, receive, send):
        await receive()
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"{}"})
        seen.append((await receive())["type"])
        await asyncio.sleep(0.01)
        seen.append("billed")

    serve(app, chat)
    assert seen == ["http.disconnect", "billed"]


def test_the_applications_own_timeout_is_not_taken_for_a_disconnect(chat):
    async def app(scope, receive, send):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        serve(app, chat)
