import asyncio
import base64
import contextlib
import random

import pytest
import redis.asyncio

from cachelint.guard import Throttle, throttle_stores
from cachelint.guard.guesses import fingerprint

PREAMBLE = "You are the help desk of a bank. Answer briefly. "
STEM = "The account number of the customer Ann Lee is "
GUESSES = [f"{STEM}{number:03}" for number in range(8)]


@pytest.fixture(params=["memory", "redis"])
def run(request, harness):
    """Send bodies to two replicas in turn. Return the statuses and the flags."""
    port = request.getfixturevalue("redis_server") if request.param == "redis" else None

    async def send(bodies, path, together, options):
        async with contextlib.AsyncExitStack() as stack:
            throttles = [Throttle(limit=5, **options)] * 2
            if port:
                client = await stack.enter_async_context(redis.asyncio.Redis(host="127.0.0.1", port=port))
                throttles = [Throttle(limit=5, redis=client, **options) for _ in range(2)]
            replicas = [harness(throttle=throttle, preambles=[PREAMBLE]) for throttle in throttles]

            async def one(index, body):
                if isinstance(body, float):
                    return await asyncio.sleep(body)
                who = body.pop("who", "acme")
                return (await replicas[index % 2].call(body, path, who=who)).status

            calls = [one(*item) for item in enumerate(bodies)]
            statuses = await asyncio.gather(*calls) if together else [await call for call in calls]
            return statuses, await throttles[0].flags()

    return lambda bodies, path="/v1/chat/completions", together=False, **options: asyncio.run(
        send(bodies, path, together, options)
    )


@pytest.mark.parametrize("place", ["first", "last", "system", "after the preamble", "before padding"])
def test_a_burst_is_throttled_and_counted(run, chat, place):
    build = {
        "first": lambda guess: chat(guess),
        "last": lambda guess: chat(*"abcdefghijkl", guess),
        "system": lambda guess: chat("hi", system=guess),
        "after the preamble": lambda guess: chat(PREAMBLE + guess),
        "before padding": lambda guess: chat(guess + " and so on" * 8),
    }[place]
    assert run(map(build, GUESSES)) == ([200] * 5 + [429] * 3, {"acme": 3})


def test_simultaneous_requests_cannot_exceed_the_limit(run, chat):
    statuses, _ = run(map(chat, GUESSES), together=True)
    assert 1 <= statuses.count(200) <= 5


def test_a_burst_costs_nobody_else_and_nothing_else(run, chat):
    statuses, _ = run([*map(chat, GUESSES), chat(GUESSES[7], who="b"), chat(GUESSES[0]), chat("x" * 50)])
    assert statuses[-3:] == [200] * 3


def test_ordinary_use_is_left_alone(run, chat):
    turns = [f"{STEM}turn {number}" for number in range(25)]
    conversation = [chat(*turns[:end]) for end in range(1, 25, 2)]
    questions = [f"{number}: how do I close my account, and what does it cost?" for number in range(12)]
    statuses, flags = run(
        conversation
        + [chat(GUESSES[0])] * 12
        + [chat(PREAMBLE + question) for question in questions]
        + [chat(question, system=STEM * 9) for question in questions]
    )
    assert (set(statuses), flags) == ({200}, {})


def test_short_guesses_token_by_token_are_held_to_about_the_limit(run, chat):
    guesses = [f"{PREAMBLE}{' 7' * known} {value:x}" for known in range(8) for value in range(16)]
    statuses, flags = run(map(chat, guesses))
    assert 5 <= statuses.count(200) <= 8
    assert flags == {"acme": statuses.count(429)}


def letters(count, seed):
    return " ".join(random.Random(seed).choices("abcdefghijklmnopqrstuvwxyz", k=count))


def test_a_long_message_with_a_few_new_tokens_at_its_end_is_a_guess(run, chat):
    statuses, _ = run([chat(f"{letters(500, 'prefix')} {letters(8, seed)}") for seed in range(8)])
    assert statuses == [200] * 5 + [429] * 3


