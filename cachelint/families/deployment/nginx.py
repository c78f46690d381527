"""What nginx caches and reveals in each location."""

import re
from collections.abc import Iterator, Mapping

from cachelint.families.deployment.facts import (
    DeploymentFacts,
    ForwardedHeader,
    NginxLocation,
    ProxyCache,
    Setting,
)
from cachelint.families.deployment.files import Files
from cachelint.families.deployment.nginx_requests import MODULES, Context, Request, requests
from cachelint.families.deployment.nginx_syntax import Block, Directive, Includes, parse, walk
from cachelint.families.deployment.nginx_variables import Variables, names_in
from cachelint.families.deployment.words import Word
from cachelint.project import deployment_names
from cachelint.project.cache import digest_of

_SAME_FOR_ALL_SITES = {"scheme", "request_method", "request_uri", "uri", "is_args", "args", "proxy_host"}
_STATUS_VARIABLES = {"upstream_cache_status", "srcache_fetch_status"}
_CACHE_DIRECTIVE = re.compile(
    r"(?m)(?:^|[;{}])[ \t]*(?:(?:proxy|uwsgi|fastcgi|scgi)_cache\s|(?:add|more_set)_header.*_status)"
)
_ANY_DIRECTIVE = re.compile(r"(?m)^[^#\n]*[;{]")


def read_nginx(files: Files, embedded: Mapping[str, Word]) -> DeploymentFacts:
    trees: dict[str, Block] = {}
    for path, text in files.texts.items():
        if deployment_names.may_be_nginx(path) and _ANY_DIRECTIVE.search(text):
            with files.reading(path, _matters(text)):
                trees[path] = parse(files.source(path))
    for name, word in embedded.items():
        if _ANY_DIRECTIVE.search(word.text):
            path = word.span.path
            # A here-document escapes the dollars that are meant for nginx.
            with files.reading(path, _matters(word.text) and "{{" not in files.texts[path]):
                trees[name] = parse(word.masked(word.text.replace("\\$", " $")))

    includes = Includes(trees)
    included: set[str] = set()
    expanded = []
    for path, tree in sorted(trees.items(), key=lambda root: not _has(root[1], "http")):
        if tree and path not in included:
            with files.reading(tree[0].span.path):
                expanded.append((path, includes.expand(tree, included)))
    maps = tuple(each for _, tree in expanded for each in walk(tree) if each.name in ("map", "geo"))
    locations: list[NginxLocation] = []
    headers: list[Setting] = []
    for number, (path, tree) in enumerate(expanded):
        if tree and path not in included:
            shows_caches = any(each.name.removesuffix("_cache") in MODULES for each in walk(tree))
            for request in requests(tree, Variables.of(tree, maps)):
                if request.entry.directive.name == "location":
                    locations.append(_location(request, number))
                if _has_cache_status(request.handler, shows_caches) and not request.is_private:
                    headers += _status_headers(request)
    return DeploymentFacts(locations=tuple(locations), status_headers=tuple(dict.fromkeys(headers)))


def _matters(text: str) -> bool:
    return bool(_CACHE_DIRECTIVE.search(text)) and "{{" not in text and "{%" not in text


def _has(block: Block, name: str) -> bool:
    return any(directive.name == name for directive in block)


