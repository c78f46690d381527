"""What to probe, and how much it may cost."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from urllib.parse import urlsplit

from cachelint.probe.errors import UsageError
from cachelint.probe.routes import PLAIN, ROUTES, SHAPES
from cachelint.probe.template import Template, TemplateSource

SHORTEST_PREFIX = 128

_MINIMUMS = {
    "prompt_tokens": SHORTEST_PREFIX,
    "primes": 1,
    "delay": 0,
    "flood": 0,
    "burst": 0,
    "max_requests": 1,
    "max_tokens": 1,
    "max_seconds": 0.001,
    "timeout": 0.001,
}
_NOT_WITH_TEMPLATE = {
    "model": "--model",
    "routes": "--route",
    "shapes": "--shape",
    "preamble": "--preamble",
    "flood": "--flood",
    "burst": "--burst",
}


@dataclass(frozen=True)
class Settings:
    """The options of `cachelint probe`, under the same names.

    `preamble` is the text, not a path. `template` is a path, or the file's content as a mapping.
    """

    url: str
    _: KW_ONLY
    model: str | None = None
    key_env: Sequence[str] = ()
    routes: Sequence[str] = ()
    prompt_tokens: int = 1050  # some services cache nothing under 1,024
    primes: int = 1
    delay: float = 0
    timing_only: bool = False
    preamble: str | None = None
    flood: int = 0
    burst: int = 0
    max_requests: int = 5000
    max_tokens: int = 3_000_000
    max_seconds: float = 1800
    timeout: float = 120
    shapes: Sequence[str] = ()
    margin: float = 0.33
    template: TemplateSource | None = None

    def __post_init__(self) -> None:
        _check_url(self.url)
        if isinstance(self.key_env, str) or len(self.key_env) > 2:
            raise UsageError("--key-env takes the names of at most two environment variables")
        if not set(self.routes) <= set(ROUTES):
            raise UsageError(f"--route must be among {', '.join(ROUTES)}")
        if not set(self.shapes) <= set(SHAPES):
            raise UsageError(f"--shape must be among {', '.join(SHAPES)}")
        if not 0.05 <= self.margin <= 0.5:
            raise UsageError("--margin must be from 0.05 to 0.5")
        if self.preamble is not None and not self.preamble.strip():
            raise UsageError("the preamble is empty")
        for name, minimum in _MINIMUMS.items():
            if not minimum <= getattr(self, name) < math.inf:
                raise UsageError(f"--{name.replace('_', '-')} must be a finite number, {minimum} or more")
        if self.own_route:
            self._check_template_options()
        elif self.url.rstrip("/").endswith(
            tuple(route.path.removeprefix("/v1") for route in ROUTES.values())
        ):
            raise UsageError("the URL must be the server's root or its /v1; choose a route with --route")
        for shape in self.shapes:
            if not any(shape in ROUTES[route].shapes for route in self.chosen_routes):
                raise UsageError(f"--shape {shape} does not exist on {' or '.join(self.chosen_routes)}")

    def _check_template_options(self) -> None:
        if not self.two_keys:
            raise UsageError("--template needs two tenants' keys: give --key-env twice")
        for name, flag in _NOT_WITH_TEMPLATE.items():
            if getattr(self, name):
                raise UsageError(f"{flag} cannot be used with --template")

    @cached_property
    def own_route(self) -> Template | None:
        return None if self.template is None else Template.load(self.template)

    @property
    def chosen_routes(self) -> list[str]:
        return [self.own_route.route] if self.own_route else list(dict.fromkeys(self.routes or ROUTES))

    def further_shapes(self, route: str) -> list[str]:
        """Those to try once a plain request has been."""
        shapes = ROUTES[route].shapes if route in ROUTES else ()
        return [shape for shape in shapes if shape != PLAIN and shape in (self.shapes or SHAPES)]

    @property
    def root(self) -> str:
        """What paths are appended to. Those of the known routes bring their own `/v1`."""
        return self.url.rstrip("/").removesuffix("" if self.own_route else "/v1")

    @property
    def two_keys(self) -> bool:
        return len(self.key_env) == 2


def _check_url(url: str) -> None:
    # No message repeats the URL, since a key may have been pasted into it.
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise UsageError("the URL must have the form http[s]://HOST[:PORT][/PATH]")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise UsageError("the URL must hold no credentials, query or fragment; pass a key with --key-env")
