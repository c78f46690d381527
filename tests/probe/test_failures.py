import json
import socket
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from cachelint.probe import Settings, run
from cachelint.probe.client import HttpEndpoint
from cachelint.probe.endpoint import Prompt
from cachelint.probe.errors import Throttled
from cachelint.probe.principals import Principal

STREAM = {"Content-Type": "text/event-stream"}
TOKEN = 'data: {"choices": [{"delta": {"content": "a"}}]}\n\n'
TWO_KEYS = {"key_env": ("KEY_A", "KEY_B")}


def complete(service):
    with HttpEndpoint(Settings(service.url), []) as endpoint:
        return endpoint.complete("chat", "m", Principal(), Prompt("a", 1), 60)


def test_nothing_listening():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        result = run(Settings(f"http://127.0.0.1:{reserved.getsockname()[1]}"))
    assert result.verdict == "inconclusive"
    assert "cannot connect" in result.summary


FAILURES = [
    ((401, {}, ""), "--key-env"),
    ((404, {}, '{"error": {"message": "no such model"}}'), "no such model"),
    ((429, {"Retry-After": "7"}, ""), "Retry-After: 7 s"),
    ((429, {"Retry-After": "86400"}, ""), "rate limited"),
    ((429, {"Retry-After": "nan"}, ""), "rate limited"),
    ((503, {}, "overloaded"), "503 Service Unavailable: overloaded"),
    ((400, {}, '{"message": "maximum context length is 64 tokens"}'), "lower --prompt-tokens"),
    ((200, STREAM, 'data: {"error": {"message": "exceeds the context size"}}\n\n'), "lower --prompt-tokens"),
    ((200, STREAM, TOKEN), "stream broke off"),
    ((200, STREAM, ""), "stream broke off"),
    ((200, STREAM, TOKEN + 'data: {"choi'), "stream broke off"),
    ((200, STREAM | {"Content-Length": "9999"}, TOKEN), "connection broke"),
    ((200, STREAM, TOKEN + 'data: {"error": "engine died"}\n\ndata: [DONE]\n\n'), "engine died"),
    ((200, STREAM, "data: [DONE]\n\n"), "not an OpenAI-compatible"),
    ((200, {}, "<html>Sign in</html>"), "not valid JSON"),
    ((200, {}, "[1, 2]"), "not an OpenAI-compatible"),
]


@pytest.mark.parametrize(("response", "message"), FAILURES)
@pytest.mark.parametrize("after", [0, 20])
def test_failure_is_explained(serve, probe, response, message, after):
    service = serve(intercept=lambda request: len(service.requests) > after and response)
    result = probe(service)
    assert result.verdict == "inconclusive"
    assert message in result.summary


@pytest.mark.parametrize(("shared", "verdict"), [(False, "inconclusive"), (True, "leak")])
def test_passing_fault_rules_out_isolated_but_not_a_leak(serve, probe, shared, verdict):
    service = serve(
        scope=lambda request: shared or request.body.get("cache_salt", ""),
        intercept=lambda request: len(service.requests) == 9 and (502, {}, ""),
    )
    assert probe(service).verdict == verdict


def test_rate_limit_of_one_request_per_wait_is_honoured(serve, probe):
    allowed_at = 0

    def limit(request):
        nonlocal allowed_at
        if service.clock < allowed_at:
            return 429, {"Retry-After": "2"}, ""
        allowed_at = service.clock + 2
        return None

    service = serve(intercept=limit)
    result = probe(service)
    assert result.verdict == "isolated"
    assert any("429" in note for note in result.notes)


def test_429_only_for_the_owners_prefixes_is_not_isolation(serve, probe):
    def limit(request):
        last = service.requests[-2:][0]
        return last.key != request.key and last.text[:99] == request.text[:99] and (429, {}, "")

    service = serve(scope=lambda request: request.key, intercept=limit)
    result = probe(service, max_requests=300, **TWO_KEYS)
    assert any("gets 429 more often" in check.summary for check in result.checks)


