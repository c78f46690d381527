"""What is in force in each nginx location, after inheritance."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from cachelint.families.deployment import relevance
from cachelint.families.deployment.facts import (
    DeploymentFacts,
    ForwardedHeader,
    NginxLocation,
    ProxyCache,
    Setting,
)
from cachelint.families.deployment.files import Files
from cachelint.families.deployment.nginx_syntax import Block, Directive, Includes, parse, walk
from cachelint.families.deployment.nginx_variables import Variables, names_in
from cachelint.families.deployment.words import Word
from cachelint.findings import Span

InForce: TypeAlias = dict[str, list[Directive]]

_MODULES = ("proxy", "uwsgi", "fastcgi", "scgi")
_GUARDS = ("auth_request", "auth_basic", "auth_jwt", "ssl_verify_client")
_STATUS_VARIABLES = {"upstream_cache_status", "srcache_fetch_status"}
_CACHE_DIRECTIVE = re.compile(
    r"(?m)(?:^|[;{}])[ \t]*(?:(?:proxy|uwsgi|fastcgi|scgi)_cache\s|(?:add|more_set)_header.*_status)"
)
_ANY_DIRECTIVE = re.compile(r"(?m)^[^#\n]*[;{]")


def read_nginx(files: Files, embedded: Sequence[Word]) -> DeploymentFacts:
    trees: dict[str, Block] = {}
    for path, text in files.texts.items():
        other_kind = (
            relevance.is_yaml(path) or relevance.is_shell_script(path) or relevance.is_dockerfile(path)
        )
        if not other_kind and _ANY_DIRECTIVE.search(text):
            with files.reading(path, _matters(text)):
                trees[path] = parse(files.source(path))
    roots = list(trees.items())
    for word in embedded:
        if relevance.mentions_nginx_cache(word.text):
            path = word.span.path
            # A here-document escapes the dollars that are meant for nginx.
            with files.reading(path, _matters(word.text) and "{{" not in files.texts[path]):
                roots.append(("", parse(word.masked(word.text.replace("\\$", " $")))))

    includes = Includes(trees)
    included: set[str] = set()
    expanded = []
    for path, tree in sorted(roots, key=lambda root: not _has(root[1], "http")):
        if tree and path not in included:
            with files.reading(tree[0].span.path):
                expanded.append((path, includes.expand(tree, included)))
    everywhere = Variables(tuple(d for _, tree in expanded for d in walk(tree) if d.name in ("map", "geo")))
    locations: list[NginxLocation] = []
    headers: list[Setting] = []
    for path, tree in expanded:
        if path not in included:
            configuration = _Configuration(tree, everywhere)
            locations += configuration.locations
            headers += configuration.status_headers
    return DeploymentFacts(locations=tuple(locations), status_headers=tuple(dict.fromkeys(headers)))


def _matters(text: str) -> bool:
    return bool(_CACHE_DIRECTIVE.search(text)) and "{{" not in text and "{%" not in text


def _has(block: Block, name: str) -> bool:
    return any(directive.name == name for directive in block)


def _arguments(directives: Sequence[Directive]) -> list[str]:
    return [argument for directive in directives for argument in directive.arguments]


def _switched_on(in_force: InForce, name: str) -> Directive | None:
    last = in_force.get(name, [])[-1:]
    return last[0] if last and last[0].arguments[:1] not in [("off",), ("optional",)] else None


class _Configuration:
    def __init__(self, tree: Block, everywhere: Variables) -> None:
        self.locations: list[NginxLocation] = []
        self.status_headers: list[Setting] = []
        self._variables = Variables(tree)
        self._variables.inherit(everywhere)
        self._auth_paths = _arguments([each for each in walk(tree) if each.name == "auth_request"])
        self._shows_caches = any(each.name.removesuffix("_cache") in _MODULES for each in walk(tree))
        if tree:
            self._visit(Directive("", (), tree[0].span, tree), {}, tree[0].span)

    def _visit(self, context: Directive, outer: InForce, server: Span) -> None:
        block = context.block or ()
        own: InForce = {}
        for directive in block:
            own.setdefault(directive.name, []).append(directive)
        # A directive that can be repeated is inherited only by a level that has none of its own.
        in_force = outer | own
        if "merge" in _arguments(in_force.get("add_header_inherit", [])):
            in_force["add_header"] = outer.get("add_header", []) + own.get("add_header", [])
        in_force["more_set_headers"] = outer.get("more_set_headers", []) + own.get("more_set_headers", [])
        children = [each for each in block if each.name in ("http", "server", "location") and each.block]
        conditional = [inner for each in own.get("if", []) for inner in each.block or ()]
        passes = [d for d in (*block, *conditional) if d.name.removesuffix("_pass") in _MODULES]
        if context.name == "location" and context.arguments:
            self.locations.append(self._location(context, in_force, passes, server))
        if passes or not children:
            self.status_headers += self._status_headers(in_force, conditional)
        for child in children:
            self._visit(child, in_force, child.span if child.name == "server" else server)

    def _location(
        self, context: Directive, in_force: InForce, passes: list[Directive], server: Span
    ) -> NginxLocation:
        modifier = re.match(r"(?:=|\^~|~\*?)?", context.arguments[0])
        prefix = modifier[0] if modifier else ""
        path = "".join(context.arguments).removeprefix(prefix)
        module = passes[0].name.removesuffix("_pass") if passes else ""
        target = re.fullmatch(r"\w+://[^/$]+(/[^$]*)", "".join(_arguments(passes[:1])))
        guards = (directive for name in _GUARDS if (directive := _switched_on(in_force, name)))
        forwarded = in_force.get("proxy_set_header" if module == "proxy" else f"{module}_param", [])
        hosts = (Setting(n, d.span) for d in in_force.get("server_name", []) for n in d.arguments)
        public = (
            directive.span
            for directive in in_force.get("add_header", [])
            if re.match(r"(?i)cache-control (?!.*private).*(public|s-maxage)", " ".join(directive.arguments))
        )
        return NginxLocation(
            modifier=prefix,
            path=path,
            span=context.span,
            server=server,
            upstream_path=target[1] if target else None,
            cache=self._cache(module, in_force),
            guard=next((Setting(guard.name, guard.span) for guard in guards), None),
            answers_auth_requests=path in self._auth_paths,
            forwarded=tuple(
                ForwardedHeader(each.arguments[0], self._variables.carried(each.arguments[1:]), each.span)
                for each in forwarded
                if each.arguments
            ),
            wildcard_host=next((host for host in hosts if host.value.startswith(("*.", ".", "~"))), None),
            public_header=next(public, None) if passes else None,
        )

    def _cache(self, module: str, in_force: InForce) -> ProxyCache | None:
        zone = _switched_on(in_force, f"{module}_cache")
        key, bypass, no_cache, lifetimes, ignored = (
            in_force.get(f"{module}_{name}", [])
            for name in ("cache_key", "cache_bypass", "no_cache", "cache_valid", "ignore_headers")
        )
        if not zone or any(text not in ("", "0") and not names_in([text]) for text in _arguments(no_cache)):
            return None
        return ProxyCache(
            module=module,
            span=zone.span,
            key=key[-1].span if key else None,
            key_inputs=self._variables.carried(_arguments(key[-1:])),
            no_cache_inputs=self._variables.consulted(_arguments(no_cache))
            | self._variables.consulted([zone.arguments[0]] if zone.arguments else []),
            bypass=bypass[0].span if bypass else None,
            bypass_inputs=self._variables.consulted(_arguments(bypass)),
            has_lifetime=any(map(_stores_successes, lifetimes)),
            ignored_headers=frozenset(map(str.lower, _arguments(ignored))),
        )

    def _status_headers(self, in_force: InForce, conditional: list[Directive]) -> Iterator[Setting]:
        cached = any(
            _switched_on(in_force, name) for name in ("srcache_fetch", *(f"{m}_cache" for m in _MODULES))
        )
        if (self._shows_caches and not cached) or "all" in _arguments(in_force.get("deny", [])):
            return
        setters = ("add_header", "add_trailer", "more_set_headers")
        inherited = (directive for name in setters for directive in in_force.get(name, []))
        for directive in (*inherited, *(each for each in conditional if each.name in setters)):
            texts = directive.arguments
            reveals = self._variables.consulted(texts) & _STATUS_VARIABLES
            if reveals and not self._variables.depend_on_address(texts):
                name = (
                    next((text for text in texts if ":" in text), texts[0])
                    if "more" in directive.name
                    else texts[0]
                )
                yield Setting(name.partition(":")[0], directive.span)


def _stores_successes(lifetime: Directive) -> bool:
    *statuses, time = lifetime.arguments or ("0",)
    return not re.fullmatch(r"0+[a-z]*", time) and (not statuses or bool({"200", "any"} & set(statuses)))
