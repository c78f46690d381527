"""Recognises the calls that send a prompt: client libraries, model objects and plain HTTP."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.engines.addresses import address_of
from cachelint.families.engines.bodies import entries_of
from cachelint.families.engines.facts import Address, ClientMade
from cachelint.families.engines.holders import holdings
from cachelint.families.engines.injection import injected
from cachelint.families.engines.models import ClientModel, EngineModel, clients_by_call
from cachelint.flow.values import (
    Attr,
    Call,
    Const,
    Entry,
    External,
    Map,
    Op,
    Spread,
    Value,
    plain,
    written_name,
)
from cachelint.models import is_under
from cachelint.summaries import containers, texts
from cachelint.summaries.arguments import keyword_entries

PROMPT_FIELDS = ("messages", "prompt", "prompts", "input", "inputs", "text", "input_ids")
ENGINE_ROUTE = re.compile(
    r"(?:^|/)(?:(?:chat/)?completions?(?:/batch)?|v1/(?:responses|messages|embeddings)|generate(?:_stream)?"
    r"|api/chat|invocations)/?(?:\?.*)?$"
)
_OPENAI_ROUTE = re.compile(r"(?:chat|v1)/completions|v1/responses")
_URL_POSITIONS = {"post": 0, "Request": 0, "request": 1, "stream": 1, "build_request": 1}
_URL_ARGUMENTS = ("base_url", "api_base", "openai_api_base", "host", "inference_server_url", "azure_endpoint")
_TELLING_CLASS = re.compile(r"(?:Async)?Azure\w+|VLLM\w+|\w+Provider")
_CACHE_SWITCHES = {"enable_prefix_caching": False, "disable_radix_cache": True, "enable_block_reuse": False}


class Request(NamedTuple):
    address: Address
    entries: Sequence[Entry]
    """The keyword arguments, or the body's fields."""
    paths: Sequence[str]
    """Where in `entries` a salt works, the preferred way first."""
    prompt: Value | None
    style: str = "client"
    """As in `ClientModel`, or "body" for plain HTTP."""
    body: Value | None = None
    model: Call | None = None
    embeds: bool = False
    library: str = ""
    makers: Sequence[Call] = ()
    """The calls that hold its credentials: its own, and those that made the client."""


def request_of(context: Context, call: Call) -> Request | None:
    if call.receiver is None and isinstance(method := plain(call.func), Attr):
        call = Call(method, call.args, call.keywords, call.spreads).like(call)  # A variable holds the method.
    for model, ending in clients_by_call(context.models).get(call.name, ()):
        if found := (_of_object if model.classes else _of_client)(context, call, model, ending):
            return found
    if call.name == "generate":
        return _of_untyped_engine(context, call)
    return _of_http(context, call) if call.name in _URL_POSITIONS else None


def field(context: Context, entries: Sequence[Entry], *names: str) -> Value | None:
    known = {texts.literal(context.evaluator, entry.key): entry.value for entry in entries}
    return next((known[name] for name in names if name in known), None)


def field_names(context: Context, entries: Sequence[Entry]) -> list[str]:
    extra = field(context, entries, "extra_body")
    every = [*entries, *(entries_of(context, extra) if extra else ())]
    return [name for entry in every if (name := texts.literal(context.evaluator, entry.key))]


def _of_client(context: Context, call: Call, model: ClientModel, ending: str) -> Request | None:
    evaluator = context.evaluator
    written = re.sub(r"\.with_(?:raw|streaming)_response", "", written_name(call.func))
    if "." in ending and written.split(".")[-2:] != ending.split(".")[-2:]:
        return None
    origin = evaluator.origin(call.func)
    is_known = is_under(origin, model.imports)
    if not is_known and not (model.telling and f".{written}".endswith(f".{ending}")):
        return None
    if evaluator.callee(call):
        return None
    makers = evaluator.types.lineage(call.receiver) if call.receiver else []
    entries = keyword_entries(evaluator, call)
    client = call.receiver
    while isinstance(client, Attr) and (client.name in ending.split(".") or client.name.startswith("with_")):
        client = client.base
    is_module = client is None or isinstance(made := evaluator.reduce(client), External)
    is_module = is_module and (client is None or is_under(getattr(made, "dotted", ""), model.imports))
    if (
        client
        and not is_module
        and not any(is_under(evaluator.origin(m.func), model.imports) for m in makers)
    ):
        makers = [held.made for held in holdings(context, client)][:1] or _injected(context, client) or makers
    is_seen = is_module or any(is_under(evaluator.origin(maker.func), model.imports) for maker in makers)
    address = _address(context, call, [call, *makers], model, None if is_module else client, entries, is_seen)
    prompt = field(context, entries, *PROMPT_FIELDS) or evaluator.argument(call, None, model.prompt_position)
    return Request(
        address,
        entries,
        _salt_paths(context, model.salt, address),
        prompt,
        model.style,
        embeds="embed" in ending,
        library=model.imports[0],
        makers=[call, *makers],
    )


