"""The example gateway, under uvicorn, in front of real llama.cpp."""

import re
import secrets

import httpx
import pytest

from cachelint.probe import Settings, run

from .example import KEYS, example_gateway, post

PREAMBLE = "You are the help desk of a small bank. " * 10
TOOLS_FIRST = (
    "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    "{% for message in messages %}<{{ message.role }}>{{ message.content }}{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


def engine_count(engine_url, metric):
    """Ask the engine itself, since the gateway hides its counts."""
    lines = httpx.get(f"{engine_url}/metrics", trust_env=False).text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"llamacpp:{metric}"))


def computed_tokens(engine_url):
    return engine_count(engine_url, "prompt_tokens_total")


@pytest.fixture(scope="module")
def engine(llama_server):
    with llama_server("--metrics") as url:
        yield url


@pytest.fixture
def probe(monkeypatch):
    for tenant, key in KEYS.items():
        monkeypatch.setenv(tenant, key)
    return lambda url: run(Settings(url, key_env=tuple(KEYS), routes=("chat",), shapes=("plain",)))


def test_llama_cpp_leaks_bare_and_is_isolated_behind_the_gateway(engine, probe):
    assert probe(engine).verdict == "leak"
    with example_gateway(engine) as url:
        result = probe(url)
    assert result.verdict == "isolated", result.to_json()


def test_salt_mode_does_not_protect_an_engine_that_ignores_salts(engine, probe):
    with example_gateway(engine, GATEWAY_MODE="salt") as url:
        assert probe(url).verdict == "leak"


def test_every_route_shares_the_preamble_alone_and_reports_no_hit(engine, tmp_path):
    (tmp_path / "preamble.txt").write_text(PREAMBLE)
    bodies = {
        "/v1/chat/completions": lambda text: {
            "messages": [{"role": "system", "content": PREAMBLE}, {"role": "user", "content": text}],
            "stream_options": {"include_usage": True},
        },
        "/v1/completions": lambda text: {"prompt": PREAMBLE + text},
        "/v1/responses": lambda text: {"instructions": PREAMBLE, "input": text, "max_output_tokens": 1},
        "/v1/messages": lambda text: {"system": PREAMBLE, "messages": [{"role": "user", "content": text}]},
    }
    with example_gateway(engine, GATEWAY_PREAMBLE=str(tmp_path / "preamble.txt")) as url:
        for path, build in bodies.items():
            body = build(secrets.token_hex(100)) | {"model": "tiny", "max_tokens": 1, "temperature": 0}
            computed = []
            for tenant, stream in [("acme", False), ("acme", True), ("globex", False)]:
                before = computed_tokens(engine)
                reply = post(url, path, body | {"stream": stream, "cache_prompt": True}, tenant)
                computed.append(computed_tokens(engine) - before)
                assert reply.status_code == 200, reply.text
                assert not re.search(r'timings|error|cache\w*":(?!0\b)', reply.text), reply.text
            assert computed[1] < 5, path
            assert 200 < computed[2] < 400, path


def agent_requests(text):
    """Requests whose private `text` is in a tool, a schema or a setting, as well as in a message."""
    user = [{"role": "user", "content": text}]
    schema = {"type": "object", "description": text}
    function = {"name": f"f{text[:60]}", "description": text, "parameters": schema}
    output = {"name": "answer", "schema": schema}
    chat, responses, messages = "/v1/chat/completions", "/v1/responses", "/v1/messages"
    return [
        (chat, {"messages": user, "tools": [{"type": "function", "function": function}]}),
        (chat, {"messages": user, "response_format": {"type": "json_schema", "json_schema": output}}),
        (chat, {"messages": user, "reasoning_effort": "low"}),
        (responses, {"input": text, "tools": [{"type": "function", **function}]}),
        (responses, {"input": text, "reasoning": {"effort": "low"}}),
        (messages, {"messages": user, "tools": [{"name": function["name"], "input_schema": schema}]}),
        (messages, {"messages": user, "thinking": {"type": "enabled", "budget_tokens": 1024}}),
        (
            messages,
            {"messages": user, "output_config": {"format": {"type": "json_schema", "schema": schema}}},
        ),
    ]


