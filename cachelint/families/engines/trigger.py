"""Which definitions may call or launch an engine, keep a KV cache, or set up a Redis user."""

import re
from collections.abc import Set

from cachelint.families.engines.models import ClientModel
from cachelint.models import Models
from cachelint.program.triggers import AnyOf, Trigger

_WORDS = (
    "cache_salt",
    "extra_key",
    "setuser",
    "completions.create",
    "cacheguard",
    "-caching",
    "--host",
    "accessstring",
    "access_string",
)
_DEFAULT_ADDRESS = re.compile(r"OPENAI_(?:BASE_URL|API_BASE).\] ?=[^=]|openai\.(?:base_url|api_base) ?=")
_CALLS = frozenset({"Popen", "LLM", "Engine", "Runtime", "EngineArgs", "AsyncEngineArgs", "ServerArgs"})
_RUNNERS = frozenset({"run", "Popen", "system", "check_call", "execvp", "create_subprocess_exec"})
_SERVERS = re.compile(r"vllm\W{1,12}serve\b|vllm\.entrypoints|launch_server|sglang\W{1,12}serve\b|vllm/vllm-")
_LAUNCHES = re.compile(r"llama-server|ollama|trtllm|text-generation-|radix-cache")
# Too common to trace by themselves.
_COMMON = frozenset(
    {"create", "parse", "stream", "astream", "invoke", "ainvoke", "batch", "abatch", "bind", "chat", "achat"}
    | {"complete", "acomplete", "generate", "embedding", "responses", "run", "iter", "enqueue"}
)
_PROMPTS = re.compile(
    r"completions\.|responses\.(?:create|parse|stream)|messages\.(?:create|stream)|embeddings\.create|ollama"
    r"|(?:llm|model|chain|engine|chat|\))\.(?:a?invoke|a?stream|a?batch|bind|generate|a?chat|a?complete)\("
    r"|agent\w*(?:\(\))?\.(?:run|iter)\(|(?:llm|engine)\.enqueue\(|litellm\.(?:embedding|responses)|extra_body|sampling_?params"
)
_HTTP = frozenset({"post", "request", "stream", "build_request", "Request"})
_BODIES = re.compile(r"""["'](?:prompt|messages|inputs?)["']|engine_|llm_|inference|upstream""")
_ROUTES = re.compile(r"/(?:completion|v1/responses|v1/messages|generate|api/chat)")
_CONSTANT_URL = re.compile(r"\.post\(\s*(?:f.\{)?[A-Z_]{3}")
_TOKENS = AnyOf(
    "token_(?:ids|block|chunk)",
    "input_ids",
    "prompt_ids",
    *(
        rf"{name}(?<![a-z_]{name})[\[),:]"
        for name in ("tokens", "prefix_tokens", "block_tokens", "prompt_tokens")
    ),
)
_KV = re.compile(r"block|prefix|kv|radix|past|prefill|parent|prev|page|children|cache|\] = |\.(?:put|set)\(")


def trigger(models: Models) -> Trigger:
    names = {
        e.rpartition(".")[2]
        for model in models.of(ClientModel)
        for e in (*model.calls, *model.classes, *model.made_by)
    }
    return Trigger(_CALLS | (names - _COMMON), _WORDS, _test)


def _test(text: str, called: Set[str]) -> bool:
    if "vllm" in text or "sglang" in text or "VLLM" in text or "SGLANG" in text:
        is_used = not (_COMMON.isdisjoint(called) and _HTTP.isdisjoint(called))
        if is_used or _SERVERS.search(text):
            return True
    if not _COMMON.isdisjoint(called):
        lowered = text.lower()
        if _PROMPTS.search(lowered):
            return True
        if ("generate" in called or "chat" in called) and ("prompt" in lowered or "messages" in lowered):
            return True
    if not _HTTP.isdisjoint(called) and (_BODIES.search(text.lower()) or _CONSTANT_URL.search(text)):
        return True
    if called and "/" in text and _ROUTES.search(text):
        return True
    if not _RUNNERS.isdisjoint(called) and _LAUNCHES.search(text):
        return True
    if ("OPENAI_" in text or "openai." in text) and _DEFAULT_ADDRESS.search(text):
        return True
    return ("tokens" in text or "token_" in text or "_ids" in text) and bool(
        _TOKENS.search(text) and _KV.search(text.lower())
    )