def _location(request: Request, configuration: int) -> NginxLocation:
    entry, handler = request.entry, request.handler
    passes = handler.passes
    module = passes[0].name.removesuffix("_pass") if passes else ""
    url = "".join(passes[0].arguments) if passes else ""
    upstream = re.sub(r"^\w+://(?:[^/]*@)?", "", url).partition("/")[0]
    target = re.fullmatch(r"\w+://[^/$]+(/[^$]*)", url)
    guards = request.guards
    forwarded = handler.all("proxy_set_header" if module == "proxy" else f"{module}_param")
    public = (
        directive.span
        for directive in handler.all("add_header")
        if re.match(r"(?i)cache-control (?!.*private).*(public|s-maxage)", " ".join(directive.arguments))
    )
    has_other_way_in = "any" in entry.arguments("satisfy") and len({guard.name for guard in guards}) > 1
    return NginxLocation(
        modifier=entry.modifier,
        path=entry.path,
        handler=handler.path,
        span=entry.directive.span,
        server=entry.server.span,
        server_names=tuple(Setting(n, d.span) for d in entry.all("server_name") for n in d.arguments),
        upstream=upstream,
        upstream_path=target[1] if target and handler is entry else None,
        cache=_cache(request, module, upstream, configuration),
        guard=Setting(guards[0].name, guards[0].span) if guards else None,
        checks_passwords=any(guard.name == "auth_basic" for guard in guards) and not has_other_way_in,
        answers_auth_requests=request.is_subrequest,
        forwarded=tuple(
            ForwardedHeader(each.arguments[0], request.variables.carried(each.arguments[1:]), each.span)
            for each in forwarded
            if each.arguments
        ),
        public_header=next(public, None) if passes and not request.is_subrequest else None,
    )


def _zone(context: Context, module: str) -> Directive | None:
    """nginx stores only what it buffers."""
    is_buffered = context.arguments(f"{module}_buffering")[-1:] != ["off"]
    return context.switched_on(f"{module}_cache") if is_buffered else None


def _cache(request: Request, module: str, upstream: str, configuration: int) -> ProxyCache | None:
    context, variables = request.handler, request.variables
    zone, no_cache = _zone(context, module), context.arguments(f"{module}_no_cache")
    if not zone or any(text not in ("", "0") and not names_in([text]) for text in no_cache):
        return None
    key, bypass = context.all(f"{module}_cache_key")[-1:], context.all(f"{module}_cache_bypass")
    # The default key is the URL that is asked of the upstream.
    written = "".join((key or context.passes)[0].arguments)
    written = written.replace("$proxy_host", upstream)
    is_plain = names_in([written, *zone.arguments]) <= _SAME_FOR_ALL_SITES
    return ProxyCache(
        module=module,
        span=zone.span,
        key=key[0].span if key else None,
        key_inputs=variables.carried([written]),
        key_space=digest_of(configuration, zone.arguments, written) if is_plain else None,
        no_cache_inputs=variables.consulted([*no_cache, *zone.arguments]),
        bypass=bypass[0].span if bypass else None,
        bypass_inputs=variables.consulted(context.arguments(f"{module}_cache_bypass")),
        has_lifetime=any(map(_stores_successes, context.all(f"{module}_cache_valid"))),
        ignored_headers=frozenset(map(str.lower, context.arguments(f"{module}_ignore_headers"))),
    )


def _has_cache_status(context: Context, shows_caches: bool) -> bool:
    """Where a configuration shows no cache at all, one that we cannot see may be in force."""
    if not context.passes and (_has(context.block, "location") or _has(context.block, "try_files")):
        return False
    is_cached = context.switched_on("srcache_fetch") or any(_zone(context, module) for module in MODULES)
    return bool(is_cached) or not shows_caches


def _status_headers(request: Request) -> Iterator[Setting]:
    setters = ("add_header", "add_trailer", "more_set_headers")
    context, variables = request.handler, request.variables
    inherited = (directive for name in setters for directive in context.all(name))
    for directive in (*inherited, *(each for each in context.conditional if each.name in setters)):
        texts = directive.arguments
        if variables.consulted(texts) & _STATUS_VARIABLES and not variables.depend_on_address(texts):
            name = next((text for text in texts if ":" in text and "more" in directive.name), texts[0])
            yield Setting(name.partition(":")[0], directive.span)


def _stores_successes(lifetime: Directive) -> bool:
    *statuses, time = lifetime.arguments or ("0",)
    return not re.fullmatch(r"0+[a-z]*", time) and (not statuses or bool({"200", "any"} & set(statuses)))