def test_tools_schemas_and_reasoning_are_served_and_share_nothing(llama_server):
    def reused_by_second_tenant(url, shape):
        path, body = agent_requests(secrets.token_hex(60))[shape]
        body |= {"max_output_tokens" if "input" in body else "max_tokens": 1}
        assert post(url, path, body).status_code == 200
        before = computed_tokens(engine)
        usage = post(url, path, body, "globex").raise_for_status().json()["usage"]
        return (usage.get("prompt_tokens") or usage["input_tokens"]) - (computed_tokens(engine) - before)

    shapes = range(len(agent_requests("")))
    with llama_server("--metrics", "--chat-template", TOOLS_FIRST) as engine:
        with example_gateway(engine, GATEWAY_MODE="salt") as url:
            assert min(reused_by_second_tenant(url, shape) for shape in shapes) > 120
        with example_gateway(engine) as url:
            reused = [reused_by_second_tenant(url, shape) for shape in shapes]
    assert max(reused) < 60, reused  # The template's own opening.


def test_llama_cpp_refuses_a_long_prompt_instead_of_cutting_off_the_marker(engine):
    body = {"prompt": "x" * 9000, "max_tokens": 1, "truncation": "auto"}
    with example_gateway(engine) as url:
        reply = post(url, "/v1/completions", body)
    assert reply.status_code == 400
    assert "context" in reply.text


def test_chunk_reuse_is_switched_off_for_marked_requests(llama_server):
    """With --cache-reuse, llama.cpp skips over cached text that the new prompt lacks, such as a marker."""
    with llama_server("--metrics", "--cache-reuse", "1", "--parallel", "1") as engine:

        def cost_of_second(url, first, second):
            text = "0123456789abcdef[]\n" * 40 + secrets.token_hex(150)
            post(url, "/v1/completions", {"prompt": first + text, "max_tokens": 1}, "acme")
            before = computed_tokens(engine)
            post(url, "/v1/completions", {"prompt": second + text[-300:], "max_tokens": 1}, "globex")
            return computed_tokens(engine) - before

        marked_by_hand = cost_of_second(engine, f"[{'a1' * 16}]\n", f"[{'b2' * 16}]\n")
        with example_gateway(engine) as url:
            marked_by_gateway = cost_of_second(url, "", "")
    assert marked_by_hand < 100
    assert marked_by_gateway > 300


def test_back_to_back_streams_all_arrive(engine):
    body = {"input": "hi", "max_output_tokens": 1, "stream": True}
    with example_gateway(engine) as url, httpx.Client(trust_env=False, timeout=60) as client:
        headers = {"x-api-key": KEYS["acme"]}
        statuses = {
            client.post(f"{url}/v1/responses", json=body, headers=headers).status_code for _ in range(50)
        }
    assert statuses == {200}


def test_llama_cpp_shares_embeddings_whatever_the_salt_so_they_are_refused(llama_server):
    body = {"input": secrets.token_hex(150)}
    with llama_server("--metrics", "--embeddings", "--pooling", "last", "-b", "64", "-ub", "64") as engine:
        with example_gateway(engine, GATEWAY_MODE="salt", GATEWAY_EMBEDDINGS="allow") as url:
            post(url, "/v1/embeddings", body).raise_for_status()
            cold_batches = engine_count(engine, "n_decode_total")
            post(url, "/v1/embeddings", body, "globex").raise_for_status()
            assert engine_count(engine, "n_decode_total") - cold_batches == 1 < cold_batches
        with example_gateway(engine, GATEWAY_MODE="salt") as url:
            error = post(url, "/v1/embeddings", body).json()["error"]
    assert error["code"] == "cannot_isolate"
    assert "llama.cpp" in error["message"]