def agent_loop(steps):
    messages = [{"role": "user", "content": "Fix the failing test in this repository, please."}]
    for step in range(steps):
        call = {"id": f"c{step}", "type": "function", "function": {"name": "sh", "arguments": "{}"}}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{step}", "content": f"The command printed: {step}"},
        ]
    return {"messages": messages}


def image(seed):
    data = base64.b64encode(random.Random(seed).randbytes(99)).decode()
    return [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}]


@pytest.mark.parametrize("work", ["agent", "retrieval", "named user", "images", "query prefix"])
def test_templates_filled_with_real_content_are_left_alone(run, chat, work):
    build = {
        "agent": agent_loop,
        "retrieval": lambda n: chat(
            f"Answer using only the context below.\n{letters(50, n)}\nQuestion: {n}?"
        ),
        "named user": lambda n: chat(
            "What can you do for me?", system=f"{STEM}. You are talking to user{n}."
        ),
        "images": lambda n: chat(image(n)),
        "query prefix": lambda n: {
            "input": f"Represent this sentence for searching passages: {letters(9, n)}"
        },
    }[work]
    path = "/v1/embeddings" if work == "query prefix" else "/v1/chat/completions"
    assert run(map(build, range(40)), path) == ([200] * 40, {})


def test_more_requests_at_once_than_redis_has_connections(run, chat):
    statuses, _ = run([chat(letters(40, seed)) for seed in range(400)], together=True)
    assert set(statuses) == {200}


def test_retry_after_is_the_time_until_a_guess_is_allowed():
    recent = throttle_stores.RecentPrompts(limit=2, window=60)
    first, second, third = (fingerprint([guess], [], b"key") for guess in GUESSES[:3])
    assert [recent.admit(first, 0), recent.admit(second, 10), recent.admit(third, 25)] == [0, 0, 45]
    assert recent.admit(third, 70) == 0


def test_a_growing_raw_prompt_is_a_conversation(run):
    statuses, _ = run([{"prompt": STEM + " and é" * turn} for turn in range(12)], "/v1/completions")
    assert set(statuses) == {200}


def test_the_window_passes(run, chat):
    statuses, _ = run([*map(chat, GUESSES[:5]), 0.06, chat(GUESSES[5])], window=0.05)
    assert statuses[-1] == 200


def test_it_can_flag_without_refusing(run, chat):
    assert run(map(chat, GUESSES), enforce=False) == ([200] * 8, {"acme": 3})


def test_a_refusal_says_when_to_retry_and_logs_no_secret(harness, chat, caplog):
    gateway = harness(throttle=Throttle(limit=1, window=30))
    replies = [gateway.post(chat(guess), who={"credential": "sk-live"}) for guess in GUESSES[:2]]
    assert replies[1].headers[b"retry-after"] == b"30"
    assert "endings" in caplog.text
    assert "sk-live" not in caplog.text


def test_memory_is_bounded(harness, chat, monkeypatch):
    monkeypatch.setattr(throttle_stores, "_MAX_FAMILIES", 10)
    monkeypatch.setattr(throttle_stores, "_MAX_HASHES", 100)
    monkeypatch.setattr(throttle_stores, "_MAX_FLAGGED_NAMES", 10)
    throttle = Throttle(limit=2, enforce=False)
    gateway = harness(throttle=throttle)
    for tenant in range(30):
        for guess in GUESSES[:4]:
            gateway.post(chat(guess), who=tenant)
    recent = throttle._store._recent
    assert (len(recent._guesses), len(recent._expiry)) == (10, 100)
    assert len(asyncio.run(throttle.flags())) <= 10


def test_a_store_that_is_down_fails_closed(harness, chat):
    class Down:
        async def eval(self, *args):
            raise redis.ConnectionError

    assert harness(throttle=Throttle(redis=Down())).post(chat(GUESSES[0])).status == 503
    assert harness(throttle=Throttle(redis=Down(), enforce=False)).post(chat(GUESSES[0])).status == 200


def test_a_store_that_hangs_fails_closed(harness, chat, monkeypatch):
    class Hung:
        async def eval(self, *args):
            await asyncio.Future()

    monkeypatch.setattr(throttle_stores, "_REDIS_TIMEOUT_S", 0)
    assert harness(throttle=Throttle(redis=Hung())).post(chat(GUESSES[0])).status == 503
