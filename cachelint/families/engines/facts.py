"""What is recorded of engine calls, KV caches, launches and Redis users."""

from cachelint.families.facts import CallChain, fact
from cachelint.families.parts import Part
from cachelint.findings import Span


@fact
class Address:
    """Where a call goes."""

    label: str
    """The host, or else the setting or object that holds it. Equal for calls that go to one place."""
    span: Span
    kind: str
    """One of "hosted", "default" (the library's own), "custom", "unseen" (callers pass the client in),
    and "other" for a route such as `/generate`, which any service may have."""
    engine: str = ""
    takes_salt: bool = True
    host: str = ""
    port: int | None = None
    from_environment: bool = False
    settings: tuple[str, ...] = ()
    """The environment variables that may give it."""
    is_vendors: bool = False
    """The client's class serves one vendor's API only."""
    is_given: bool = False
    """It comes with an object or a row, so each principal may have another."""
    scopes: tuple[str, ...] = ()
    """The kinds of principal that each have an engine of their own."""
    caches: bool = True
    """False where the code turns prefix caching off."""


@fact
class Salt:
    span: Span
    symbol: str
    sketch: str
    scopes: tuple[str, ...] = ()
    weakness: str = ""
    """One of "constant", "written", "bare", "unkeyed", "secret-in-source", "secret-fallback" or "short"."""
    weak_span: Span | None = None
    unseen: bool = False
    """It is handed in, and nothing shows how it was made."""
    is_random: bool = False
    """It is drawn anew for each request."""


@fact
class Override:
    """A way for the client to choose the salt."""

    label: str
    span: Span
    how: str
    """One of "merged" over or in place of the server's, taken as the "value", or an "input" to it."""
    certain: bool = True


@fact
class Sender:
    """A field of a request that names a principal."""

    field: str
    """With dots between nested keys, and without `extra_body`."""
    part: Part


@fact
class EngineCall:
    chain: CallChain
    span: Span
    symbol: str
    address: Address
    carrier: str
    """Where a salt goes: a dotted argument of `call`, or "body" or "prompt" for a key of `payload`."""
    call: Span
    payload: Span | None
    """The mapping, or the prompt, that the salt belongs in, if the code has one."""
    salts: tuple[Salt, ...]
    gap: str
    """Empty if every path is salted; else "missing", "conditional", or "unseen" (made out of sight)."""
    gap_span: Span | None
    overrides: tuple[Override, ...]
    reach: tuple[Part, ...]
    decoy: str = ""
    """What the request holds in place of a salt, which the engine ignores."""
    harmless: str = ""
    """Why it needs no salt."""
    embeds: bool = False
    relays: bool = False
    """The body is the one that the client sent."""
    model: Span | None = None
    """For a model object, where it is made. If that is `context.at`, this is the making and not a use."""
    library: str = ""
    asks_for: str = ""
    """The model's name, if it is a constant."""
    salt_field: str = "cache_salt"
    senders: tuple[Sender, ...] = ()
    switches: tuple[str, ...] = ()
    """What it sets to true in LiteLLM's `cache` field, such as `no-cache`."""
    router: Span | None = None
    """Of the route that makes it."""
    is_offline: bool = False
    """A script or a command makes it, for no principal."""


@fact
class ClientMade:
    """For the calls whose client is injected."""

    library: str
    address: Address


@fact
class DefaultAddress:
    """Code that points every OpenAI client somewhere else."""

    address: Address


@fact
class GuardInstalled:
    """`CacheGuard` salts the request bodies that the application receives."""

    span: Span


@fact
class KvCache:
    """A hash chain over tokens, or a store of attention state that is keyed by them."""

    chain: CallChain
    shape: str
    """One of "chain" or "store"."""
    name: str
    home: str
    """Equal for the uses of one store."""
    span: Span
    symbol: str
    sketch: str
    scopes: tuple[str, ...]
    unseen: bool
    """Part of the key is handed in, and may hold the salt."""
    dropped: Part | None
    """A salt in the key that the caller leaves to its default."""
    reach: tuple[Part, ...]
    uses: tuple[Span, ...]
    caller: Span | None
    """The call of the function that it is in, which is where a salt would be passed."""


@fact
class OwnKvCache:
    """A method is given tokens on an object that was picked for one principal."""

    method: str


@fact
class Argument:
    text: str
    """With `${name}` for each unknown part, and without passwords or keys."""
    span: Span


@fact
class CommandLine:
    """One that starts an engine or sets up a Redis user."""

    chain: CallChain
    symbol: str
    arguments: tuple[Argument, ...]


@fact
class EngineObject:
    """An engine made in the process, as by `LLM(...)`."""

    chain: CallChain
    symbol: str
    engine: str
    names: tuple[str, ...]
    values: tuple[Argument, ...]
