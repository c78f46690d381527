"""The project's vector indexes: which uses belong together, and whose entries each holds."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cachelint.checks.vectors.database_functions import as_search
from cachelint.families.facts import Facts, settled
from cachelint.families.vectors.facts import (
    PRINCIPALS,
    RESOURCE,
    TENANT,
    USER,
    Role,
    VectorFunction,
    VectorScope,
    VectorTable,
    VectorUse,
)
from cachelint.families.vectors.identities import field_stem, is_author, is_container, kind_of
from cachelint.findings import Span
from cachelint.words import Vocabulary

_APPLIED: tuple[Role, ...] = ("payload", "partition", "filter", "argument", "late")


class Owner(NamedTuple):
    """A sign that an index's entries belong to principals."""

    kind: str
    label: str
    span: Span | None = None
    is_named: bool = True
    """The entries or their searches name the owner. Otherwise they are only written on one's behalf."""
    is_certain: bool = True
    """It was seen on this very index."""


@dataclass
class Index:
    facts: Facts
    uses: list[VectorUse] = field(default_factory=list)
    views: list[VectorUse] = field(default_factory=list)
    """Also those that a caller's view replaced."""
    likely: list[VectorUse] = field(default_factory=list)
    """The writes to an index that is never searched and may be the same."""

    @property
    def searches(self) -> list[VectorUse]:
        return [use for use in self.uses if use.action in ("search", "retriever")]

    @property
    def writes(self) -> list[VectorUse]:
        return [use for use in settled([*self.views, *self.likely]) if use.action == "write"]

    def counts(self, kind: str) -> bool:
        """Whether the rules keep principals of this kind apart."""
        return kind == USER or (kind == TENANT and self.facts.config.tenancy != "single")

    def scopes(self, use: VectorUse, *roles: Role) -> list[VectorScope]:
        """The principals in these roles, tenants first."""
        found = [scope for scope in use.scopes if scope.role in roles and self.counts(scope.kind)]
        return sorted(found, key=lambda scope: (scope.listed, scope.kind != TENANT))

    def table(self, says: str, name: str | None = None) -> list[VectorTable]:
        if self.uses[0].product.name not in ("pgvector", "home-made"):
            return []
        name = self.uses[0].index if name is None else name
        tables = [table for table in self.facts.of(VectorTable) if table.says == says]
        # Django puts its application's label before a model's name.
        return [t for t in tables if t.name == name] or [
            t for t in tables if name and t.name.partition("_")[2] == name
        ]

    @functools.cached_property
    def columns(self) -> list[str]:
        """Of its table and those that it refers to, with an id for each of those."""
        names, found = [self.uses[0].index], []
        for name in names:
            for table in self.table("columns", name) if name else ():
                found += [*table.columns, *(f"{other.removesuffix('s')}_id" for other in table.references)]
                is_principal = self._kind(f"{name.removesuffix('s')}_id") in PRINCIPALS
                names += [] if is_principal else [other for other in table.references if other not in names]
        return found

    @functools.cached_property
    def fields(self) -> set[str]:
        """What its entries are known to be told apart by, without endings such as `_id`."""
        scopes = (
            s for use in (*self.views, *self.likely) for s in use.scopes if s.role in _APPLIED and s.kind
        )
        names = [*self.columns, *(name for s in scopes for name in (s.field, s.label)), *self._written_for]
        return set(map(field_stem, names)) - {""}

    @functools.cached_property
    def filtered_fields(self) -> set[str]:
        """Those that a search or a deletion picks entries by."""
        filters = (s for use in self.views for s in use.scopes if s.role == "filter" and s.kind)
        return {field_stem(scope.field) for scope in filters} - {""}

    @functools.cached_property
    def _written_for(self) -> list[str]:
        """The containers and sessions that entries are written for, whether or not the write names them."""
        writes = (
            use for use in self.views if use.action == "write" and not (use.settled or use.named_public)
        )
        return [
            s.label
            for use in writes
            for s in use.scopes
            if s.role == "reach" and s.kind == RESOURCE and (s.is_handed or is_container(s.label))
        ]

    @functools.cached_property
    def owner(self) -> Owner | None:
        return min(
            self._owners(),
            key=lambda owner: (not owner.is_certain, not owner.is_named, owner.kind != TENANT),
            default=None,
        )

    def _owners(self) -> Iterator[Owner]:
        for use in sorted([*self.views, *self.likely], key=lambda use: use.action != "write"):
            for scope in self.scopes(use, *_APPLIED):
                if not (scope.listed and use.named_public) and not (
                    scope.role == "payload" and is_author(scope.field)
                ):
                    yield Owner(scope.kind, scope.label, scope.span, True, use in self.views)
        yield from (
            Owner(kind, c) for c in self.columns if self.counts(kind := self._kind(c)) and not is_author(c)
        )
        for use in self.writes:
            for scope in () if use.named_public or use.settled else self.scopes(use, "reach", "dropped"):
                yield Owner(scope.kind, scope.label, scope.span, False, use in self.views)

    def protection(self) -> str:
        """What holds every search to its caller, whatever the code passes."""
        lapses = [*self.table("unsecured"), *self.table("secured-by-token")]
        # With no policy, only a role that bypasses security can read the table at all.
        is_secured = self.table("secured") and (self.table("policed") or self.table("policed", ""))
        if is_secured and not lapses and not any(use.bypasses_security for use in self.searches):
            return "the table is under row-level security"
        if any(use.action == "create" and use.settled == "enforced" for use in self.uses):
            return "the server rejects a request that names no tenant"
        return ""

    @functools.cached_property
    def is_public(self) -> bool:
        """Whether all that it holds can be seen, and belongs to no one."""
        # A caller that passes no resource does not show the filter that the search has for one.
        places = {use.place.span for use in self.searches}
        views = (use for use in self.facts.of(VectorUse) if use.place.span in places)
        filters = (scope for use in views for scope in use.scopes if scope.role == "filter")
        if self.owner or any(is_container(scope.label) for scope in filters):
            return False
        if self.table("columns"):
            return not any((self._kind(c) and c != "id") or "meta" in c for c in self.columns)
        is_tied = (
            write.doubt or any(s.kind and s.role != "reach" for s in write.scopes) for write in self.writes
        )
        return bool(self.writes) and not any(is_tied) and not self._written_for

    def is_partitioned(self) -> bool:
        return any(
            self._kind(column) in PRINCIPALS
            for table in self.table("partitioned")
            for column in table.columns
        )

    def _kind(self, name: str) -> str:
        return kind_of(self._vocabulary, name)

    @functools.cached_property
    def _vocabulary(self) -> Vocabulary:
        return self.facts.principals.vocabulary(self.facts.config)


