import asyncio
import subprocess
import sys

import pytest

from cachelint.guard import CacheGuard, ScopeError, cache_salt

USER = [{"role": "user", "content": "hi"}]
BODIES = {
    "/v1/chat/completions": {"messages": USER},
    "/v1/completions": {"prompt": "hi"},
    "/v1/responses": {"input": "hi"},
    "/v1/messages": {"messages": USER, "system": "be brief"},
    "/v1/embeddings": {"input": [[1, 2], [3]]},
}
CONTROLS = {
    "cache_salt": "chosen",
    "extra_body": {"cache_salt": "chosen"},
    "cache_prompt": True,
    "id_slot": 1,
    "n_cache_reuse": 1,
    "prompt_cache_key": "k",
    "kv_transfer_params": {},
    "truncation": "auto",
    "extra_key": "chosen",
    "not_invented_yet": None,
}


@pytest.mark.parametrize("path", BODIES)
def test_every_route_gets_the_principals_salt_and_no_client_control(harness, path):
    forwarded = harness().forwarded(BODIES[path] | CONTROLS, path)
    assert forwarded == BODIES[path] | {"cache_salt": cache_salt(tenant="acme")}


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/responses", {"store": False}),
        ("/v1/chat/completions", {"store": False}),
        ("/v1/chat/completions", {"response_format": {"type": "json_object", "schema": {"type": "object"}}}),
        ("/v1/chat/completions", {"grammar": 'root ::= "yes"'}),
        ("/v1/chat/completions", {"structured_outputs": {"choice": ["yes", "no"]}}),
        ("/v1/chat/completions", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("/v1/chat/completions", {"functions": [{"name": "f", "parameters": {}}]}),
        ("/v1/chat/completions", {"stop_token_ids": [2], "continue_final_message": True}),
        ("/v1/messages", {"chat_template_kwargs": {"enable_thinking": False}}),
    ],
)
@pytest.mark.parametrize("mode", ["salt", "marker"])
def test_a_field_that_changes_the_answer_or_its_storage_is_passed_on(harness, mode, path, fields):
    assert harness(mode).forwarded(BODIES[path] | fields, path).items() >= fields.items()


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("not_invented_yet", {"not_invented_yet": False}),
        ("truncate_prompt_tokens", {"truncate_prompt_tokens": 5}),
        ("chat_template", {"chat_template": "{{ messages[-1] }}"}),
        ("chat_template_kwargs.messages", {"chat_template_kwargs": {"messages": USER}}),
        ("extra_body.top_k", {"extra_body": {"cache_salt": "chosen", "top_k": 1}}),
        ("messages.audio", {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}),
        ("background", {"background": True}),
    ],
)
def test_any_other_field_is_refused_by_name(harness, chat, name, fields):
    gateway = harness()
    reply = gateway.post(chat("hi") | fields)
    error = reply.json()["error"]
    assert (reply.status, error["param"], gateway.received) == (400, name, [])
    assert f"`{name}`" in error["message"]


def test_counting_tokens_sees_the_prompt_that_would_be_sent(harness, chat):
    gateway = harness("marker")
    paths = ("/v1/messages", "/v1/messages/count_tokens")
    sent, counted = (gateway.forwarded(chat("hi"), path) for path in paths)
    assert counted == sent


def test_nested_controls_go_and_the_callers_own_data_stays(harness):
    def body(**control):
        image = {"type": "image_url", "image_url": {"url": "data:,", **control}, **control}
        schema = {"properties": {"cache_salt": {"type": "string"}}}
        return {
            "messages": [{"role": "user", "content": [image], **control}],
            "tools": [{"type": "function", "function": {"name": "f", "parameters": schema}, **control}],
            "stream_options": {"include_usage": True, **control},
        }

    forwarded = harness().forwarded(body(uuid="u", cache_control={"type": "ephemeral"}, cache_salt="s"))
    assert forwarded == body() | {"cache_salt": cache_salt(tenant="acme")}


def test_a_repeated_or_escaped_salt_does_not_survive(harness):
    gateway = harness()
    gateway.post(b'{"cache_salt":"chosen","messages":[{}],"cache\\u005fsalt":"chosen"}')
    assert b"chosen" not in gateway.received[0].raw


def test_an_operator_can_allow_a_field_but_never_the_salt(harness, chat):
    forwarded = harness(extra_fields=["style", "cache_salt"]).forwarded(chat("hi", style="g", cache_salt="x"))
    assert (forwarded["style"], forwarded["cache_salt"]) == ("g", cache_salt(tenant="acme"))