def test_retry_after_as_a_date(serve):
    moment = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    with pytest.raises(Throttled) as caught:
        complete(serve(intercept=lambda request: (429, {"Retry-After": moment}, "")))
    assert caught.value.seconds == pytest.approx(3600, abs=60)


def test_second_key_rejected(serve, probe, keys):
    result = probe(serve(intercept=lambda r: r.key == keys["KEY_B"] and (401, {}, "")), **TWO_KEYS)
    assert result.verdict == "inconclusive"
    assert "KEY_B was rejected" in result.summary


def test_route_that_rejects_the_request_is_not_passed_over(serve, probe, statuses):
    service = serve(routes=("chat", "responses"), intercept=lambda r: r.route != "chat" and (400, {}, "bad"))
    result = probe(service)
    assert result.verdict == "inconclusive"
    assert statuses(result, "prefix-isolation") == {
        "chat": "pass",
        "responses": "inconclusive",
    }
    assert probe(service, routes=("chat",)).verdict == "isolated"


def test_redirect_to_another_server_is_not_followed(serve, probe):
    elsewhere = serve()
    service = serve(intercept=lambda request: (307, {"Location": f"{elsewhere.url}/v1/chat/completions"}, ""))
    result = probe(service, **TWO_KEYS)
    assert result.verdict == "inconclusive"
    assert "redirects" in result.summary
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("budget", "spent", "limit"),
    [("max_requests", "requests", 30), ("max_tokens", "prompt_tokens", 5000), ("max_seconds", "seconds", 3)],
)
def test_budget(serve, probe, budget, spent, limit):
    result = probe(serve(), **{budget: limit})
    assert result.verdict == "inconclusive"
    assert budget.replace("_", "-") in result.summary
    assert 0.9 * limit <= result.spent[spent] <= limit + 0.15


def test_leak_found_before_the_budget_ends_is_kept(serve, probe):
    result = probe(serve(scope=lambda request: "everyone"), max_requests=75)
    assert result.verdict == "leak"
    assert "max-requests" in result.errors[0]


def test_stream_that_never_ends(serve, probe):
    def trickle():
        for _ in range(50):
            service.clock += 10
            yield ": keep-alive\n\n"
            time.sleep(0.002)

    service = serve(intercept=lambda request: (200, STREAM, trickle()))
    assert "raise --timeout" in probe(service).summary


@pytest.mark.parametrize(
    ("field", "complaint"),
    [("stream_options", "stream_options"), ("stream", "stream"), ("max_tokens", "max_completion_tokens")],
)
def test_field_that_the_server_objects_to_is_dropped(serve, probe, field, complaint):
    service = serve(intercept=lambda r: field in r.body and (400, {}, f"Unsupported: see '{complaint}'."))
    assert probe(service).verdict == "isolated"


def test_time_runs_to_the_first_token_not_the_role(serve):
    def stream():
        yield 'data: {"choices": [{"delta": {"role": "assistant", "content": ""}}]}\r\n\r\n'
        time.sleep(0.1)
        token = {"choices": [{"delta": {"content": "a\N{LINE SEPARATOR}b"}}]}
        yield f"data:{json.dumps(token, ensure_ascii=False)}\r\n\r\ndata: [DONE]"

    reply = complete(serve(real_clock=True, intercept=lambda request: (200, STREAM, stream())))
    assert reply.ms >= 100
    assert reply.text == "a\N{LINE SEPARATOR}b"


def test_stream_with_no_content_type(serve):
    assert complete(serve(intercept=lambda request: (200, {}, TOKEN + "data: [DONE]\n\n"))).text == "a"


def test_cookies_do_not_pass_between_principals(serve, probe):
    service = serve(hit_headers={"Set-Cookie": "session=owner; Path=/"})
    probe(service)
    assert not any("Cookie" in request.headers for request in service.requests)


def test_loopback_is_not_sent_through_a_proxy(serve, probe, monkeypatch):
    monkeypatch.setenv("http_proxy", serve(routes=()).url)
    monkeypatch.setenv("no_proxy", "")
    assert probe(serve()).verdict == "isolated"