def indexes(facts: Facts) -> list[Index]:
    functions = {function.name: function for function in facts.of(VectorFunction)}
    views = [
        as_search(functions[use.function], use, facts) if use.function in functions else use
        for use in facts.of(VectorUse)
    ]
    # A call of the project's own adapter, which scopes the search by itself, is no search of its own.
    scoped = {
        place.symbol.rpartition(".")[2]
        for use in views
        if use.product.name != "unknown"
        and any(s.kind in PRINCIPALS and s.role in ("partition", "filter") and not s.note for s in use.scopes)
        for place in (use.place, *use.callers)
    }
    views = [use for use in views if use.product.name != "unknown" or use.place.label not in scoped]
    views.sort(key=lambda use: (use.place.span, use.chain.entry))
    run = {use.retriever for use in views}
    current = set(settled(views))
    names = _names_by_holder(views)
    # Each caller has its own word for what goes into a name. That of the view nearest to the call stands.
    farthest_first = sorted(views, key=lambda use: -len(use.callers))
    spellings = {(use.place.span, _shape(use)): use.index for use in farthest_first}
    found: dict[tuple[str, str], Index] = {}
    for use in views:
        index = found.setdefault(_key(use, spellings[use.place.span, _shape(use)], names), Index(facts))
        index.views.append(use)
        if use in current and not (use.action == "retriever" and use.place.span in run):
            index.uses.append(use)
    used = [index for index in found.values() if index.uses]
    # Names are often spelled differently in the code that writes and the code that searches.
    unsearched = [use for index in used if not index.searches for use in index.views]
    for index in used:
        if index.searches and not index.table("columns"):
            index.likely = [use for use in unsearched if may_be_same(use, index.searches[0])]
    return used


def may_be_same(other: VectorUse, search: VectorUse) -> bool:
    """Two constant names tell two indexes apart."""
    makes = {other.product.name, search.product.name}
    are_constant = all(use.index and not set(use.index) & set("${") for use in (other, search))
    return (len(makes) == 1 or "LangChain" in makes) and (not are_constant or bool(search.function))


def _names_by_holder(uses: Iterable[VectorUse]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for use in uses:
        if use.holder and use.index and "{" not in use.index:
            names.setdefault(use.holder, set()).add(use.index)
    return names


def _shape(use: VectorUse) -> str:
    return re.sub(r"\{[^}]*\}", "{}", use.index)


def _key(use: VectorUse, name: str, names: Mapping[str, set[str]]) -> tuple[str, str]:
    """A name where there is one. One that only some callers show is shared by the handle's other uses."""
    known = sorted(names.get(use.holder, ()))
    is_field = name.startswith("{self.") or not name
    is_chosen = any(scope.role == "partition" and not scope.given for scope in use.scopes)
    if is_field and len(known) == 1 and not is_chosen and use.holder.count(":") == 2:
        return "", known[0]
    if name and not is_field:
        return "", name
    return use.holder or use.place.span.path, name
