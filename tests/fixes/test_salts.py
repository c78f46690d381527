"""What reaches the engine, before and after, through the real OpenAI client and httpx."""

import json

import pytest

from cachelint.guard import cache_salt

ENGINE = """
import json
import httpx
from openai import OpenAI

sent = []

def answer(request):
    sent.append(json.loads(request.content))
    return httpx.Response(200, json={"choices": []})

http = httpx.Client(base_url="http://vllm:8000", transport=httpx.MockTransport(answer))
client = OpenAI(base_url="http://vllm:8000/v1", api_key="unused", http_client=http)
"""
SDK = "client.chat.completions.create(model='m', messages=[{'role': 'user', 'content': text}]"
POST = "http.post('/v1/completions', "
MISSING = {
    "no extra body": (f"{SDK})", {}),
    "extra body": (f"{SDK}, extra_body={{'top_k': 3}})", {"top_k": 3}),
    "shared extra body": (f"{SDK}, extra_body=DEFAULTS)", {"top_k": 3}),
    "extra body that may be None": (f"{SDK}, extra_body=DEFAULTS if not text else None)", {}),
    "options": (
        f"options = {{'extra_body': DEFAULTS}}\n    options['n'] = 2\n    {SDK}, **options)",
        {"top_k": 3, "n": 2},
    ),
    "json": (f"{POST}json={{'model': 'm', 'prompt': text}})", {"prompt": "hello"}),
    "body filled in steps": (
        f"body = {{'model': 'm'}}\n    body['prompt'] = text\n    {POST}json=body)",
        {"prompt": "hello"},
    ),
    "encoded": (f"{POST}content=json.dumps({{'model': 'm', 'prompt': text}}).encode())", {"prompt": "hello"}),
}


def write(service, body, signature="tenant_id: str, text: str", preamble=""):
    imports = "import hashlib\nimport json\nfrom engine import client, http, sent\n"
    service.write(
        engine=ENGINE,
        app=f"{imports}{preamble}\nDEFAULTS = {{'top_k': 3}}\n\ndef ask({signature}):\n    {body}\n",
    )


def bodies(service, *calls):
    app = service.load()
    for arguments in calls or [("acme", "hello"), ("globex", "hello"), ("acme", "hello")]:
        app.ask(*arguments)
    assert app.DEFAULTS == {"top_k": 3}
    return app.sent


def assert_salted(service):
    salts = [body["cache_salt"] for body in bodies(service)]
    assert salts == [cache_salt(tenant=tenant) for tenant in ("acme", "globex", "acme")]


@pytest.mark.parametrize("variant", MISSING)
def test_a_missing_salt_is_added_and_other_fields_survive(service, variant):
    body, kept = MISSING[variant]
    write(service, body)
    before = bodies(service)[0]
    assert "cache_salt" not in before
    assert kept.items() <= before.items()
    service.fix("CL401")
    assert_salted(service)
    assert bodies(service)[0] == {**before, "cache_salt": cache_salt(tenant="acme")}


@pytest.mark.parametrize("salt", ["'fixed'", "tenant_id", "hashlib.sha256(tenant_id.encode()).hexdigest()"])
def test_a_guessable_salt_is_replaced(service, salt, monkeypatch):
    write(service, f"cache_salt = {salt}\n    {SDK}, extra_body={{'cache_salt': cache_salt}})")

    def depends_on_the_secret():
        first = bodies(service)
        monkeypatch.setenv("CACHE_SCOPE_SECRET", json.dumps(first) + "x" * 32)
        return first != bodies(service)

    assert not depends_on_the_secret()
    service.fix("CL402")
    assert depends_on_the_secret()
    assert_salted(service)


@pytest.mark.parametrize("body", ["{'cache_salt': own_salt(tenant_id), **fields}", "fields"])
def test_the_client_can_no_longer_choose_the_salt(service, body):
    preamble = "import hmac, os\nfrom flask import Flask, g, request\nweb = Flask('web')\n\n"
    preamble += "def own_salt(tenant_id):\n"
    preamble += (
        "    return hmac.new(os.environb[b'CACHE_SCOPE_SECRET'], tenant_id.encode(), 'sha256').hexdigest()\n"
    )
    view = f"tenant_id = g.tenant_id\n    fields = request.get_json()\n    {POST}json={body})"
    write(service, view, "", preamble)
    service.write(app=service.read("app.py").replace("def ask(", "@web.post('/ask')\ndef ask("))

    def salts():
        app = service.load()
        for tenant in ("acme", "globex"):
            with app.web.test_request_context(json={"prompt": "hello", "cache_salt": "chosen"}):
                app.g.tenant_id = tenant
                app.ask()
        assert [each["prompt"] for each in app.sent] == ["hello"] * 2
        return {each["cache_salt"] for each in app.sent}

    assert salts() == {"chosen"}
    service.fix("CL403")
    assert len(salts() - {"chosen"}) == 2


def test_a_project_with_users_alone(service):
    write(service, f"{SDK})", "user_id: str, text: str")
    service.fix("CL401")
    assert bodies(service)[0]["cache_salt"] == cache_salt(user="acme")


@pytest.mark.parametrize(
    ("signature", "given", "expected"),
    [
        ("prompt: str", "prompt", '{"prompt": prompt, "cache_salt": SALT}'),
        ("prompts: list[str]", "prompts", '[{"prompt": text, "cache_salt": SALT} for text in prompts]'),
        ("ids", "{'prompt_token_ids': ids}", "{'prompt_token_ids': ids, 'cache_salt': SALT}"),
    ],
)
def test_offline_prompts_carry_the_salt(service, signature, given, expected):
    function = f"def run(tenant_id: str, {signature}):\n    return llm.generate({given})\n"
    service.write(app=f"from vllm import LLM\n\nllm = LLM('m')\n\n{function}")
    service.workspace.write({"ruff.toml": "line-length = 120\n"})
    service.fix("CL401")
    assert f"llm.generate({expected})".replace("SALT", "cache_salt(tenant=tenant_id)") in service.read(
        "app.py"
    )


def test_an_engine_with_no_salt_is_left(service):
    call = "ollama.chat(model='m', messages=messages)"
    service.write(app=f"import ollama\n\ndef ask(tenant_id, messages):\n    return {call}\n")
    assert "takes no salt" in service.refusal("CL401")


def test_a_call_with_no_identity_in_reach_is_left(service):
    write(service, f"{SDK})", "text: str", "def view(tenant_id, text):\n    return ask(text)\n")
    assert "no tenant is in reach" in service.refusal("CL401")


def test_a_weak_salt_is_replaced_in_the_function_that_knows_the_tenant(service):
    sender = f"def send(text, salt):\n    {SDK}, extra_body={{'cache_salt': salt}})\n"
    write(service, "send(text, 'production')", preamble=sender)
    assert {body["cache_salt"] for body in bodies(service)} == {"production"}
    service.fix("CL402")
    assert_salted(service)
