"""What the checks need of a server, with no HTTP in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from cachelint.probe.principals import Principal
from cachelint.probe.routes import PLAIN

STATUS_HEADER = re.compile(r"cache(?!-control$)|^age$|semantic-similarity|^x-varnish$")


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: int
    """An estimate, preamble included, for the budget."""
    preamble: str | None = None
    fields: Mapping[str, object] = field(default_factory=dict)
    max_tokens: int = 1
    temperature: float = 0
    stream: bool = True
    shape: str = PLAIN
    ending: str = ""
    """The last part of `text`, which a matching prompt does not share."""
    name: str = ""
    """Fills a template's `{{name}}`."""

    @property
    def prefix(self) -> str:
        return self.text.removesuffix(self.ending)


class Request(NamedTuple):
    method: str
    target: str
    label: str
    """The path as messages give it, with no key or prompt filled in."""
    headers: Mapping[str, str]
    body: Any = None


class Reply(NamedTuple):
    ms: float
    """To the first token of a stream, else to the whole answer."""
    text: str = ""
    id: str | None = None
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    headers: tuple[str, ...] = ()
    """Names only, in lower case."""
    throttled: bool = False
    """Whether it was answered only after a 429."""
    marked_hit: bool = False
    """Whether a header calls it a cache hit."""


class Endpoint(Protocol):
    """Methods raise the exceptions of `errors`. `seconds` is the time left in the budget."""

    def complete(self, route: str, model: str, who: Principal, prompt: Prompt, seconds: float) -> Reply: ...

    def store(self, who: Principal, prompt: Prompt, seconds: float) -> None: ...

    def get(self, path: str, who: Principal, seconds: float) -> str: ...

    def redact(self, text: str) -> str: ...

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...