def client_made(context: Context, call: Call) -> ClientMade | None:
    for model in context.models.of(ClientModel):
        if call.name in model.made_by and is_under(context.evaluator.origin(call.func), model.imports):
            return ClientMade(
                model.imports[0], _address(context, call, [call], model, None, (), not call.spreads)
            )
    return None


def _salt_paths(context: Context, paths: Sequence[str], address: Address) -> Sequence[str]:
    others = (
        m.other_salt for m in context.models.of(EngineModel) if m.name == address.engine and m.other_salt
    )
    return [*paths, *(path.replace("cache_salt", other) for other in others for path in paths)]


def _of_untyped_engine(context: Context, call: Call) -> Request | None:
    """An engine that is passed in shows itself by the prompts that it is given."""
    prompt = context.evaluator.argument(call, "prompt", 0)
    if prompt is None or call.receiver is None or context.evaluator.callee(call):
        return None
    is_mapping = containers.entries(context.evaluator, prompt) is not None
    first = next(iter(() if is_mapping else containers.items(context.evaluator, prompt) or ()), prompt)
    names = set(
        field_names(context, entries_of(context, first.value if isinstance(first, Spread) else first))
    )
    if names.isdisjoint({"prompt", "prompt_token_ids"}):
        return None
    engine = "vLLM" if "prompt_token_ids" in names else ""
    address = address_of(context, call, [], client=call.receiver, engine=engine, seen=False)
    return Request(address, keyword_entries(context.evaluator, call), ["cache_salt"], prompt, "prompt")


def _of_object(context: Context, call: Call, model: ClientModel, ending: str) -> Request | None:
    evaluator = context.evaluator
    is_making = ending in model.classes
    calls = [call, *(_makers(context, call.receiver) if call.receiver and not is_making else ())]
    maker = next((each for each in calls if each.name in model.classes), None)
    if maker is None or not is_under(evaluator.origin(maker.func), model.imports):
        return None
    parts = _parts(context, call, maker, model.built_from)
    entries = [entry for each in reversed([*calls, *parts]) for entry in keyword_entries(evaluator, each)]
    entries += _merged(context, entries, model.merges)
    if call.name == "bind" and field(context, keyword_entries(evaluator, call), "extra_body") is None:
        return None
    given = _first_part(context, call, maker, model.built_from)
    is_seen = not given or bool(parts) or texts.literal(evaluator, given) is not None
    address = _address(
        context, call, [maker, *parts], model, None if is_making else call.receiver, entries, is_seen
    )
    prompt = None if is_making or call.name == "bind" else evaluator.argument(call, "input", 0)
    paths = _salt_paths(context, model.salt, address)
    return Request(address, entries, paths, prompt, model=maker, makers=[*calls, *parts])


def _first_part(context: Context, call: Call, maker: Call, names: Sequence[str]) -> Value | None:
    """One that is given with the call replaces the object's own."""
    argument = context.evaluator.argument
    return (argument(call, names[0]) or argument(maker, names[0], 0)) if names else None


def _parts(context: Context, call: Call, maker: Call, names: Sequence[str]) -> list[Call]:
    """The objects inside a model object, outermost first: an agent's model, its provider, its client."""
    found: list[Call] = []
    inner = _first_part(context, call, maker, names)
    while inner and len(found) < len(names) and (held := next(holdings(context, inner), None)):
        found.append(held.made)
        inner = next(filter(None, (context.evaluator.argument(held.made, name) for name in names[1:])), None)
    return found


def _merged(context: Context, entries: Sequence[Entry], names: Sequence[str]) -> list[Entry]:
    given = [each for each in entries if texts.literal(context.evaluator, each.key) in names]
    if not given:
        return []
    last = given[-1].value
    inner = [entry for each in given for entry in entries_of(context, each.value)]
    return [Entry(Const(names[0]).like(last), Map(inner).like(last))]


def _makers(context: Context, value: Value, depth: int = 0) -> list[Call]:
    """The calls that made a model object, also where it is one step of a `prompt | model` chain."""
    made = context.evaluator.reduce(value)
    if isinstance(made, Op) and made.operator == "BitOr" and depth < 8:
        return [call for side in reversed(made.operands) for call in _makers(context, side, depth + 1)]
    return context.evaluator.types.lineage(value) or _injected(context, value)


def _injected(context: Context, value: Value) -> list[Call]:
    """Of the clients that an object's class is given, one with an address of its own if there is any."""
    evaluator = context.evaluator
    made = [evaluator.types.lineage(each) for each in injected(context, value)]
    addressed = (m for m in made if any(evaluator.argument(c, name) for c in m for name in _URL_ARGUMENTS))
    return next(addressed, None) or next(filter(None, made), [])


