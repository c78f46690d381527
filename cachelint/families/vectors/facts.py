"""What is recorded about vector indexes."""

from typing import Literal

from cachelint.families.facts import CallChain, fact
from cachelint.findings import Span

TENANT, USER, RESOURCE = "tenant", "user", "resource"
PRINCIPALS = (TENANT, USER)
BY_OPERATOR = "an operator's code calls it"
SESSION_VALUE = "<session>"
"""Stands for a value of the database connection, such as `auth.uid()` or `current_setting(...)`."""

Role = Literal["partition", "filter", "argument", "late", "payload", "reach", "ignored", "dropped", "taken"]
"""How an input bears on a search or write.

partition  It chooses the index, or the part of it, that can be reached at all.
filter     The store applies it before ranking.
argument   It is passed to a store of unknown make, which may do either.
late       It is applied after ranking.
payload    It is stored with the entry.
reach      It is in scope, and no more is known.
ignored    It is a parameter, a filter or a bound value that the code has ready and never uses.
dropped    It is given to the helper that names the index, and is not in the name.
taken      It is the id of something, and a parameter of the function that searches.
"""


@fact
class VectorScope:
    """One input of a search or write."""

    role: Role
    kind: str
    """A kind of principal, RESOURCE for the id of something that one may own, or else empty."""
    label: str
    span: Span
    note: str = ""
    """For a partition or filter, why it may not hold. For a late filter, what applies it."""
    listed: bool = False
    """A list of what the principal may see, in place of its id."""
    field: str = ""
    """The field that it is compared with or stored in."""
    origin: Literal["local", "ambient", "unread"] = "local"
    given: Literal["", "setting", "handle"] = ""
    """It was given to a constructor, and so may be a setting; or it is the index, as a caller hands it in."""
    unchecked: bool = False
    """The client sends it, and nothing looks at it on the way."""
    is_weak: bool = False
    """For one that is ignored: it is logged or tested for presence, or it is a caller that ignores it."""
    is_handed: bool = False
    """For one that is in reach or ignored: the very function that searches has it, and not just a caller."""
    is_whole_filter: bool = False
    """It stands where a condition belongs, so it may be any."""
    lost_at: Span | None = None
    """The part of the filter that the note is about."""


@fact
class VectorPlace:
    span: Span
    symbol: str
    label: str = ""


@fact
class VectorProduct:
    name: str
    mechanism: str
    """Its own way to partition, with `{}` for the kind of principal."""
    vendor: str
    """The vendor's position, where it recommends a filter."""
    general: bool = False
    """It also holds data without vectors, so a write alone does not show an index."""


@fact
class VectorUse:
    chain: CallChain
    action: Literal["search", "retriever", "lookup", "write", "create"]
    """A retriever is a search that is set up here and run elsewhere. A lookup does not rank."""
    product: VectorProduct
    place: VectorPlace
    """The whole call."""
    callers: tuple[VectorPlace, ...]
    """The calls that led to it, innermost first."""
    index: str
    """Its name, with `{}` around each input; empty if the code gives none."""
    holder: str
    """The variable or field that holds the handle, as "home:name"."""
    scopes: tuple[VectorScope, ...]
    argument: str = ""
    """The keyword by which this call can be given a partition, such as `namespace`."""
    argument_span: Span | None = None
    """The value that the call already gives that keyword."""
    function: str = ""
    """The database function that runs the search. The `field` of each filter is one of its parameters."""
    doubt: str = ""
    """Why it may be scoped, or hold private entries, in a way that cannot be seen."""
    settled: Literal["", "private", "public", "enforced", "operator"] = ""
    """Why it needs no scope: the index lives for one call, it asks for public entries only, the server
    rejects a request without a tenant, or only an operator runs it."""
    named_public: bool = False
    bypasses_security: bool = False
    """It connects with a key to which row-level security does not apply."""
    spliced: VectorPlace | None = None
    """Caller text in the filter expression."""
    open_fields: bool = False
    """The filter's fields come from a mapping that callers fill."""
    retriever: Span | None = None
    """Where the retriever that this search runs was set up."""
    client_scope: VectorPlace | None = None
    """A tenant or user that the client names, although the request has an authenticated one."""
    fixed_fields: tuple[str, ...] = ()
    """Those that its filter compares with a constant."""


@fact
class VectorTable:
    """What one statement or model class says of a SQL table.

    With no name, it speaks of all: their schema is `switched` at run time, the ORM is `hooked` to
    add conditions, or a row-level policy has some table `policed`.
    """

    name: str
    says: Literal[
        "columns", "partitioned", "secured", "secured-by-token", "unsecured", "switched", "hooked", "policed"
    ]
    columns: tuple[str, ...] = ()
    references: tuple[str, ...] = ()


@fact
class VectorFunction:
    """A database function that runs a similarity search."""

    name: str
    span: Span
    table: str
    parameters: tuple[str, ...]
    conditions: tuple[tuple[str, str], ...]
    """Each column that the ranking is limited by, with the parameter or session value that it must match."""
    optional: tuple[str, ...]
    """The parameters that default to NULL."""
    runs_as_owner: bool
    """`SECURITY DEFINER`, which skips row-level security."""
