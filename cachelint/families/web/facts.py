"""What is recorded of routes, their responses and the middleware around them."""

from cachelint.families.facts import CallChain, fact
from cachelint.families.parts import Part
from cachelint.findings import Span


@fact
class ResponseKey:
    """What a key builder puts in the key."""

    span: Span
    symbol: str
    sketch: str
    parts: tuple[Part, ...]
    has_arguments: bool = False
    """It holds all of the view's arguments."""
    is_opaque: bool = False
    dropped: tuple[str, ...] = ()
    """The arguments that it leaves out of those, by name or by kind of identity."""


@fact
class DefaultResponseKey:
    """A key builder for every view that names none of its own."""

    setting: str
    """A library or one of its settings; or one view, as "path:name", whose key it replaces."""
    key: ResponseKey


@fact
class SignIn:
    headers: tuple[str, ...]
    """The request headers that say who is calling, in lower case."""
    fields: tuple[str, ...] = ()
    """The attributes, besides `user`, that authentication sets on the request."""


@fact
class CachedView:
    library: str
    span: Span
    symbol: str
    view: str
    """As "path:name"."""
    keyed_by: tuple[str, ...]
    key: ResponseKey | None
    setting: str
    """Which `DefaultResponseKey` applies."""
    inputs: tuple[Part, ...]
    """The identities that shape the response. Those that come with an argument are marked as covered."""
    arguments: tuple[Part, ...] = ()
    guard: Part | None = None
    is_open: bool = False
    """It admits anonymous callers, whatever the settings say."""
    skips_guard: bool = False
    may_hide_inputs: bool = False
    """Templates or serializers can read the caller."""
    obeys_headers: bool = False
    varies: tuple[str, ...] = ()
    """The request headers in `Vary` by the time the cache sees the response."""
    late_header: Span | None = None
    """A `Vary` or `private` that is added after the page is stored."""
    is_public: bool = False
    is_exempt: bool = False
    """Nothing is stored for a known caller."""
    sign_in: SignIn | None = None
    """None where REST framework's settings decide."""
    other_inputs: tuple[Part, ...] = ()
    """What else shapes the response, and is not known to be the same for all."""
    is_selective: bool = False
    """A wrapper around the cache answers some callers without it."""
    skips_dispatch: bool = False
    """A hit is served before the checks of the view's class, and those of REST framework's settings."""
    sends_max_age: bool = False
    status_header: str = ""
    status_is_asked_for: bool = False


@fact
class RestSettings:
    sign_in: SignIn
    guard: Part | None


@fact
class SiteLogin:
    """Django middleware that protects views with no decorator."""

    guard: Part


@fact
class RequestField:
    """Middleware sets `request.<name>` from something that is not in the URL."""

    name: str
    source: Part


@fact
class CacheMiddleware:
    library: str
    span: Span
    symbol: str
    stores: bool
    obeys_headers: bool
    status_header: str
    lacks: Part | None = None
    """What every page varies by and its key does not, where the settings alone show it."""


@fact
class ViewPolicy:
    """What a view's own headers allow shared caches."""

    view: str
    caching: str
    """"public", "shared" for a bare `max-age`, or "private"."""
    span: Span
    symbol: str
    identity: Part | None = None
    router: Span | None = None
    varies: tuple[str, ...] = ()
    is_open: bool = False


@fact
class SitePolicy:
    """A `Cache-Control` or `Vary` that middleware sets."""

    caching: str
    """As for a view, or empty for a `Vary`."""
    span: Span
    symbol: str
    prefixes: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    is_fallback: bool = False
    """A view's own header wins."""
    router: Span | None = None
    varies: tuple[str, ...] = ()
    identity: Part | None = None
    """Set where it applies just to signed-in callers."""
    dependency: str = ""
    """Set where it is no middleware, but a function that routes depend on."""


@fact
class WebRouter:
    span: Span
    prefix: str = ""
    guard: Part | None = None
    is_admin: bool = False
    is_limited: bool = False
    parent: Span | None = None
    """Set on a record of one router's inclusion in another."""
    dependencies: tuple[str, ...] = ()
    is_application: bool = False


@fact
class Endpoint:
    """A route that answers GET."""

    view: str
    path: str
    span: Span
    router: Span | None
    identity: Part | None
    dependencies: tuple[str, ...] = ()


@fact
class RenamedHeader:
    library: str
    name: str
    """Empty if it is not a constant."""


@fact
class UpstreamStatus:
    """An HTTP client's cache that marks the responses it gives."""

    library: str
    name: str


@fact
class ForwardedHeaders:
    """A response that is given all the headers of an upstream one."""

    span: Span
    symbol: str


@fact
class StatusHeader:
    name: str
    span: Span
    symbol: str
    router: Span | None = None


@fact
class RemovedHeader:
    name: str
    symbol: str
    in_middleware: bool


@fact
class StatusField:
    name: str
    span: Span
    symbol: str
    view: Span
    router: Span | None
    kind: str
    """"hit", "tokens" or "counter"."""
    is_copied: bool = False
    """It is read from an attribute of the same name."""


@fact
class StoredColumn:
    """A table's column that is named like a cache's status, as `cached_at` is."""

    name: str


@fact
class MetricsRoute:
    span: Span
    symbol: str
    router: Span | None
    """Whose checks apply to it."""


@fact
class MetricsGuard:
    """Middleware that refuses some callers of the metrics path."""

    symbol: str


@fact
class CacheMetric:
    name: str
    span: Span


@fact
class MetricUpdate:
    metric: Span
    runs: bool
    """False in a plain function, until a call of it is seen."""


@fact
class HitDelay:
    function: str
    """As "path:name"; empty for middleware."""


@fact
class InferenceRoute:
    chain: CallChain
    span: Span
    symbol: str
    router: Span | None
    is_exempt: bool
    """It opts out of limits on the whole application."""


@fact
class SiteLimit:
    name: str
    needs: tuple[str, ...] = ()
    router: Span | None = None
