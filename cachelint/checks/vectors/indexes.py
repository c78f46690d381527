"""The project's vector indexes: which uses belong together, and whose entries each holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cachelint.families.facts import Facts, settled
from cachelint.families.vectors.facts import Role, VectorScope, VectorTable, VectorUse


@dataclass
class Index:
    facts: Facts
    uses: list[VectorUse] = field(default_factory=list)
    views: list[VectorUse] = field(default_factory=list)
    """Also those that a caller's view replaced."""

    @property
    def searches(self) -> list[VectorUse]:
        return [use for use in self.uses if use.action in ("search", "retriever")]

    @property
    def writes(self) -> list[VectorUse]:
        return [use for use in self.uses if use.action == "write"]

    def scopes(self, use: VectorUse, *roles: Role) -> list[VectorScope]:
        """Those that the rules care about: no sessions, and no tenants where there is only one."""
        ignored = ("session", "tenant") if self.facts.config.tenancy == "single" else ("session",)
        found = [scope for scope in use.scopes if scope.role in roles and scope.kind not in ignored]
        return sorted(found, key=lambda scope: (scope.listed, scope.kind != "tenant"))

    def table(self, says: str, name: str = "") -> list[VectorTable]:
        name = name or self.uses[0].index
        # Django puts its application's label before a model's name.
        return [
            table
            for table in self.facts.of(VectorTable)
            if table.says == says
            and self._is_sql
            and (table.name == name or table.name.partition("_")[2] == name)
        ]

    def column_kind(self) -> str:
        """The principal that the table, or one that it refers to, has a column for."""
        tables = self.table("columns")
        tables += [
            other
            for table in tables
            for name in table.references
            if name
            for other in self.table("columns", name)
        ]
        is_single = self.facts.config.tenancy == "single"
        return next((t.kind for t in tables if t.kind and not (is_single and t.kind == "tenant")), "")

    def protection(self) -> str:
        """What holds every search to its caller, whatever the code passes."""
        states = [*self.table("secured"), *self.table("unsecured")]
        if states and all(state.says == "secured" for state in states):
            return "the table is under row-level security"
        if any(use.action == "create" and use.settled_by for use in self.uses):
            return "the server rejects a request that names no tenant"
        return ""

    def owner(self) -> tuple[VectorUse, VectorScope] | None:
        """A use which shows that entries belong to principals."""
        for use in sorted(self.views, key=lambda use: use.action != "write"):
            roles: list[Role] = ["payload", "partition", "filter", "late"]
            if use.action == "write" and not use.named_public:
                roles.append("reach")
            shown = [s for s in self.scopes(use, *roles) if s.kind and not (s.listed and use.named_public)]
            if shown:
                return use, shown[0]
        return None

    def is_public(self) -> bool:
        """Whether there is a sign that entries belong to no one, and none against."""
        if self.owner() or self.column_kind():
            return False
        is_filled_openly = bool(self.writes) and not any(write.doubt for write in self.writes)
        return is_filled_openly or bool(self.table("columns")) or any(use.named_public for use in self.uses)

    @property
    def _is_sql(self) -> bool:
        return self.uses[0].product.name in ("pgvector", "home-made")


def indexes(facts: Facts) -> list[Index]:
    views = sorted(facts.of(VectorUse), key=lambda use: (use.place.span, use.chain.entry))
    run = {use.retriever for use in views}
    current = set(settled(views))
    names = _names_by_holder(views)
    found: dict[tuple[str, str], Index] = {}
    for use in views:
        index = found.setdefault(_key(use, names), Index(facts))
        index.views.append(use)
        if use in current and not (use.action == "retriever" and use.place.span in run):
            index.uses.append(use)
    return [index for index in found.values() if index.uses]


def _names_by_holder(uses: Iterable[VectorUse]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for use in uses:
        if use.holder and use.index and "{" not in use.index:
            names.setdefault(use.holder, set()).add(use.index)
    return names


def _key(use: VectorUse, names: dict[str, set[str]]) -> tuple[str, str]:
    """A name where there is one. One that only some callers show is shared by the handle's other uses."""
    known: Sequence[str] = sorted(names.get(use.holder, ()))
    is_field = use.index.startswith("{self.") or not use.index
    if is_field and len(known) == 1 and not use.chosen and use.holder.count(":") == 2:
        return "", known[0]
    if use.index and not is_field:
        return "", use.index
    return use.holder or use.place.span.path, use.index
