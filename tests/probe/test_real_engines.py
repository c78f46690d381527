import os

import pytest

from cachelint.probe import Settings, run

ALL = ("chat", "completions", "responses", "messages")


def test_llama_ignores_the_salt(llama_server, statuses):
    with llama_server("--cache-ram", "0") as url:
        result = run(Settings(url, routes=ALL, shapes=("plain",), prompt_tokens=400))
    assert result.verdict == "leak"
    assert statuses(result, "prefix-isolation") == dict.fromkeys(ALL, "leak")
    assert "leak" not in statuses(result, "response-cache").values()


def test_llama_with_caching_off(llama_server, find):
    # The short context spares the search for a cache of long prompts, each of which takes seconds.
    with llama_server("--no-cache-prompt", "--cache-ram", "0", "-c", "1024") as url:
        result = run(Settings(url, routes=("chat",), shapes=("plain",), prompt_tokens=400))
    assert result.verdict == "no-cache", result.summary
    assert find(result, "client-override").status == "warning"


def test_llama_with_a_short_context(llama_server):
    with llama_server("-c", "512") as url:
        result = run(Settings(url))
    assert result.verdict == "inconclusive"
    assert "lower --prompt-tokens" in result.summary


@pytest.mark.skipif(
    not os.environ.get("CACHELINT_VLLM_URL"),
    reason="set CACHELINT_VLLM_URL to a server from `scripts/serve-vllm.sh --enable-prompt-tokens-details`",
)
@pytest.mark.parametrize(("timing_only", "shown_by"), [(False, ["timing", "counts"]), (True, ["timing"])])
def test_vllm_honours_the_salt(statuses, find, timing_only, shown_by):
    result = run(Settings(os.environ["CACHELINT_VLLM_URL"], timing_only=timing_only))
    assert result.verdict == "isolated", result.summary
    assert statuses(result, "prefix-isolation") == dict.fromkeys(ALL, "pass")
    assert find(result, "controls", "chat").evidence["shown_by"] == shown_by
    assert find(result, "unsalted-sharing").status == "warning"
