"""The `[[vector-store]]` tables. docs/models/vectors.md explains each key."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from cachelint.models import Models, section

Action = Literal["search", "retriever", "lookup", "write", "create"]


@dataclass(frozen=True)
class VectorMethod:
    names: tuple[str, ...]
    action: Action = "search"
    positional: tuple[str, ...] = ()
    distinctive: bool = False
    """The name alone tells the library, whatever the receiver."""
    argument: str = ""
    """The keyword by which this one call can be given a partition, with nothing set up before."""
    paths: tuple[str, ...] = ()
    """How the URL ends when the same request is made over plain HTTP."""


@section("vector-store")
@dataclass(frozen=True)
class VectorStoreModel:
    name: str
    imports: tuple[str, ...] = ()
    like: str = ""
    """The `id` of a table whose methods and arguments this one adds to."""
    id: str = ""
    mechanism: str = "a namespace or collection for each {}"
    vendor: str = ""
    methods: tuple[VectorMethod, ...] = ()
    openers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    index: tuple[str, ...] = ()
    namespace: tuple[str, ...] = ()
    partition: tuple[str, ...] = ()
    filter: tuple[str, ...] = ()
    late_filter: tuple[str, ...] = ()
    discards: tuple[str, ...] = ()
    telling: tuple[str, ...] = ()
    covering: str = ""
    requests: tuple[str, ...] = ()
    clause: tuple[str, ...] = ()
    marker: tuple[str, ...] = ()
    query_classes: tuple[str, ...] = ()
    retriever_classes: tuple[str, ...] = ()
    chained: tuple[str, ...] = ()
    in_memory: tuple[str, ...] = ()
    enforcing: tuple[str, ...] = ()
    shared_fallback: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()
    subscripted: bool = False
    empty_matches_all: bool = False
    open_arguments: bool = False

    def method(self, name: str) -> VectorMethod | None:
        return next((method for method in self.methods if name in method.names), None)


class Catalog:
    """The tables with what they inherit filled in."""

    def __init__(self, models: Models) -> None:
        tables = models.of(VectorStoreModel)
        self._by_id = {table.id: table for table in reversed(tables) if table.id}
        self.stores = [self._completed(table) for table in tables]
        self._by_import = {path: store for store in reversed(self.stores) for path in store.imports}
        self.method_names = frozenset(n for store in self.stores for m in store.methods for n in m.names)
        self.telling = {word: store for store in reversed(tables) for word in store.telling}
        self.query_classes = {name: store for store in tables for name in store.query_classes}
        self.routes = [(end, store, m) for store in self.stores for m in store.methods for end in m.paths]
        self.retriever_classes = {name: store for store in tables for name in store.retriever_classes}
        self.distinctive = {
            name: store
            for store in reversed(tables)
            for method in store.methods
            if method.distinctive
            for name in method.names
        }

    def named(self, identifier: str) -> VectorStoreModel:
        return self._completed(self._by_id[identifier])

    def of_origin(self, origin: str) -> VectorStoreModel | None:
        """The table with the longest import path that `origin` lies under."""
        while origin and origin not in self._by_import:
            origin = origin.rpartition(".")[0]
        return self._by_import.get(origin)

    def _completed(self, table: VectorStoreModel) -> VectorStoreModel:
        base = self._by_id.get(table.like)
        if base is None:
            return table
        values = dict(vars(table))
        for key, inherited in vars(base).items():
            if isinstance(inherited, tuple) and key not in ("imports", "telling", "discards"):
                values[key] += inherited
        values["openers"] = {**base.openers, **table.openers}
        values["filter"] = tuple(name for name in values["filter"] if name not in table.late_filter)
        return VectorStoreModel(**values)


def catalog(models: Models) -> Catalog:
    return models.derived(Catalog, lambda: Catalog(models))
