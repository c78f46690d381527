"""Which definitions may cache a response, tell a caller about a cache, declare routes or run a model."""

import re
from collections.abc import Sequence, Set

from cachelint.families.web.models import RateLimiterModel, ViewCacheModel, library_calls
from cachelint.models import Models
from cachelint.program.triggers import Trigger
from cachelint.summaries.model_calls import ModelCallModel

LONGEST_HELPER = 40
"""In lines. Model calls and delays in longer functions are seen only where those are routes."""

APPLICATIONS = frozenset({"FastAPI", "Flask", "Quart", "Sanic", "Litestar"})
ROUTERS = APPLICATIONS | {"APIRouter", "Blueprint"}
INCLUDERS = frozenset({"include_router", "register_blueprint", "blueprint"})
_OTHER_CALLS = frozenset({"Litestar", "cache_info", "clear_header", "Instrumentator"})
# Names that the tables use, and that too much other code does too.
_COMMON = frozenset({"get", "route", "cache", "init", "expose"})
_MODEL_VERBS = frozenset({"invoke", "stream", "predict", "generate", "chat", "complete", "completion", "ask"})
_MODEL_VERBS |= {f"a{verb}" for verb in _MODEL_VERBS}

# These three see lower-cased text, with double quotes for single ones.
_CACHE_WORD = re.compile(
    r"""cache(?:
        -(?!control)[\w-]*" | (?<=-cache)(?<!no-cache)d?"  # a header's name
        | (?<="cache)"\s*(?:if|else|[,}\n])  # where an answer came from
        | -control"\]?\ ?[=:,] | _control\.[ps] | responsemixin | [a-z]*middleware | _status_header
        | (?<=\.cache)d\ =\ | (?<!_cache)d=
    )""",
    re.VERBOSE,
)
_FIELD = re.compile(
    r"""cache(?:
        d(?:_at)? | _?(?:hits?|miss|misses|status|age\w*|used)
        | (?<=from_cache) | (?<=fromcache) | (?<=gptcache)
    )(?: "(?::|\]\ =) | =(?!cache|kwargs|none) | \ =\ (?:true|hit|found|bool|not\ |\w+\ is\ ) )""",
    re.VERBOSE,
)
_COLUMN = re.compile(r"cache\w*(?::[^=\n]+)? = [\w.]*(?:column|field)\(")
_QUOTED = ('"hit"', '"misses"', '"hit_rat', '"keyspace_hits"', '"vary"')

_IN_VIEW = re.compile(
    r"@[\w.]*cache\(|\bcache(?:=|\((?:max_age|public|private|s_max)|d_\w*tokens|_hit)|from_cache"
)
_NAMED_HEADER = re.compile(
    r"headers(?:(?<=\.headers)(?<!self.headers)(?:\[[\w.]+\] =|\.update\(\w)|\[.Age|=\{.Age"
    r"|(?:=(?:\{|\w+\.)?|\.(?:append|add|set|pop|remove)\([\w.]*|\[[\w.]*)[A-Z_]{3}|=\{\w+(?:\.\w+)?:)"
)
_OTHER_HEADER = re.compile(
    r"response(?:\[[\w.]*[A-Z_]{3}|\[.Age|\.headers\.pop\()|del \w+\.headers\["
    r"|_header\((?:.Age|[\w.]*[A-Z_]{3})"
    r"|message\[.headers.\]|\.raw_headers|Response\(.*headers=(?:dict\()?\w+\.headers"
)
_SETTINGS = re.compile(r"^(?:MIDDLEWARE|REST_FRAMEWORK\w*)\b|django_prometheus|PrometheusController", re.M)
_REQUEST_FIELD = re.compile(r"request\.\w+ = ")
_SHAPE_OF_VIEW = re.compile(
    r"\s*(?:@[\w.]*(?:post|get|route|api_view)\b|(?:async )?def \w+\((?:self, )?request\b)"
)
_STATISTICS_ROUTE = re.compile(r"@[\w.]+\(\s*[\"'][\w/-]*(?:stats|metrics|cache)\b")
_SENDS = re.compile(r"return|yield|Response|\.write\(|\.finish\(|send_json")
_MODEL_RECEIVER = re.compile(
    r"(?:llm|model|chain|ollama|agent|engine|chat)\w{0,30}\.a?(?:invoke|stream|generate|chat|compl|ask)"
)
_MODEL_URL = re.compile(r"/(?:completions|api/generate|api/chat|v1/(?:messages|responses|embeddings))")
_HOOK = re.compile(r"call_next|get_response|before_request|[mM]iddleware")


