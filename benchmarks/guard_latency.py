"""Time what the middleware adds to a request, in process, around an application that answers at once."""

import asyncio
import json
import os
import secrets
import statistics
import time

from cachelint.guard import CacheGuard, Throttle

REQUESTS, EVENTS = 2000, 100
PREAMBLE = "You are the help desk of a small bank. " * 200
REPLY = {
    "choices": [{"index": 0, "delta": {"content": "word"}}],
    "usage": {"prompt_tokens": 2119, "prompt_tokens_details": {"cached_tokens": 2000}},
}


def engine(is_stream):
    data = json.dumps(REPLY).encode()
    kind = b"text/event-stream" if is_stream else b"application/json"
    chunks = [b"data: %b\n\n" % data] * EVENTS if is_stream else [data]

    async def app(scope, receive, send):
        json.loads((await receive())["body"])
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", kind)]})
        for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    return app


async def time_request(app):
    messages = [{"role": "system", "content": PREAMBLE}, {"role": "user", "content": secrets.token_hex(240)}]
    request = {"type": "http.request", "body": json.dumps({"model": "m", "messages": messages}).encode()}

    pending = [request]

    async def receive():
        return pending.pop() if pending else await asyncio.Future()

    async def send(message):
        assert message.get("status", 200) == 200

    started = time.perf_counter()
    await app(
        {"type": "http", "method": "POST", "path": "/v1/chat/completions", "headers": []}, receive, send
    )
    return (time.perf_counter() - started) * 1e6


async def main():
    os.environ["CACHE_SCOPE_SECRET"] = secrets.token_hex(32)
    for name, is_stream, options in [
        ("salt", False, {"mode": "salt"}),
        ("marker", False, {"mode": "marker"}),
        ("marker, throttle", False, {"mode": "marker", "throttle": Throttle()}),
        (f"marker, throttle, {EVENTS} events", True, {"mode": "marker", "throttle": Throttle()}),
    ]:
        bare = engine(is_stream)
        guarded = CacheGuard(bare, principal=lambda scope: "acme", preambles=[PREAMBLE], **options)
        pairs = [(await time_request(bare), await time_request(guarded)) for _ in range(REQUESTS)]
        without, within = (statistics.median(times) for times in zip(*pairs, strict=True))
        print(f"{name:30} adds {within - without:5.0f} us to {without:3.0f} us ({within / without:.1f}x)")


if __name__ == "__main__":
    asyncio.run(main())
