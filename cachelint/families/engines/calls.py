"""From a call that sends a prompt to an `EngineCall`."""

import ast
import re
from collections.abc import Iterator

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.engines import bodies, scripts, senders
from cachelint.families.engines.addresses import address_of
from cachelint.families.engines.facts import DefaultAddress, EngineCall, GuardInstalled
from cachelint.families.engines.reach import at_hand
from cachelint.families.engines.requests import (
    ENGINE_ROUTE,
    Request,
    client_made,
    field,
    field_names,
    request_of,
)
from cachelint.families.engines.sources import own_name
from cachelint.families.web import views
from cachelint.findings import Span
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Const,
    Element,
    Item,
    Map,
    Param,
    Seq,
    Spread,
    Text,
    Value,
    plain,
    written_name,
)
from cachelint.summaries import containers, texts

_DECOYS = re.compile(r"(?i)(?:x-)?cache.?salt|salt|prompt_cache_key|extra_key")
_DEFAULT_ADDRESSES = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "base_url", "api_base")
_MOST_CALLERS = 2


def extract(context: Context) -> Iterator[object]:
    def follow(call: Call) -> bool:
        return context.is_followed(call) or (call.frame.depth < 3 and _hands_on_a_request(call))

    for event in context.walk(context.frame, follow):
        if isinstance(event, Assign):
            yield from _default_address(context, event)
        elif not isinstance(event, Call):
            continue
        elif any(getattr(value, "name", "") == "CacheGuard" for value in (event.func, *event.args[:1])):
            yield GuardInstalled(context.span(event))
        elif request := request_of(context, event):
            yield _engine_call(context, event, request)
        elif made := client_made(context, event):
            yield made


def _hands_on_a_request(call: Call) -> bool:
    """A helper that posts to any route says nothing of engines itself, so no trigger chooses it."""
    for argument in map(plain, call.arguments):
        last = argument.pieces[-1] if isinstance(argument, Text) and argument.pieces else argument
        if isinstance(last, Const) and isinstance(last.value, str):
            if "/" in last.value and ENGINE_ROUTE.search(last.value):
                return True
        elif isinstance(argument, Map):
            keys = {getattr(entry.key, "value", None) for entry in argument.entries if entry.key}
            if "cache_salt" in keys or ("model" in keys and keys & {"messages", "prompt"}):
                return True
    return False


def _default_address(context: Context, event: Assign) -> Iterator[DefaultAddress]:
    name = getattr(event.key, "value", None)
    is_global = name in _DEFAULT_ADDRESSES and written_name(event.base) in ("os.environ", "environ", "openai")
    if is_global and event.value is not None:
        yield DefaultAddress(address_of(context, Call(event.base).like(event), [event.value]))


def _engine_call(context: Context, call: Call, request: Request) -> EngineCall:
    address = request.address
    search = bodies.Search(context, call)
    # A deployment may replace a vendor's address that is only the default of a setting.
    is_hosted = address.kind == "hosted" and not address.settings
    is_salted = not is_hosted and _is_salted(context, request, search)
    gap = "" if is_salted else "conditional" if search.salts else "unseen" if search.unseen else "missing"
    is_elsewhere = address.kind == "hosted" or (address.kind == "default" and not search.salts)
    reach = () if is_hosted or address.kind == "other" else at_hand(context, call.frame)
    if address.engine or search.salts:
        callers_know_more = (
            search.handed_in or search.condition is not None or not (address.takes_salt or reach)
        )
    else:
        # Most such calls go to hosted APIs, so the search for their client stays short.
        callers_know_more = not is_elsewhere and call.frame.depth < _MOST_CALLERS
        callers_know_more &= address.kind == "unseen" or search.handed_in
    is_for_no_one = not (reach or is_elsewhere)
    is_offline = is_for_no_one and scripts.is_entry_point(context)
    if is_for_no_one and not is_offline and (address.engine or search.salts):
        callers_know_more = callers_know_more or scripts.is_in_a_script(context)
    # A model made for this call takes the salt where it is made; a shared one, where it is used.
    site = request.model if request.model and request.model.frame.lifetime == "call" else call
    payload = request.body or (request.prompt if request.style == "prompt" else None)
    if request.style == "client" and request.paths and "." in request.paths[0]:
        payload = context.evaluator.argument(site, request.paths[0].partition(".")[0])
    carrier = next(iter(request.paths), "") if request.style == "client" else request.style
    return EngineCall(
        chain=context.chain(call, callers_know_more and not is_offline),
        span=context.span(_outside_wrappers(site, payload)),
        symbol=_outside_wrappers(site, payload).frame.symbol,
        address=address,
        carrier=carrier if request.paths else "",
        call=context.span(site),
        payload=_written(context, site, payload) if payload else None,
        salts=tuple(dict.fromkeys(search.salts)),
        gap=gap,
        gap_span=context.span(search.condition) if gap and search.condition else None,
        overrides=tuple(dict.fromkeys(search.overrides)),
        reach=reach,
        decoy=_decoy(context, request) if gap == "missing" and not is_elsewhere else "",
        harmless="" if is_elsewhere or (is_salted and address.takes_salt) else _harmless(context, request),
        embeds=request.embeds,
        relays=search.relays,
        model=context.span(request.model) if request.model else None,
        router=views.router_of(context, context.route and context.route.decorator),
        # A model object that a module makes is there for whoever imports it.
        is_offline=is_offline and call is not request.model,
        library=request.library,
        asks_for=texts.literal(context.evaluator, field(context, request.entries, "model", "model_name"))
        or "",
        salt_field=search.field,
        senders=() if is_hosted and not request.model else tuple(senders.of(context, request)),
        switches=() if is_hosted else senders.switches(context, request),
    )


