"""Which definitions may turn on or use a framework's cache or chat memory."""

import re
from collections.abc import Set

from cachelint.families.llm_caches.models import CacheModel, MemoryModel, SwitchModel, last_names
from cachelint.models import Models
from cachelint.program.triggers import AnyOf, Trigger

_WORDS = (
    "requests_cache.enabled(",
    "litellm.cache =",
    ".llm_cache =",
    "cache_responses=",
    "rollout_id",
    "cache_obj=",
    'configurable"',
    "configurable'",
)
_CALLS = frozenset(
    {
        "install_cache",
        "CachedSession",
        "CacheAdapter",
        "CacheClient",
        "AsyncCacheClient",
        "configure_cache",
        "RunnableWithMessageHistory",
        "from_defaults",
    }
)
# These count only beside a telling word.
_COMMON = frozenset(
    {"get", "put", "init", "create", "acreate", "check", "run", "arun", "lookup", "responses"}
    | {"Cache", "cache", "Router", "OpenAI", "mount"}
)
_COMMON_BUT_GET = _COMMON - {"get"}
_CACHE_USE = re.compile(
    r"\.(?:check|lookup)\([^()]*(?:prompt|question|query|text|message|vector|filter_expression|(?<=\()q\b)"
    r"|cache\w*(?:\([^()]*\))?\.(?:check|lookup|init)\(|pipeline\w*\.a?run\(|litellm\.responses\("
    r"|\b(?<!\.)(?<!def )(?:get|put)\(|chatcompletion\.|\.mount\(.*cach|openai\(.*cache="
)
_CONVERSES = frozenset(
    {"put", "aput", "run", "arun", "invoke", "ainvoke", "stream", "astream", "predict", "chat", "achat"}
    | {"store"}
)
_MEMORY_USE = re.compile(
    r"(?:memory|history|agent|chain|engine|conversation|assistant|bot|executor|graph|buffer|runner|app)\w*"
    r"(?:\([^()]*\)|\[\w+\])?\.a?(?:put|run|invoke|stream|predict|chat|store)\("
)
_MEMORY_ARGUMENT = re.compile(r"\b(?:chat_)?memory=(?!True|False|None)")
_SERVES = re.compile(
    r"session|user|conversation|thread|tenant|chat_id|org|workspace|account|request|@\w+\.post"
)
_FETCHES = frozenset({"get", "request", "head"})
_SENDS = AnyOf(
    r"\.(?:get|request|head)\((?:[^()]|\([^()]*\)){0,300}?(?:headers|auth|cookies)=",
    r"\.(?:(?<=session\.)|(?<=client\.)|(?<=http\.))(?:headers(?:\[[^\]]*\] = |\.update\()|auth = )",
    r"params=\{[^{}]{0,200}(?:api_?key|access_token)",
)
_OWN = re.compile(r"token|authoriz|key|tenant|user|cookie|credential|auth|headers=headers")
_OWN_CLIENT = re.compile(r"self\._?(?:session|http|client)\.get\((?:f?.[/h{]|self\.\w*url|url|[A-Z_]{3})")


def trigger(models: Models) -> Trigger:
    names: set[str] = set()
    for switch in models.of(SwitchModel):
        names |= last_names((*switch.on, *switch.calls))
    for cache in models.of(CacheModel):
        names |= {*cache.classes, *cache.methods}
    for memory in models.of(MemoryModel):
        names |= {*memory.classes, *memory.methods}
    return Trigger(_CALLS | (names - _COMMON - _CONVERSES), _WORDS, _test)


def _test(text: str, called: Set[str]) -> bool:
    if "memory=" in text and _MEMORY_ARGUMENT.search(text):
        return True
    if _COMMON.isdisjoint(called) and _CONVERSES.isdisjoint(called) and _FETCHES.isdisjoint(called):
        return False
    lowered = text.lower()
    if not _FETCHES.isdisjoint(called):
        sends = "headers" in text or "auth" in text or "cookies=" in text or "params=" in text
        if (sends and _SENDS.search(text) and _OWN.search(lowered)) or _OWN_CLIENT.search(text):
            return True
    if not _CONVERSES.isdisjoint(called) and _MEMORY_USE.search(lowered) and _SERVES.search(lowered):
        return True
    if "get" in called and "nodes" in text and "cache" in lowered:
        return True
    # Nearly every function calls some `get`; GPTCache's has no receiver.
    is_candidate = not _COMMON_BUT_GET.isdisjoint(called) or " get(" in text
    return is_candidate and _CACHE_USE.search(lowered) is not None
