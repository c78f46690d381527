"""requests-cache, aiohttp-client-cache and hishel, whose keys leave out who is asking."""

import ast
from collections.abc import Iterator, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.engines.holders import Held, ask_who_made, given, holdings, identities, parts
from cachelint.families.llm_caches.facts import HttpCache, HttpCacheInstalled, HttpRequest, Sent
from cachelint.families.parts import part_of
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Entry,
    External,
    Map,
    Param,
    Value,
    plain,
    walk,
    written_name,
)
from cachelint.principals.inputs import Input
from cachelint.summaries import containers, texts
from cachelint.words import PRINCIPALS, Kind

_REDACTED = (
    *("authorization", "proxy-authorization", "x-api-key", "x-auth-token", "x-api-token", "x-access-token"),
    *("access_token", "api_key", "apikey"),
)
_HISHEL = ("hishel.httpx.", "hishel.httpx2.", "hishel.requests.")
_FETCHES = frozenset({"get", "head", "post", "request", "stream"})
_SETTINGS = frozenset({"headers", "auth", "cookies", "params"})


def extract(context: Context) -> Iterator[object]:
    evaluator = context.evaluator
    for event in context.events:
        if not isinstance(event, Call):
            continue
        if event.name == "install_cache" and evaluator.origin(event.func).startswith("requests_cache"):
            yield HttpCacheInstalled(_requests_cache(context, Held(event, "process")), None)
        elif event.name == "enabled" and evaluator.origin(event.func).startswith("requests_cache"):
            yield from _enabled(context, event)
        elif event.name == "mount" and event.receiver and len(event.args) == 2:
            session, adapter = (next(holdings(context, v), None) for v in (event.receiver, event.args[1]))
            if session and adapter and (cache := _cache(context, adapter)):
                yield HttpCacheInstalled(cache, context.span(session.made))
        elif event.name in _FETCHES and event.receiver and _may_be_a_client(event):
            yield from _request(context, event, event.receiver)


def _enabled(context: Context, block: Call) -> Iterator[HttpRequest]:
    """The requests that helpers make while a `with requests_cache.enabled()` block runs."""
    for call in block.frame.events:
        if isinstance(call, Call) and _is_inside(context, call, block) and (frame := context.entered(call)):
            for inner in context.walk(frame, lambda each: each.frame.depth <= frame.depth):
                if isinstance(inner, Call) and inner.name in _FETCHES and inner.receiver:
                    yield from _request(context, inner, inner.receiver)


def _block_around(context: Context, call: Call, *names: str) -> Call | None:
    """The innermost `with` block of one of these names that the call runs in."""
    inner: Call | None = call
    while inner:
        blocks = (e for e in reversed(inner.frame.events) if isinstance(e, Call) and e.name in names)
        if found := next((block for block in blocks if _is_inside(context, inner, block)), None):
            return found
        inner = inner.frame.call
    return None


def _is_inside(context: Context, call: Call, block: Call) -> bool:
    definition = call.frame.function and context.evaluator.definition(call.frame.function)
    return any(
        any(item.context_expr is block.node for item in node.items)
        and any(inner is call.node for statement in node.body for inner in ast.walk(statement))
        for node in (ast.walk(definition) if definition else ())
        if isinstance(node, (ast.With, ast.AsyncWith))
    )


def _may_be_a_client(call: Call) -> bool:
    """Most calls of `get` are on mappings, and resolving each would be slow."""
    if call.keywords.keys() - {"default"} or call.spreads or call.name != "get":
        return True
    made = call.receiver and plain(call.receiver)
    names = (written_name(call.func).removesuffix(".get"), made.name if isinstance(made, Call) else "")
    return any(words.words(name)[-1:] in (("session",), ("client",), ("http",), ("api",)) for name in names)


