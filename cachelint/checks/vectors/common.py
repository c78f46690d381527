"""What the vector rules share."""

from collections.abc import Iterable
from dataclasses import dataclass

from cachelint.checks.vectors.indexes import Index
from cachelint.families.vectors.facts import (
    PRINCIPALS,
    RESOURCE,
    TENANT,
    USER,
    Role,
    VectorPlace,
    VectorScope,
    VectorUse,
)
from cachelint.families.vectors.held import OPTIONAL, UNRESTRICTED
from cachelint.families.vectors.identities import field_stem, is_container
from cachelint.findings import Confidence, Finding, Missing, Related, Severity

_APPLIED: tuple[Role, ...] = ("partition", "filter", "argument")


@dataclass(frozen=True)
class Search:
    use: VectorUse
    index: Index

    def scopes(self, *roles: Role) -> list[VectorScope]:
        return self.index.scopes(self.use, *roles)

    def firm(self, *roles: Role) -> list[VectorScope]:
        """Every principal that always holds, whether or not the rules ask for it."""
        return [s for s in self.use.scopes if s.role in roles and s.kind in PRINCIPALS and not s.note]

    def uncovered(self, scopes: Iterable[VectorScope], *roles: Role) -> list[VectorScope]:
        """Those that no firm scope in one of `roles` makes redundant."""
        kinds = {scope.kind for scope in self.firm(*roles)}
        return [] if USER in kinds else [scope for scope in scopes if not kinds or scope.kind == USER]

    @property
    def applied(self) -> list[VectorScope]:
        """Every input that bears on which entries are ranked."""
        return [scope for scope in self.use.scopes if scope.role in _APPLIED]

    @property
    def applied_names(self) -> set[str]:
        """Of those inputs and their fields, without endings such as `_id`."""
        names = (name for scope in self.applied for name in (scope.label, scope.field))
        return set(map(field_stem, (*names, *self.use.fixed_fields)))

    @property
    def is_held_to_principal(self) -> bool:
        return bool(self.firm(*_APPLIED))

    @property
    def resources(self) -> list[VectorScope]:
        return [scope for scope in self.applied if scope.kind == RESOURCE and not scope.note]

    @property
    def loose(self) -> list[VectorScope]:
        found = (scope for scope in self.scopes(*_APPLIED) if scope.note not in ("", UNRESTRICTED))
        # A store of unknown make may have a default of its own for an argument that is None.
        return [s for s in found if s.role != "argument" or s.note != OPTIONAL or s.listed]

    @property
    def ignored(self) -> list[VectorScope]:
        """What it is given and does not use: a principal, a resource, or a whole filter."""
        others = [s for s in self.use.scopes if s.role == "ignored" and s.kind not in PRINCIPALS]
        is_wanted = self.index.facts.has_principals and all(
            scope.given or self._only_narrows(scope) for scope in self.applied
        )
        # An index that is handed in or picked may be one resource's, whose users all share it.
        is_resources = self.may_be_made_for_caller or any(
            scope.kind == RESOURCE and (is_container(scope.label) or not self.index.owner)
            for scope in self.applied
        )
        principals = [
            s for s in self.scopes("ignored") if not (s.is_weak and s.kind == USER and is_resources)
        ]
        weak = [s for s in others if s.is_weak]
        weak += [s for s in self.use.scopes if s.role == "taken" and not s.is_weak]
        return [
            *principals,
            *(s for s in others if not s.is_weak and (is_wanted or s.field or self.is_known_field(s))),
            *(s for s in weak if self.is_known_field(s) and not self.applied_by_callers),
        ]

    @property
    def applied_by_callers(self) -> bool:
        """It has inputs of unknown meaning, through which a caller may scope it."""
        return any(
            not (scope.unchecked or self._only_narrows(scope))
            and (scope.role != "partition" or scope.given != "setting")
            for scope in self.applied
        )

    @property
    def handed(self) -> list[VectorScope]:
        """The principals that are arguments of the function that searches."""
        return [scope for scope in self.scopes("reach") if scope.is_handed]

    def is_known_field(self, scope: VectorScope) -> bool:
        return field_stem(scope.label) in self.index.fields

    def _only_narrows(self, scope: VectorScope) -> bool:
        """A condition that may be left out, on a field that holds no scope, or beside a wider scope."""
        if scope.role != "filter" or not scope.note or scope.is_whole_filter or scope.kind in PRINCIPALS:
            return False
        wider = (s for s in self.use.scopes if s.role == "ignored" or s.is_handed)
        return not scope.kind or any(field_stem(s.label) != field_stem(scope.label) for s in wider)

    @property
    def is_chosen(self) -> bool:
        """The index is picked anew for each call, by something that is no principal."""
        return any(
            s.role == "partition" and s.kind not in PRINCIPALS and not s.given for s in self.use.scopes
        )

    @property
    def is_configured(self) -> bool:
        """The index, or its name, is handed to the code that searches it."""
        return any(scope.role == "partition" and scope.given for scope in self.use.scopes)

    @property
    def may_be_made_for_caller(self) -> bool:
        """An object that is told the principal with each call was not made for one."""
        settings_only = all(scope.given != "handle" for scope in self.use.scopes)
        return self.is_configured and not (settings_only and self.handed)

    @property
    def has_unseen_filter(self) -> bool:
        return any(s.role in ("filter", "late") and s.is_whole_filter for s in self.use.scopes)

    @property
    def may_be_scoped_elsewhere(self) -> bool:
        """By a hook of the ORM, a schema for each tenant, or a policy on the caller's token."""
        is_signed = self.index.table("secured-by-token") and not self.use.bypasses_security
        is_switched = self.index.table("switched", "") and not (
            self.index.owner and self.index.owner.kind == TENANT
        )
        return bool(self.index.table("hooked", "") or is_switched or is_signed) and not self.scopes("ignored")

    @property
    def title(self) -> str:
        product = self.use.product.name
        name = self.use.index or self.use.holder.rpartition(":")[2].rpartition(".")[2]
        made = {"unknown": "vector index", "home-made": "set of vectors", "pgvector": "pgvector table"}
        return f"the {made.get(product, f'{product} index')}{f' `{name}`' if name else ''}"

    @property
    def at_fault(self) -> VectorPlace:
        """The search, unless other callers scope it: then the call where this one parts from them."""
        use = self.use
        sound = {
            place.span
            for other in self.index.facts.of(VectorUse)
            if other.place == use.place and other.callers
            if Search(other, self.index).is_held_to_principal
            for place in (other.place, *other.callers)
        }
        return next((place for place in (use.place, *use.callers) if place.span not in sound), use.place)

    def mechanism(self, kind: str) -> str:
        return self.use.product.mechanism.replace("{}", kind or "tenant")

    def finding(
        self,
        code: str,
        message: str,
        advice: str,
        related: Iterable[Related],
        place: VectorPlace | None = None,
        severity: Severity = "error",
        kind: str = "",
    ) -> Finding:
        place = place or self.use.place
        steps = [*related, Related(self.use.place.span, "the search")]
        others = {step.span: step for step in steps if step.span != place.span}
        is_shown = code != "CL202" or self.loose or (self.index.owner and self.index.owner.is_named)
        is_guess = self.use.product.name in ("unknown", "home-made") or not is_shown
        confidence: Confidence = "medium" if is_guess or severity == "warning" else "high"
        named = (
            s for s in self.scopes("filter", "late", "ignored", "reach") if s.kind == kind and not s.listed
        )
        missing = next((Missing(kind, scope.label, scope.span) for scope in named), Missing(kind))
        return Finding(
            code,
            message,
            place.span,
            advice,
            tuple(others.values()),
            place.symbol,
            severity,
            confidence,
            missing=(missing,) if kind in PRINCIPALS else (),
        )