def _written(context: Context, call: Call, payload: Value) -> Span | None:
    """The payload as the call spells it, which is where a fix wraps it."""
    node = call.node
    nodes = [*getattr(node, "args", ()), *(word.value for word in getattr(node, "keywords", ()) if word.arg)]
    values = [*call.args, *call.keywords.values()]
    pairs = zip(values, nodes, strict=True) if len(values) == len(nodes) else ()
    found = next((written for value, written in pairs if value is payload), None)
    return found and context.evaluator.codebase.span(call.frame.path, found)


def _outside_wrappers(call: Call, payload: Value | None) -> Call:
    """The call in the function that builds the body, where a helper only posts it."""
    made = payload and plain(payload)
    chain = call.frame.chain()
    if made is None or made.frame not in chain[1:] or isinstance(made, Const):
        return call
    return chain[chain.index(made.frame) - 1].call or call


def _is_salted(context: Context, request: Request, search: bodies.Search) -> bool:
    if request.style != "prompt":
        return any(search.in_entries(request.entries, path.split(".")) for path in request.paths)
    if request.prompt is None or not request.paths:
        search.unseen = request.prompt is None
        return False
    salted = [_is_salted_prompt(context, prompt, search) for prompt in _prompts(context, request.prompt)]
    return all(salted)


def _prompts(context: Context, given: Value) -> list[Value]:
    evaluator = context.evaluator
    is_one = containers.entries(evaluator, given) is not None
    members = None if is_one else containers.items(evaluator, given)
    found = []
    for member in members or [given]:
        while isinstance(member, Spread):
            member = member.value
        found.append(member)
    return found


def _is_salted_prompt(context: Context, prompt: Value, search: bodies.Search) -> bool:
    made = context.evaluator.reduce(prompt)
    source = context.evaluator.reduce(made.base) if isinstance(made, Element) else made
    if isinstance(source, Param):
        annotation = {getattr(node, "id", "") for node in ast.walk(source.annotation or ast.Pass())}
        if annotation - {"", "list", "List", "Sequence"} == {"str"} or words.ends_with(
            source.name, "callers-text"
        ):
            return False
    if isinstance(made, (Attr, Item)) and words.ends_with(
        own_name(context.evaluator, made).replace("prompt", "text"), "callers-text"
    ):
        return False
    if isinstance(made, Call) and made.name in ("apply_chat_template", "format", "join", "strip"):
        return False
    if any(atom.client and atom.form == "text" for atom in context.keys.read(prompt) if atom.direct):
        return False
    return search.in_mapping(prompt, ["cache_salt"])


def _decoy(context: Context, request: Request) -> str:
    names = field_names(context, request.entries)
    for holder in ("extra_headers", "metadata", "sampling_params", "extra_query"):
        inner = field(context, request.entries, holder)
        found = containers.entries(context.evaluator, inner) if inner else None
        for entry in found or ():
            if _DECOYS.fullmatch(name := texts.literal(context.evaluator, entry.key) or ""):
                return f"`{name}` in `{holder}`"
    name = next(filter(_DECOYS.fullmatch, names), "")
    return name and (f"`{name}` in that place" if name == "cache_salt" else f"`{name}`")


def _harmless(context: Context, request: Request) -> str:
    if request.address.engine in ("llama.cpp", "") and _forces_cache_off(context, request):
        return "`cache_prompt` is off"
    if request.prompt is None:
        return ""
    if _is_constant(context, request.prompt):
        return "its prompt is a constant"
    has_marker = bodies.has_marker(context, request.prompt)
    return "a keyed marker in the prompt does a salt's work" if has_marker else ""


def _forces_cache_off(context: Context, request: Request) -> bool:
    extra = field(context, request.entries, "extra_body")
    for key, value, tests in reversed(bodies.entries_of(context, extra) if extra else request.entries):
        if key is None or texts.literal(context.evaluator, key) == "cache_prompt":
            return not tests and context.evaluator.constant(value) is False
    return False


def _is_constant(context: Context, prompt: Value, depth: int = 0) -> bool:
    """As in a warm-up or a health check. An empty list is one that is filled elsewhere."""
    made = context.evaluator.reduce(prompt)
    if depth > 4 or not isinstance(made, (Map, Seq, Text)):
        return isinstance(made, Const) and made.value is not None
    return bool(made.children()) and all(_is_constant(context, part, depth + 1) for part in made.children())
