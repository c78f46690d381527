import asyncio
import json
import threading

import pytest

from cachelint.guard import cache_salt
from cachelint.guard.workload import Workload

EMBEDDINGS = "/v1/embeddings"


def served_by(gateway, owner):
    gateway.chunks = [json.dumps({"data": [{"id": "m", "owned_by": owner}]}).encode()]
    return gateway


@pytest.mark.parametrize(
    ("mode", "owner", "allow", "status"),
    [
        ("salt", "vllm", None, 200),
        ("salt", "sglang", None, 400),
        ("marker+salt", "llamacpp", None, 400),
        ("marker", "vllm", None, 400),
        ("marker", "llamacpp", True, 200),
        ("salt", "vllm", False, 400),
    ],
)
def test_embeddings_pass_only_where_they_can_be_isolated(harness, mode, owner, allow, status):
    gateway = served_by(harness(mode, allow_embeddings=allow), owner)
    assert gateway.post({"input": "a"}, EMBEDDINGS).status == status
    forwarded = [seen.body for seen in gateway.received if seen.scope["path"] == EMBEDDINGS]
    assert forwarded == [{"input": "a", "cache_salt": cache_salt(tenant="acme")}] * (status == 200)


def test_an_engine_that_is_still_loading_is_asked_again_and_then_no_more(harness):
    gateway = served_by(harness(), "sglang")
    statuses = [gateway.post({"input": "a"}, EMBEDDINGS).status for gateway.status in (503, 200, 200)]
    assert statuses == [503, 400, 400]
    assert [seen.scope["path"] for seen in gateway.received] == ["/v1/models"] * 2


@pytest.mark.parametrize("indent", [None, 1])
def test_a_batch_passes_whole_and_its_numbers_are_never_parsed(harness, monkeypatch, indent):
    body = {"input": [list(range(row, row + 800)) for row in range(50)], "user": '"input": [[1], [2]]'}
    vectors = [{"index": row, "embedding": [row / 7, -1e-9] * 200} for row in range(50)]
    gateway = harness(allow_embeddings=True)
    gateway.chunks = [json.dumps({"data": vectors, "timings": {}}, indent=indent).encode()]
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda data: parsed.append(len(data)) or loads(data))
    reply = gateway.post(json.dumps(body, indent=indent).encode(), EMBEDDINGS)
    request_size, _by_the_engine, reply_size = parsed
    assert max(request_size, reply_size) < 10_000
    assert gateway.received[0].body == body | {"cache_salt": cache_salt(tenant="acme")}
    assert reply.json() == {"data": vectors}


def test_one_principals_large_bodies_take_turns_and_hold_nobody_else_up():
    release, started = threading.Event(), []
    large = b"x" * 100_000

    def slow(data):
        started.append(data)
        return release.wait(60)

    async def scenario():
        workload = Workload()
        flood = [asyncio.create_task(workload.run("acme", slow, large)) for _ in range(100)]
        while not started:
            await asyncio.sleep(0.001)
        others = [await workload.run("globex", len, data) for data in (b"x", large)]
        running = len(started)
        release.set()
        assert all(await asyncio.gather(*flood))
        return others, running

    assert asyncio.run(scenario()) == ([1, len(large)], 1)
