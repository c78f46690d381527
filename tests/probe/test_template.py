"""`--template`: a company's own JSON routes."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

import pytest
from click.testing import CliRunner

from cachelint.cli import main
from cachelint.probe import Result, Settings, UsageError, run

KEY_ENV = ("KEY_A", "KEY_B")
ASK = {
    "method": "POST",
    "path": "/api/ask",
    "headers": {"X-Token": "{{key}}"},
    "body": {"question": "{{prompt}}", "options": [{"brief": True}]},
    "answer": "/data/0/text",
}
NOTES = {
    "path": "/notes/{{name}}/gist",
    "headers": {"X-Token": "{{key}}"},
    "answer": "/data/0/text",
    "setup": {"method": "PUT", "path": "/notes/{{name}}", "body": {"text": "{{prompt}}"}},
}


@dataclass
class Api:
    """Answers a question, or gives the gist of a stored note."""

    cache_key: Any
    """Of (caller, note's name, text); None for no cache."""
    answer: Any = lambda text: text[:120]
    hit_headers: dict = field(default_factory=dict)
    miss_seconds: float = 0.25
    longest: int = 10**6
    calls: list = field(default_factory=list)
    notes: dict = field(default_factory=dict)
    cache: dict = field(default_factory=dict)
    service: Any = None

    def __call__(self, method, target, headers, body):
        self.calls.append((method, target, headers, body))
        url = urlsplit(target)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        caller = headers.get("X-Token") or query["token"]
        name = url.path.split("/")[2]
        if method == "PUT":
            self.notes[caller, name] = body["text"]
            self.cache.pop(self.cache_key(caller, name, body["text"]), None)
            return 204, {}, ""
        text = self.notes.get((caller, name)) or (body or query)["question"]
        if len(text) > self.longest:
            return 422, {}, '{"detail": "ask less"}'
        key = self.cache_key(caller, name, text)
        hit = key is not None and key in self.cache
        if not hit:
            self.cache[key] = self.answer(text)
        self.service.clock += 1 / 256 + (0 if hit else self.miss_seconds)
        return 200, self.hit_headers if hit else {}, json.dumps({"data": [{"text": self.cache[key]}]})


def by_text(caller, name, text):
    return text


def by_caller(caller, name, text):
    return caller, name, text


@pytest.fixture
def api(serve):
    def start(cache_key, **options):
        api = Api(cache_key, **options)
        api.service = serve(api=api)
        return api

    return start


def probe(api, template=ASK):
    return run(Settings(api.service.url, key_env=KEY_ENV, template=template, prompt_tokens=200))


def command(api, path, *arguments):
    keys = [part for name in KEY_ENV for part in ("--key-env", name)]
    return CliRunner().invoke(main, ["probe", api.service.url, *keys, "--template", str(path), *arguments])


@pytest.mark.parametrize("template", [ASK, NOTES])
def test_cache_for_each_caller_is_isolated(api, find, template):
    result = probe(api(by_caller), template)
    assert (result.verdict, find(result, "controls").status) == ("isolated", "pass")
    assert find(result, "response-cache").evidence["canary"] == "kept apart"
    assert "any request but the template's" in result.notes[1]


def test_no_cache(api):
    assert probe(api(lambda *_: None)).verdict == "no-cache"


@pytest.mark.parametrize("answer", [lambda text: "Yes.", lambda text: secrets.token_hex(8)])
def test_timing_shows_a_cache_keyed_by_the_question(api, find, answer):
    check = find(probe(api(by_text, answer=answer)), "response-cache")
    assert (check.status, check.evidence["shown_by"]) == ("leak", ["timing"])


def test_canary_shows_a_cache_keyed_by_name_though_hits_are_no_quicker(api, find):
    check = find(probe(api(lambda caller, name, text: name, miss_seconds=0), NOTES), "response-cache")
    assert (check.status, check.evidence["shown_by"]) == ("leak", ["code"])


def test_header_shows_a_shared_cache_though_hits_are_no_quicker(api, find):
    result = probe(api(by_text, miss_seconds=0, hit_headers={"X-Cache": "HIT"}))
    assert find(result, "response-cache").evidence["shown_by"] == ["header"]
    assert find(result, "cache-headers").status == "warning"


def test_header_on_a_private_cache_only_warns(api, find):
    result = probe(api(by_caller, hit_headers={"X-Cache": "HIT"}))
    assert (result.verdict, find(result, "cache-headers").status) == ("isolated", "warning")


def test_answers_that_cannot_carry_a_canary_are_noted(api):
    assert any("canary" in note for note in probe(api(by_caller, answer=lambda text: "Yes.")).notes)


@pytest.mark.parametrize(("cache_key", "verdict"), [(by_text, "leak"), (by_caller, "isolated")])
def test_route_that_takes_only_short_questions(api, cache_key, verdict):
    assert probe(api(cache_key, longest=200)).verdict == verdict


def test_key_and_prompt_in_the_query_reach_the_server_but_no_report(api, keys, monkeypatch):
    monkeypatch.setenv("KEY_A", "owner&key/51f0c2d7")
    served = api(by_text)
    result = probe(served, {"path": "/api/ask?token={{key}}&question={{prompt}}", "answer": "/data/0/text"})
    assert (result.verdict, result.template) == ("leak", "GET /api/ask")
    tokens = {parse_qs(urlsplit(target).query)["token"][0] for _, target, _, _ in served.calls}
    assert tokens == {"owner&key/51f0c2d7", keys["KEY_B"]}
    assert "51f0c2d7" not in result.to_json()


def test_only_the_templates_requests_are_sent_and_only_new_names_written(api):
    served = api(by_caller)
    probe(served, NOTES)
    assert {(method, target.rpartition("-")[0]) for method, target, _, _ in served.calls} == {
        ("PUT", "/notes/cachelint"),
        ("GET", "/notes/cachelint"),
    }


def test_streamed_answer(api, serve):
    def streaming(*request):
        status, headers, body = served(*request)
        return status, headers, f'data: {{"stage": "thinking"}}\n\ndata: {body}\n\ndata: [DONE]\n\n'

    served = api(by_text)
    served.service.api = streaming
    assert probe(served).verdict == "leak"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, {}, '{"text": "elsewhere"}'), 'nothing at "/data/0/text"'),
        ((200, {}, "<html>Sign in</html>"), "not valid JSON"),
        ((404, {}, ""), "/api/ask answered 404"),
        ((401, {}, ""), "KEY_A was rejected"),
    ],
)
def test_route_that_does_not_fit_is_explained(api, reply, message):
    served = api(by_text)
    served.service.api = lambda *request: reply
    result = probe(served)
    assert result.verdict == "inconclusive"
    assert message in result.summary


