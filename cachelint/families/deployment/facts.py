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
    offloading: Setting | None = None
    """vLLM's offloading back end, which stands for a connector that depends on the release."""
    reports_hits: Span | None = None
    calls_tools: bool = False
    api_keys: tuple[str, ...] = ()
    """The variable or file that holds each key; empty for a literal key, which is never kept."""
    api_keys_span: Span | None = None
    exposure: Setting | None = None
    """How callers outside the private network get to it, as a clause: "its port is published"."""
    open_by_default: bool = False
    """It runs outside a container, and no option narrows an engine that binds every interface."""


class Endpoint(NamedTuple):
    """A URL, without its path or password."""

    setting: str
    """The environment variable that holds it."""
    host: str
    port: int | None
    span: Span


class ProxyModel(NamedTuple):
    name: str
    """What clients ask for. It may hold `*`."""
    span: Span
    provider: str
    endpoint: Endpoint | None
    setting: str
    """The environment variable that holds its address, where the file does not."""


@dataclass(frozen=True)
class LlmProxy:
    """A LiteLLM proxy."""

    models: tuple[ProxyModel, ...]
    cache: Span | None
    """Where its cache of replies is turned on."""
    is_semantic: bool
    is_opt_in: bool


@dataclass(frozen=True)
class Permissions:
    """A Redis user's own rules, or one of its selectors. Each is enough to allow a command."""

    patterns: tuple[Setting, ...] = ()
    """Key globs. Unknown parts read `${name}`."""
    commands: tuple[str, ...] = ()
    """Command rules in order and in lower case, such as `-@all` and `+get`."""
    databases: tuple[str, ...] | None = None
    """From Valkey's `db=`. None allows them all."""


AclSource = Literal["line", "command", "access string"]


@dataclass(frozen=True)
class RedisUser:
    name: str
    span: Span
    source: AclSource
    """A command, `ACL SETUSER`, may be adding to rules that we cannot see. The others are whole."""
    enabled: bool = False
    needs_password: bool = True
    permissions: Permissions = Permissions()
    selectors: tuple[Permissions, ...] = ()


@dataclass(frozen=True)
class ProxyCache:
    """The cache in force in one nginx location. Variables are traced to nginx's own, without the `$`."""

    module: str
    """`proxy`, `uwsgi`, `fastcgi` or `scgi`."""
    span: Span
    key: Span | None
    key_inputs: frozenset[str]
    key_space: str | None
    """Equal for caches in which one URL is one entry, whatever the host. None if the key holds more."""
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
    """One that hands requests on, as by `try_files`, appears again with each location that takes them."""

    modifier: str
    path: str
    handler: str
    """The path or name of the location that answers."""
    span: Span
    server: Span
    """The same for the locations that compete for a request."""
    server_names: tuple[Setting, ...]
    upstream: str
    upstream_path: str | None
    """What `proxy_pass` puts in place of `path`."""
    cache: ProxyCache | None
    guard: Setting | None
    """The directive by which nginx itself authenticates the caller."""
    checks_passwords: bool
    """`auth_basic` vouches for `$remote_user`."""
    answers_auth_requests: bool
    forwarded: tuple[ForwardedHeader, ...]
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
    endpoints: tuple[Endpoint, ...] = ()
    proxies: tuple[LlmProxy, ...] = ()
    proxy_hosts: tuple[str, ...] = ()
    """The names of the containers that run one."""
    redis_users: tuple[RedisUser, ...] = ()
    locations: tuple[NginxLocation, ...] = ()
    status_headers: tuple[Setting, ...] = ()
    """The names of response headers in which nginx reveals a hit."""
    errors: tuple[FileError, ...] = ()
