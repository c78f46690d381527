"""CL405: an engine launched so that salts do nothing, or so that tenants reach its cache directly."""

import re
from collections.abc import Iterator, Sequence

from cachelint.families.deployment.facts import EngineLaunch, Setting
from cachelint.findings import Confidence, Finding, Related, Span

_WEAK_HASHES = ("builtin", "xxhash", "xxhash_cbor")
_SALT_BLIND_CONNECTORS = re.compile(
    r"ExampleConnector|SharedStorageConnector|LMCacheConnector(?:V1(?:Dynamic)?)?|HF3FSKVConnector"
)
_FIRST_SALTED = {"vLLM": (0, 9, 0), "SGLang": (0, 5, 11)}
_FULLY_SALTED = {"vLLM": "0.10.0", "SGLang": "0.5.11"}
_LAST_IN_PROCESS_LMCACHE = (0, 22)
_OFF_SWITCHES = {
    "vLLM": "`--no-enable-prefix-caching`",
    "SGLang": "`--disable-radix-cache`",
    "TensorRT-LLM": "`enable_block_reuse: false`",
    "TGI": "`PREFIX_CACHING=0`",
}
_TENANT = re.compile(r"(?i)tenant|customer")
_MANY_KEYS = re.compile(r"(?i)(?:tenant|customer|client|user|team)s?[\w-]*keys|tenants")
_ROTATION = re.compile(r"(?i)(?<![a-z])(?:old|prev|previous|next|new|secondary|backup)(?![a-z])")


def check(launches: Sequence[EngineLaunch], *, strict: bool) -> Iterator[Finding]:
    for launch in launches:
        yield from _salt_blind_storage(launch)
        if _caches_prefixes(launch):
            yield from _weak_hash(launch, strict)
            yield from _old_version(launch, strict)
            yield from _direct_reach(launch, launches, strict)


def _version(launch: EngineLaunch) -> tuple[int, ...] | None:
    return tuple(int(part[:9]) for part in launch.version.value.split(".")) if launch.version else None


def _caches_prefixes(launch: EngineLaunch) -> bool:
    if launch.prefix_caching is not None:
        return launch.prefix_caching
    version = _version(launch)
    return not (launch.engine == "vLLM" and version and version < (0, 8))


def _salt_blind_storage(launch: EngineLaunch) -> Iterator[Finding]:
    version = _version(launch)
    connectors = launch.connectors
    if launch.offloading and launch.offloading.value == "lmcache":
        if version and version[:2] <= _LAST_IN_PROCESS_LMCACHE:
            connectors = (Setting("LMCacheConnectorV1", launch.offloading.span),)
    for name, span in connectors:
        if _SALT_BLIND_CONNECTORS.fullmatch(name):
            message = f"`{name}` keys KV blocks by tokens alone, so tenants share them whatever their salts"
            advice = (
                "Use a connector that carries the salt, such as `LMCacheMPConnector`, or a store per tenant."
            )
            yield _finding(launch, span, message, advice)
        elif launch.engine == "SGLang" and version and version <= (0, 5, 18):
            message = "this SGLang release keys its external KV storage without the salt"
            yield _finding(launch, span, message, "Upgrade to SGLang 1.0.1 or later.")


def _weak_hash(launch: EngineLaunch, strict: bool) -> Iterator[Finding]:
    advice = "Set `--prefix-caching-hash-algo` to `sha256` or `sha256_cbor`."
    risk = "which is not cryptographic, so a crafted prompt can collide with another tenant's blocks"
    version = _version(launch)
    if launch.hash_algorithm:
        name, span = launch.hash_algorithm
        if name in _WEAK_HASHES:
            yield _finding(launch, span, f"prefix blocks are hashed with `{name}`, {risk}", advice)
    elif strict and launch.engine == "vLLM" and version and (0, 9) <= version <= (0, 10, 1):
        yield _finding(launch, launch.span, f"this vLLM release hashes blocks with `builtin`, {risk}", advice)