def _request(context: Context, call: Call, client: Value) -> Iterator[HttpRequest]:
    evaluator = context.evaluator
    module = evaluator.reduce(client)
    held = None if isinstance(module, External) else next(holdings(context, client), None)
    origin = evaluator.origin(held.made.func) if held else getattr(module, "dotted", "")
    cache = held and _cache(context, held)
    if held is None and evaluator.origin(client).startswith(
        ("requests_cache.", "aiohttp_client_cache.", *_HISHEL)
    ):
        ask_who_made(context, client)
    if cache is None and origin not in ("requests", "requests.Session", "requests.session"):
        return
    if cache is None and (block := _block_around(context, call, "enabled")):
        is_patched = evaluator.origin(block.func).startswith("requests_cache")
        cache = _requests_cache(context, Held(block, "call")) if is_patched else None
    position = int(call.name in ("request", "stream"))
    method = (texts.literal(evaluator, given(context, call, "method", 0)) or "get") if position else call.name
    sources = [(name, value) for name in sorted(_SETTINGS) if (value := given(context, call, name))]
    if held:
        sources += [(name, value) for name in sorted(_SETTINGS) if (value := given(context, held.made, name))]
        sources += _set_on_session(context, call, held)
    sent = tuple(dict.fromkeys(each for name, value in sources for each in _sent(context, name, value)))
    if not (sent or cache) or _is_paused(context, call):
        return
    own_key = given(context, call, "extensions.caching.key") or given(context, call, "headers.X-Hishel-Key")
    own_key = own_key if cache is None or cache.library == "hishel" else None
    addressed = (
        [own_key] if own_key else [given(context, call, "url", position), given(context, call, "params")]
    )
    unknown = context.inputs.read_all(value for name, value in sources if name != "params")
    is_handed_in = any(each.part.source != "context" and each.part.kind == Kind.CREDENTIAL for each in sent)
    given_parts = (part for _, value in sources for part in walk(evaluator.reduce(value), 20))
    takes_headers = any(isinstance(evaluator.reduce(part), Param) for part in given_parts)
    yield HttpRequest(
        # Plain `requests` is mostly not cached at all, so its callers are not worth tracing.
        chain=context.chain(call, provisional=cache is not None and (is_handed_in or takes_headers)),
        symbol=call.frame.symbol,
        method=method.upper(),
        cache=cache,
        session=held and context.span(held.made),
        sent=sent,
        scopes=parts(context, identities(context.keys.read_all(filter(None, addressed)))),
        unseen=not sent and any(each.source in ("parameter", "gap") and not each.omitted for each in unknown),
        own_key=own_key is not None,
    )


def _is_paused(context: Context, call: Call) -> bool:
    if (
        _never_stores(context, call)
        or context.evaluator.constant(given(context, call, "force_refresh")) is True
    ):
        return True
    return _block_around(context, call, "cache_disabled", "disabled") is not None


def _never_stores(context: Context, call: Call) -> bool:
    lifetime = given(context, call, "expire_after")
    return lifetime is not None and written_name(lifetime).endswith("DO_NOT_CACHE")


def _set_on_session(context: Context, call: Call, held: Held) -> Iterator[tuple[str, Value]]:
    """`session.headers[name] = value`, `session.headers.update(...)` and `session.auth = ...`."""
    for event in (e for frame in dict.fromkeys([held.made.frame, *call.frame.chain()]) for e in frame.events):
        holder: Value | None = None
        value: Value | None = None
        if isinstance(event, Assign) and event.how == "attribute":
            holder, value = Attr(event.base, str(getattr(event.key, "value", ""))), event.value
        elif isinstance(event, Assign) and event.how == "item" and event.value is not None:
            holder, value = event.base, Map([Entry(event.key, event.value)]).like(event)
        elif isinstance(event, Call) and event.name == "update" and event.args:
            holder, value = event.receiver, event.args[0]
        while isinstance(holder, Changed):
            holder = holder.base
        if value is None or not isinstance(holder, Attr) or holder.name not in _SETTINGS:
            continue
        if any(other.made.node is held.made.node for other in holdings(context, holder.base)):
            yield holder.name, value


def _sent(context: Context, channel: str, value: Value) -> Iterator[Sent]:
    fixed = {"auth": "Authorization", "cookies": "Cookie"}.get(channel)
    entries = None if fixed else containers.entries(context.evaluator, value)
    for key, held, _ in entries or [Entry(None, value)]:
        name = fixed or texts.literal(context.evaluator, key) or ""
        kind = context.evaluator.vocabulary.kind(name)
        if (channel == "params" and name.lower() not in _REDACTED) or (name and not kind and not fixed):
            continue
        if atom := _callers_own(context, held, kind):
            yield Sent(
                "parameter" if channel == "params" else channel if fixed else "header",
                name,
                part_of(atom, context.span(atom.value)),
            )


def _callers_own(context: Context, value: Value, kind: Kind | None) -> Input | None:
    """The input that makes it one caller's, and not the operator's."""
    atoms = [
        a for a in context.inputs.read(value) if a.source not in ("deployment", "database") and not a.omitted
    ]
    for atom in atoms:
        is_own = (
            atom.source != "instance" or atom.via in PRINCIPALS or _is_made_for_a_principal(context, atom)
        )
        if (atom.kind == Kind.CREDENTIAL and is_own) or (kind and (atom.kind in PRINCIPALS or atom.client)):
            owner = atom.via or (atom.kind if atom.kind in PRINCIPALS else None)
            return atom._replace(kind=kind or atom.kind, via=owner)
    return None