def test_headers_and_the_query_cannot_carry_controls(harness, chat):
    gateway = harness(extra_headers=["X-Team"])
    sent = [(b"x-data-parallel-rank", b"0"), (b"accept-encoding", b"gzip"), (b"content-length", b"1")]
    gateway.post(chat("hi"), headers=[*sent, (b"x-team", b"a")], query_string=b"cache_salt=x")
    seen = gateway.received[0]
    assert seen.scope["query_string"] == b""
    assert sorted(seen.scope["headers"]) == [
        (b"accept-encoding", b"identity"),
        (b"content-length", b"%d" % len(seen.raw)),
        (b"content-type", b"application/json"),
        (b"x-team", b"a"),
    ]


@pytest.mark.parametrize("who", [None, "", {}, {"tenant": "acme", "user": None}])
def test_no_principal_is_refused(harness, chat, who):
    gateway = harness()
    assert gateway.post(chat("hi"), who=who).status == 401
    assert gateway.post(b"", "/v1/models", who=who, method="GET").status == 401
    assert not gateway.received


def test_the_principal_may_be_awaited_and_have_several_identities(harness, chat):
    async def principal(scope):
        return {"tenant": 7, "user": "ann"}

    assert harness(principal=principal).forwarded(chat("hi"))["cache_salt"] == cache_salt(
        tenant=7, user="ann"
    )


@pytest.mark.parametrize(
    "path", ["/invocations", "/completion", "/metrics", "/v1/chat/completions/", "/v1/chat/completions/batch"]
)
def test_other_routes_are_closed(harness, chat, path):
    gateway = harness()
    assert [gateway.post(chat("hi"), path, method=method).status for method in ("GET", "POST")] == [404, 404]
    assert not gateway.received


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"\xff{",
        b"[" * 100_000,
        b'{"messages":' + b"[" * 900 + b"]" * 900 + b"}",
        b'{"messages":[{}],"temperature":NaN}',
        {"messages": []},
        {"messages": 5},
        {"messages": {"role": "user"}},
        {"messages": USER, "stop": [{"cache_salt": "x"}]},
        {"messages": USER, "previous_response_id": "resp_1"},
        {"messages": [{"role": "user", "content": [{"type": "image_embeds"}]}]},
        {"messages": [{"role": "user", "content": [{"type": ["text"]}]}]},
    ],
    ids=lambda body: str(body)[:50],
)
def test_a_body_that_cannot_be_handled_is_refused(harness, body):
    gateway = harness()
    reply = gateway.post(body)
    assert (reply.status, reply.json()["error"]["code"]) == (400, "invalid_request")
    assert not gateway.received


def test_large_and_compressed_bodies_are_refused(harness, chat):
    assert harness(max_body_bytes=50).post(chat("x" * 50)).status == 413
    assert harness().post(chat("hi"), headers=[(b"content-encoding", b"gzip")]).status == 415


def test_a_mounted_gateway_finds_its_routes(harness, chat):
    assert "cache_salt" in harness().forwarded(chat("hi"), "/llm/v1/chat/completions", root_path="/llm")


def test_open_paths_and_the_model_list_pass(harness):
    gateway = harness(open_paths=["/health", "/v1/messages/count_tokens"])
    assert gateway.post(b"", "/health", who=None, method="GET").status == 200
    assert gateway.post(b"", "/v1/models", method="GET").status == 200


def test_websockets_are_closed_and_lifespan_passes(harness):
    gateway = harness()
    gateway.post(b"", "/v1/realtime", type="websocket")
    assert gateway.sent[0]["type"] == "websocket.close"
    seen = []

    async def app(scope, receive, send):
        seen.append(scope["type"])

    asyncio.run(CacheGuard(app, principal=str, mode="salt")({"type": "lifespan"}, None, None))
    assert seen == ["lifespan"]


@pytest.mark.parametrize(
    "options",
    [{"mode": "off"}, {"preambles": "text"}, {"preambles": [""]}, {"open_paths": ["/v1/responses"]}],
)
def test_bad_settings_stop_the_start(harness, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        harness(**options)


def test_a_missing_secret_stops_the_start(harness, monkeypatch):
    monkeypatch.delenv("CACHE_SCOPE_SECRET")
    with pytest.raises(ScopeError, match="is not set"):
        harness()


def test_the_guard_imports_only_the_standard_library():
    script = "import sys; old = set(sys.modules); import cachelint.guard; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    foreign = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    assert {name for name in foreign if not name.startswith("cachelint.guard")} <= {"cachelint"}
