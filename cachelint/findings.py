"""What a check reports."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]
Confidence = Literal["high", "medium", "low"]


class Span(NamedTuple):
    """A stretch of source: a POSIX path below the project root, code points from 1, end exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int


class Related(NamedTuple):
    span: Span
    label: str


class Missing(NamedTuple):
    """An identity that a fix must put in the key or filter at a finding's span."""

    kind: str
    """Such as "tenant", "user", "session" or "credential"."""
    path: str = ""
    """Its access path, as in `request.user.org_id`; empty where any identity of the kind will do."""
    span: Span | None = None
    """Where the code reads it, which may be in a caller or a callee."""
    is_client_supplied: bool = False


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    span: Span
    advice: str
    """How to mend this one, in a sentence or two."""
    related: tuple[Related, ...] = ()
    """In the order of the flow: where identity enters, where the key is built, reads and writes."""
    symbol: str = "<module>"
    """The enclosing definition, which a baseline uses in place of a line number."""
    severity: Severity = "error"
    confidence: Confidence = "high"
    fixable: bool = False
    missing: tuple[Missing, ...] = ()
    """What its fix must add. For a key that holds an identity weakly, that identity."""


class FileError(NamedTuple):
    """A file that could not be analysed."""

    path: str
    message: str


Category = Literal[
    "cache",
    "llm-cache",
    "http-cache",
    "vector-index",
    "engine-call",
    "kv-cache",
    "hit-signal",
    "store-access",
]
Basis = Literal["scoped", "authorised", "private", "public", "no-data", "configured", "reviewed"]
"""Why an entry passes.

scoped      The key, filter, partition or salt holds all that the value depends on.
authorised  The caller's right to the entry is checked on the way to every hit.
private     Only one principal reaches the store: it lives for one request, or is theirs alone.
public      The value depends on no principal.
no-data     Nothing is served from it: a lock, a counter, a cache that is turned off.
configured  The configuration or a library's model vouches for it.
reviewed    A person accepted it in the lock. Only the lock sets this.
"""


class Input(NamedTuple):
    """One thing that a key, filter, partition, `Vary` or salt is made of, whether or not it is a principal.

    Constants and deployment-wide settings are not inputs.
    """

    name: str
    """An access path from a name of the function that makes the use, such as `request.user.org_id` or
    `current_org()`, followed through locals and helpers. Else the name of a part, such as `URL`."""
    origin: Literal["local", "ambient", "unread"] = "local"
    """A local input starts at a parameter or variable, which a function can cease to have. An ambient
    one is always within reach: a context variable, a header, a column, what the client adds.
    An unread one stands for a part that could not be followed."""
    held: Literal["always", "sometimes", "partly"] = "always"
    """Whether it is there on every path, and whole: a slice or a weak hash holds it partly."""
    scope: str = ""
    """The kind of principal that it identifies, if that is known."""


def inputs_named_in(key: str) -> tuple[Input, ...]:
    """For a key whose sketch says all that is known of it: `answer:{org}:{hash(model, prompt)}`."""
    fields = (re.sub(r"^hash\((.*)\)$", r"\1", field) for field in re.findall(r"\{([^{}]+)\}", key))
    names = dict.fromkeys(name for field in fields for name in field.split(", "))
    return tuple(Input(name) for name in names if name != "constant")


class Use(NamedTuple):
    """One access to a logical cache, as the function that supplies the key sees it, outside any wrappers."""

    action: Literal["read", "write", "delete"]
    """A search or an engine call is a read. A memoizer or a get-or-set is a write."""
    span: Span
    symbol: str
    key: str
    inputs: tuple[Input, ...]
    """Those of this use alone, as each search of an index has its own filter."""
    through: tuple[Span, ...] = ()
    """The calls inside the wrappers, innermost first."""


@dataclass(frozen=True)
class InventoryEntry:
    """One logical cache, vector index or engine call, whether or not anything is wrong with it.

    The lock compares the inputs of each read and write, function by function, or the entry's own if it
    lists no uses. So a cache must keep its entry when its key becomes a constant or its filter goes.
    """

    category: Category
    store: str
    span: Span
    symbol: str
    key: str
    """The effective key, partition or salt, with `{}` around each input. The rest of it is its shape."""
    scopes: tuple[str, ...]
    """Of "tenant", "user", "session" and "credential", those that keep entries apart."""
    verdict: Literal["pass", "fail", "unresolved"]
    reason: str
    codes: tuple[str, ...] = ()
    """The rules that it fails."""
    basis: Basis | None = None
    """Set for a pass, and for nothing else."""
    inputs: tuple[Input, ...] = ()
    """What `key` is made of, with what the store adds."""
    uses: tuple[Use, ...] = ()
    id: str = ""
    """Families leave it empty. It comes from the lock, or else from the category, file, symbol and shape."""