def _is_made_for_a_principal(context: Context, atom: Input) -> bool:
    """A client's key is the operator's, unless it is an access token or the object has a principal."""
    instance = context.evaluator.instance(atom.root) if atom.root else None
    frame = instance and context.evaluator.objects.method_frame(instance, "__init__")
    kinds = [context.evaluator.vocabulary.kind(name) for name in frame.parameters] if frame else []
    return any(kind in PRINCIPALS for kind in kinds) or not {"user", "access"}.isdisjoint(
        words.words(atom.label)
    )


def _cache(context: Context, held: Held) -> HttpCache | None:
    origin = context.evaluator.origin(held.made.func)
    if origin.startswith("requests_cache.") and origin.endswith(("CachedSession", "CacheMixin")):
        return _requests_cache(context, held)
    if origin.startswith("aiohttp_client_cache.") and origin.endswith("CachedSession"):
        return _aiohttp_client_cache(context, held)
    if origin.startswith(_HISHEL):
        return _hishel(context, held)
    transport = given(context, held.made, "transport") if origin.startswith("httpx.") else None
    inner = transport and next(holdings(context, transport), None)
    return _cache(context, inner) if inner else None


def _names(context: Context, listed: Value | None, default: Sequence[str]) -> tuple[str, ...] | None:
    """In lower case; None where they cannot be read."""
    if listed is None:
        return tuple(default)
    if isinstance(flag := context.evaluator.constant(listed, ...), bool) or flag is None:
        return ("*",) if flag else ()
    members = containers.items(context.evaluator, listed)
    names = [texts.literal(context.evaluator, member) for member in members or ()]
    return None if members is None or None in names else tuple(name.lower() for name in names if name)


def _requests_cache(context: Context, held: Held) -> HttpCache:
    call = held.made
    backend = given(context, call, "backend", 1)
    in_memory = (
        texts.literal(context.evaluator, backend) == "memory"
        or given(context, call, "use_memory") is not None
    )
    address = [given(context, call, "cache_name", 0), backend, given(context, call, "namespace")]
    atoms = [*context.keys.read_all(filter(None, address)), *(held.picks if in_memory else ())]
    matched = _names(context, given(context, call, "match_headers"), ())
    ignored = _names(context, given(context, call, "ignored_parameters"), _REDACTED)
    methods = _names(context, given(context, call, "allowable_methods"), ("get", "head")) or ("get", "head")
    exempt = ""
    if in_memory and held.lifetime == "call":
        exempt = "it lives for one call or request"
    elif _never_stores(context, call) and not given(context, call, "urls_expire_after"):
        exempt = "it stores nothing"
    return HttpCache(
        "requests-cache",
        context.span(call),
        parts(context, identities(atoms)),
        ("*",) if matched is None else matched,
        ignored or (),
        tuple(method.upper() for method in methods),
        exempt,
        "it has a key function of its own" if given(context, call, "key_fn") else "",
    )


def _aiohttp_client_cache(context: Context, held: Held) -> HttpCache:
    given_backend = given(context, held.made, "cache")
    backend = next(holdings(context, given_backend), None) if given_backend else held
    span = context.span(held.made)
    if backend is None or (backend is not held and backend.made.spreads):
        return HttpCache(
            "aiohttp-client-cache",
            span,
            (),
            (),
            (),
            ("GET", "HEAD"),
            doubt="its back end is made out of sight",
        )
    call = backend.made
    in_memory = backend is held or call.name == "CacheBackend"
    name = given(context, call, "cache_name", 0) if not in_memory else None
    atoms = context.keys.read(name) if name else backend.picks if in_memory else ()
    matched = _names(context, given(context, call, "include_headers"), ())
    methods = _names(context, given(context, call, "allowed_methods"), ()) or ("get", "head")
    return HttpCache(
        "aiohttp-client-cache",
        span,
        parts(context, identities(atoms)),
        ("*",) if matched is None else matched,
        _names(context, given(context, call, "ignored_params"), ()) or (),
        tuple(method.upper() for method in methods),
        "it lives for one call or request" if in_memory and backend.lifetime == "call" else "",
    )


def _hishel(context: Context, held: Held) -> HttpCache:
    call = held.made
    storage, rfc = given(context, call, "storage"), given(context, call, "rfc")
    follows_rfc = rfc is not None and context.evaluator.constant(rfc, ...) is not False
    kept = storage and next(holdings(context, storage), None)
    address = kept.made.arguments if kept else list(filter(None, [storage]))
    said = [kept.made.name, *(texts.template(context.evaluator, value) for value in address)] if kept else []
    in_memory = "memory" in " ".join(said).lower()
    atoms = [*context.keys.read_all(address), *((*kept.picks, *held.picks) if kept and in_memory else ())]
    exempt = "it lives for one call or request" if kept and in_memory and kept.lifetime == "call" else ""
    matched = ("authorization",) if follows_rfc else ()
    return HttpCache(
        "hishel", context.span(call), parts(context, identities(atoms)), matched, (), ("GET", "HEAD"), exempt
    )
