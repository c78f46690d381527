"""What is recorded about vector indexes."""

from typing import Literal

from cachelint.families.facts import CallChain, fact
from cachelint.findings import Span

Role = Literal["partition", "filter", "late", "payload", "reach"]


@fact
class VectorScope:
    """One way in which a principal bears on a search or write."""

    role: Role
    """It chooses the partition, filters before or after ranking, is stored, or is merely at hand."""
    kind: str
    label: str
    span: Span
    note: str = ""
    """For a partition or filter, why it may not hold. For a late filter, what applies it."""
    listed: bool = False
    """A list of what the principal may see, in place of its id."""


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


@fact
class VectorUse:
    chain: CallChain
    action: Literal["search", "retriever", "lookup", "write", "create"]
    """A retriever is a search that is set up here and run elsewhere. A lookup reads without ranking."""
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
    chosen: Literal["", "elsewhere", "resource"] = ""
    """The index is picked for each call: by a name that cannot be seen, or by some resource's id."""
    doubt: str = ""
    """Why it may be scoped, or hold private entries, in a way that cannot be seen."""
    settled_by: str = ""
    """Why it is safe whatever its scopes."""
    named_public: bool = False
    spliced: VectorPlace | None = None
    """Caller text in the filter expression."""
    open_fields: bool = False
    """The filter's fields come from a mapping that callers fill."""
    retriever: Span | None = None
    """Where the retriever that this search runs was set up."""
    client_scope: VectorPlace | None = None
    """A tenant or user that the client names, although the request has an authenticated one."""


@fact
class VectorTable:
    """What one statement or model class says of a SQL table."""

    name: str
    says: Literal["columns", "partitioned", "secured", "unsecured"]
    kind: str = ""
    """The kind of principal that has a column, or that it is partitioned by."""
    references: tuple[str, ...] = ()