def _old_version(launch: EngineLaunch, strict: bool) -> Iterator[Finding]:
    version, first = _version(launch), _FIRST_SALTED.get(launch.engine)
    if not (launch.version and version and first):
        return
    release = f"{launch.engine} {launch.version.value}"
    advice = f"Upgrade to {_FULLY_SALTED[launch.engine]} or later, or pass {_OFF_SWITCHES[launch.engine]}."
    if version < first:
        message = f"{release} ignores `cache_salt`, so all tenants share its prefix cache"
        yield _finding(launch, launch.version.span, message, advice)
    elif launch.engine == "vLLM" and version < (0, 10):
        message = f"{release} reads `cache_salt` on chat requests only, so completions share its prefix cache"
        yield _finding(launch, launch.version.span, message, advice, "medium")
    elif launch.engine == "vLLM" and version < (0, 30) and (launch.calls_tools or strict):
        message = (
            f"{release} drops `cache_salt` when a Responses request continues after a built-in tool call"
        )
        confidence: Confidence = "medium" if launch.calls_tools else "low"
        yield _finding(launch, launch.version.span, message, "Upgrade to 0.30.0 or later.", confidence)


def _direct_reach(launch: EngineLaunch, launches: Sequence[EngineLaunch], strict: bool) -> Iterator[Finding]:
    reach = launch.exposure
    confidence: Confidence = "medium"
    if launch.api_keys_span and _has_tenants_keys(launch):
        reach, confidence = Setting("several API keys lead to it", launch.api_keys_span), "high"
    elif _is_one_tenants(launch, launches):
        return
    elif reach is None and strict and launch.open_by_default:
        reach, confidence = Setting("it listens on every interface by default", launch.span), "low"
    if reach is None:
        return
    shared = "one prefix cache and its cached-token counts" if launch.reports_hits else "one prefix cache"
    message = f"callers reach {launch.engine} directly ({reach.value}) and share {shared}"
    if launch.engine in _FIRST_SALTED or launch.engine == "TensorRT-LLM":
        advice = "Keep it on a private address behind a gateway that sets `cache_salt` for each tenant"
    else:
        advice = f"{launch.engine} has no cache salt: run one for each tenant, on a private address"
    if launch.engine in _OFF_SWITCHES:
        advice += f", or turn the cache off with {_OFF_SWITCHES[launch.engine]}"
    elif launch.engine == "llama.cpp":
        advice += ". `--no-cache-prompt` is not enough, since a request can override it"
    yield _finding(launch, reach.span, message, f"{advice}.", confidence)


def _has_tenants_keys(launch: EngineLaunch) -> bool:
    distinct = [name for name in launch.api_keys if not _ROTATION.search(name) or _TENANT.search(name)]
    return len(distinct) > 1 or any(map(_MANY_KEYS.search, distinct))


def _is_one_tenants(launch: EngineLaunch, launches: Sequence[EngineLaunch]) -> bool:
    """Its only key is named for a tenant, or it is one of several engines with a key each."""
    if len(launch.api_keys) != 1:
        return False
    siblings = (other for other in launches if other.engine == launch.engine and len(other.api_keys) == 1)
    own_key_each = any(other.api_keys != launch.api_keys for other in siblings)
    return own_key_each or any(map(_TENANT.search, (*launch.api_keys, *launch.hosts)))


def _finding(
    launch: EngineLaunch, span: Span, message: str, advice: str, confidence: Confidence = "high"
) -> Finding:
    related = [Related(launch.span, f"{launch.engine} is launched here")] if span != launch.span else []
    if launch.reports_hits and "cached-token" in message:
        related.append(Related(launch.reports_hits, "replies count the cached tokens"))
    symbol = launch.hosts[0] if launch.hosts else launch.engine
    return Finding("CL405", message, span, advice, tuple(related), symbol, "warning", confidence)
