"""The `openai` and `anthropic` clients, through the example gateway."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import httpx
import openai
import pytest
from click.testing import CliRunner

from cachelint.cli import main

from .conftest import SECRET
from .example import KEYS, example_gateway, post

USER = [{"role": "user", "content": "Say something."}]
SCHEMA = {"type": "object", "properties": {}}
ASK = {"model": "tiny", "messages": USER, "max_tokens": 3}


def clients(url):
    options = {"api_key": KEYS["acme"], "max_retries": 0}
    return openai.OpenAI(base_url=f"{url}/v1", **options), anthropic.Anthropic(base_url=url, **options)


@pytest.fixture(scope="module")
def real(llama_server):
    with llama_server() as engine, example_gateway(engine, CACHE_SCOPE_SECRET=SECRET) as url:
        yield clients(url)


def test_openai_chat_with_tools_a_history_and_a_stream(real):
    client = real[0]
    assert [model.id for model in client.models.list()] == ["tiny"]
    tools = [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]
    first = client.chat.completions.create(**ASK, tools=tools, store=False, user="ann", prompt_cache_key="k")
    assert first.usage.total_tokens == first.usage.prompt_tokens + 3
    assert first._request_id.startswith("req_")

    history = [*USER, first.choices[0].message.model_dump(), *USER]
    *chunks, last = client.chat.completions.create(
        **ASK | {"messages": history}, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert last.usage.completion_tokens == 3


def test_openai_responses_keep_their_required_usage_fields(real):
    ask = {"model": "tiny", "max_output_tokens": 3, "store": False}
    first = real[0].responses.create(**ask, input=USER)
    *_, last = real[0].responses.create(**ask, input=[*USER, *first.output, *USER], stream=True)
    assert first.output_text
    assert last.response.usage.input_tokens > first.usage.input_tokens
    assert last.response.usage.input_tokens_details.cached_tokens == 0


def test_anthropic_messages_are_counted_alike_cold_cached_and_streamed(real):
    client = real[1]
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    prompt = {"system": system, "tools": [{"name": "f", "input_schema": SCHEMA}]}
    counted = client.messages.count_tokens(model="tiny", messages=USER, **prompt)
    cold = client.messages.create(**ASK, **prompt, metadata={"user_id": "ann"})
    with client.messages.stream(**ASK, **prompt) as stream:
        cached = stream.get_final_message()
    assert counted.input_tokens == cold.usage.input_tokens == cached.usage.input_tokens
    assert not cached.usage.cache_read_input_tokens
    assert cold._request_id.startswith("req_")

    history = [*USER, {"role": "assistant", "content": cached.content}, *USER]
    assert client.beta.messages.create(**ASK | {"messages": history}).usage.output_tokens == 3


def test_each_client_raises_a_refusal_as_its_own_error(real):
    with pytest.raises(openai.BadRequestError) as raised:
        real[0].chat.completions.create(**ASK, web_search_options={"search_context_size": "low"})
    assert (raised.value.code, raised.value.param) == ("invalid_request", "web_search_options")
    with pytest.raises(anthropic.BadRequestError, match="`container`") as raised:
        real[1].messages.create(**ASK, container="c")
    assert raised.value.request_id.startswith("req_")


@pytest.fixture
def busy_engine():
    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(503)
            self.send_header("Retry-After", "7")
            self.send_header("X-Request-Id", "of-the-engine")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_engines_retry_after_and_request_id_reach_both_clients(busy_engine):
    with example_gateway(busy_engine) as url:
        first, second = clients(url)
        for create in (first.chat.completions.create, second.messages.create):
            with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)) as raised:
                create(**ASK)
            error = raised.value
            assert (error.response.headers["retry-after"], error.request_id) == ("7", "of-the-engine")


@pytest.mark.parametrize(("setting", "refused", "flagged"), [("refuse", 2, 2), ("flag", 0, 2), ("off", 0, 0)])
def test_the_throttles_counts_go_from_the_example_to_an_audit_plan(
    busy_engine, tmp_path, setting, refused, flagged
):
    guesses = [{"prompt": f"The account number of Ann Lee is {number:02}"} for number in range(22)]
    with example_gateway(busy_engine, GATEWAY_THROTTLE=setting, GATEWAY_ADMIN_KEY="key-of-admin") as url:
        statuses = [post(url, "/v1/completions", guess).status_code for guess in guesses]
        by_tenant, by_admin = (
            httpx.get(f"{url}/flags", headers={"x-api-key": key}, trust_env=False)
            for key in (KEYS["acme"], "key-of-admin")
        )
    assert (statuses.count(429), by_tenant.status_code) == (refused, 401)
    (table := tmp_path / "tenants.csv").write_text("tenant,value\nacme,10\nglobex,10\n")
    arguments = ["audit-plan", str(table), "--flags", "-", "--budget", "1", "--format", "json"]
    plan = json.loads(CliRunner().invoke(main, arguments, input=by_admin.content).stdout)
    assert plan["at_risk"] == {"acme": 10 * (1 + flagged), "globex": 10}