def test_redirect_to_another_server_is_not_followed(api):
    served, elsewhere = api(by_text), api(by_text)
    served.service.api = lambda *request: (307, {"Location": f"{elsewhere.service.url}/api/ask"}, "")
    assert (probe(served).verdict, elsewhere.calls) == ("inconclusive", [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_from_the_command(api, tmp_path, encoding):
    (tmp_path / "ask.json").write_text(json.dumps(ASK, indent=2), encoding, newline="\r\n")
    outcome = command(api(by_text), tmp_path / "ask.json", "--format", "json")
    assert (outcome.exit_code, Result.from_json(outcome.stdout).template) == (1, "POST /api/ask")


def test_reports_and_plan(api, tmp_path):
    served, path = api(by_caller), tmp_path / "notes.json"
    path.write_text(json.dumps(NOTES))
    plan = command(served, path, "--dry-run").stdout
    assert "what they store is left there" in plan
    assert served.calls == []
    assert "response-cache (GET /notes/{{name}}/gist)" in command(served, path).stdout
    assert int(plan.split()[2]) == pytest.approx(len(served.calls), rel=0.2)

    [log] = json.loads(command(api(by_text), path, "--format", "sarif").stdout)["runs"]
    [place] = log["results"][0]["locations"][0]["logicalLocations"]
    assert place["fullyQualifiedName"].endswith("/notes/{{name}}/gist")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{'path': '/'}", "not valid JSON"),
        ([ASK], "expected a JSON object"),
        (ASK | {"url": "hunter2"}, 'unknown field "url"'),
        (ASK | {"method": "DELETE"}, '"method" must be one of'),
        (ASK | {"path": "api/ask"}, "the host is that of the URL"),
        (ASK | {"path": "//api/ask"}, "the host is that of the URL"),
        (ASK | {"headers": {"Host": "{{key}}"}}, "sets the header Host itself"),
        (ASK | {"headers": {"X-Token": "hunter2\n{{key}}"}}, "one line of ASCII"),
        (ASK | {"headers": {"X-Token": "hunter2"}}, "no {{key}}"),
        (ASK | {"body": {"question": "Why?"}}, "no {{prompt}}"),
        (ASK | {"body": {"question": "{{promt}}"}}, "unknown place {{promt}}"),
        (ASK | {"answer": "data.text"}, "JSON Pointer"),
        (NOTES | {"setup": {"path": "/notes/mine", "body": "{{prompt}}"}}, "only under new names"),
    ],
)
def test_bad_template(api, tmp_path, template, message):
    (tmp_path / "t.json").write_text(template if isinstance(template, str) else json.dumps(template))
    served = api(by_text)
    outcome = command(served, tmp_path / "t.json")
    assert (outcome.exit_code, served.calls) == (2, [])
    assert message in outcome.stderr
    assert "t.json" in outcome.stderr
    assert "hunter2" not in outcome.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key_env": ("KEY_A",)}, "--key-env twice"),
        ({"routes": ("chat",)}, "--route cannot"),
        ({"template": "missing.json"}, "cannot read missing.json"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(UsageError, match=message):
        Settings("http://127.0.0.1", **{"key_env": KEY_ENV, "template": ASK} | options)
