"""Hold many streams open at once through the example gateway, with its throttle on a real Redis.

Usage: guard_load.py [STREAMS]

Needs redis-server on PATH. The engine is a stand-in that finishes no stream until all are open. Then one
tenant embeds a large batch while another chats. Exits 1 on any error.
"""

import asyncio
import contextlib
import json
import os
import random
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx
import redis.asyncio

EXAMPLE = Path(__file__).parents[1] / "examples/gateway"
TENANTS, EVENTS, BATCH = [f"tenant-{number}" for number in range(10)], 50, 1000
EVENT = b'data: {"choices":[{"index":0,"delta":{"content":"word"}}]}\n\n'
VECTOR = json.dumps({"embedding": [random.gauss(0, 0.03) for _ in range(1536)]}).encode()
VECTORS = b'{"data":[%b]}' % b",".join([VECTOR] * BATCH)
TOKEN_IDS = json.dumps({"input": [random.choices(range(50_000), k=800)] * BATCH}).encode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return reserved.getsockname()[1]


@contextlib.asynccontextmanager
async def serving(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                await asyncio.sleep(0.1)
            yield
        finally:
            process.terminate()


def engine(all_open):
    async def serve(reader, writer):
        with contextlib.closing(writer):
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            if b'"stream"' in body:
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + EVENT)
                await all_open.wait()
                for _ in range(EVENTS - 1):
                    await asyncio.sleep(0.02)
                    writer.write(EVENT)
                writer.write(b"data: [DONE]\n\n")
            else:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                writer.write(VECTORS if b"/embeddings" in head else b"{}")
            await writer.drain()

    return asyncio.start_server(serve, "127.0.0.1", 0, backlog=4096)


async def chat(client, tenant, **fields):
    body = {"messages": [{"role": "user", "content": secrets.token_hex(200)}], **fields}
    return await client.post("/v1/chat/completions", json=body, headers={"x-api-key": tenant})


async def stream(client, tenant):
    try:
        reply = await chat(client, tenant, stream=True)
    except httpx.HTTPError as error:
        return type(error).__name__
    is_whole = reply.content == EVENT * EVENTS + b"data: [DONE]\n\n"
    return "complete" if is_whole else f"status {reply.status_code}, incomplete"


async def timed(awaitable):
    started = time.perf_counter()
    return await awaitable, time.perf_counter() - started


async def hold_streams(client, count):
    streams = (stream(client, TENANTS[number % len(TENANTS)]) for number in range(count))
    outcomes, seconds = await timed(asyncio.gather(*streams))
    return Counter(outcomes), seconds


async def chat_beside_batch(client):
    """Return the batch's time, and the longest that another tenant's chat took meanwhile."""
    post = client.post("/v1/embeddings", content=TOKEN_IDS, headers={"x-api-key": TENANTS[0]})
    batch, longest = asyncio.create_task(timed(post)), 0.0
    while not batch.done():
        reply, seconds = await timed(chat(client, TENANTS[1]))
        reply.raise_for_status()
        longest = max(longest, seconds)
    reply, seconds = batch.result()
    assert reply.content == VECTORS
    return seconds, longest


async def main(count):
    redis_port, port = free_port(), free_port()
    async with contextlib.AsyncExitStack() as stack:
        server = await stack.enter_async_context(await engine(asyncio.Barrier(count)))
        engine_url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        settings = {
            "CACHE_SCOPE_SECRET": secrets.token_hex(32),
            "ENGINE_URL": engine_url,
            "GATEWAY_KEYS": json.dumps({tenant: tenant for tenant in TENANTS}),
            "GATEWAY_EMBEDDINGS": "allow",
            "GATEWAY_THROTTLE": "refuse",
            "REDIS_URL": f"redis://127.0.0.1:{redis_port}",
        }
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
        await stack.enter_async_context(serving(command, redis_port, cwd=folder))
        command = [sys.executable, "-m", "uvicorn", "gateway:app", "--host", "127.0.0.1", "--port", str(port)]
        command += ["--log-level", "warning"]
        await stack.enter_async_context(serving(command, port, cwd=EXAMPLE, env=os.environ | settings))

        options = {"limits": httpx.Limits(max_connections=None, max_keepalive_connections=0), "timeout": 60}
        direct, gateway = [
            await stack.enter_async_context(httpx.AsyncClient(base_url=url, trust_env=False, **options))
            for url in (engine_url, f"http://127.0.0.1:{port}")
        ]
        _, bare_seconds = await hold_streams(direct, count)
        outcomes, seconds = await hold_streams(gateway, count)
        store = await stack.enter_async_context(redis.asyncio.from_url(settings["REDIS_URL"]))
        checks = (await store.info("commandstats"))["cmdstat_eval"]["calls"]
        print(
            f"{count} streams of {EVENTS} events, all open at once: {dict(outcomes)}; {checks} checks in Redis"
        )
        print(
            f"{seconds:.1f} s, against {bare_seconds:.1f} s with no gateway ({seconds / bare_seconds:.1f}x)"
        )

        seconds, longest = await chat_beside_batch(gateway)
        sizes = f"{len(TOKEN_IDS) / 1e6:.0f} MB in and {len(VECTORS) / 1e6:.0f} MB out"
        print(f"A batch of {sizes} took {seconds:.2f} s; another tenant waited at most", end=" ")
        print(f"{longest:.2f} s ({longest / seconds:.0%})")
    return outcomes != {"complete": count}


if __name__ == "__main__":
    sys.exit(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)))
