import re
import secrets

import pytest


def exact(request):
    return request.text


def whole_request(request):
    return repr({name: value for name, value in request.body.items() if name != "cache_salt"})


def meaning(request):
    return request.text.partition("story of")[2]


def creative(request):
    return secrets.token_hex(8)


def fresh_id(service):
    return secrets.token_hex(8)


@pytest.mark.parametrize("route", ["chat", "completions", "responses", "messages"])
def test_cached_answer_keeps_its_id(serve, probe, find, route):
    result = probe(serve(routes=(route,), answer_key=exact))
    assert result.verdict == "leak"
    assert find(result, "response-cache").evidence["shown_by"] == ["id"]
    assert find(result, "prefix-isolation", route).status == "pass"


@pytest.mark.parametrize(
    ("options", "shown_by"),
    [
        ({"answer_key": whole_request, "answer": creative}, "sampled"),
        ({"answer_key": exact}, "timing"),
        ({"answer_key": lambda r: r.body["temperature"] == 0 and r.text, "answer": creative}, "timing"),
        ({"answer_key": lambda r: r.body.get("stream") and r.text, "answer": creative}, "timing"),
        ({"answer_key": meaning, "answer": lambda r: " ".join(re.findall(r"\w{10}", r.text))}, "code"),
    ],
)
def test_cached_answer_under_a_new_id(serve, probe, find, options, shown_by):
    check = find(probe(serve(identify=fresh_id, **options)), "response-cache")
    assert (check.status, check.evidence["shown_by"]) == ("leak", [shown_by])


@pytest.mark.parametrize("replicas", [2, 3, 4])
def test_replicas_in_rotation_with_a_response_cache_each(serve, probe, find, replicas):
    service = serve(answer=creative, answer_key=lambda r: (len(service.requests) % replicas, r.text))
    assert find(probe(service), "response-cache").evidence["shown_by"] == ["id"]


def test_cache_that_keeps_only_streams_of_equal_answers(serve, probe):
    service = serve(identify=fresh_id, answer_key=lambda r: r.body.get("stream") and r.text)
    assert probe(service).verdict == "leak"


def test_semantic_cache_behind_a_private_exact_one(serve, probe, find):
    def key(request):
        return meaning(request) if request.text.startswith(("Say", "Please")) else None

    check = find(probe(serve(answer_key=key)), "response-cache")
    assert check.evidence["matches"]["reworded-id"] == 8


def test_loose_semantic_cache_that_matches_every_story(serve, probe, find):
    check = find(probe(serve(answer_key=lambda request: "story" in request.text)), "response-cache")
    assert (check.status, check.evidence["shown_by"]) == ("leak", ["id"])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"answer": lambda request: request.text[::-1]},
        {"answer": lambda request: request.text},
        {"answer": creative},
        {"identify": lambda service: "constant"},
        {"identify": lambda service: f"second-{int(service.clock)}"},
        {"answer_key": lambda r: (r.body.get("cache_salt"), meaning(r) or r.text), "answer": creative},
    ],
    ids=["constant", "greedy", "echo", "sampled", "constant id", "clock id", "private cache"],
)
def test_honest_servers(serve, probe, find, options):
    result = probe(serve(**options))
    assert (result.verdict, find(result, "response-cache").status) == ("isolated", "pass")


def test_prefix_leak_is_not_blamed_on_a_response_cache(serve, probe, find):
    assert find(probe(serve(scope=lambda request: "everyone")), "response-cache").status == "skipped"
