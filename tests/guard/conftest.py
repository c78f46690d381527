import asyncio
import json
import time
from types import SimpleNamespace

import pytest

from cachelint.guard import CacheGuard

from ..redis_fixture import redis_server  # noqa: F401

CHAT = "/v1/chat/completions"
SECRET = "0123456789abcdef0123456789abcdef"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("CACHE_SCOPE_SECRET", SECRET)
    return SECRET


class Harness:
    """A guard around an engine that records what reaches it, and replies as told.

    A number among the reply's `chunks` is a pause, and a function is called.
    """

    def __init__(self, mode="salt", **options):
        self.received = []
        self.status, self.headers, self.chunks = 200, [(b"content-type", b"application/json")], [b"{}"]
        self.sent = []
        options.setdefault("principal", lambda scope: scope["who"])
        self.guard = CacheGuard(self._engine, mode=mode, **options)

    def streams(self, *chunks):
        self.headers, self.chunks = [(b"content-type", b"text/event-stream; charset=utf-8")], chunks

    async def _engine(self, scope, receive, send):
        raw = (await receive())["body"]
        self.received.append(SimpleNamespace(scope=scope, raw=raw, body=json.loads(raw or "null")))
        await send({"type": "http.response.start", "status": self.status, "headers": self.headers})
        for chunk in self.chunks:
            if isinstance(chunk, bytes):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            elif callable(chunk):
                chunk()
            else:
                await asyncio.sleep(chunk)
        await send({"type": "http.response.body"})

    async def call(self, body, path=CHAT, who="acme", **scope):
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        incoming = [
            {"type": "http.request", "body": raw[:5], "more_body": True},
            {"type": "http.request", "body": raw[5:]},
        ]
        sent = self.sent = []
        started = time.monotonic()

        async def receive():
            return incoming.pop(0) if incoming else await asyncio.Future()

        async def send(message):
            sent.append({**message, "at": time.monotonic() - started})

        scope = {"type": "http", "method": "POST", "path": path, "headers": [], "who": who, **scope}
        await self.guard(scope, receive, send)
        content = b"".join(message.get("body", b"") for message in sent)
        return SimpleNamespace(
            status=sent[0].get("status"),
            headers=dict(sent[0].get("headers", ())),
            content=content,
            json=lambda: json.loads(content),
        )

    def post(self, *args, **kwargs):
        return asyncio.run(self.call(*args, **kwargs))

    def forwarded(self, *args, **kwargs):
        reply = self.post(*args, **kwargs)
        assert reply.status == 200, reply.content
        return self.received[-1].body


@pytest.fixture
def harness():
    return Harness


@pytest.fixture
def chat():
    """Build a chat body from the text of alternating user and assistant turns."""

    def build(*texts, system=None, **fields):
        messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
        return {"messages": [{"role": "system", "content": system}] * bool(system) + messages, **fields}

    return build
