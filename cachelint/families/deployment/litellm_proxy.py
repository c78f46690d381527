"""The configuration file of a LiteLLM proxy."""

from cachelint.families.deployment.environment import endpoint
from cachelint.families.deployment.facts import LlmProxy, ProxyModel
from cachelint.families.deployment.yaml_tree import (
    Node,
    is_true,
    items_at,
    table_at,
    text_at,
    word_at,
    words_at,
)

_FROM_ENVIRONMENT = "os.environ/"


def proxy(configuration: Node) -> LlmProxy | None:
    models = tuple(filter(None, map(_model, items_at(configuration, "model_list"))))
    switches = (
        word_at(configuration, "litellm_settings", "cache"),
        word_at(configuration, "router_settings", "cache_responses"),
    )
    cache = next((switch.span for switch in switches if switch and is_true(switch)), None)
    if not (models or cache):
        return None
    settings = table_at(configuration, "litellm_settings", "cache_params")
    call_types = " ".join(word.text for word in words_at(settings, "supported_call_types"))
    caches_replies = (
        "supported_call_types" not in settings or "completion" in call_types or "responses" in call_types
    )
    return LlmProxy(
        models=models,
        cache=cache if caches_replies else None,
        is_semantic="semantic" in text_at(settings, "type"),
        is_opt_in=text_at(settings, "mode") == "default_off",
    )


def _model(entry: Node) -> ProxyModel | None:
    name, model = text_at(entry, "model_name"), word_at(entry, "litellm_params", "model")
    if not (name and model):
        return None
    base = word_at(entry, "litellm_params", "api_base")
    is_setting = base is not None and base.text.startswith(_FROM_ENVIRONMENT)
    return ProxyModel(
        name=name,
        span=model.span,
        provider=text_at(entry, "litellm_params", "custom_llm_provider") or model.text.partition("/")[0],
        endpoint=endpoint("", base) if base else None,
        setting=base.text.removeprefix(_FROM_ENVIRONMENT) if base and is_setting else "",
    )
