"""What the fixtures cannot say: the advice, the inventory, and what the facts hold."""

import pytest

from cachelint import checks
from cachelint.families.engines.facts import CommandLine, EngineCall


def service(call):
    return f"""
        import litellm, ollama, openai, requests, sglang, vllm
        from cachelint.guard import cache_salt

        def ask(tenant_id, text):
            return {call}
    """


def through_openai(url, extra=""):
    return f"openai.OpenAI(base_url={url!r}).completions.create(model='m', prompt=text{extra})"


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (through_openai("http://vllm/v1"), 'Pass `extra_body={"cache_salt": salt}`'),
        ("requests.post('http://sglang/generate', json={'text': text})", "top level of the body"),
        ("vllm.LLM('m').generate(text)", '`{"prompt": text, "cache_salt": salt}`'),
        ("vllm.LLM('m').chat(text)", "takes no salt"),
        ("sglang.Engine().generate(text)", "Pass `cache_salt=salt`"),
    ],
)
def test_advice_fits_the_client(analyse, call, advice):
    [finding] = analyse(service(call)).findings
    assert (finding.code, advice in finding.advice) == ("CL401", True)


@pytest.mark.parametrize(
    ("url", "engine"), [("http://llama-server/v1", "llama.cpp"), ("http://localhost:11434/v1", "Ollama")]
)
def test_no_salt_is_advised_for_an_engine_that_has_none(analyse, url, engine):
    [finding] = analyse(service(through_openai(url))).findings
    assert finding.message.startswith(f"{engine} has no cache salt")
    assert finding.advice.startswith(f"Run one {engine} process for each tenant")
    assert "salt" not in finding.advice


def test_a_field_that_the_engine_ignores_is_named(analyse):
    [finding] = analyse(service(through_openai("http://vllm/v1", ", prompt_cache_key=tenant_id"))).findings
    assert "`prompt_cache_key` is not read as a salt" in finding.message


@pytest.mark.parametrize(
    ("url", "extra", "expected"),
    [
        ("http://vllm/v1", "", ("vLLM", "fail", ())),
        (
            "http://vllm/v1",
            ", extra_body={'cache_salt': cache_salt(tenant=tenant_id)}",
            ("vLLM", "pass", ("tenant",)),
        ),
        ("https://api.openai.com/v1", "", ("hosted API", "pass", ())),
        ("http://brain/v1", "", ("unidentified engine", "unresolved", ())),
    ],
)
def test_inventory_lists_every_call(analyse, url, extra, expected):
    [entry] = checks.inventory(analyse(service(through_openai(url, extra))).facts)
    assert (entry.category, entry.store, entry.verdict, entry.scopes) == ("engine-call", *expected)


def test_a_project_can_name_its_own_engine(analyse):
    models = {"engine": [{"name": "vLLM", "words": ["brain"]}]}
    [finding] = analyse(service(through_openai("http://brain/v1")), models=models).findings
    assert finding.message.startswith("vLLM is called without")


def test_one_tenant_with_users_still_needs_a_salt(analyse):
    source = service(through_openai("http://vllm/v1"))
    assert analyse(source, tenancy="single").findings == ()
    [finding] = analyse(source.replace("tenant_id", "user_id"), tenancy="single").findings
    assert "every user's prompts" in finding.message


def test_the_payload_is_where_the_call_spells_it(analyse, tmp_path):
    source = """
        import requests

        def ask(tenant_id, text):
            body = {"prompt": text}
            return requests.post("http://vllm/v1/completions", json=body)
    """
    [call] = analyse(source).facts.of(EngineCall)
    line = (tmp_path / "service.py").read_text().split("\n")[call.payload.line - 1]
    assert (call.carrier, line[call.payload.column - 1 : call.payload.end_column - 1]) == ("body", "body")


def test_stored_facts_hold_no_password_or_key(analyse):
    source = """
        import subprocess

        def set_up(admin):
            admin.execute_command("ACL", "SETUSER", "app", "on", ">hunter2", "~app:*")
            subprocess.run(["vllm", "serve", "m", "--api-key", "hunter2"])
            subprocess.run("VLLM_API_KEY=hunter2 vllm serve m --hf-token=hunter2", shell=True)
    """
    lines = analyse(source).facts.of(CommandLine)
    assert len(lines) == 3
    assert "hunter2" not in repr(lines)


def test_inventory_lists_a_salted_chain(analyse):
    source = """
        import hashlib

        def block_hashes(token_ids, cache_salt):
            parent = cache_salt.encode()
            for start in range(0, len(token_ids), 16):
                parent = hashlib.sha256(parent + bytes(token_ids[start : start + 16])).digest()
                yield parent
    """
    [entry] = checks.inventory(analyse(source).facts)
    assert (entry.category, entry.verdict, entry.scopes) == ("kv-cache", "pass", ("tenant",))