def _address(
    context: Context,
    call: Call,
    makers: Sequence[Call],
    model: ClientModel,
    client: Value | None,
    entries: Sequence[Entry],
    seen: bool,
) -> Address:
    evaluator = context.evaluator
    given = (evaluator.argument(maker, name) for maker in makers for name in _URL_ARGUMENTS)
    urls = [url for url in given if url and evaluator.constant(url, ...) is not None][:1]
    hints = [maker.name for maker in makers if _TELLING_CLASS.fullmatch(maker.name)]
    named = field(context, entries, "model") or (makers[0].args[0] if makers[0].args else None)
    if deployment := _routed_to(context, makers, named):
        named = field(context, deployment, "model")
        urls = list(filter(None, [field(context, deployment, "api_base")]))
    prefix = re.match(r"(\w+)[/:]", texts.template(evaluator, named)) if named else None
    if prefix and is_under(
        evaluator.origin(makers[-1].func), ("litellm", "dspy", "langchain", "pydantic_ai")
    ):
        hints += [prefix[1]] if prefix[1] != "openai" else []
    hints += filter(None, [texts.literal(evaluator, field(context, entries, "custom_llm_provider"))])
    address = address_of(
        context,
        call,
        urls,
        client=client,
        engine=model.engine,
        hints=hints,
        fields=field_names(context, entries),
        seen=seen,
    )
    is_vendors = any("Azure" in hint for hint in hints)
    return dataclasses.replace(
        address, is_vendors=is_vendors, caches=not (model.engine and _turns_caching_off(context, makers[1:]))
    )


def _routed_to(context: Context, makers: Sequence[Call], name: Value | None) -> Sequence[Entry]:
    """The settings of the deployment that a LiteLLM router has under this name."""
    evaluator = context.evaluator
    listed = evaluator.argument(makers[-1], "model_list", 0) if makers[-1].name == "Router" else None
    for row in (listed and containers.items(evaluator, listed)) or ():
        entries = entries_of(context, row)
        is_wanted = texts.literal(evaluator, name) in (
            None,
            texts.literal(evaluator, field(context, entries, "model_name")),
        )
        if is_wanted and (settings := field(context, entries, "litellm_params")):
            return entries_of(context, settings)
    return ()


def _turns_caching_off(context: Context, makers: Sequence[Call]) -> bool:
    evaluator = context.evaluator
    nested = (evaluator.reduce(argument) for maker in makers for argument in maker.arguments)
    return any(
        evaluator.constant(evaluator.argument(call, name)) is off
        for call in (*makers, *(each for each in nested if isinstance(each, Call)))
        for name, off in _CACHE_SWITCHES.items()
    )


def _of_http(context: Context, call: Call) -> Request | None:
    evaluator = context.evaluator
    position = _URL_POSITIONS[call.name]
    url = evaluator.argument(call, "url", position)
    given = (evaluator.argument(call, name) for name in ("json", "content", "data", "body"))
    body = next((value for value in given if value and evaluator.constant(value, ...) is not None), None)
    body = body or (evaluator.argument(call, None, 1) if call.name == "Request" else None)
    if url is None or body is None or evaluator.callee(call):
        return None
    if (
        position
        and (texts.literal(evaluator, evaluator.argument(call, "method", 0)) or "POST").upper() != "POST"
    ):
        return None
    route = _route(context, url)
    is_engine_route = ENGINE_ROUTE.search(route) is not None
    if not is_engine_route and not route.endswith("{}"):
        return None
    makers = _makers(context, call.receiver) if call.receiver else []
    bases = (evaluator.argument(m, "base_url", 0 if m.name == "ClientSession" else None) for m in makers)
    urls = [url] if "://" in route else [*filter(None, bases)][:1] or [url]
    entries = entries_of(context, body)
    names = field_names(context, entries)
    address = address_of(context, call, urls, client=call.receiver, fields=names)
    if not address.engine and urls != [url]:
        by_route = address_of(context, call, [url], fields=names)
        address = dataclasses.replace(address, engine=by_route.engine, takes_salt=by_route.takes_salt)
    has_prompt = not set(names).isdisjoint(PROMPT_FIELDS)
    is_open = any(entry.key is None for entry in entries)
    if "cache_salt" not in names and not _OPENAI_ROUTE.search(route):
        if not (has_prompt or is_open) or not (address.engine or (is_engine_route and address.host)):
            return None
        if not address.engine:
            address = dataclasses.replace(address, kind="other" if address.kind != "hosted" else "hosted")
    paths = _salt_paths(context, ["cache_salt"], address)
    if "litellm" in address.label.lower():
        # The proxy forwards a nested salt on every route, and drops a top-level one on this.
        paths = ("extra_body.cache_salt", *(() if route.endswith("responses") else paths))
    prompt = field(context, entries, *PROMPT_FIELDS)
    return Request(
        address, entries, paths, prompt, "body", body, embeds="embed" in route, makers=[call, *makers]
    )


def _route(context: Context, url: Value) -> str:
    made = context.evaluator.reduce(url)
    if isinstance(made, Call) and made.name in ("urljoin", "getenv", "get") and len(made.args) == 2:
        known = texts.template(context.evaluator, made.args[1])
        return f"{{}}/{known}" if made.name == "urljoin" else known
    return texts.template(context.evaluator, url)
