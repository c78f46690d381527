"""What deployment files say, with no judgement yet."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from cachelint.findings import FileError, Span

Engine = Literal["vLLM", "SGLang", "llama.cpp", "Ollama", "TGI", "TensorRT-LLM"]


class Setting(NamedTuple):
    value: str
    span: Span


@dataclass(frozen=True)
class EngineLaunch:
    engine: Engine
    span: Span
    hosts: tuple[str, ...] = ()
    """The service, container and host names that clients can call it by."""
    port: int | None = None
    version: Setting | None = None
    prefix_caching: bool | None = None
    """None where the engine's default holds."""
    hash_algorithm: Setting | None = None
    connectors: tuple[Setting, ...] = ()
    """vLLM's KV connectors, or SGLang's storage back end."""
    reports_hits: Span | None = None
    calls_tools: bool = False
    api_keys: tuple[str, ...] = ()
    """The variable or file that holds each key; empty for a literal key, which is never kept."""
    api_keys_span: Span | None = None
    exposure: Setting | None = None
    """How callers outside the private network get to it, as a clause: "its port is published"."""
    open_by_default: bool = False
    """It runs outside a container, and no option narrows an engine that binds every interface."""


@dataclass(frozen=True)
class RedisUser:
    name: str
    span: Span
    enabled: bool
    needs_password: bool
    patterns: tuple[Setting, ...]
    """Key globs in force, those of selectors included. Unknown parts read `${name}`."""
    commands: tuple[str, ...]
    """Command rules in order and in lower case, such as `-@all` and `+get`."""
    complete: bool = False
    """Defined whole by a `user` line; `ACL SETUSER` may be adding to rules that we cannot see."""


@dataclass(frozen=True)
class ProxyCache:
    """The cache in force in one nginx location. Variables are traced to nginx's own, without the `$`."""

    module: str
    """`proxy`, `uwsgi`, `fastcgi` or `scgi`."""
    span: Span
    key: Span | None
    key_inputs: frozenset[str]
    no_cache_inputs: frozenset[str]
    bypass: Span | None
    bypass_inputs: frozenset[str]
    has_lifetime: bool
    ignored_headers: frozenset[str]


class ForwardedHeader(NamedTuple):
    name: str
    inputs: frozenset[str]
    span: Span


@dataclass(frozen=True)
class NginxLocation:
    modifier: str
    path: str
    span: Span
    server: Span
    """The same for the locations that compete for a request."""
    upstream_path: str | None
    """What `proxy_pass` puts in place of `path`."""
    cache: ProxyCache | None
    guard: Setting | None
    """The directive by which nginx itself authenticates the caller."""
    answers_auth_requests: bool
    forwarded: tuple[ForwardedHeader, ...]
    wildcard_host: Setting | None
    public_header: Span | None


class Route(NamedTuple):
    """An application route, which tells what an nginx location in front of it caches."""

    path: str
    span: Span
    personal: bool
    """It is authenticated, or reads the principal."""
    caching: Literal["unspecified", "shared", "private"] = "unspecified"
    """`shared` for `max-age` or `public`; `private` for `private`, `no-store` or an effective `Vary`."""


@dataclass(frozen=True)
class DeploymentFacts:
    launches: tuple[EngineLaunch, ...] = ()
    redis_users: tuple[RedisUser, ...] = ()
    locations: tuple[NginxLocation, ...] = ()
    status_headers: tuple[Setting, ...] = ()
    """The names of response headers in which nginx reveals a hit."""
    errors: tuple[FileError, ...] = ()
