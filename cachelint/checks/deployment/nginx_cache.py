"""CL108 in nginx: personal responses stored under a key that names no caller."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cachelint.families.deployment.facts import NginxLocation, ProxyCache, Route
from cachelint.findings import Confidence, Finding, Related

_CREDENTIALS = {
    "authorization": r"http_authorization|remote_user",
    "cookie": r"http_cookie|cookie_\w*(?:sess|sid|auth|token|jwt|log(?:ged_?)?in|user|identity)\w*",
    "key": r"(?:http|arg)_(?!\w*(?:csrf|xsrf|websocket|idempotency))\w*(?:key|token|auth|jwt|session)\w*",
    "verified": r"auth_request|jwt_\w+|ssl_client_\w+"
    r"|(?!http_|arg_|cookie_|upstream_)\w*(?:tenant|user(?!_agent)|account|session|token|principal)\w*",
}
_CLAIMED_IDENTITY = re.compile(r"(?:http|arg|cookie)_\w*(?:tenant|user(?!_agent)|org|account|workspace)\w*")
_PUBLIC_PATH = re.compile(
    r"(?i)(?<![a-z])(?:public|static|assets?|_next|images?|img|css|js|fonts?|favicon|robots|sitemap|health\w*"
    r"|status|version|docs|openapi|well-known|png|jpe?g|svg|ico|woff2?|tiles?|blog|catalog(?:ue)?)(?![a-z])"
)
_PERSONAL_PATH = re.compile(
    r"(?i)(?<![a-z])(?:api|v\d|graphql|(?<=/)m[ey](?!-)|accounts?|users?|profiles?|admin|dashboard|settings|billing"
    r"|invoices?|orders?|cart|inbox|private|tenants?|chat|completions)(?![a-z])"
)


class _Evidence(NamedTuple):
    related: Related
    confidence: Confidence = "high"


def check(locations: Sequence[NginxLocation], routes: Sequence[Route], *, strict: bool) -> Iterator[Finding]:
    for location in locations:
        if location.cache:
            rivals = [each for each in locations if each.server == location.server] if routes else []
            served = [route for route in routes if _serves(location, rivals, route.path)]
            yield from _stored(location, location.cache, served, strict)
        if location.public_header and location.guard and not _PUBLIC_PATH.search(location.path):
            yield Finding(
                code="CL108",
                message=f"`{location.path}` is authenticated, yet nginx lets shared caches store it",
                span=location.public_header,
                advice="Send `Cache-Control: private` from this location.",
                related=(Related(location.guard.span, "callers are authenticated here"),),
                symbol=f"location {location.path}",
            )


def _stored(
    location: NginxLocation, cache: ProxyCache, served: list[Route], strict: bool
) -> Iterator[Finding]:
    if _keeps_callers_apart(location, cache):
        return
    overrides_upstream = bool(cache.ignored_headers & {"cache-control", "vary"})
    personal = [route for route in served if route.personal]
    stored = [route for route in personal if route.caching != "private" or overrides_upstream]
    if personal and not stored:
        return
    sure_to_store = cache.has_lifetime or any(route.caching == "shared" for route in stored)
    skips_some_paths = bool(cache.no_cache_inputs & {"uri", "request_uri"})
    if not strict and (not sure_to_store or skips_some_paths):
        return
    module = cache.module
    evidence = _evidence(location, cache, stored, knows_routes=bool(served), strict=strict)
    lacks = "the caller's credential"
    advice = (
        f"Add the credential, or an identity from `auth_request_set`, to `{module}_cache_key`; or name the "
        f"credential in both `{module}_cache_bypass` and `{module}_no_cache`."
    )
    if evidence is None and (evidence := _shared_between_hosts(location, cache)):
        lacks, advice = "the host name", f"Add `$host` to `{module}_cache_key`."
    if evidence is None:
        return
    message = f"nginx caches `{location.path}` for all callers under a key that lacks {lacks}"
    if identity_kinds(cache.bypass_inputs):
        message += f"; `{module}_cache_bypass` alone does not stop the write"
    elif claimed := sorted(filter(_CLAIMED_IDENTITY.fullmatch, cache.key_inputs)):
        message += f"; any caller can choose `${claimed[0]}`"
    key = (Related(cache.key, "the key is built here"),) if cache.key else ()
    yield Finding(
        code="CL108",
        message=message,
        span=cache.span,
        advice=advice,
        related=(evidence.related, *key),
        symbol=f"location {location.path}",
        confidence=evidence.confidence if sure_to_store else "low",
    )


def identity_kinds(variables: Iterable[str]) -> set[str]:
    return {
        kind for name in variables for kind, pattern in _CREDENTIALS.items() if re.fullmatch(pattern, name)
    }


def _keeps_callers_apart(location: NginxLocation, cache: ProxyCache) -> bool:
    covered = identity_kinds(cache.key_inputs | cache.no_cache_inputs)
    if any(name.startswith("cookie_") for name in cache.no_cache_inputs - {"cookie_nocache"}):
        covered.add("cookie")
    forwarded = identity_kinds(name for header in location.forwarded for name in header.inputs) - {"verified"}
    return "verified" in covered or bool(covered & forwarded if forwarded else covered)


def _evidence(
    location: NginxLocation, cache: ProxyCache, personal: list[Route], *, knows_routes: bool, strict: bool
) -> _Evidence | None:
    if personal:
        return _Evidence(Related(personal[0].span, "this route answers each caller differently"))
    if location.answers_auth_requests:
        return _Evidence(Related(location.span, "this location decides who is let in"))
    # Assets inherit the server's directives without being anyone's own.
    if _PUBLIC_PATH.search(location.path):
        return None
    if location.guard:
        return _Evidence(Related(location.guard.span, f"`{location.guard.value}` authenticates callers"))
    for header in location.forwarded:
        if identity_kinds(header.inputs) or any(map(_CLAIMED_IDENTITY.fullmatch, header.inputs)):
            return _Evidence(Related(header.span, f"`{header.name}` identifies the caller upstream"))
    if cache.bypass and identity_kinds(cache.bypass_inputs):
        return _Evidence(Related(cache.bypass, "callers send a credential"))
    replaced = {header.name.lower() for header in location.forwarded if not header.inputs}
    if knows_routes or replaced & {"authorization", "cookie"}:
        return None
    if _PERSONAL_PATH.search(location.path):
        return _Evidence(Related(location.span, "the path suggests signed-in callers"), "medium")
    if {"set-cookie", "cache-control"} <= cache.ignored_headers:
        return _Evidence(Related(location.span, "responses marked private are stored too"), "medium")
    return _Evidence(Related(location.span, "nothing shows that this is public"), "low") if strict else None


def _shared_between_hosts(location: NginxLocation, cache: ProxyCache) -> _Evidence | None:
    hosts = {"host", "http_host"}
    forwards_host = any(header.inputs & hosts for header in location.forwarded)
    lacks_host = not cache.key_inputs & hosts and not _PUBLIC_PATH.search(location.path)
    if location.wildcard_host and forwards_host and lacks_host:
        return _Evidence(Related(location.wildcard_host.span, "many host names share this server"))
    return None


def _serves(location: NginxLocation, rivals: Sequence[NginxLocation], path: str) -> bool:
    """Whether nginx would choose `location` for the application's `path`."""
    if location.upstream_path is not None:
        if not path.startswith(location.upstream_path):
            return False
        path = location.path + path.removeprefix(location.upstream_path)
    exact = [each for each in rivals if each.modifier == "=" and each.path == path]
    prefixes = [each for each in rivals if each.modifier in ("", "^~") and path.startswith(each.path)]
    longest = sorted(prefixes, key=lambda each: len(each.path))[-1:]
    if exact or (longest and longest[0].modifier == "^~"):
        return (exact or longest)[0] is location
    patterns = [each for each in rivals if each.modifier.startswith("~") and _may_match(each.path, path)]
    return any(each is location for each in (patterns or longest)[:1])


def _may_match(pattern: str, path: str) -> bool:
    """Compares the literal start only: running a project's regular expression could take for ever."""
    start = re.match(r"\^?(/[\w/-]*)(?:\((?:\?:)?([\w/|-]+)\))?", pattern)
    if not start or (start[1] == "/" and not start[2]):
        return False
    return any(path.startswith(start[1] + choice) for choice in (start[2] or "").split("|"))
