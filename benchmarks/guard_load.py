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

import redis.asyncio

EXAMPLE = Path(__file__).parents[1] / "examples/gateway"
TENANTS, EVENTS, BATCH = [f"tenant-{number}" for number in range(10)], 50, 1000
EVENT = b'data: {"choices":[{"index":0,"delta":{"content":"word"}}]}\n\n'
VECTOR = json.dumps(
    {"embedding": [random.gauss(0, 0.03) for _ in range(1536)]}, separators=(",", ":")
).encode()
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


async def post(port, path, tenant, body):
    """Return the status and the content. A client library would cost more time than the gateway."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        head = f"POST /v1/{path} HTTP/1.0\r\nhost: x\r\nx-api-key: {tenant}\r\ncontent-length: {len(body)}"
        writer.write(f"{head}\r\n\r\n".encode() + body)
        head, _, content = (await asyncio.wait_for(reader.read(), 60)).partition(b"\r\n\r\n")
    return head[9:12].decode(), content


async def chat(port, tenant, **fields):
    body = {"messages": [{"role": "user", "content": secrets.token_hex(200)}], **fields}
    return await post(port, "chat/completions", tenant, json.dumps(body).encode())


async def stream(port, tenant):
    try:
        status, content = await chat(port, tenant, stream=True)
    except OSError as error:
        return type(error).__name__
    return "complete" if content == EVENT * EVENTS + b"data: [DONE]\n\n" else f"status {status}, incomplete"


async def timed(awaitable):
    started = time.perf_counter()
    return await awaitable, time.perf_counter() - started


async def hold_streams(port, count):
    streams = (stream(port, TENANTS[number % len(TENANTS)]) for number in range(count))
    outcomes, seconds = await timed(asyncio.gather(*streams))
    return Counter(outcomes), seconds


async def chat_beside_batch(port):
    """Return the batch's time, and the longest that another tenant's chat took meanwhile."""
    batch, longest = asyncio.create_task(timed(post(port, "embeddings", TENANTS[0], TOKEN_IDS))), 0.0
    while not batch.done():
        (status, _), seconds = await timed(chat(port, TENANTS[1]))
        assert status == "200"
        longest = max(longest, seconds)
    (_, content), seconds = batch.result()
    assert content == VECTORS
    return seconds, longest


async def main(count):
    redis_port, port = free_port(), free_port()
    async with contextlib.AsyncExitStack() as stack:
        server = await stack.enter_async_context(await engine(asyncio.Barrier(count)))
        engine_port = server.sockets[0].getsockname()[1]
        settings = {
            "CACHE_SCOPE_SECRET": secrets.token_hex(32),
            "ENGINE_URL": f"http://127.0.0.1:{engine_port}",
            "GATEWAY_KEYS": json.dumps({tenant: tenant for tenant in TENANTS}),
            "GATEWAY_EMBEDDINGS": "allow",
            "GATEWAY_THROTTLE": "refuse",
            "REDIS_URL": f"redis://127.0.0.1:{redis_port}",
        }
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
        await stack.enter_async_context(serving(command, redis_port, cwd=folder))
        command = [sys.executable, "-m", "uvicorn", "gateway:app", "--host", "127.0.0.1", "--port", str(port)]
        command += ["--log-level", "warning", "--http", "h11"]  # h11 sends HTTP/1.0 clients no chunks.
        await stack.enter_async_context(serving(command, port, cwd=EXAMPLE, env=os.environ | settings))

        _, bare_seconds = await hold_streams(engine_port, count)
        outcomes, seconds = await hold_streams(port, count)
        store = await stack.enter_async_context(redis.asyncio.from_url(settings["REDIS_URL"]))
        checks = (await store.info("commandstats"))["cmdstat_eval"]["calls"]
        print(f"{count} streams of {EVENTS} events, all at once: {dict(outcomes)}; {checks} Redis checks")
        print(
            f"{seconds:.1f} s, against {bare_seconds:.1f} s with no gateway ({seconds / bare_seconds:.1f}x)"
        )

        seconds, longest = await chat_beside_batch(port)
        sizes = f"{len(TOKEN_IDS) / 1e6:.0f} MB in and {len(VECTORS) / 1e6:.0f} MB out"
        print(f"A batch of {sizes} took {seconds:.2f} s; another tenant waited at most", end=" ")
        print(f"{longest:.2f} s ({longest / seconds:.0%})")
    return outcomes != {"complete": count}


if __name__ == "__main__":
    sys.exit(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)))
