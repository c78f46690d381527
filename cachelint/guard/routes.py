"""The routes that the gateway serves, and the request fields that may reach an engine on each."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from cachelint.guard.asgi import Json
from cachelint.guard.fields import OPAQUE, PLAIN, UNUSED, Kinds, allowed_fields, invalid


@dataclass(frozen=True)
class Route:
    fields: Json
    prompt: str  # The field that holds the conversation or the raw text.
    system: str | None = None  # The field that holds a system prompt, outside the conversation.
    is_chat: bool = True
    is_anthropic: bool = False
    embeds: bool = False
    only_counts: bool = False  # The engine counts the prompt's tokens, and leaves its cache alone.

    def admit(self, body: Json, extra_fields: Collection[str]) -> Json:
        """Return a copy of `body` with what the route allows, and the operator's `extra_fields`."""
        kept = allowed_fields(body, dict.fromkeys(extra_fields, OPAQUE) | self.fields)
        if not kept.get(self.prompt) or not isinstance(kept[self.prompt], str | list):
            raise invalid(self.prompt, "is missing, or is neither text nor a list")
        options = kept.get("chat_template_kwargs")
        if isinstance(options, dict) and "chat_template_kwargs" not in extra_fields:
            for name in _TEMPLATE_INPUTS & options.keys():
                raise invalid(f"chat_template_kwargs.{name}", "is not supported by this gateway")
        return kept


# As template arguments, these would replace or cut the prompt that the gateway has checked.
_TEMPLATE_INPUTS = frozenset({"chat_template", "messages", "conversation", "tools", "truncation"})


def _plain(names: str) -> Json:
    return dict.fromkeys(names.split(), PLAIN)


def _opaque(names: str) -> Json:
    return dict.fromkeys(names.split(), OPAQUE)


def _unused(names: str) -> Json:
    return dict.fromkeys(names.split(), UNUSED)


def _kinds(shapes: dict[str | None, Json]) -> Kinds:
    return Kinds({kind: fields | _plain("type") for kind, fields in shapes.items()})


_SAMPLING = {
    **_plain("model stream temperature top_p seed stop presence_penalty frequency_penalty"),
    **_plain("user safety_identifier service_tier store max_tokens"),
    "stream_options": _plain("include_usage include_obfuscation continuous_usage_stats"),
    **_opaque("logit_bias metadata"),
    # vLLM's and SGLang's own.
    **_plain("top_k min_p repetition_penalty length_penalty use_beam_search min_tokens ignore_eos"),
    **_plain("stop_token_ids allowed_token_ids bad_words include_stop_str_in_output no_stop_trim"),
    **_plain("skip_special_tokens spaces_between_special_tokens thinking_token_budget include_reasoning"),
    **_plain("guided_regex guided_choice guided_grammar regex ebnf separate_reasoning stream_reasoning"),
    **_opaque("structured_outputs guided_json"),
    # llama.cpp's own.
    **_plain("n_predict n_probs typical_p top_n_sigma repeat_penalty repeat_last_n samplers min_keep"),
    **_plain("mirostat mirostat_tau mirostat_eta dynatemp_range dynatemp_exponent xtc_probability"),
    **_plain("xtc_threshold dry_multiplier dry_base dry_allowed_length dry_penalty_last_n"),
    **_plain("dry_sequence_breakers grammar reasoning_format thinking_budget_tokens reasoning_budget_tokens"),
    **_opaque("json_schema"),
}
_SCHEMA = _plain("type name description strict") | _opaque("schema")
_FUNCTION = _plain("name description strict") | _opaque("parameters")
_TEXT = _plain("text")
_COMPLETION = {
    **_SAMPLING,
    **_plain("n logprobs prompt_logprobs echo add_special_tokens"),
    "response_format": _SCHEMA | {"json_schema": _SCHEMA},
}

