"""What is recorded of framework caches and chat memories."""

from cachelint.families.facts import CallChain, fact
from cachelint.families.parts import Part
from cachelint.findings import Span


@fact
class CacheSwitch:
    """Code that turns a library's process-wide cache on or off."""

    library: str
    span: Span
    symbol: str
    advice: str
    state: str
    """One of "on", "off", and "on request" where each call must ask for it."""
    semantic: bool = False
    racy: bool = False
    """It is given one principal's cache, which then serves all other requests in flight."""


@fact
class ServedCall:
    """A call or model that a process-wide cache serves whenever that is on."""

    chain: CallChain
    library: str
    symbol: str
    advice: str
    scopes: tuple[Part, ...]
    reach: tuple[Part, ...]
    bypasses: bool = False
    asks: bool = False
    """It turns the cache on for itself."""
    on_by_default: bool = False
    mended_here: bool = False
    """The library takes the scope with each call, so each call is reported, and not the switch."""
    unseen: bool = False
    amends: bool = False
    """It only adds a scope to a model that is made elsewhere."""


@fact
class CacheUse:
    """A cache object that is read, or is given to a model."""

    chain: CallChain
    library: str
    store: str
    made: Span
    symbol: str
    advice: str
    sketch: str
    scopes: tuple[Part, ...]
    reach: tuple[Part, ...]
    semantic: bool = False
    short_lived: bool = False
    unseen: bool = False
    """Its name or filter is handed in."""
    open_prefix: bool = False
    holds_replies: bool = True


@fact
class HttpCache:
    """A caching session, transport or adapter."""

    library: str
    span: Span
    scopes: tuple[Part, ...]
    """The principals that have a store of their own."""
    matched: tuple[str, ...]
    """The headers in its key, in lower case, or "*" for all."""
    ignored: tuple[str, ...]
    """The headers and parameters that are blanked before the key is made."""
    methods: tuple[str, ...]
    exempt: str = ""
    """Why no request through it can leak."""
    doubt: str = ""
    """Why its key is not known."""


@fact
class HttpCacheInstalled:
    cache: HttpCache
    session: Span | None
    """Where the session that it is mounted on is made; None for all of `requests`."""


@fact
class Sent:
    """Something of the caller's that a request carries."""

    channel: str
    """One of "header" and "parameter", or "auth" or "cookies", of which the library makes a header."""
    name: str
    part: Part


@fact
class HttpRequest:
    chain: CallChain
    symbol: str
    method: str
    cache: HttpCache | None
    session: Span | None
    sent: tuple[Sent, ...]
    scopes: tuple[Part, ...]
    """The principals in its URL, or in a key of its own."""
    own_key: bool = False
    unseen: bool = False
    """Its headers or credentials hold something that is handed in, of unknown meaning."""


@fact
class Conversation:
    """A use of a framework's chat memory."""

    chain: CallChain
    store: str
    span: Span
    """The call that is given the key, or else the one that makes the object."""
    symbol: str
    argument: str
    """What the key is called; empty for an object that holds its messages itself."""
    sketch: str
    key: tuple[Part, ...]
    reach: tuple[Part, ...]
    shared: bool
    """Other calls reach the same store."""
    unseen: bool = False
