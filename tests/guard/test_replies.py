import json

import pytest

USAGE = {"prompt_tokens": 9, "completion_tokens": 1}
REVEALING = {"usage": USAGE | {"prompt_tokens_details": {"cached_tokens": 8}}, "timings": {"cache_n": 8}}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (REVEALING | {"metrics": {}, "tokens_cached": 8, "__verbose": {}}, {"usage": USAGE}),
        (
            {"response": {"usage": {"input_tokens_details": {"cached_tokens": 8}}}},
            {"response": {"usage": {"input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}}}},
        ),
        ({"choices": [{"text": "a", "meta_info": {}}]}, {"choices": [{"text": "a"}]}),
        (
            {"usage": {"input_tokens": 1, "cache_read_input_tokens": 6, "cache_creation_input_tokens": 2}},
            {"usage": {"input_tokens": 9}},
        ),
    ],
)
def test_cache_details_are_removed(harness, chat, reply, expected):
    gateway = harness()
    data = json.dumps(reply).encode()
    gateway.chunks = [data[:7], data[7:]]
    answer = gateway.post(chat("hi"))
    assert answer.json() == expected
    assert int(answer.headers[b"content-length"]) == len(answer.content)


def test_generated_content_is_untouched(harness, chat):
    reply = {"content": [{"type": "tool_use", "input": REVEALING}, {"text": 'é "cached_tokens": 8'}]}
    gateway = harness()
    gateway.chunks = [json.dumps(reply).encode()]
    assert gateway.post(chat("hi")).json() == reply


def test_only_known_headers_are_sent(harness, chat):
    gateway = harness(extra_headers=["x-team"])
    names = b"X-Cache age server-timing x-litellm-cache-key x-inference-time X-Team x-request-id".split()
    gateway.headers += [(name, b"1") for name in names]
    assert set(gateway.post(chat("hi")).headers) == {
        b"content-type",
        b"content-length",
        b"x-team",
        b"x-request-id",
    }


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_stream_is_scrubbed_however_it_is_cut(harness, chat, newline, size):
    stream = (
        ': took 3 ms\n\nevent: delta\ndata: {"text":"é\u2028",\ndata: "timings":{}}\n\n'
        f"data:{json.dumps(REVEALING)}\n\ndata: [DONE]"
    )
    data = stream.encode().replace(b"\n", newline)
    gateway = harness()
    gateway.streams(*(data[at : at + size] for at in range(0, len(data), size)))
    assert gateway.post(chat("hi")).content == (
        b':\n\nevent: delta\ndata: {"text":"\\u00e9\\u2028"}\n\n'
        b'data: {"usage":{"prompt_tokens":9,"completion_tokens":1}}\n\ndata: [DONE]\n\n'
    )


def test_each_event_is_sent_before_the_next_arrives(harness, chat):
    gateway = harness()
    seen = []
    gateway.streams(b'data: {"n":1}\n\ndata: {"n"', lambda: seen.append(gateway.sent[-1]["body"]), b":2}\n\n")
    gateway.post(chat("hi"))
    assert seen == [b'data: {"n":1}\n\n']


def test_an_unreadable_event_ends_the_stream(harness, chat):
    gateway = harness()
    gateway.streams(b'data: {"cached_tokens": 8\n\n', b"data: [DONE]\n\n")
    event = json.loads(gateway.post(chat("hi")).content.removeprefix(b"data: "))
    assert event["error"]["code"] == "unreadable_reply"
    assert not gateway.sent[-1].get("more_body")


@pytest.mark.parametrize(("headers", "body"), [([], b"cached=8"), ([(b"content-encoding", b"gzip")], b"{}")])
def test_an_unreadable_reply_is_withheld(harness, chat, headers, body):
    gateway = harness()
    gateway.headers, gateway.chunks = headers, [body]
    assert gateway.post(chat("hi")).status == 502


def test_an_error_page_passes(harness, chat):
    gateway = harness()
    gateway.status, gateway.chunks = 503, [b"Loading"]
    reply = gateway.post(chat("hi"))
    assert (reply.status, reply.content) == (503, b"Loading")


def test_an_unreadable_event_is_named_an_error_on_the_messages_route(harness, chat):
    gateway = harness()
    gateway.streams(b"data: {\n\n")
    assert gateway.post(chat("hi"), "/v1/messages").content.startswith(b"event: error\ndata: ")


def test_every_reply_has_a_request_id_that_the_application_can_log(harness, chat):
    gateway = harness()
    reply = gateway.post(chat("hi"))
    assert reply.headers[b"x-request-id"].decode() == gateway.received[0].scope["request_id"]
    assert gateway.post(chat("hi"), who=None).headers[b"x-request-id"] != reply.headers[b"x-request-id"]