def responses(models: Models) -> Trigger:
    assignments = tuple(f".{m.key_attribute} =" for m in models.of(ViewCacheModel) if m.key_attribute)
    return Trigger((library_calls(models) - _COMMON) | _OTHER_CALLS, assignments, _is_about_responses)


def routes(models: Models) -> Trigger:
    return Trigger(
        ROUTERS | INCLUDERS | {"before_request"},
        (),
        lambda text, _: text.startswith(("@app.get(", "@app.route(")),
    )


def pacing(models: Models) -> Trigger:
    endings = [ending for model in models.of(ModelCallModel) for ending in model.calls]
    telling = [f".{ending}(" for ending in endings if "." in ending or "_" in ending]
    verbs = {ending.rpartition(".")[2] for ending in endings} | _MODEL_VERBS | {"post"}

    def test(text: str, called: Set[str]) -> bool:
        if not verbs.isdisjoint(called) and _is_view_or_short(text) and _runs_model(text, called, telling):
            return True
        if "sleep" in called and "while " not in text and "retr" not in text and _is_view_or_short(text):
            return True
        may_limit = "429" in text or "TooMany" in text or "imit" in text or "hrottl" in text
        return may_limit and ("limit" in called or "iddleware" in text or "request" in text) and _limits(text)

    return Trigger(frozenset(name for model in models.of(RateLimiterModel) for name in model.calls), (), test)


def may_run_model(models: Models, name: str) -> bool:
    known = models.derived(
        may_run_model,
        lambda: {ending.rpartition(".")[2] for model in models.of(ModelCallModel) for ending in model.calls},
    )
    return name in known or name in _MODEL_VERBS or name == "post"


def _limits(text: str) -> bool:
    """Middleware, or a limiter that is applied to a blueprint."""
    return bool(_HOOK.search(text)) or ("limiter.limit(" in text and "@limiter" not in text)


def _runs_model(text: str, called: Set[str], telling: Sequence[str]) -> bool:
    body = text[text.find("def ") :]
    if ".post(" in body and _MODEL_URL.search(body):
        return True
    if not _MODEL_VERBS.isdisjoint(called) and _MODEL_RECEIVER.search(body):
        return True
    if ("acompletion" in called or "completion" in called) and "messages" in body:
        return True
    return any(ending in body for ending in telling)


def _is_view_or_short(text: str) -> bool:
    return text.count("\n") < LONGEST_HELPER or _is_view(text)


def _is_view(text: str) -> bool:
    """Or an application factory, with routes inside."""
    is_routed = (text.startswith("@") and "route" in text[:300]) or "@app." in text
    return is_routed or bool(_SHAPE_OF_VIEW.match(text))


def _is_about_responses(text: str, called: Set[str]) -> bool:
    lowered = text.lower()
    has_word = "cache" in lowered or "hit" in lowered or "misses" in text or "vary" in lowered
    lowered = lowered.replace("'", '"') if has_word else lowered
    if "cache" in lowered and _is_about_cache(text, lowered, called):
        return True
    if text.startswith("@") and (("cache" in called and _is_view(text)) or _STATISTICS_ROUTE.match(text)):
        return True
    if ("header" in text or "response[" in text) and (
        _NAMED_HEADER.search(text) or _OTHER_HEADER.search(text)
    ):
        return True
    if has_word and any(word in lowered for word in _QUOTED):
        return True
    if ("request." in text and _REQUEST_FIELD.search(text)) or ("/metrics" in text and _HOOK.search(text)):
        return True
    if "info" in called and text.startswith("@") and re.search(r"\.info\((?:\)|.stats|.all)", text):
        return True
    is_settings = "MIDDLEWARE" in text or "REST_FRAMEWORK" in text or "prometheus" in lowered
    return is_settings and bool(_SETTINGS.search(text))


def _is_about_cache(text: str, lowered: str, called: Set[str]) -> bool:
    if not called.isdisjoint(("inc", "observe", "labels")):
        return True
    if "key_builder" in text or not called.isdisjoint(("Counter", "create_counter", "Gauge", "Histogram")):
        return True
    is_record = text.startswith("@dataclass") or (text.startswith("class ") and "NamedTuple" in text)
    if is_record and re.search(r"(?:cached|from_cache|cache_hit): bool", text):
        return True
    if text.startswith("class ") and _COLUMN.search(lowered):
        return True
    if _CACHE_WORD.search(lowered) or (_FIELD.search(lowered) and _SENDS.search(text)):
        return True
    is_decorated = text.lstrip().startswith("@")
    if (is_decorated or _is_view(text)) and _IN_VIEW.search(text):
        return True
    return (
        is_decorated
        and "cache" in text[: text.find("def ")]
        and ("(request" in text or "self, request" in text)
    )