_CHAT_PART = _kinds(
    {
        "text": _TEXT,
        "refusal": _plain("refusal"),
        "image_url": {"image_url": _plain("url detail")},
        "input_audio": {"input_audio": _plain("data format")},
    }
)
_CALL = _plain("name arguments") | _unused("parsed_arguments")
_CHAT = {
    **_COMPLETION,
    **_plain("max_completion_tokens top_logprobs parallel_tool_calls reasoning_effort verbosity"),
    **_plain("add_generation_prompt continue_final_message"),
    **_opaque("chat_template_kwargs documents"),
    "messages": {
        **_plain("role name tool_call_id refusal reasoning reasoning_content"),
        **_unused("annotations parsed provider_specific_fields"),
        "content": _CHAT_PART,
        "tool_calls": _plain("id type") | _unused("index") | {"function": _CALL},
        "function_call": _CALL,
    },
    "tools": _kinds({"function": {"function": _FUNCTION}}),
    "tool_choice": _kinds({"function": {"function": _plain("name")}}),
    "functions": _FUNCTION,
    "function_call": _plain("name"),
}

_RESPONSES_PART = _kinds(
    {
        **dict.fromkeys(("input_text", "summary_text", "reasoning_text"), _TEXT),
        "output_text": _TEXT | _plain("annotations") | _unused("logprobs parsed"),
        "refusal": _plain("refusal"),
        "input_image": _plain("image_url detail"),
    }
)
_RESPONSES_MESSAGE = _plain("id role status phase") | {"content": _RESPONSES_PART}
_RESPONSES = {
    **_SAMPLING,
    **_plain("instructions max_output_tokens max_tool_calls top_logprobs parallel_tool_calls include"),
    **_opaque("chat_template_kwargs"),
    "input": _kinds(
        {
            None: _RESPONSES_MESSAGE,
            "message": _RESPONSES_MESSAGE,
            "function_call": _CALL | _plain("id call_id status"),
            "function_call_output": _plain("id call_id status") | {"output": _RESPONSES_PART},
            "reasoning": _plain("id status") | {"summary": _RESPONSES_PART, "content": _RESPONSES_PART},
        }
    ),
    "tools": _kinds({"function": _FUNCTION}),
    "tool_choice": _kinds({"function": _plain("name")}),
    "text": _plain("verbosity") | {"format": _SCHEMA},
    "reasoning": _plain("effort summary"),
}

_MEDIA_BLOCKS: dict[str | None, Json] = {
    "text": _TEXT | _unused("citations parsed_output"),
    "image": {"source": _plain("type media_type data url")},
}
_MESSAGES_BLOCK = _kinds(
    {
        **_MEDIA_BLOCKS,
        "thinking": _plain("thinking signature"),
        "tool_use": _plain("id name") | _opaque("input") | _unused("caller"),
        "tool_result": _plain("tool_use_id is_error") | {"content": _kinds(_MEDIA_BLOCKS)},
    }
)
_MESSAGES_TOOL = _plain("name description strict eager_input_streaming") | _opaque("input_schema")
_MESSAGES = {
    **_plain("model stream temperature top_p top_k max_tokens stop_sequences service_tier"),
    **_opaque("chat_template_kwargs"),
    "metadata": _plain("user_id"),
    "system": _kinds({"text": _TEXT}),
    "messages": _plain("role") | {"content": _MESSAGES_BLOCK},
    "tools": _kinds({None: _MESSAGES_TOOL, "custom": _MESSAGES_TOOL}),
    "tool_choice": _plain("type name disable_parallel_tool_use"),
    "thinking": _plain("type budget_tokens display"),
    "output_config": _plain("effort") | {"format": _plain("type") | _opaque("schema")},
}

_RESPONSES_ROUTE = Route(_RESPONSES, "input", system="instructions")
_MESSAGES_ROUTE = Route(_MESSAGES, "messages", system="system", is_anthropic=True)
ROUTES = {
    "/v1/chat/completions": Route(_CHAT, "messages"),
    "/v1/completions": Route(_COMPLETION | _plain("prompt suffix best_of"), "prompt", is_chat=False),
    "/v1/responses": _RESPONSES_ROUTE,
    "/v1/responses/input_tokens": replace(_RESPONSES_ROUTE, only_counts=True),
    "/v1/messages": _MESSAGES_ROUTE,
    "/v1/messages/count_tokens": replace(_MESSAGES_ROUTE, only_counts=True),
    "/v1/embeddings": Route(
        _plain("model input encoding_format dimensions user"), "input", is_chat=False, embeds=True
    ),
}
