"""An engine call or a cached view is a pass only where the code shows why."""

import pytest

from cachelint import checks, pipeline
from cachelint.project.config import Config
from cachelint.project.files import discover

ENGINE_CALL = """
import hmac, os, secrets
from openai import AzureOpenAI, OpenAI
from vault import derive

vllm = OpenAI(base_url="http://vllm:8000/v1")
ollama = OpenAI(base_url="http://ollama:11434/v1")

def mac(text):
    return hmac.new(os.environ["SALT_SECRET"].encode(), text.encode(), "sha256").hexdigest()

def ask(%s, model, messages):
    return %s.chat.completions.create(messages=messages, %s)
"""
VIEW = """
from django.http import JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_page
from django.views.decorators.vary import vary_on_cookie

@cache_page(60)
%s
def page(request):
    return %s
"""


def verdicts(folder, source):
    (folder / "app.py").write_text(source)
    outcome = pipeline.analyse(discover(folder, Config()), jobs=1, use_cache=False)
    return [entry.verdict for entry in checks.inventory(outcome.facts)]


@pytest.mark.parametrize(
    ("salt", "verdict"),
    [
        ("mac(tenant.id)", "pass"),
        ("secrets.token_hex(16)", "pass"),
        ("mac(tenant.plan)", "unresolved"),
        ("mac(model)", "unresolved"),
        ("derive(tenant.id)", "unresolved"),
        ("mac('everyone')", "fail"),
        ("None", "fail"),
    ],
)
def test_salt(salt, verdict, tmp_path):
    source = ENGINE_CALL % ("tenant", "vllm", f"model=model, extra_body={{'cache_salt': {salt}}}")
    assert verdicts(tmp_path, source) == [verdict]


@pytest.mark.parametrize(
    ("client", "model", "verdict"),
    [
        ("OpenAI()", "'gpt-4o'", "pass"),
        ("OpenAI(base_url='https://api.groq.com/openai/v1')", "model", "pass"),
        ("AzureOpenAI()", "model", "pass"),
        ("OpenAI()", "model", "pass"),
        ("OpenAI(base_url=os.environ['MISTRAL_URL'])", "model", "unresolved"),
        ("ollama", "model", "unresolved"),
    ],
)
def test_call_without_a_salt(client, model, verdict, tmp_path):
    assert verdicts(tmp_path, ENGINE_CALL % ("style", client, f"model={model}")) == [verdict]


@pytest.mark.parametrize(("model", "verdict"), [("'gpt-4o'", "pass"), ("'gpt-oss-20b'", "unresolved")])
def test_default_address_beside_an_engine(model, verdict, tmp_path):
    (tmp_path / "run.sh").write_text("vllm serve m --host 127.0.0.1")
    assert verdicts(tmp_path, ENGINE_CALL % ("tenant", "OpenAI()", f"model={model}"))[0] == verdict


@pytest.mark.parametrize(
    ("decorator", "response", "verdict"),
    [
        ("", "JsonResponse({'q': request.GET['q']})", "pass"),
        ("@vary_on_cookie", "render(request, 'page.html')", "pass"),
        ("", "render(request, 'page.html')", "unresolved"),
        ("", "JsonResponse({'name': request.venue.name})", "unresolved"),
    ],
)
def test_cached_view(decorator, response, verdict, tmp_path):
    assert verdicts(tmp_path, VIEW % (decorator, response)) == [verdict]
