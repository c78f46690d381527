"""Cheap tests on text, so that unrelated files are never parsed."""

import re
from collections.abc import Mapping

from cachelint.families.deployment.words import base_name
from cachelint.project.deployment_names import is_dockerfile, is_shell_script

_ENGINE_WORDS = (
    *("vllm", "sglang", "llama-server", "llama.cpp", "llama-cpp", "ollama", "text-generation-", "trtllm"),
    *(
        "prefix-caching",
        "prefix_caching",
        "kv-transfer-config",
        "prompt-tokens-details",
        "kv-offloading",
        "litellm",
    ),
)
_NGINX_WORDS = ("proxy_cache", "uwsgi_cache", "cgi_cache", "_cache_status", "srcache_")
_ACL = re.compile(r"setuser|access-?string|user\b.{1,400}(?:~|allkeys)|--user\b")
_LAUNCH = re.compile(
    r"(?im)^[^#\n]*?(?:vllm\W{1,6}serve|vllm\.entrypoints|sglang\.launch_server|llama-server|ollama\W{1,6}serve"
    r"|image:.{0,200}(?:vllm|sglang|llama\.cpp|ollama|text-generation-inference)|vllm/vllm-|acl\W{1,6}setuser"
    r"|^\s*user \S+ .{0,400}~|^\s*proxy_cache )"
)


def mentions_nginx_cache(text: str) -> bool:
    marks_public = "add_header" in text and "auth_" in text and ("public" in text or "s-maxage" in text)
    return marks_public or any(word in text for word in _NGINX_WORDS)


def plainly_launches(text: str) -> bool:
    """Whether failing to read this text must be reported."""
    return _LAUNCH.search(text) is not None


def relevant_files(texts: Mapping[str, str]) -> set[str]:
    """Those that mention an engine, an ACL or an nginx cache, and those that may run or build one."""
    relevant = {path for path, text in texts.items() if _mentions_a_subject(text.lower())}
    scripts = {base_name(path) for path in relevant if is_shell_script(path)}
    relevant |= {path for path, text in texts.items() if any(name in text for name in scripts)}
    if any(map(is_dockerfile, relevant)):
        relevant |= {path for path, text in texts.items() if "services" in text and "build" in text}
    return relevant


def _mentions_a_subject(text: str) -> bool:
    if any(word in text for word in _ENGINE_WORDS) or mentions_nginx_cache(text):
        return True
    return ("~" in text or "allkeys" in text or "setuser" in text) and _ACL.search(text) is not None
