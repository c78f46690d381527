"""CL108 in nginx: personal responses stored under a key that names no caller."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cachelint.families.deployment.facts import NginxLocation, ProxyCache, Route
from cachelint.findings import Confidence, Finding, Related

_CREDENTIALS = {
    "authorization": r"http_authorization",
    "basic": r"remote_user",
    "cookie": r"http_cookie|cookie_(?!\w*(?:[cx]srf|sidebar|theme|lang|locale|pref|consent|preview))"
    r"\w*(?:sess|sid|auth|token|jwt|log(?:ged_?)?in|user|identity|access|remember|sso|saml)\w*",
    "key": r"(?:http|arg)_(?!\w*(?:csrf|xsrf|websocket|idempotency))\w*(?:key|token|auth|jwt|session)\w*",
    "verified": r"auth_request|jwt_(?!header_|claim_(?:iss|aud|exp|iat|nbf)$)\w+"
    r"|ssl_client_(?:s_dn\w*|fingerprint|serial|\w*cert)"
    r"|(?!http_|arg_|cookie_|upstream_|remote_)\w*(?:tenant|user(?!_agent)|account|session|token|principal)\w*",
}
_HOST_VARIABLES = {"host", "http_host", "ssl_server_name"}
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
    paths = {route.path for route in routes}
    for location in locations:
        if location.cache:
            rivals = [each for each in locations if each.server == location.server] if routes else []
            chosen = {path for path in paths if _serves(location, rivals, path)}
            served = [route for route in routes if route.path in chosen]
            yield from _stored(location, location.cache, served, locations, strict)
        if location.public_header and location.guard and not _is_public(location):
            yield Finding(
                code="CL108",
                message=f"`{location.path}` is authenticated, yet nginx lets shared caches store it",
                span=location.public_header,
                advice="Send `Cache-Control: private` from this location.",
                related=(Related(location.guard.span, "callers are authenticated here"),),
                symbol=f"location {location.handler}",
            )


def _stored(
    location: NginxLocation,
    cache: ProxyCache,
    served: list[Route],
    others: Sequence[NginxLocation],
    strict: bool,
) -> Iterator[Finding]:
    if _keeps_callers_apart(location, cache, cache.key_inputs):
        return
    overrides_upstream = bool(cache.ignored_headers & {"cache-control", "vary"})
    personal = [route for route in served if route.personal]
    stored = [route for route in personal if route.caching != "private" or overrides_upstream]
    skips_callers = _keeps_callers_apart(location, cache, cache.key_inputs | cache.no_cache_inputs)
    stores_callers = not skips_callers and (stored or not personal)
    sure_to_store = cache.has_lifetime or any(route.caching == "shared" for route in stored)
    skips_some_paths = bool(cache.no_cache_inputs & {"uri", "request_uri"})
    if not strict and (not sure_to_store or skips_some_paths):
        return
    module = cache.module
    evidence = None
    if stores_callers:
        evidence = _evidence(location, cache, stored, knows_routes=bool(served), strict=strict)
    lacks = "the caller's credential"
    advice = (
        f"Add the credential, or an identity from `auth_request_set`, to `{module}_cache_key`; or name the "
        f"credential in both `{module}_cache_bypass` and `{module}_no_cache`."
    )
    remark = _remark(cache)
    if evidence is None and not (served and personal == served and not stored):
        evidence = _shared_between_hosts(location, cache, others)
        lacks, advice, remark = "the host name", f"Add `$host` to `{module}_cache_key`.", ""
    if evidence is None:
        return
    message = f"nginx caches `{location.path}` for all callers under a key that lacks {lacks}{remark}"
    key = (Related(cache.key, "the key is built here"),) if cache.key else ()
    yield Finding(
        code="CL108",
        message=message,
        span=cache.span,
        advice=advice,
        related=(evidence.related, *key),
        symbol=f"location {location.handler}",
        confidence=evidence.confidence if sure_to_store else "low",
    )


def identity_kinds(variables: Iterable[str]) -> set[str]:
    return {
        kind for name in variables for kind, pattern in _CREDENTIALS.items() if re.fullmatch(pattern, name)
    }


def _remark(cache: ProxyCache) -> str:
    """Why what looks like a defence is none."""
    if identity_kinds(cache.bypass_inputs - cache.no_cache_inputs):
        return f"; `{cache.module}_cache_bypass` alone does not stop the write"
    if "remote_user" in cache.key_inputs:
        return "; without `auth_basic`, `$remote_user` is empty or the caller's own choice"
    claimed = sorted(filter(_CLAIMED_IDENTITY.fullmatch, cache.key_inputs))
    return f"; any caller can choose `${claimed[0]}`" if claimed else ""


def _is_public(location: NginxLocation) -> bool:
    return _PUBLIC_PATH.search(f"{location.path} {location.handler}") is not None


def _keeps_callers_apart(location: NginxLocation, cache: ProxyCache, variables: frozenset[str]) -> bool:
    covered = identity_kinds(variables)
    if "verified" in covered or ("basic" in covered and location.checks_passwords):
        return True
    covered -= {"basic"}
    sent = {name for header in location.forwarded for name in header.inputs}
    # A cookie of any name is a credential if the upstream is given it as one.
    if any(name.startswith("cookie_") for name in variables & _sent_as_credentials(location)):
        return True
    if (identity_kinds(cache.bypass_inputs) & {"authorization", "cookie"}) - covered:
        return False
    forwarded = identity_kinds(sent) - {"verified", "basic"}
    return bool(covered & forwarded if forwarded else covered)


def _sent_as_credentials(location: NginxLocation) -> set[str]:
    headers = (h for h in location.forwarded if identity_kinds([f"http_{h.name.lower().replace('-', '_')}"]))
    return {name for header in headers for name in header.inputs}


def _evidence(
    location: NginxLocation, cache: ProxyCache, personal: list[Route], *, knows_routes: bool, strict: bool
) -> _Evidence | None:
    if personal:
        return _Evidence(Related(personal[0].span, "this route answers each caller differently"))
    if location.answers_auth_requests:
        return _Evidence(Related(location.span, "this location decides who is let in"))
    # Assets inherit the server's directives without being anyone's own.
    if _is_public(location):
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
    if _PERSONAL_PATH.search(f"{location.path} {location.handler}"):
        return _Evidence(Related(location.span, "the path suggests signed-in callers"), "medium")
    if {"set-cookie", "cache-control"} <= cache.ignored_headers:
        return _Evidence(Related(location.span, "responses marked private are stored too"), "medium")
    return _Evidence(Related(location.span, "nothing shows that this is public"), "low") if strict else None


def _shared_between_hosts(
    location: NginxLocation, cache: ProxyCache, others: Sequence[NginxLocation]
) -> _Evidence | None:
    if cache.key_inputs & _HOST_VARIABLES or _is_public(location):
        return None
    sent = {name for header in location.forwarded for name in header.inputs}
    # The other protocols pass every request header on.
    sends_host = bool(sent & _HOST_VARIABLES) or cache.module != "proxy"
    for name in location.server_names if sends_host else ():
        if name.value.startswith(("*.", ".", "~")):
            return _Evidence(Related(name.span, "many host names share this server"))
    sites = _sites(location)
    if sends_host and len(sites) > 1:
        return _Evidence(Related(location.server_names[0].span, "several sites share this server"), "medium")
    for other in others if cache.key_space and sites else ():
        if other.cache and (other.cache.key_space, other.path) == (cache.key_space, location.path):
            answers_differ = sends_host or "server_name" in sent or other.upstream != location.upstream
            if answers_differ and _sites(other) and sites.isdisjoint(_sites(other)):
                label = "this site has the same zone and key"
                return _Evidence(Related(other.server_names[0].span, label), "medium")
    return None


def _sites(location: NginxLocation) -> set[str]:
    """First labels, since `www.example.com`, `example.com` and `example.org` are one site as a rule."""
    names = (name.value.lower().removeprefix("www.") for name in location.server_names)
    return {name.partition(".")[0] for name in names if re.search(r"\.[a-z$]", name)}


def _serves(location: NginxLocation, rivals: Sequence[NginxLocation], path: str) -> bool:
    """Whether nginx would choose `location` for the application's `path`."""
    if location.upstream_path is not None:
        if not path.startswith(location.upstream_path):
            return False
        path = location.path + path.removeprefix(location.upstream_path)
    if not location.modifier.startswith("~") and not path.startswith(location.path):
        return False
    exact = [each for each in rivals if each.modifier == "=" and each.path == path]
    prefixes = [each for each in rivals if each.modifier in ("", "^~") and path.startswith(each.path)]
    longest = sorted(prefixes, key=lambda each: len(each.path))[-1:]
    if exact or (longest and longest[0].modifier == "^~"):
        return (exact or longest)[0].span == location.span
    patterns = [each for each in rivals if each.modifier.startswith("~") and _may_match(each.path, path)]
    return any(each.span == location.span for each in (patterns or longest)[:1])


def _may_match(pattern: str, path: str) -> bool:
    """Compares the literal start only: running a project's regular expression could take for ever."""
    start = re.match(r"\^?(/[\w/-]*)(?:\((?:\?:)?([\w/|-]+)\))?", pattern)
    if not start or (start[1] == "/" and not start[2]):
        return False
    return any(path.startswith(start[1] + choice) for choice in (start[2] or "").split("|"))
