"""A search or write in the terms that every store shares."""

from dataclasses import dataclass, field
from typing import Literal

from cachelint.families.vectors.facts import VectorScope, VectorTable
from cachelint.families.vectors.held import Held
from cachelint.families.vectors.models import Action, VectorStoreModel
from cachelint.flow.values import Call, Value


@dataclass
class Operation:
    event: Value
    store: VectorStoreModel
    action: Action = "search"
    names: list[Value] = field(default_factory=list)
    """What names the index."""
    title: str = ""
    """The name, where it is not a value of its own."""
    holder: str = ""
    partitions: list[Value] = field(default_factory=list)
    """Whatever else chooses the entries that can be reached at all."""
    connections: list[Value] = field(default_factory=list)
    """What the client was made with, which may belong to a principal or be the operator's own login."""
    handles: list[Value] = field(default_factory=list)
    """Where the index object comes from, if its making cannot be seen."""
    extras: list[Value] = field(default_factory=list)
    """Arguments whose meaning no model gives."""
    filters: list[Value] = field(default_factory=list)
    before: Held = field(default_factory=Held)
    after: Held = field(default_factory=Held)
    """The conditions of a SQL statement, on either side of its ranking."""
    expressions: list[Value] = field(default_factory=list)
    """Filters that the store parses, if they are strings."""
    late: list[tuple[Value, str]] = field(default_factory=list)
    """Filters that run after ranking, each with what applies it."""
    void: list[tuple[Value, str]] = field(default_factory=list)
    """Would-be scopes, each with the reason why it does not hold."""
    payload: list[Value] = field(default_factory=list)
    known: list[VectorScope] = field(default_factory=list)
    tables: list[VectorTable] = field(default_factory=list)
    results: Value | None = None
    """What later code picks from, where the general search for that applies."""
    argument: str = ""
    doubt: str = ""
    settled: Literal["", "private", "enforced"] = ""
    function: str = ""
    bypasses_security: bool = False
    retriever: Call | None = None
    open_fields: bool = False
