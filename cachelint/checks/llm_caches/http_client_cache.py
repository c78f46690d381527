"""CL110, or CL101 and CL102 for a plain id: an HTTP client's cache leaves out who is asking."""

from collections.abc import Iterator

from cachelint.checks import judge
from cachelint.checks.judge import Leak, Unknown
from cachelint.checks.llm_caches.verdict import Place, Verdict
from cachelint.families.facts import Facts, settled
from cachelint.families.llm_caches.facts import HttpCache, HttpCacheInstalled, HttpRequest, Sent
from cachelint.findings import Finding, Related
from cachelint.words import Kind

_CODES: dict[str | None, str] = {Kind.TENANT: "CL101", Kind.USER: "CL102", Kind.SESSION: "CL103"}
_AIOHTTP = "aiohttp-client-cache"


def verdicts(facts: Facts) -> Iterator[Verdict]:
    installed = {each.session: each.cache for each in facts.of(HttpCacheInstalled)}
    for request in settled(facts.of(HttpRequest)):
        cache = request.cache or installed.get(request.session) or installed.get(None)
        if cache and request.method in cache.methods:
            yield _verdict(facts, request, cache)


def _verdict(facts: Facts, request: HttpRequest, cache: HttpCache) -> Verdict:
    keyed = [sent for sent in request.sent if _is_in_key(sent, cache)]
    held = [*cache.scopes, *(sent.part for sent in keyed), *(request.scopes if request.own_key else ())]
    key = ", ".join(["{method}", "{url}", *(f"{{{sent.name}}}" for sent in keyed)])
    place = Place("http-cache", cache.library, request.chain.at, request.symbol, key, [p.kind for p in held])
    if cache.exempt:
        return place.passes("private", cache.exempt)
    if cache.doubt:
        return place.is_unresolved(cache.doubt)
    doubts = [Unknown("its headers are put together out of sight", judge.REVIEW)] * request.unseen
    for sent in request.sent:
        if sent in keyed or (sent.part.kind == Kind.TENANT and facts.config.tenancy == "single"):
            continue
        # A URL can name the principal, but never stands for a credential.
        is_token = sent.part.kind == Kind.CREDENTIAL
        judged = judge.judge(held if is_token else [*held, *request.scopes], [sent.part], facts.principals)
        if isinstance(judged, Leak) and is_token and sent.part.via is None and cache.scopes:
            doubts.append(Unknown(f"nothing shows whose `{sent.part.label}` is", judge.REVIEW))
        elif isinstance(judged, Leak):
            return place.fails(_finding(request, cache, sent))
        elif isinstance(judged, Unknown):
            doubts.append(judged)
    if doubts:
        return place.judged(doubts[0])
    if request.sent:
        return place.passes("scoped", "the key holds who is asking")
    return place.passes("public", "it sends nothing of the caller's")


def _is_in_key(sent: Sent, cache: HttpCache) -> bool:
    name = sent.name.lower() or "authorization"
    if cache.library == _AIOHTTP and sent.channel in ("auth", "cookies"):
        return False  # They become headers after the key is made.
    return name not in cache.ignored and (
        sent.channel == "parameter" or bool({name, "*"} & set(cache.matched))
    )


def _finding(request: HttpRequest, cache: HttpCache, sent: Sent) -> Finding:
    name, label = sent.name or "Authorization", sent.part.label
    message = (
        f"The response depends on `{label}`, sent in `{name}`, which {cache.library} leaves out of its key."
    )
    is_blanked = name.lower() in cache.ignored
    if cache.library == "hishel":
        advice = "Use a storage for each principal, or give the request a cache key of principal and URL."
    elif cache.library == _AIOHTTP:
        advice = f"Send `{name}` in `headers=` and pass `include_headers=True` to the back end"
        advice += ", with the name out of `ignored_params`." if is_blanked else "."
    elif is_blanked:
        matching = f'`match_headers=["{name}"]` and ' if sent.channel != "parameter" else ""
        advice = f"Use a cache for each principal, or pass {matching}`ignored_parameters=[]`"
        advice += ", after which the token is stored with the response."
        if {name.lower(), "*"} & set(cache.matched):
            message += " `ignored_parameters` overrides `match_headers`."
    else:
        advice = f'Pass `match_headers=["{name}"]`, or use a cache for each principal.'
    related = (
        Related(sent.part.span, f"`{label}` enters here"),
        Related(cache.span, "the cache is made here"),
    )
    return Finding(
        _CODES.get(sent.part.kind, "CL110"), message, request.chain.at, advice, related, request.symbol
    )
