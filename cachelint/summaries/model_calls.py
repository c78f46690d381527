"""Calls that run a model."""

import re
from dataclasses import dataclass
from typing import Literal

from cachelint import words
from cachelint.flow.values import Call, written_name
from cachelint.models import Models, is_under, section
from cachelint.summaries import texts
from cachelint.summaries.evaluator import Evaluator

Output = Literal["completion", "speech", "embedding"]


@section("model-call")
@dataclass(frozen=True)
class ModelCallModel:
    calls: tuple[str, ...]
    """How the call's dotted name ends."""
    imports: tuple[str, ...] = ()
    """Where the client must come from; with none, the call's name is telling enough."""
    keywords: tuple[str, ...] = ()
    """Arguments, one of which tells this call from a namesake, where the client's library is unknown."""
    output: Output = "completion"


_URLS: tuple[tuple[re.Pattern[str], Output], ...] = (
    (
        re.compile(r"/completions?\b|/v1/(responses|messages)\b|/api/(generate|chat)\b|[gG]enerateContent"),
        "completion",
    ),
    (re.compile(r"/audio/(speech|transcriptions)|/text-to-speech"), "speech"),
    (re.compile(r"/(v1/embeddings|api/embed)"), "embedding"),
)
_MODEL_NOUNS = frozenset(
    {"llm", "lm", "gpt", "openai", "claude", "anthropic", "gemini", "ollama", "assistant"}
)
_LOOSE_NOUNS = frozenset({"model", "mdl", "engine", "chain", "agent", "tts"})
_GENERATING = frozenset({"complete", "completion", "generate", "chat", "ask", "synthesize"})
_RUNNING = _GENERATING | {"invoke", "call", "predict", "run", "query", "reply", "answer", "respond", "stream"}


def model_output(evaluator: Evaluator, models: Models, call: Call) -> Output | None:
    """What the call generates, if it runs a model. Project functions are left to be traced."""
    name = call.name
    written = written_name(call.func)
    for model, ending in models.derived(_by_name, lambda: _by_name(models)).get(name, ()):
        origin = evaluator.origin(call.func)
        if not (f".{written}".endswith(f".{ending}") or origin.endswith(f".{ending}")):
            continue
        if is_under(origin, model.imports) or is_under(written, model.imports):
            return model.output
        if not (model.imports or model.keywords) or any(word in call.keywords for word in model.keywords):
            return model.output
    if name in ("post", "request", "stream"):
        for argument in [*call.args[:2], *filter(None, [call.keywords.get("url")])]:
            url = texts.template(evaluator, argument)
            if output := next((output for pattern, output in _URLS if pattern.search(url)), None):
                return output
    return "completion" if _named_like_a_model(evaluator, call, written) else None


def _by_name(models: Models) -> dict[str, list[tuple[ModelCallModel, str]]]:
    found: dict[str, list[tuple[ModelCallModel, str]]] = {}
    for model in models.of(ModelCallModel):
        for ending in model.calls:
            found.setdefault(ending.rpartition(".")[2], []).append((model, ending))
    return found


def _named_like_a_model(evaluator: Evaluator, call: Call, written: str) -> bool:
    holder, _, method = written.rpartition(".")
    verbs = {word.removeprefix("a") if word[1:] in _RUNNING else word for word in words.words(method)}
    nouns = set(words.words(holder.rpartition(".")[2])[-2:])
    if not call.arguments or not verbs or method[0].isupper() or "embed" in written.lower():
        return False
    if verbs - {"async", "sync", "text", "once"} <= _RUNNING and verbs & _RUNNING:
        if nouns & _MODEL_NOUNS or (nouns & _LOOSE_NOUNS and (verbs & _GENERATING or "chain" in nouns)):
            return True
        if holder and verbs & _GENERATING and not {"prompt", "messages"}.isdisjoint(_argument_names(call)):
            return evaluator.callee(call) is None
    if holder and not verbs & (_MODEL_NOUNS | {"completion"}):
        return False
    takes_prompt = not {"prompt", "messages"}.isdisjoint(_argument_names(call))
    is_named = (
        bool(verbs & (_MODEL_NOUNS - {"assistant"} | {"model"}) and verbs & _RUNNING)
        or method in ("llm", "chat_completion", "get_completion", "create_completion", "generate_completion")
        or bool(takes_prompt and verbs & _GENERATING and verbs <= _RUNNING | {"text", "response"})
    )
    return is_named and evaluator.callee(call) is None


def _argument_names(call: Call) -> list[str]:
    return [*call.keywords, *(written_name(argument).rpartition(".")[2] for argument in call.args)]
